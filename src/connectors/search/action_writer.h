#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"
#include "connectors/search/replies.h"
#include "connectors/search/settings.h"
#include "connectors/sink.h"

namespace millrace::search {

// Where a write goes. The id that the job knows is "index/routing/id", with the first two only if
// they depend on the row, so that moving a row removes one document and adds another.
struct Address {
  std::string_view index;
  std::string_view routing;  // As append_routing() writes it.
  std::string_view id;
};

// Appends the inside of a JSON string, without any slash.
void append_routing(ByteBuffer& out, std::string_view text);

// How actions are written.
struct Method {
  bool replace = false;
  bool scripts = true;   // Whether the server runs Painless for us.
  bool typed = false;    // Whether the server wants a mapping type.
  bool exact = false;    // Whether another job's numbers may be too wide for a double.
  bool assumes = false;  // See Assumptions.
  std::uint64_t version = 0;

  bool operator==(const Method&) const = default;
};

// Turns writes into the lines of a bulk request.
//
// To merge is to replace each declared column whole and keep other fields. There are three ways:
// a partial update, where all columns are plain values; a script, because a partial update would
// keep the old keys of an object; and reading the document to index it again on the condition that
// it has not changed, because both kinds of update round numbers to doubles.
//
// A row's old and new routing may lead to the same shard, where they name one document. So with
// routing, a removal reads first, and deletes only a document that still has the old one. Merges
// then read too, because an update would leave the old routing in place.
class ActionWriter {
 public:
  ActionWriter(const TableSpec& table, const Settings& settings,
               std::span<const TableSpec* const> siblings);

  // Appends what precedes the document's own id.
  void append_place(Row row, ByteBuffer& out) const;
  Address address(const Write& write) const;

  // Why the server would refuse the whole request, or empty.
  std::string address_fault(const Write& write) const;

  // Whether append() needs the stored document.
  bool must_read(const Write& write, const Method& method) const;

  // Whether this is a removal whose document is gone, or has moved on.
  bool is_needless(const Write& write, const StoredDocument& stored) const;

  // Returns why the row cannot be written as JSON, leaving `out` as it was, or else empty.
  // A version of zero writes without one.
  std::string append(ByteBuffer& out, const Write& write, const Method& method,
                     const StoredDocument* stored = nullptr) const;

  // `{"_id":"7"`, with the index and type where the request's path does not give them.
  void open_address(ByteBuffer& out, const Write& write, const Method& method) const;
  // "/orders", or empty if each action names its index.
  std::string path(const Method& method) const;

  const std::vector<std::string>& column_names() const { return column_names_; }

 private:
  // Returns the text that follows the row's JSON.
  std::string_view begin_action(ByteBuffer& out, const Write& write, const Method& method,
                                const StoredDocument* stored) const;
  bool is_withdrawal(Row row) const;
  void write_withdrawal(ByteBuffer& out, Row row) const;
  std::string explain_fault(Row row, std::string_view reason) const;

  const Settings& settings_;
  const Type row_type_;
  const JsonWriter json_;
  const bool has_siblings_;
  const bool others_write_decimals_;  // Which may be too wide for a double.
  const bool has_wide_decimals_;
  std::vector<std::string> column_names_;
  std::string script_opening_;  // Empty if a partial update will do.
};

}  // namespace millrace::search
