#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/arena.h"
#include "engine/operator.h"
#include "engine/time_context.h"
#include "engine/timers.h"
#include "plan/plan.h"
#include "state/key_list.h"
#include "state/keyed_table.h"

namespace millrace {

// The base of operators whose result for a group of rows depends on that group alone. It holds
// changes back, within bounded memory, so that a group is read, updated and written once for all of
// them. It also ends groups: when their window closes, or when their state has expired.
class GroupOperator : public Operator {
 protected:
  struct Grouping {
    std::vector<std::size_t> columns;
    std::optional<WindowKey> window;
    bool may_expire = true;
  };

  struct Change {
    Row row;
    Weight weight;
    std::size_t input;
  };

  // Its views survive emit().
  struct Group {
    Row key;
    std::optional<Row> saved;  // What update() last wrote; empty for a new group.
  };

  enum class Outcome { Unchanged, Changed, Empty };

  GroupOperator(OperatorContext context, TimeContext& time, Grouping grouping);

  // Applies `changes`, and writes the group's state to `next` if it is Changed. Unless windowed(),
  // adds the difference in its result to `out_`.
  virtual Outcome update(const Group& group, std::span<const Change> changes, ByteBuffer& next) = 0;
  // Frees whatever else the group has stored. If windowed(), first adds its result to `out_`.
  virtual void close(const Group& /*group*/) {}

  void flush() override;

  bool windowed() const { return window_.has_value(); }
  // Whether changes are being applied only to free memory, so that more may follow before a flush.
  bool overflowing() const { return overflowing_; }
  std::optional<Row> find_saved(Row key);
  // Makes the next flush update the group, even without changes.
  void touch(Row key);

 private:
  // Its number counts its changes; then, while they are sorted, it says where the next one goes.
  using HeldGroup = KeyList<std::uint32_t>::Entry;
  struct HeldChange {
    Change change;
    HeldGroup* group;
  };
  // Stored in front of a group's state.
  struct Expiry {
    Millis due = 0;
    Millis timer = 0;  // The one timer that watches `due`.
  };

  void process(std::size_t input, const Batch& batch) final;
  void progressed() final;

  void read_keys(const Batch& batch);
  bool is_late(Row key);
  void apply_held();
  void apply(const TableKey& key, std::span<const Change> changes);
  void end_group(Millis timer, Row key);
  std::optional<Row> load(const TableKey& key, Expiry& expiry);
  void store(const TableKey& key, Expiry expiry, Row saved);

  TimeContext& time_;
  const std::optional<WindowKey> window_;
  const Millis ttl_ms_;
  ColumnPicker key_columns_;
  WindowDeadline deadline_;
  KeyedTable groups_;
  std::optional<Timers> timers_;
  Millis now_ = 0;
  bool overflowing_ = false;

  KeyList<std::uint32_t> held_groups_;  // Apart from the rows, to stay in the cache.
  std::vector<HeldChange> held_changes_;
  Arena held_rows_;
  std::size_t held_change_bytes_ = 0;
  Millis first_held_deadline_ = kEndOfTime;
  std::size_t reloaded_bytes_ = 0;
  bool rewrites_much_ = false;  // The last overflow met much state that an earlier one wrote.

  // Scratch space.
  std::vector<Change> sorted_;
  ByteBuffer keys_;
  std::vector<std::size_t> key_ends_;
  std::vector<TableKey> batch_keys_;
  std::vector<TableKey> coming_keys_;
  ByteBuffer loaded_;
  ByteBuffer next_;
  ByteBuffer value_;
};

}  // namespace millrace
