#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/sink.h"
#include "state/store.h"
#include "types/row.h"

// Many documents under one key, which costs a fraction of a key for each. A page is pairs of an id
// and a row in the order of the ids, and is stored under its last id. Pages never overlap.
namespace millrace {

class PageWriter {
 public:
  explicit PageWriter(std::string prefix) : prefix_(std::move(prefix)) {}

  // Ids must rise. A document reaches `writes` when its page is full, or with end_page().
  void add(WriteSet& writes, std::string_view id, Row row);
  void end_page(WriteSet& writes);

 private:
  const std::string prefix_;
  ByteBuffer page_;
  std::size_t last_pair_ = 0;
};

// Rewrites a page if so many of its rows change that a key for each would cost more. It adds no id,
// since rows that are later removed one by one stay in their page, and would pile up.
//
// Ids must rise, from call to call too, and nothing else may change the pages meanwhile.
class PageEditor {
 public:
  struct Outcome {
    std::size_t count = 0;  // Of the first writes, which belong to one page.
    bool applied = false;
  };

  PageEditor(const Store& store, const std::string& prefix, Store::Reuse reuse)
      : prefix_(prefix), pages_(store.scan(prefix, {}, reuse)), writer_(prefix) {}

  Outcome offer(WriteSet& writes, std::span<const Write> rising);

 private:
  // Fills `edited_`. Returns whether the page has every id.
  bool edit(std::string_view page, std::span<const Write> rising);

  const std::string prefix_;
  Cursor pages_;
  PageWriter writer_;
  std::vector<Write> edited_;
  std::string rewritten_key_;  // The cursor still shows that page as it was.
};

// Walks the pages as they were when it was made. Views last until it moves.
class PageCursor {
 public:
  // Starts at the first id that is not below `from`.
  PageCursor(const Store& store, std::string prefix, std::string_view from = {});

  bool valid() const { return valid_; }
  std::string_view id() const { return id_; }
  Row row() const { return row_; }
  void next();

  // Moves to the first id that is not below `id`. Rising ids cost least.
  std::optional<Row> find(std::string_view id);

 private:
  void open_page();

  const std::string prefix_;
  Cursor pages_;
  ByteBuffer sought_;
  bool valid_ = false;
  std::string_view last_id_;
  RowReader rest_{{}};
  std::string_view id_;
  Row row_;
};

}  // namespace millrace
