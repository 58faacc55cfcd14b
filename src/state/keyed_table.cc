#include "state/keyed_table.h"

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

  TableValue find(std::string_view key) {
    const Slot* slot = fetch(hash64(key), key);
    return slot == nullptr ? std::nullopt : slot->held->lookup();
  }

  void set(std::string_view key, const TableValue& value) {
    const std::uint64_t hash = hash64(key);
    write(slots_.find(hash, key), hash, key, value);
  }

  void update(std::string_view key, ValueChange change) {
    const std::uint64_t hash = hash64(key);
    Slot* slot = fetch(hash, key);
    const TableValue old = slot == nullptr ? std::nullopt : slot->held->lookup();
    if (const TableValue value = change(old); !is_same_view(value, old))
      write(slot, hash, key, value);
  }

  void prefetch(std::string_view key) {
    recent_.add(hash64(key));
    slots_.prefetch(recent_.ago(0));
    if (!complete()) prefetch_stored(recent_.ago(0));
    if (const CacheEntry* entry = slots_.peek(recent_.ago(kPrefetchDistance / 2)))
      entry->prefetch();
  }

  bool known_empty() const { return complete() && slots_.empty(); }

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
  Slot* fetch(std::uint64_t hash, std::string_view key) {
    if (Slot* found = slots_.find(hash, key)) {
      found->held->used = true;
      return found;
    }
    if (!may_be_stored(hash)) return nullptr;
    disk_key_.clear();
    append_key_prefix(disk_key_, id_, hash);
    disk_key_.append(key);
    TableValue value;
    if (state_.store().get(disk_key_.view(), disk_value_)) value = disk_value_;
    slots_.insert(hash, entries_.make(key, value));
    return slots_.find(hash, key);
  }

  void write(Slot* slot, std::uint64_t hash, std::string_view key, const TableValue& value) {
    if (slot == nullptr) {
      const bool stored = may_be_stored(hash);
      if (value || stored) slots_.insert(hash, entries_.make_changed(key, value, stored, nullptr));
      return;
    }
    entries_.change(slot->held, value, nullptr);
    if (value || !complete()) return;
    entries_.release(slot->held);
    slots_.erase(slot);
  }

  Recent<std::uint64_t> recent_;
  CacheEntries entries_;
  HashIndex<CacheEntry> slots_;
  ByteBuffer disk_key_;
  std::string disk_value_;
};

KeyedTable::KeyedTable(State& state, std::string_view name)
    : cache_(std::make_unique<Cache>(state, name)) {}

KeyedTable::~KeyedTable() = default;

std::optional<std::string_view> KeyedTable::find(std::string_view key) { return cache_->find(key); }

void KeyedTable::put(std::string_view key, std::string_view value) { cache_->set(key, value); }

void KeyedTable::erase(std::string_view key) { cache_->set(key, std::nullopt); }

void KeyedTable::update(std::string_view key, ValueChange change) { cache_->update(key, change); }

std::int64_t KeyedTable::count(std::string_view key) { return count_in(find(key)); }

std::int64_t KeyedTable::add(std::string_view key, std::int64_t difference) {
  update(key, adding(difference));
  return difference;
}

void KeyedTable::prefetch(std::string_view key) const { cache_->prefetch(key); }

bool KeyedTable::known_empty() const { return cache_->known_empty(); }

void KeyedTable::for_each(absl::FunctionRef<void(std::string_view, std::string_view)> visit) {
  cache_->for_each(visit);
}

}  // namespace millrace
