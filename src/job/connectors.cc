#include "job/connectors.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "connectors/search/search_sink.h"
#include "job/delivery/letter_copier.h"
#include "job/shard_rules.h"
#include "job/stored/zone_rules.h"
#include "plan/planner.h"
#include "plan/settings.h"
#include "plan/sharding.h"

namespace millrace {
namespace {

// Whether an option of some connector changes the rows that are read, or their ids or bodies.
bool shapes_rows(std::string_view key) {
  if (key.starts_with("properties.") || key.starts_with("debezium.")) return false;
  constexpr std::string_view kEndings[] = {
      "format",         "delimiter",        "routing-column", "key.fields",
      "fields-include", "server-time-zone", "null-literal",   "timestamp-format.standard",
      "table.include",  "database.include"};
  return key.find(".encode.") != std::string_view::npos ||
         std::ranges::any_of(kEndings,
                             [&](std::string_view ending) { return key.ends_with(ending); });
}

std::string describe_options(const TableSpec& table) {
  std::set<std::string> lines;
  for (const Option& option : table.options.entries) {
    const std::string key = to_lower(option.key);
    if (shapes_rows(key))
      lines.insert(fmt::format("table {} has '{}' = '{}'\n", table.name, key, option.value));
  }
  return join(std::vector(lines.begin(), lines.end()), "");
}

bool is_batch(const Plan& plan) { return planning::is_batch(plan.settings); }

void require_append_only(const PlannedSink& sink, const std::vector<TableFacts>& facts) {
  if (is_append_only(*sink.input, facts)) return;
  throw script_error(
      sink.table.location,
      fmt::format("Table \"{}\" can only take inserts, but its query also updates or deletes rows.",
                  sink.table.name),
      "Write a change log, with 'format' = 'debezium-json', or use a connector with keys, such as "
      "'upsert-kafka'.");
}

}  // namespace

Connectors::Connectors(const Plan& plan)
    : source_context{.plan = plan, .stop = stop_sources, .snapshot_only = is_batch(plan)},
      sink_context{plan, stop_sinks},
      sources(make_sources(source_context)) {
  std::vector<TableFacts> facts(plan.sources.size());
  for (const auto& source : sources) {
    for (const SourceTable& table : source->tables())
      facts[table.id].append_only = table.identity == RowIdentity::AppendOnly;
  }
  for (const PlannedSink& sink : plan.sinks) {
    sinks.push_back(make_sink(sink.table, sink_context));
    if (sinks.back()->kind() == SinkKind::AppendOnly) require_append_only(sink, facts);
  }
  require_splittable(*this);
  // Made only to check its options.
  if (const std::optional<TableSpec> topic = letter_topic(plan)) make_sink(*topic, sink_context);
}

std::optional<Error> Connectors::refusal(const JobRecord& record) const {
  if (record.phase() != JobRecord::Phase::New) {
    if (auto refused = zone_refusal(record.zone(), source_context.plan)) return refused;
  }
  return record.refusal(fingerprint());
}

bool Connectors::matches(const JobRecord& record) const {
  return record.matches(fingerprint()) && !zone_refusal(record.zone(), source_context.plan);
}

std::vector<SourceLayout> Connectors::source_layouts() const {
  std::vector<SourceLayout> layouts;
  for (const auto& source : sources) {
    SourceLayout& layout =
        layouts.emplace_back(SourceLayout{.name = source->name(), .keyed = true});
    for (const SourceTable& each : source->tables()) {
      const TableSpec& table = source_context.plan.sources[each.id];
      const Option* database = table.options.find("database-name");
      layout.server = table.connector + (database != nullptr ? " " + database->value : "");
      layout.tables += fmt::format("{} {}\n{}", table.id, table.name, describe_options(table));
      for (const ColumnSpec& column : table.columns) {
        layout.tables +=
            fmt::format("{} {} {}\n", column.name, column.type.to_string(), column.metadata_key);
        layout.used += column.used ? '1' : '0';
      }
      for (const std::size_t column : table.primary_key)
        layout.tables += fmt::format("key {}\n", column);
      layout.keyed &= !table.primary_key.empty();
    }
    // For all sources, since each shard has its own name upstream.
    layout.tables += describe_sharding(source_context.plan);
  }
  return layouts;
}

std::vector<std::size_t> Connectors::siblings_of(std::size_t sink) const {
  const auto& planned = sink_context.plan.sinks;
  std::vector<std::size_t> siblings;
  for (std::size_t other = 0; other < sinks.size(); ++other) {
    if (other != sink && write_same_index(planned[other].table, planned[sink].table))
      siblings.push_back(other);
  }
  return siblings;
}

bool Connectors::only_rereads() const {
  return std::ranges::all_of(sources, &Source::rereads_when_finished);
}

bool Connectors::start_afresh(const JobRecord& record) const {
  // Only this state knows of the index that a rebuild has left blocked or half filled.
  if (!record.rebuild_reason().empty()) return false;
  const bool abandoned_load = record.phase() == JobRecord::Phase::Loading && !matches(record);
  return only_rereads() && (record.phase() == JobRecord::Phase::Ended || abandoned_load);
}

void Connectors::prepare(const JobOptions& options, const std::string& job_id,
                         const std::filesystem::path& scratch) {
  for (ConnectorContext* context : {&source_context, &sink_context}) {
    context->job_id = job_id;
    context->scratch_directory = scratch;
    context->memory_bytes = MemoryShares(options.memory_bytes).connectors /
                            std::max<std::size_t>(sources.size() + sinks.size(), 1);
    context->once = options.once;
    context->snapshot_only |= options.snapshot_only;
    // A batch that is run again then writes only what has changed, deletions included.
    context->resnapshot = options.resnapshot || is_batch(context->plan);
  }
}

std::string Connectors::fingerprint() const {
  const Plan& plan = source_context.plan;
  std::string text = JobRecord::shard_line(shard_of(plan));
  if (is_batch(plan)) text += "runs as a batch\n";
  for (const auto& source : sources) text += fmt::format("reads {}\n", source->name());
  for (const TableSpec& table : plan.sources) text += describe_options(table);
  for (const PlannedSink& sink : plan.sinks) {
    text += JobRecord::destination_line(sink.table.name, sinks[sink.table.id]->name());
    text += describe_options(sink.table);
  }
  return text + describe_owners(*this) + explain(plan);
}

}  // namespace millrace
