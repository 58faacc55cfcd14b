#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "state/store.h"
#include "types/row.h"

// Many documents under one key, which costs a fraction of a key for each. A page is pairs of an id
// and a row in the order of the ids, and is stored under its last id. Pages neither overlap nor
// change.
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
  std::string sought_;
  bool valid_ = false;
  std::string_view last_id_;
  RowReader rest_{{}};
  std::string_view id_;
  Row row_;
};

}  // namespace millrace
