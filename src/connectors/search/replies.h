#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"

// Readers for the server's answers. Those that return an optional give none for an answer that is
// not of the expected form, as a proxy's can be.
namespace millrace::search {

struct ServerError {
  std::string type;  // "mapper_parsing_exception"; empty if the answer is not the server's own.
  std::string text;  // One line, with the type, the reason and its causes.
};

ServerError read_request_error(std::string_view body);

struct ServerVersion {
  bool opensearch = false;
  int major = 0;

  bool has_mapping_types() const { return !opensearch && major < 7; }
  bool takes_stamps() const { return opensearch || major >= 7; }
};

std::optional<ServerVersion> read_server_version(std::string_view body);

// Tells one write to an index from all others. The default is that of a document that is absent.
struct Stamp {
  std::int64_t sequence_number = 0;
  std::int64_t primary_term = 0;

  bool exists() const { return primary_term > 0 && sequence_number >= 0; }
};

struct AppliedAction {
  std::size_t index = 0;  // Its place in the request.
  bool created = false;
  Stamp stamp;  // If the request asked for it, and the server gives one.
};

struct FailedAction {
  std::size_t index = 0;  // Its place in the request.
  int status = 0;
  ServerError error;
};

struct BulkReply {
  std::vector<AppliedAction> applied;
  std::vector<FailedAction> failures;
};

// Reads the status of each of `count` actions. Deleting a missing document is no failure.
std::optional<BulkReply> read_bulk_reply(std::string& body, std::size_t count);

// Whether any action failed, from a reply that says nothing else.
std::optional<bool> read_brief_reply(std::string_view body);

// Appends `,"name":value` on one line, as a bulk request needs it.
void append_member(ByteBuffer& out, std::string_view name, std::string_view value);

struct StoredDocument {
  bool found = false;
  Stamp stamp;
  std::string routing;
  std::string other_fields;  // `,"name":value` for each, with the value as it was written.
};

// Reads the answer to _mget, leaving out the fields named in `columns`.
std::optional<std::vector<StoredDocument>> read_stored_documents(
    std::string& body, std::size_t count, std::span<const std::string> columns);

}  // namespace millrace::search
