#include "state/keyed_table.h"

#include <array>

#include "base/hash.h"
#include "state/cache_entry.h"
#include "state/hash_index.h"

namespace millrace {

// On disk: the prefix with the key's hash, then the key.
class KeyedTable::Cache final : public CachedTable {
 public:
  using Slot = HashIndex<CacheEntry>::Slot;

  Cache(State& state, std::string_view name)
      : CachedTable(state, name), entries_(state, 3 * sizeof(Slot)) {}

  ~Cache() {
    if (!state_.abandoned()) slots_.for_each([&](CacheEntry* entry) { entries_.release(entry); });
  }

  TableValue find(const TableKey& key) {
    const Slot* slot = fetch(key);
    return slot == nullptr ? std::nullopt : slot->held->lookup();
  }

  void set(const TableKey& key, const TableValue& value) {
    write(slots_.find(key.hash, key.bytes), key, value);
  }

  void update(const TableKey& key, ValueChange change) {
    Slot* slot = fetch(key);
    const TableValue old = slot == nullptr ? std::nullopt : slot->held->lookup();
    if (const TableValue value = change(old); !is_same_view(value, old)) write(slot, key, value);
  }

  void prefetch(std::span<const TableKey> keys) {
    for (const TableKey& key : keys) slots_.prefetch(key.hash);
    if (!complete()) {
      for (const TableKey& key : keys) prefetch_stored(key.hash);
    }
    std::array<const CacheEntry*, kPrefetchedKeys> entries;
    std::size_t found = 0;
    for (const TableKey& key : keys) found += (entries[found] = slots_.peek(key.hash)) != nullptr;
    for (const CacheEntry* entry : std::span(entries).first(found)) entry->prefetch();
    if (!entries_.queues()) return;
    for (const CacheEntry* entry : std::span(entries).first(found)) entries_.prefetch_place(*entry);
  }

  bool known_empty() const { return complete() && slots_.empty(); }

  std::size_t cached_keys() const { return slots_.size(); }
  CacheEntries& entries() { return entries_; }

  void for_each(absl::FunctionRef<void(std::string_view, std::string_view)> visit) {
    if (known_empty()) return;
    state_.spill_and_wait();
    for (Cursor cursor = state_.store().scan_table(id_); cursor.valid(); cursor.next()) {
      visit(cursor.key().substr(kKeyPrefixSize), cursor.value());
      state_.relieve();
    }
  }

  void collect(WriteSet& writes) override {
    entries_.collect(writes, [&](const CacheEntries::Change& change) -> ByteBuffer& {
      ByteBuffer& key = writes.begin_key();
      append_key_prefix(key, id_, hash64(change.entry->key()));
      return key;
    });
  }

  void evict(std::size_t slice, bool age) override {
    const bool was_complete = complete();
    const auto prepare = [](const CacheEntry& /*later*/, const CacheEntry& /*soon*/) {};
    slots_.erase_in_slice(slice, prepare, [&](std::uint64_t hash, CacheEntry* entry) {
      if (!entry->gives_way(age)) return false;
      if (entry->present) note_evicted(hash);
      entries_.release(entry);
      return true;
    });
    if (!was_complete || complete()) return;
    // From now on the store is asked, and it does not know of these removals yet.
    entries_.reclaim([&](CacheEntry* removed) {
      const std::uint64_t hash = hash64(removed->key());
      if (slots_.find(hash, removed->key()) != nullptr) return false;
      slots_.insert(hash, removed);
      return true;
    });
  }

 private:
  // Null if the key is known to be absent.
  Slot* fetch(const TableKey& key) {
    if (Slot* found = slots_.find(key.hash, key.bytes)) {
      found->held->used = true;
      return found;
    }
    return may_be_stored(key.hash) ? load(key) : nullptr;
  }

  Slot* load(const TableKey& key) {
    disk_key_.clear();
    append_key_prefix(disk_key_, id_, key.hash);
    disk_key_.append(key.bytes);
    TableValue value;
    if (state_.store().get(disk_key_.view(), disk_value_)) value = disk_value_;
    slots_.insert(key.hash, entries_.make(key.bytes, value));
    return slots_.find(key.hash, key.bytes);
  }

  void write(Slot* slot, const TableKey& key, const TableValue& value) {
    if (slot == nullptr) {
      if (const bool stored = may_be_stored(key.hash); value || stored)
        slots_.insert(key.hash, entries_.make_changed(key.bytes, value, stored, nullptr));
      return;
    }
    entries_.change(slot->held, value, nullptr);
    if (value || !complete()) return;
    entries_.release(slot->held);
    slots_.erase(slot);
  }

  CacheEntries entries_;
  HashIndex<CacheEntry> slots_;
  ByteBuffer disk_key_;
  std::string disk_value_;
};

KeyedTable::KeyedTable(State& state, std::string_view name)
    : cache_(std::make_unique<Cache>(state, name)) {}

KeyedTable::~KeyedTable() = default;

std::optional<std::string_view> KeyedTable::find(const TableKey& key) { return cache_->find(key); }

void KeyedTable::put(const TableKey& key, std::string_view value) { cache_->set(key, value); }

void KeyedTable::erase(const TableKey& key) { cache_->set(key, std::nullopt); }

void KeyedTable::update(const TableKey& key, ValueChange change) { cache_->update(key, change); }

std::int64_t KeyedTable::count(const TableKey& key) { return count_in(find(key)); }

std::int64_t KeyedTable::add(const TableKey& key, std::int64_t difference) {
  update(key, adding(difference));
  return difference;
}

void KeyedTable::prefetch(std::span<const TableKey> keys) const { cache_->prefetch(keys); }

bool KeyedTable::known_empty() const { return cache_->known_empty(); }

void KeyedTable::begin_queue() { cache_->entries().begin_queue(); }

std::optional<std::string_view> KeyedTable::dequeue() {
  const CacheEntry* entry = cache_->entries().dequeue();
  return entry == nullptr ? std::nullopt : entry->lookup();
}

std::size_t KeyedTable::cached_keys() const { return cache_->cached_keys(); }

void KeyedTable::for_each(absl::FunctionRef<void(std::string_view, std::string_view)> visit) {
  cache_->for_each(visit);
}

}  // namespace millrace
