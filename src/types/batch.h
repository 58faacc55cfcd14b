#pragma once

#include <cstdint>
#include <vector>

#include "base/byte_buffer.h"
#include "types/row.h"

namespace millrace {

// How many copies of a row were added; negative if they were removed.
using Weight = std::int64_t;

// A difference between two states of a table, in order: a row is never removed before it was added.
class Batch {
 public:
  static constexpr std::size_t kRowsMax = 1024;
  static constexpr std::size_t kBytesMax = 256 << 10;

  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  bool full() const { return size() >= kRowsMax || bytes_.size() >= kBytesMax; }

  Row row(std::size_t index) const {
    return bytes_.view(entries_[index].offset, entries_[index].size);
  }
  Weight weight(std::size_t index) const { return entries_[index].weight; }

  // Append the next row's fields here, then finish or abandon it.
  ByteBuffer& next_row() { return bytes_; }

  // A row that just undoes the one before cancels it. That is where an update of columns which
  // the query has dropped comes to an end.
  void finish_row(Weight weight) {
    if (!empty() && entries_.back().weight == -weight &&
        same_bytes(row(size() - 1), bytes_.view(end_))) {
      end_ = entries_.back().offset;
      entries_.pop_back();
      return abandon_row();
    }
    entries_.push_back({end_, bytes_.size() - end_, weight});
    end_ = bytes_.size();
  }
  void abandon_row() { bytes_.truncate(end_); }

  void add(Row added, Weight weight) {
    bytes_.append(added);
    finish_row(weight);
  }

  void clear() {
    entries_.clear();
    bytes_.clear();
    end_ = 0;
  }

 private:
  struct Entry {
    std::size_t offset;
    std::size_t size;
    Weight weight;
  };

  ByteBuffer bytes_;
  std::size_t end_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace millrace
