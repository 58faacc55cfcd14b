#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/byte_buffer.h"
#include "state/prefetch.h"

namespace millrace {

// Writes that reach the store together. Collecting them is only copying; the work of sorting falls
// to the thread that commits.
class WriteSet {
 public:
  enum class Action : std::uint8_t {
    Put,
    Erase,
    // Adds a list of row changes (see row_changes.h), which only a ChangeCursor can read.
    Merge,
    // The same, but stored in one page with its neighbours. That is far cheaper, but the store
    // cannot net it against other sets' changes until it is read.
    MergePaged,
  };

  struct Record {
    Action action;
    std::string_view key;
    std::string_view value;
  };

  // Append the key here, then call finish() with the value, or begin_value() to append that too.
  ByteBuffer& begin_key() {
    open_record_ = records_.size();
    prefetch_for_writing(records_.data() + open_record_, 1024);
    prefetch_for_writing(records_.data() + open_record_, 1024 + 64);
    records_.append_raw(Header{});
    return records_;
  }
  ByteBuffer& begin_value() {
    open_value_ = records_.size();
    return records_;
  }
  void finish_value(Action action) {
    const Header header{static_cast<std::uint32_t>(open_value_ - open_record_ - sizeof(Header)),
                        static_cast<std::uint32_t>(records_.size() - open_value_), action};
    std::memcpy(records_.data() + open_record_, &header, sizeof header);
    ++size_;
  }
  void finish(Action action, std::string_view value = {}) {
    begin_value().append(value);
    finish_value(action);
  }

  void add(Action action, std::string_view key, std::string_view value = {}) {
    begin_key().append(key);
    finish(action, value);
  }

  // Takes effect before the other writes.
  void erase_range(std::string begin, std::string end) {
    ranges_.emplace_back(std::move(begin), std::move(end));
  }
  const std::vector<std::pair<std::string, std::string>>& erased_ranges() const { return ranges_; }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0 && ranges_.empty(); }
  // With the room that sorting takes.
  std::size_t size_bytes() const { return records_.size() + size_ * kSortBytesPerWrite; }

  // Tells this set, until it is cleared, from all others.
  std::uint64_t serial() const { return serial_; }

  // Visits the net write for each key, in key order.
  using Visitor = absl::FunctionRef<void(Action, std::string_view key, std::string_view value)>;
  void for_each_sorted(Visitor visit) const;

  // Untouched room costs no memory, whereas growing copies.
  void reserve(std::size_t bytes) { records_.room(bytes); }

  // Keeps the memory.
  void clear();

 private:
  class Sorter;

  struct [[gnu::packed]] Header {
    std::uint32_t key_size;
    std::uint32_t value_size;
    Action action;
  };
  static constexpr std::size_t kSortBytesPerWrite = 24;

  static std::uint64_t next_serial();

  ByteBuffer records_;
  std::size_t size_ = 0;
  std::size_t open_record_ = 0;
  std::size_t open_value_ = 0;
  std::uint64_t serial_ = next_serial();
  std::vector<std::pair<std::string, std::string>> ranges_;
};

}  // namespace millrace
