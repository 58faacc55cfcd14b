#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <vector>

#include "state/cache_budget.h"
#include "state/evicted_keys.h"
#include "state/store.h"
#include "state/write_set.h"

namespace millrace {

class State;

// What State needs from a table that is cached in memory.
class CachedTable {
 public:
  CachedTable(const CachedTable&) = delete;
  CachedTable& operator=(const CachedTable&) = delete;

  // Moves the changes since the last call into `writes`.
  virtual void collect(WriteSet& writes) = 0;

  // Forgets, in one slice of its keys, what is unchanged and has not been read. With `age`, the
  // others count as unread from now on. All that collect() gave has reached the store.
  virtual void evict(std::size_t slice, bool age) = 0;

 protected:
  CachedTable(State& state, std::string_view name);
  ~CachedTable();

  // Whether memory holds all that the store does, so that a miss needs no look at the disk.
  bool complete() const { return complete_; }
  void mark_incomplete();

  // For a key that memory lacks, or is about to. A table may name its keys by any hash.
  bool may_be_stored(std::uint64_t hash) const;
  void prefetch_stored(std::uint64_t hash) const;
  void note_evicted(std::uint64_t hash);

  State& state_;
  const TableId id_;

 private:
  const bool inherited_;  // It has keys from before this process.
  bool complete_ = true;
};

// The engine's view of the store: cached tables, and the changes since the last commit. One thread
// uses it. Writes are sorted side by side in the background, and reach the store in order.
class State {
 public:
  // With std::launch::deferred there is no background: a write happens when it is waited for.
  State(Store& store, std::size_t memory_bytes, std::launch writer = std::launch::async);

  Store& store() { return store_; }

  // For writes that nobody reads before their commit, and so need no table.
  WriteSet& blind_writes() { return collecting_; }

  bool changed() const { return dirty_bytes_ > 0 || !collecting_.empty() || spilled_; }
  // Whether it is better to commit now than to be forced to spill soon.
  bool wants_commit() const;

  // While a commit can soon follow, changes are spilled only if memory demands it.
  void expect_commit(bool expected) { expects_commit_ = expected; }

  // How much input one operator may hold back in memory of its own: as a rule, and if that saves
  // so much work as to be worth leaving the processor's cache.
  std::size_t held_bytes_max() const { return change_bytes_max() / 2; }
  std::size_t held_bytes_limit() const {
    return std::min(change_bytes_limit_ / 2, held_bytes_max() * 8);
  }

  // Whether tables may go on queueing entries, which cannot be evicted. The fixed limit keeps their
  // numbers within 32 bits.
  bool has_room_for_queues() const {
    return cached_bytes_ < std::min<std::size_t>(budget_.bytes() / 2, std::size_t{64} << 30);
  }

  // Starts an atomic commit of all changes, after waiting for a free writer. `on_durable` runs in
  // the background once it is synced. A failure is thrown by a later call.
  void commit(std::function<void()> on_durable);
  bool writing();
  // Whether a part of the next commit is written, or is being. Nothing tells when that is done.
  bool spilled() const { return spilled_; }
  void wait();
  // Once a write has failed, the caches are ahead of the store for good, and every wait() throws.
  void rethrow_failure() const;

  // Spills and evicts as needed to stay within memory. Views into tables end here.
  void relieve();
  void watch_memory(MemoryExcess excess) { budget_.watch(std::move(excess)); }

  // Makes the store show every change so far.
  void spill_and_wait();

  // For a process about to exit, which need not free millions of entries one by one.
  void abandon_memory() { abandoned_ = true; }
  bool abandoned() const { return abandoned_; }

  // Tables report the memory that they take and release, and the size of their changes.
  void account(std::ptrdiff_t bytes) { cached_bytes_ += bytes; }
  void account_change(std::size_t bytes) { dirty_bytes_ += bytes; }

 private:
  friend class CachedTable;

  std::size_t change_bytes() const { return dirty_bytes_ + collecting_.size_bytes(); }
  std::size_t change_bytes_max() const;
  void start_write(void (Store::*write)(WriteSet&, Store::Turn), std::function<void()> then);
  // Until no more than `count` writes are left.
  void wait_for_all_but(std::size_t count);
  void spill();
  // Returns whether that was enough.
  bool evict();

  Store& store_;
  const std::launch writer_;
  const std::size_t writers_;
  CacheBudget budget_;
  const std::size_t change_bytes_limit_;
  std::vector<CachedTable*> tables_;
  EvictedKeys evicted_;
  std::size_t next_slice_ = 0;
  std::size_t cached_bytes_ = 0;
  std::size_t dirty_bytes_ = 0;
  std::size_t written_bytes_ = 0;
  bool ages_ = false;
  bool expects_commit_ = false;
  bool spilled_ = false;
  bool abandoned_ = false;
  WriteSet collecting_;
  std::deque<WriteSet> in_flight_;  // One for each of `writes_`.
  std::vector<WriteSet> spare_;
  std::exception_ptr failure_;
  std::atomic<int> unfinished_ = 0;
  std::deque<std::shared_future<void>> writes_;  // Last, because their destructors wait.
};

}  // namespace millrace
