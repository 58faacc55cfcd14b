#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "state/prefetch.h"
#include "state/state.h"
#include "state/table_value.h"

namespace millrace {

// A key and its value, or the knowledge that it has none, in one allocation.
struct [[gnu::packed]] CacheEntry {
  std::uint32_t key_size;
  std::uint32_t value_size;
  std::uint32_t change_number;  // Its place in the list of changes, from 1; else 0.
  bool present : 1;
  bool stored : 1;    // The store may have a value for the key.
  bool used : 1;      // Read since it was last aged.
  bool unlinked : 1;  // Only the list of changes still holds it.

  // Whether an eviction may drop it. One that was read gets another turn.
  bool gives_way(bool age) {
    const bool idle = change_number == 0 && !used;
    if (age) used = false;
    return idle;
  }

  const char* bytes() const { return reinterpret_cast<const char*>(this + 1); }
  void prefetch() const {
    prefetch_line(this);
    prefetch_line(bytes() + 51);
  }
  std::string_view key() const { return {bytes(), key_size}; }
  std::string_view value() const { return {bytes() + key_size, value_size}; }
  std::optional<std::string_view> lookup() const {
    return present ? std::optional(value()) : std::nullopt;
  }
};

// Allocates one table's entries, accounts for their memory, and lists those that changed.
class CacheEntries {
 public:
  struct Change {
    CacheEntry* entry;  // Null once it has left the list, or this place in it.
    void* owner;        // Whatever the table needs to find the entry's place on disk.
  };

  // `overhead` is what the table spends on holding one entry.
  CacheEntries(State& state, std::size_t overhead) : state_(state), overhead_(overhead) {}
  ~CacheEntries();

  // An unchanged entry: the store has `value`.
  CacheEntry* make(std::string_view key, const TableValue& value);
  // A changed entry, for a key of which the cache knew nothing.
  CacheEntry* make_changed(std::string_view key, const TableValue& value, bool maybe_stored,
                           void* owner);
  // May move the entry. `value` must not point into it.
  void change(CacheEntry*& entry, const TableValue& value, void* owner);
  // The table no longer holds the entry. It lives on until its change is collected.
  void release(CacheEntry* entry);

  // Hands back the released entries that are still changed. `hold` says whether it keeps one.
  void reclaim(absl::FunctionRef<bool(CacheEntry*)> hold);

  // `begin_key` starts the key of a change in `writes`; the entry's own key is appended to it.
  void collect(WriteSet& writes, absl::FunctionRef<ByteBuffer&(const Change&)> begin_key);

  // Entries that change from now on stay listed even when collected, in the order of their last
  // change, until dequeue() has given them. No entry may change between calls to that.
  void begin_queue() { queue_front_ = changes_.size(); }
  bool queues() const { return queue_front_ != kNoQueue; }
  // For an entry that is about to change while it is queued.
  void prefetch_place(const CacheEntry& entry) const {
    prefetch_line(&changes_[entry.change_number - 1]);
  }
  // The next one that has a value. Null ends the queue.
  const CacheEntry* dequeue();

 private:
  static constexpr std::size_t kNoQueue = SIZE_MAX;

  void prefetch_from(std::size_t at) const;
  void unlist(Change& change);
  void clear_if_done();
  CacheEntry* allocate(std::string_view key, const TableValue& value, std::uint32_t change_number,
                       bool stored);
  std::uint32_t list_change(CacheEntry* entry, void* owner);
  void destroy(CacheEntry* entry);

  State& state_;
  const std::size_t overhead_;
  std::vector<Change> changes_;
  std::size_t collected_ = 0;
  std::size_t queue_front_ = kNoQueue;
  std::size_t queue_bytes_ = 0;
};

}  // namespace millrace
