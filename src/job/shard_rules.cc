#include "job/shard_rules.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "plan/expressions.h"
#include "plan/sharding.h"

namespace millrace {
namespace {

// Such a table's removal has metadata of its own, and could go to another shard than its row.
void refuse_metadata_key(const TableSpec& table, const RowShardKey& key) {
  for (const std::size_t column : planning::columns_of(key.parts)) {
    if (table.columns[column].metadata_key.empty()) continue;
    throw script_error(
        table.columns[column].location,
        fmt::format("The job cannot be split into shards by metadata of table \"{}\", which is a "
                    "change log without a key.",
                    table.name),
        "Declare the table's PRIMARY KEY.");
  }
}

std::string owners_line_start(const Sink& sink) {
  return fmt::format("shards divide {} by ", sink.name());
}

std::string describe(const IdShardKey& key) {
  if (key.begin == 0 && key.end == key.plain.size()) return "the whole id";
  std::vector<std::string> parts;
  for (const bool plain : key.plain) parts.emplace_back(plain ? "NUMBER" : "TEXT");
  return fmt::format("parts {} to {} of ids like {}", key.begin + 1, key.end,
                     join(parts, key.delimiter));
}

}  // namespace

void require_splittable(const Connectors& connectors) {
  const Plan& plan = connectors.source_context.plan;
  const Sharding sharding = plan_sharding(plan);
  if (sharding.shard.is_whole()) return;
  for (const PlannedSink& sink : plan.sinks) {
    if (sink.table.connector != "filesystem") continue;
    throw script_error(sink.table.location,
                       fmt::format("The job cannot be split into shards: table \"{}\" is a "
                                   "directory, which takes the files of one process.",
                                   sink.table.name),
                       "Write to an index or a topic, or run the job as one process.");
  }
  for (const auto& source : connectors.sources) {
    for (const SourceTable& table : source->tables()) {
      const auto key = sharding.driving_tables.find(table.id);
      if (key != sharding.driving_tables.end() && table.identity == RowIdentity::Image)
        refuse_metadata_key(plan.sources[table.id], key->second);
    }
  }
}

std::string describe_owners(const Connectors& connectors) {
  const Sharding sharding = plan_sharding(connectors.source_context.plan);
  std::string lines;
  for (std::size_t sink = 0; sink < sharding.sinks.size(); ++sink)
    lines += owners_line_start(*connectors.sinks[sink]) + describe(sharding.sinks[sink]) + "\n";
  return lines;
}

void require_same_owners(const Connectors& connectors, const std::string& earlier_fingerprint) {
  const Plan& plan = connectors.source_context.plan;
  const Sharding sharding = plan_sharding(plan);
  for (std::size_t sink = 0; sink < sharding.sinks.size(); ++sink) {
    const std::string start = owners_line_start(*connectors.sinks[sink]);
    const std::string rule = describe(sharding.sinks[sink]);
    if (earlier_fingerprint.find(start) == std::string::npos ||
        earlier_fingerprint.find(start + rule + "\n") != std::string::npos)
      continue;
    throw script_error(
        plan.sinks[sink].table.location,
        fmt::format("The script changes the shard key of {} to {}. A shard that still runs the old "
                    "script would write documents that now belong to this one.",
                    connectors.sinks[sink]->name(), rule),
        "Stop all shards, run `millrace drop JOB.sql --shard I/N` for each, and then rebuild "
        "each with --unknown-documents delete, unless other jobs share the index.");
  }
}

}  // namespace millrace
