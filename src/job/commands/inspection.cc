#include "job/commands/inspection.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "job/delivery/delivery.h"
#include "job/stored/job_record.h"
#include "job/stored/state_snapshot.h"

namespace millrace {
namespace {

void check_sink_keys(const Connectors& connectors, Findings& findings) {
  const Plan& plan = connectors.source_context.plan;
  std::vector<TableFacts> facts(plan.sources.size());
  for (const auto& source : connectors.sources) {
    for (const SourceTable& table : source->tables()) {
      const std::vector<std::size_t>& declared = plan.sources[table.id].primary_key;
      facts[table.id] = {table.identity == RowIdentity::AppendOnly,
                         declared.empty() ? table.unique_key : declared};
    }
  }
  for (const PlannedSink& sink : plan.sinks) {
    if (connectors.sinks[sink.table.id]->kind() != SinkKind::Documents ||
        sink.table.primary_key.empty())
      continue;
    if (is_unique_key(*sink.input, sink.table.primary_key, facts)) continue;
    findings.warn(fmt::format("The primary key of table \"{}\" is not known to be unique in the "
                              "query's result. Where rows "
                              "share it, the document is the newest of them.",
                              sink.table.name),
                  "If that is not meant, add the missing columns to the key, or declare the keys "
                  "of the source tables.");
  }
}

}  // namespace

Findings inspect_servers(Connectors& connectors, Store* store, const StopSignal& stop) {
  // All at once, since most of the time goes into waiting for logins.
  std::vector<std::future<Findings>> inspections;
  const auto start = [&](auto& connector, auto stored) {
    inspections.push_back(std::async(std::launch::async, [&connector, stored] {
      Findings found;
      found.attempt([&] { connector.inspect(stored, found); });
      return found;
    }));
  };
  for (std::size_t source = 0; source < connectors.sources.size(); ++source)
    start(*connectors.sources[source], store ? JobRecord(*store).position(source) : std::nullopt);
  for (std::size_t number = 0; number < connectors.sinks.size(); ++number) {
    Sink& sink = *connectors.sinks[number];
    start(sink, store ? store->note(sink_state_note(number, sink)).value_or("") : "");
  }

  Findings findings;
  for (std::future<Findings>& inspection : inspections) {
    while (inspection.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
      if (!stop.requested()) continue;
      connectors.stop_sources.request();
      connectors.stop_sinks.request();
      return {};
    }
    const Findings found = inspection.get();
    std::ranges::copy(found.errors, std::back_inserter(findings.errors));
    std::ranges::copy(found.warnings, std::back_inserter(findings.warnings));
  }
  return findings;
}

Findings check_job(const Plan& plan, const JobOptions& options, const StopSignal& stop) {
  Connectors connectors(plan);
  std::optional<StateSnapshot> snapshot;
  std::optional<Error> refusal;
  if (Store::exists(options.state_directory)) {
    const JobRecord record(snapshot.emplace(options).store());
    const bool afresh = connectors.start_afresh(record);
    if (!afresh) refusal = connectors.refusal(record);
    connectors.prepare(options, record.job_id(), std::filesystem::temp_directory_path());
    if (afresh || refusal) snapshot.reset();
  } else {
    connectors.prepare(options, "", std::filesystem::temp_directory_path());
  }
  // With a state that does not fit, every slot and index of the job would look like a stranger's.
  if (refusal) return {.errors = {*refusal}};
  Findings findings = inspect_servers(connectors, snapshot ? &snapshot->store() : nullptr, stop);
  // A source that could not be inspected has not told its keys.
  if (findings.errors.empty() && !stop.requested()) check_sink_keys(connectors, findings);
  return findings;
}

}  // namespace millrace
