#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/event.h"
#include "engine/operator.h"
#include "plan/table_spec.h"
#include "state/table_value.h"

namespace millrace {

class ShardFilter;

// Turns one table's events into weighted rows. Where events can name earlier rows it stores the
// current ones: they supply old values that the log omits, absorb replays and expand TRUNCATE.
class SourceRows : public Operator {
 public:
  // `lookup` is the part of an event by which its row is found.
  SourceRows(OperatorContext context, const TableSpec& table, Slice Event::*lookup = &Event::key);

  // Leaves out other shards' rows, before they are stored. The filter outlives this.
  void keep_share(ShardFilter& filter) { shard_ = &filter; }

  // `events` are some of those in `list`.
  void apply(const EventList& list, std::span<const Event> events);

  // A log that is read from its start holds each row's whole history. After this call, a keyed
  // table that is empty passes nothing on until release(), which gives only the rows that are left,
  // in the order of their last change.
  void allow_holding() { may_hold_ = true; }
  virtual std::size_t held_rows() const { return 0; }
  virtual void release() {}

  // Gives all stored rows again, for operators that have no state yet.
  virtual void replay() {}
  std::int64_t rows_given() const { return rows_given_; }

 protected:
  virtual void prefetch(std::span<const TableKey> /*keys*/) {}
  virtual void apply_one(const EventList& list, const Event& event, const TableKey& key) = 0;

  // Adds the row to `out_`, or to the dead letters if it holds a fault.
  void add(Row row, Weight weight);
  // For a row that is known to hold none.
  void add_sound(Row row, Weight weight);

  bool is_foreign(Row row) const;

  const Schema schema_;
  ShardFilter* shard_ = nullptr;
  bool may_hold_ = false;

 private:
  void process(std::size_t /*input*/, const Batch& /*batch*/) final {}
  std::string letter_name(std::string_view key) const;
  void keep_undecodable(std::string_view key, Row details);

  Slice Event::*const lookup_;
  std::vector<TableKey> keys_;
  std::int64_t rows_given_ = 0;
};

// The start of the names under which a table's rows are stored.
std::string source_rows_name(const TableSpec& table);

std::unique_ptr<SourceRows> make_source_rows(OperatorContext context, const TableSpec& table,
                                             RowIdentity identity);

}  // namespace millrace
