#include "engine/dataflow.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/group_operators.h"
#include "engine/join.h"
#include "engine/lookup_join.h"
#include "engine/row_operators.h"
#include "engine/shard_filter.h"
#include "engine/source_progress.h"
#include "engine/time_joins.h"
#include "engine/unnest.h"
#include "engine/window.h"
#include "plan/connector_facts.h"
#include "state/state.h"

namespace millrace {
namespace {

bool is_interval_join(const PlanNode& node, std::span<const TableFacts> facts) {
  const auto* join = std::get_if<LogicalJoin>(&node.operation);
  return join != nullptr && (join->window || join->interval) &&
         is_append_only(*node.inputs[0], facts) && is_append_only(*node.inputs[1], facts);
}

bool depends_on_time(const PlanNode& node, std::span<const TableFacts> facts) {
  if (const auto* aggregate = std::get_if<LogicalAggregate>(&node.operation))
    return aggregate->window.has_value();
  if (const auto* top = std::get_if<LogicalTopN>(&node.operation)) return top->window.has_value();
  if (const auto* window = std::get_if<LogicalWindow>(&node.operation))
    return window->kind == LogicalWindow::Kind::Session;
  return std::holds_alternative<LogicalTemporalJoin>(node.operation) ||
         is_interval_join(node, facts);
}

// Makes the operator for one node.
struct OperatorMaker {
  using Made = std::unique_ptr<Operator>;

  const Schema& input(std::size_t index = 0) const { return node.inputs[index]->schema; }
  bool append_only() const { return is_append_only(*node.inputs[0], facts); }

  Made operator()(const LogicalScan& /*scan*/) const { return nullptr; }
  Made operator()(const LogicalValues& values) const { return make_values(context, values); }
  Made operator()(const LogicalProject& project) const {
    return make_project(context, project, input(), append_only());
  }
  Made operator()(const LogicalFilter& filter) const {
    return make_filter(context, filter, input());
  }
  Made operator()(const LogicalJoin& join) const {
    if (is_interval_join(node, facts))
      return make_interval_join(context, time, join, input(0), input(1));
    if (time.state_ttl_ms > 0) return make_expiring_join(context, time, join, input(0), input(1));
    return make_join(context, join, {input(0), smallest_unique_key(*node.inputs[0], facts)},
                     {input(1), smallest_unique_key(*node.inputs[1], facts)});
  }
  Made operator()(const LogicalTemporalJoin& join) const {
    if (is_lookup_join(plan, node))
      return make_lookup_join(context, plan, node, lookups, append_only());
    return make_temporal_join(context, time, join, input(0), input(1), append_only());
  }
  Made operator()(const LogicalAggregate& aggregate) const {
    return make_aggregate(context, time, aggregate, input(), node.schema, append_only());
  }
  Made operator()(const LogicalTopN& top) const {
    return make_top_n(context, time, top, input(), append_only());
  }
  Made operator()(const LogicalUnion& /*all*/) const { return make_union(context); }
  Made operator()(const LogicalSetOperation& operation) const {
    return make_set_operation(context, time, operation, node.schema);
  }
  Made operator()(const LogicalUnnest& unnest) const {
    return make_unnest(context, unnest, input());
  }
  Made operator()(const LogicalWindow& window) const {
    return make_window(context, time, window, input());
  }

  const PlanNode& node;
  std::span<const TableFacts> facts;
  OperatorContext context;
  TimeContext& time;
  const Plan& plan;
  const LookupTableFactory& lookups;
};

}  // namespace

Dataflow::Dataflow(const Plan& plan, std::span<const RowIdentity> identities,
                   std::span<const TableFacts> facts, std::span<Operator* const> outputs,
                   State& state, DeadLetters& dead_letters, MillisClock clock,
                   LookupTableFactory lookups)
    : state_(state),
      dead_letters_(dead_letters),
      lookups_(std::move(lookups)),
      time_(std::make_unique<TimeContext>(plan, state, std::move(clock))),
      facts_(facts.begin(), facts.end()),
      outputs_(outputs.begin(), outputs.end()) {
  for (const TableSpec& table : plan.sources) {
    const OperatorContext context{state, dead_letters, source_rows_name(table),
                                  "table " + table.name};
    tables_.push_back({make_source_rows(context, table, identities[table.id])});
  }
  for (const PlannedSink& sink : plan.sinks) note_needs(*sink.input, {});
  for (const PlannedSink& sink : plan.sinks)
    build(plan, *sink.input, sink.table.name).connect(*outputs_[sink.table.id], 0);
  // Time needs every row as it comes, and a database's first rows have no history.
  const bool needs_time =
      std::ranges::any_of(tables_, [](const Table& table) { return table.progress != nullptr; });
  for (const TableSpec& table : plan.sources) {
    if (!needs_time && facts_of_connector(table.connector).is_log())
      tables_[table.id].rows->allow_holding();
  }
}

Dataflow::~Dataflow() = default;

void Dataflow::keep_share(const Plan& plan, bool can_resnapshot) {
  const Sharding sharding = plan_sharding(plan);
  for (const auto& [id, key] : sharding.driving_tables) {
    Table& table = tables_[id];
    table.shard =
        std::make_unique<ShardFilter>(sharding.shard, key, plan.sources[id], can_resnapshot);
    table.rows->keep_share(*table.shard);
  }
}

void Dataflow::note_needs(const PlanNode& node, Needs needs) {
  const auto [place, is_new] = needs_.try_emplace(&node);
  Needs& known = place->second;
  if (!is_new && known.time >= needs.time && known.history >= needs.history) return;
  known = {known.time || needs.time || depends_on_time(node, facts_),
           known.history || needs.history};
  const auto* temporal = std::get_if<LogicalTemporalJoin>(&node.operation);
  for (std::size_t index = 0; index < node.inputs.size(); ++index) {
    const bool versioned = temporal != nullptr && temporal->event_time && index == 1;
    note_needs(*node.inputs[index], {known.time, known.history || versioned});
  }
}

Operator& Dataflow::build(const Plan& plan, const PlanNode& node, const std::string& sink) {
  const Needs needs = needs_.at(&node);
  if (const auto* scan = std::get_if<LogicalScan>(&node.operation))
    return build_scan(plan, scan->table, needs);
  if (const auto shared = built_.find(&node); shared != built_.end()) return *shared->second;
  std::vector<Operator*> inputs;
  for (const PlanNodePtr& input : node.inputs) inputs.push_back(&build(plan, *input, sink));
  const OperatorContext context{state_, dead_letters_,
                                fmt::format("operator/{}", operators_.size()),
                                "query for table " + sink};
  Operator& made = *operators_.emplace_back(
      std::visit(OperatorMaker{node, facts_, context, *time_, plan, lookups_}, node.operation));
  if (needs.time) made.follow_time();
  if (needs.history) made.keep_history();
  if (inputs.empty()) constants_.push_back(&made);
  for (std::size_t index = 0; index < inputs.size(); ++index) inputs[index]->connect(made, index);
  built_[&node] = &made;
  return made;
}

Operator& Dataflow::build_scan(const Plan& plan, std::size_t id, Needs needs) {
  Table& table = tables_[id];
  if (needs.history) table.rows->keep_history();
  if (!needs.time) return *table.rows;
  if (!table.progress) {
    const TableSpec& spec = plan.sources[id];
    const auto watermark = std::ranges::find(plan.watermarks, id, &SourceWatermark::table);
    const OperatorContext context{state_, dead_letters_, fmt::format("progress/{}", id),
                                  "table " + spec.name};
    table.progress = std::make_unique<SourceProgress>(
        context, *time_, spec, watermark == plan.watermarks.end() ? nullptr : &*watermark);
    table.rows->connect(*table.progress, 0);
  }
  return *table.progress;
}

// Restores the watermarks before any row can be judged by them.
void Dataflow::start() {
  if (std::exchange(started_, true)) return;
  for (Operator* constant : constants_) constant->settle();
  for (const Table& table : tables_) {
    if (table.progress) table.progress->announce();
  }
}

void Dataflow::apply(const EventList& list) {
  start();
  const std::span<const Event> events = list.events;
  for (std::size_t begin = 0, end = 0; begin < events.size(); begin = end) {
    const Event& first = events[begin];
    const Table& table = tables_[first.table];
    const bool by_partition = table.progress && first.partitions > 1;
    const auto continues_run = [&](const Event& event) {
      return event.table == first.table &&
             (!table.progress ||
              (event.partition == first.partition && event.partitions == first.partitions));
    };
    while (end < events.size() && continues_run(events[end])) ++end;
    if (by_partition) table.progress->set_partition(first.partition, first.partitions);
    table.rows->apply(list, events.subspan(begin, end - begin));
    if (by_partition) table.rows->settle();
  }
  // Tables gather their rows across the list, so that interleaved tables still fill batches.
  for (const Table& table : tables_) table.rows->settle();
  if (!state_.has_room_for_queues()) release_held_rows();
}

// Small tables go first, so that the rows of a large one find their partners at once.
void Dataflow::release_held_rows() {
  std::vector<SourceRows*> sources;
  for (const Table& table : tables_) sources.push_back(table.rows.get());
  std::ranges::stable_sort(sources, {}, &SourceRows::held_rows);
  for (SourceRows* source : sources) source->release();
}

std::int64_t Dataflow::replay(std::size_t table) {
  start();
  tables_[table].rows->replay();
  tables_[table].rows->settle();
  return tables_[table].rows->rows_given();
}

void Dataflow::caught_up(std::size_t table) {
  if (tables_[table].progress) tables_[table].progress->catch_up();
}

void Dataflow::end_of_input(std::size_t table) {
  if (tables_[table].progress) tables_[table].progress->finish();
}

std::int64_t Dataflow::late_rows() { return time_->late_rows(); }

const Operator& Dataflow::operator_of(const PlanNode& node) const {
  const auto* scan = std::get_if<LogicalScan>(&node.operation);
  return scan != nullptr ? *tables_[scan->table].rows : *built_.at(&node);
}

void Dataflow::settle() {
  start();
  release_held_rows();
  for (const Table& table : tables_) {
    if (table.progress) table.progress->settle();
  }
  for (const auto& each : operators_) each->settle();
  for (Operator* output : outputs_) output->settle();
}

}  // namespace millrace
