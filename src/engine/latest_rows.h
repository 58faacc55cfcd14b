#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "engine/operator.h"
#include "state/grouped_table.h"
#include "state/keyed_table.h"

namespace millrace {

class Store;

// Shows, for each key, the newest of its live rows. When that is removed, the one before it
// returns. A key with one row, which is the usual case, costs one stored entry.
class LatestRows {
 public:
  // If rows are never removed, those that are hidden need not be kept.
  LatestRows(const OperatorContext& context, bool append_only);

  // Whether those of the operator with this name, as committed, have any hidden row.
  static bool hides_rows(const Store& store, const std::string& name);

  void prefetch(std::span<const TableKey> keys) const { shown_.prefetch(keys); }

  // Adds the change in the shown row to `out`. Returns whether the key now has hidden rows.
  // Removing a row that is not there, which expired state can cause, does nothing.
  bool apply(std::string_view key, Row row, Weight weight, Batch& out);

 private:
  struct Shown {
    Weight copies = 0;
    std::int64_t hidden_rows = 0;
    std::int64_t last_age = 0;
  };

  void hide(std::string_view key, Row row, Shown& shown);
  Weight take_hidden(std::string_view key, Row row, Weight copies_max, Shown& shown);
  std::string newest_hidden(std::string_view key);
  void store(std::string_view key, Row row, const Shown& shown);

  const bool append_only_;
  KeyedTable shown_;
  GroupedTable hidden_;         // Key, row: copies and age.
  GroupedTable hidden_by_age_;  // Key, newest first: row.
  ByteBuffer value_;
};

}  // namespace millrace
