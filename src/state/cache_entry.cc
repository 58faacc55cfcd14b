#include "state/cache_entry.h"

#include <new>

#include "state/prefetch.h"

namespace millrace {
namespace {

// What a WriteSet spends on a change, besides key and value.
constexpr std::size_t kChangeOverhead = 42;
// With the room that a growing list has to spare.
constexpr std::size_t kQueuedBytes = 2 * sizeof(CacheEntries::Change);
constexpr std::size_t kLongValueBytes = 128;

std::size_t allocation_size(std::size_t key_size, std::size_t value_size) {
  return (sizeof(CacheEntry) + key_size + value_size + 15) & ~std::size_t{15};
}

}  // namespace

CacheEntries::~CacheEntries() {
  if (state_.abandoned()) return;
  for (const Change& change : changes_) {
    if (change.entry != nullptr && change.entry->unlinked) destroy(change.entry);
  }
}

inline CacheEntry* CacheEntries::allocate(std::string_view key, const TableValue& value,
                                          std::uint32_t change_number, bool stored) {
  const std::string_view bytes = value.value_or("");
  const std::size_t size = allocation_size(key.size(), bytes.size());
  state_.account(static_cast<std::ptrdiff_t>(size + overhead_));
  auto* entry =
      new (::operator new(size)) CacheEntry{.key_size = static_cast<std::uint32_t>(key.size()),
                                            .value_size = static_cast<std::uint32_t>(bytes.size()),
                                            .change_number = change_number,
                                            .present = value.has_value(),
                                            .stored = stored};
  // The allocator mostly goes on from here, and prepares 4 KiB at a time.
  prefetch_for_writing(entry, 4096 + 256);
  prefetch_for_writing(entry, 4096 + 320);
  copy_bytes(reinterpret_cast<char*>(entry + 1), key);
  copy_bytes(reinterpret_cast<char*>(entry + 1) + key.size(), bytes);
  return entry;
}

CacheEntry* CacheEntries::make(std::string_view key, const TableValue& value) {
  return allocate(key, value, 0, value.has_value());
}

CacheEntry* CacheEntries::make_changed(std::string_view key, const TableValue& value,
                                       bool maybe_stored, void* owner) {
  const auto number = static_cast<std::uint32_t>(changes_.size() + 1);
  CacheEntry* entry = allocate(key, value, number, maybe_stored);
  list_change(entry, owner);
  return entry;
}

void CacheEntries::change(CacheEntry*& entry, const TableValue& value, void* owner) {
  if (!value) {
    entry->present = false;
  } else if (allocation_size(entry->key_size, value->size()) ==
             allocation_size(entry->key_size, entry->value_size)) {
    entry->present = true;
    entry->value_size = static_cast<std::uint32_t>(value->size());
    copy_bytes(reinterpret_cast<char*>(entry + 1) + entry->key_size, *value);
  } else {
    CacheEntry* moved = allocate(entry->key(), value, entry->change_number, entry->stored);
    moved->used = entry->used;
    if (moved->change_number != 0) {
      changes_[moved->change_number - 1].entry = moved;
      if (moved->value_size > entry->value_size)
        state_.account_change(moved->value_size - entry->value_size);
    }
    destroy(std::exchange(entry, moved));
  }
  if (entry->change_number != 0) {
    if (!queues()) return;
    changes_[entry->change_number - 1].entry = nullptr;
  }
  entry->change_number = list_change(entry, owner);
}

std::uint32_t CacheEntries::list_change(CacheEntry* entry, void* owner) {
  changes_.push_back({entry, owner});
  if (queues()) {
    queue_bytes_ += kQueuedBytes;
    state_.account(kQueuedBytes);
  }
  state_.account_change(entry->key_size + entry->value_size + kChangeOverhead);
  return static_cast<std::uint32_t>(changes_.size());
}

void CacheEntries::release(CacheEntry* entry) {
  if (entry->change_number == 0) return destroy(entry);
  entry->unlinked = true;
}

void CacheEntries::reclaim(absl::FunctionRef<bool(CacheEntry*)> hold) {
  for (const Change& change : changes_) {
    if (change.entry != nullptr && change.entry->unlinked && hold(change.entry))
      change.entry->unlinked = false;
  }
}

void CacheEntries::destroy(CacheEntry* entry) {
  state_.account(-static_cast<std::ptrdiff_t>(allocation_size(entry->key_size, entry->value_size) +
                                              overhead_));
  ::operator delete(entry);
}

inline void CacheEntries::prefetch_from(std::size_t at) const {
  for (const auto& [entry, owner] : due_for_prefetch(changes_, at)) {
    if (entry != nullptr) entry->prefetch();
    if (owner == nullptr) continue;
    prefetch_line(owner);
    prefetch_line(static_cast<const char*>(owner) + 63);
  }
  const CacheEntry* next = at + 1 < changes_.size() ? changes_[at + 1].entry : nullptr;
  if (next != nullptr && next->value_size > kLongValueBytes) prefetch_bytes(next->value());
}

inline void CacheEntries::unlist(Change& change) {
  CacheEntry* entry = std::exchange(change.entry, nullptr);
  entry->change_number = 0;
  if (entry->unlinked) destroy(entry);
}

void CacheEntries::collect(WriteSet& writes,
                           absl::FunctionRef<ByteBuffer&(const Change&)> begin_key) {
  for (; collected_ < changes_.size(); ++collected_) {
    prefetch_from(collected_);
    Change& change = changes_[collected_];
    CacheEntry* entry = change.entry;
    if (entry == nullptr) continue;
    if (entry->present) {
      begin_key(change).append(entry->key());
      writes.finish(WriteSet::Action::Put, entry->value());
    } else if (entry->stored) {
      begin_key(change).append(entry->key());
      writes.finish(WriteSet::Action::Erase);
    }
    entry->stored = entry->present;
    if (collected_ < queue_front_ || !entry->present) unlist(change);
  }
  clear_if_done();
}

const CacheEntry* CacheEntries::dequeue() {
  while (queue_front_ < changes_.size()) {
    prefetch_from(queue_front_);
    Change& change = changes_[queue_front_++];
    const CacheEntry* entry = change.entry;
    if (entry == nullptr || !entry->present) continue;
    if (queue_front_ <= collected_) unlist(change);
    return entry;
  }
  queue_front_ = kNoQueue;
  clear_if_done();
  return nullptr;
}

void CacheEntries::clear_if_done() {
  if (queues() || collected_ < changes_.size()) return;
  changes_.clear();
  collected_ = 0;
  if (queue_bytes_ == 0) return;
  changes_.shrink_to_fit();
  state_.account(-static_cast<std::ptrdiff_t>(std::exchange(queue_bytes_, 0)));
}

}  // namespace millrace
