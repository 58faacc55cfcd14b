#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "engine/dead_letters.h"
#include "engine/event.h"
#include "engine/lookup_table.h"
#include "engine/operator.h"
#include "engine/source_rows.h"
#include "plan/plan.h"
#include "plan/properties.h"

namespace millrace {

class ShardFilter;
class SourceProgress;
class TimeContext;

// A plan's operators, wired together. It does no I/O but through State and the lookup tables
// that it is given, and has no threads.
class Dataflow {
 public:
  // `identities` and `facts` are indexed like Plan::sources. `outputs` take the rows of
  // Plan::sinks, and outlive the dataflow.
  Dataflow(const Plan& plan, std::span<const RowIdentity> identities,
           std::span<const TableFacts> facts, std::span<Operator* const> outputs, State& state,
           DeadLetters& dead_letters, MillisClock clock, LookupTableFactory lookups = {});
  ~Dataflow();

  // Keeps only the rows of the plan's shard, if it has one. Call it before anything is applied.
  void keep_share(const Plan& plan, bool can_resnapshot);

  void apply(const EventList& list);
  // Feeds a table's stored rows to operators that have no state yet. Returns how many.
  std::int64_t replay(std::size_t table);

  // Brings the outputs and the state up to date with all that was applied, and with the clock. Call
  // it before each commit and while idle, and only between transactions.
  void settle();

  // The table holds all that its source had at the start. Until then, rows wait rather than look
  // it up. Call it after every start.
  void caught_up(std::size_t table);

  // No more will come, so the next settle() closes the windows that wait only for this table.
  void end_of_input(std::size_t table);

  // How many rows came too late for a window or a join, since the job first started.
  std::int64_t late_rows();

  // The operator that gives the rows of one of the plan's nodes.
  const Operator& operator_of(const PlanNode& node) const;

 private:
  // What later nodes ask of a node (see Operator).
  struct Needs {
    bool time = false;
    bool history = false;
  };

  struct Table {
    std::unique_ptr<SourceRows> rows;
    std::unique_ptr<SourceProgress> progress;  // If anything that reads it depends on time.
    std::unique_ptr<ShardFilter> shard;        // If shards split it.
  };

  void note_needs(const PlanNode& node, Needs needs);
  Operator& build(const Plan& plan, const PlanNode& node, const std::string& sink);
  Operator& build_scan(const Plan& plan, std::size_t table, Needs needs);
  void start();
  void release_held_rows();

  State& state_;
  DeadLetters& dead_letters_;
  const LookupTableFactory lookups_;
  std::unique_ptr<TimeContext> time_;
  std::vector<TableFacts> facts_;
  std::vector<Table> tables_;
  std::vector<std::unique_ptr<Operator>> operators_;  // Inputs before their consumers.
  std::map<const PlanNode*, Needs> needs_;
  std::map<const PlanNode*, Operator*> built_;  // Several nodes may read one.
  std::vector<Operator*> constants_;
  std::vector<Operator*> outputs_;
  bool started_ = false;
};

}  // namespace millrace
