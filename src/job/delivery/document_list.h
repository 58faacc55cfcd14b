#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/arena.h"
#include "job/delivery/document_pages.h"
#include "job/delivery/outbox_reader.h"
#include "state/store.h"

namespace millrace {

// Rows by document id. They are in the order of their ids, so two lists can be compared in one
// pass.
//
// What a list is first filled with may be stored in pages, and many changes to one page rewrite it.
// Any other change is an entry of its own, in the form of an outbox's, which hides the page's row.
class DocumentList {
 public:
  class Reader;
  class Finder;
  class Recorder;

  DocumentList(Store& store, std::string_view table_name);

  // What a sink has been sent. Only a sink that can be read back has this list.
  static DocumentList delivered(Store& store, std::size_t sink);
  // See Receipts.
  static DocumentList receipts(Store& store, std::size_t sink);
  // Only to be read from its start.
  static DocumentList of_generation(const Store& store, std::string prefix);

  bool empty() const;
  void add(WriteSet& writes, std::string_view id, Row row = {}) const;
  void clear(WriteSet& writes) const;
  std::optional<std::string> find(std::string_view id) const;

 private:
  DocumentList(const Store& store, std::string entries, std::string pages)
      : store_(store), entries_(std::move(entries)), pages_(std::move(pages)) {}
  DocumentList(const Store& store, TableId table)
      : DocumentList(store, key_prefix(table, 0), key_prefix(table, 1)) {}

  void put_entry(WriteSet& writes, std::string_view id, Row row, Weight weight) const;
  void erase_entry(WriteSet& writes, std::string_view id) const;
  // `cursor` is made on first use.
  std::optional<Row> find_in_pages(std::optional<PageCursor>& cursor, std::string_view id) const;

  const Store& store_;
  std::string entries_;  // Key prefixes.
  std::string pages_;    // Empty for a generation.
};

class DocumentList::Reader {
 public:
  explicit Reader(const DocumentList& list);

  // Never a removal. Its views last until the next call.
  std::optional<Write> next();

 private:
  OutboxReader entries_;
  std::optional<PageCursor> pages_;
  std::optional<Write> entry_;
  bool took_entry_ = true;
  bool took_paged_ = false;
};

// Looks up many ids, fastest if they rise. It may not see what is recorded after it was made.
class DocumentList::Finder {
 public:
  explicit Finder(DocumentList list) : list_(std::move(list)) {}

  // Announces about so many lookups.
  void expect(std::size_t count) { lookups_ += count; }

  // The row lasts until the next call.
  std::optional<Row> find(std::string_view id);
  bool has_entry(std::string_view id) { return find_entry(id).has_value(); }

 private:
  std::optional<std::string_view> find_entry(std::string_view id);

  const DocumentList list_;
  std::size_t lookups_ = 0;
  std::string key_;
  std::string value_;
  std::optional<Cursor> entries_;
  ByteBuffer sought_;
  std::optional<std::string_view> next_id_;  // Where `entries_` is, unless it is at its end.
  std::optional<PageCursor> pages_;
};

// Records writes, each with a greater id than the one before.
class DocumentList::Recorder {
 public:
  // With `fills`, the list must be empty, and stay so but for this recorder.
  Recorder(DocumentList list, bool fills);

  void record(WriteSet& writes, const Write& write);
  // Until then, some of what was recorded may be missing from `writes`.
  void flush(WriteSet& writes);

 private:
  // Returns the writes that it left, having found them too scattered.
  std::span<const Write> record_in_pages(WriteSet& writes, std::span<const Write> rising);
  void record_entry(WriteSet& writes, const Write& write);

  const DocumentList list_;
  std::optional<PageWriter> filling_;
  std::optional<PageCursor> pages_;
  std::optional<PageEditor> editor_;
  Finder earlier_;
  std::vector<Write> held_;
  Arena held_bytes_;
  std::size_t held_size_ = 0;
};

}  // namespace millrace
