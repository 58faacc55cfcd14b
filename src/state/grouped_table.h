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

// A durable map from (group, member) to bytes, with each group's members in byte order. A group
// may be larger than memory, and changing one member never reads the others. A view that it gives
// lasts until that member changes or State::relieve() runs, and must not be passed back as that
// member's value.
class GroupedTable {
 public:
  // `name` identifies the table in the store.
  GroupedTable(State& state, std::string_view name);
  ~GroupedTable();

  std::optional<std::string_view> find(std::string_view group, std::string_view member);
  void put(std::string_view group, std::string_view member, std::string_view value);
  void erase(std::string_view group, std::string_view member);
  // Costs one lookup, where find() and put() take two.
  void update(const TableKey& group, std::string_view member, ValueChange change);

  // For a table of counts, in which absent means zero. Returns the new count.
  std::int64_t add(std::string_view group, std::string_view member, std::int64_t difference);

  // Takes a member and its value, which last only for the call. Returns whether to go on.
  using Visitor = absl::FunctionRef<bool(std::string_view, std::string_view)>;

  // Visits the members from `from` on, and returns whether it reached the end. `visit` must neither
  // use this table nor let State::relieve() run: to do either, stop, and resume from the last
  // member plus a zero byte.
  bool scan(const TableKey& group, std::string_view from, const Visitor& visit);

  // Starts loading the memory that the uses of up to kPrefetchedKeys groups will need: those of a
  // member each or, without `members`, scans.
  void prefetch(std::span<const TableKey> groups,
                std::span<const std::string_view> members = {}) const;

  // Visits groups, members and values as they are now; `visit` may change the table. Slow: it goes
  // through the disk.
  void for_each(
      absl::FunctionRef<void(std::string_view, std::string_view, std::string_view)> visit);

 private:
  class Cache;

  std::unique_ptr<Cache> cache_;
};

}  // namespace millrace
