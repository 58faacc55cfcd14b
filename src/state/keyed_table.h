#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "state/prefetch.h"
#include "state/table_value.h"

namespace millrace {

class State;

// A durable map from bytes to bytes. A view that it gives lasts until that key changes or
// State::relieve() runs, and must not be passed back as that key's value.
class KeyedTable {
 public:
  // `name` identifies the table in the store.
  KeyedTable(State& state, std::string_view name);
  ~KeyedTable();

  std::optional<std::string_view> find(const TableKey& key);
  void put(const TableKey& key, std::string_view value);
  void erase(const TableKey& key);
  // Costs one lookup, where find() and put() take two.
  void update(const TableKey& key, ValueChange change);

  // For a table of counts, in which absent means zero. add() returns the new count.
  std::int64_t count(const TableKey& key);
  std::int64_t add(const TableKey& key, std::int64_t difference);

  // Starts loading the memory that the uses of up to kPrefetchedKeys keys will need.
  void prefetch(std::span<const TableKey> keys) const;

  // False may also mean that it cannot tell cheaply.
  bool known_empty() const;

  // For an empty table: from now on it keeps all keys in memory, in the order of their last change.
  void begin_queue();
  // Then gives the values in that order, and ends the queue with nothing. The table must not change
  // meanwhile.
  std::optional<std::string_view> dequeue();
  std::size_t cached_keys() const;

  // Visits keys and values as they are now; `visit` may change the table. Slow: it goes through
  // the disk.
  void for_each(absl::FunctionRef<void(std::string_view, std::string_view)> visit);

 private:
  class Cache;

  std::unique_ptr<Cache> cache_;
};

}  // namespace millrace
