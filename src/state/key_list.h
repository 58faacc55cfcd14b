#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "state/hash_index.h"
#include "state/prefetch.h"
#include "state/table_value.h"

namespace millrace {

// Distinct keys in the order of their first use, each with a number. It lives only in memory.
template <typename Number>
class KeyList {
 public:
  // Its key follows it in memory.
  struct Entry {
    std::string_view key() const { return {reinterpret_cast<const char*>(this + 1), key_size}; }

    Number number = 0;
    std::uint32_t key_size = 0;
  };

  std::span<Entry* const> entries() const { return entries_; }
  std::size_t size_bytes() const { return size_bytes_; }

  // The entry lasts until clear().
  Entry& find_or_add(const TableKey& key) {
    if (const auto* slot = index_.find(key.hash, key.bytes)) return *slot->held;
    Entry& entry = *new (memory_.allocate(sizeof(Entry) + key.bytes.size(), alignof(Entry)))
                       Entry{.key_size = static_cast<std::uint32_t>(key.bytes.size())};
    copy_bytes(reinterpret_cast<char*>(&entry + 1), key.bytes);
    entries_.push_back(&entry);
    index_.insert(key.hash, &entry);
    size_bytes_ += key.bytes.size() + kEntryOverhead;
    return entry;
  }

  void prefetch(std::span<const TableKey> keys) const {
    for (const TableKey& key : keys) index_.prefetch(key.hash);
    for (const TableKey& key : keys) {
      if (const Entry* entry = index_.peek(key.hash)) {
        prefetch_line(entry);
        prefetch_line(entry->key().data() + 16);
      }
    }
  }

  void clear() {
    index_.clear();
    entries_.clear();
    memory_.release();
    size_bytes_ = 0;
  }

 private:
  static constexpr std::size_t kEntryOverhead = 72;

  HashIndex<Entry> index_;
  std::pmr::monotonic_buffer_resource memory_;
  std::vector<Entry*> entries_;
  std::size_t size_bytes_ = 0;
};

}  // namespace millrace
