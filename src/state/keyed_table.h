#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <optional>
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

  std::optional<std::string_view> find(std::string_view key);
  void put(std::string_view key, std::string_view value);
  void erase(std::string_view key);
  // Costs one lookup, where find() and put() take two.
  void update(std::string_view key, ValueChange change);

  // For a table of counts, in which absent means zero. add() returns the new count.
  std::int64_t count(std::string_view key);
  std::int64_t add(std::string_view key, std::int64_t difference);

  // Starts loading the memory that a use of `key`, kPrefetchDistance uses from now, will need.
  void prefetch(std::string_view key) const;

  // False may also mean that it cannot tell cheaply.
  bool known_empty() const;

  // Visits keys and values as they are now; `visit` may change the table. Slow: it goes through
  // the disk.
  void for_each(absl::FunctionRef<void(std::string_view, std::string_view)> visit);

 private:
  class Cache;

  std::unique_ptr<Cache> cache_;
};

}  // namespace millrace
