#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>

#include "connectors/sink.h"
#include "state/change_pages.h"
#include "state/store.h"
#include "types/batch.h"

namespace millrace {

// Reads the writes of one sealed generation, in the same order every time.
class OutboxReader {
 public:
  // `bookmark` is empty, or from an earlier reader of this generation.
  OutboxReader(const Store& store, std::string prefix, SinkKind kind, const std::string& bookmark);

  std::optional<Write> next();

  // Where a later reader starts, in order to leave out this one's first `count` writes. Counts
  // must not fall from call to call.
  std::string bookmark(std::size_t count);

  // Erases the whole generation.
  void erase(WriteSet& writes) const;

 private:
  // A stored entry, and how many writes came before it.
  struct Mark {
    std::size_t count = 0;
    ChangeCursor::Place place;
  };

  bool mark_is_due() const;
  std::optional<Write> next_document();
  std::optional<Write> next_change();

  const Store& store_;
  const std::string prefix_;
  std::deque<Mark> marks_;
  std::size_t count_ = 0;
  std::size_t skipped_ = 0;

  // One of the two.
  std::optional<ChangeCursor> documents_;
  std::optional<Cursor> changelog_;

  bool started_ = false;
  RowReader changes_{{}};
  Row row_;
  Weight copies_left_ = 0;
};

}  // namespace millrace
