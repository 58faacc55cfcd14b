#include "job/repair/expected_result.h"

#include <fmt/core.h>

#include <algorithm>

#include "job/delivery/sink_writer.h"
#include "job/run/runner.h"
#include "plan/history.h"

namespace millrace {

std::optional<std::string> find_incomplete_source(const Plan& plan, const JobOptions& options,
                                                  const std::filesystem::path& scratch,
                                                  const std::vector<bool>& to_ask) {
  Connectors connectors(plan);
  connectors.prepare({.memory_bytes = options.memory_bytes, .snapshot_only = true}, "", scratch);
  for (std::size_t number = 0; number < connectors.sources.size(); ++number) {
    if (!to_ask[number]) continue;
    Source& source = *connectors.sources[number];
    source.open(std::nullopt);
    if (!source.gives_whole_tables()) return source.name();
  }
  return std::nullopt;
}

ExpectedResult::ExpectedResult(const Plan& plan, const JobOptions& options,
                               const std::filesystem::path& directory, const StopSignal& stop)
    : limitations_(plan.sinks.size()) {
  if (Store::exists(options.state_directory)) state_.emplace(options);
  // A run that was refused leaves a state that has no list of documents.
  if (state_ && JobRecord(state_->store()).phase() == JobRecord::Phase::New) state_.reset();
  scratch_.emplace(plan, JobOptions{.state_directory = directory,
                                    .memory_bytes = options.memory_bytes,
                                    .once = true,
                                    .snapshot_only = true});
  const std::vector<bool> all(scratch_->connectors.sources.size(), true);
  const auto incomplete =
      find_incomplete_source(plan, options, StateDirectory::scratch(directory), all);
  for (const PlannedSink& sink : plan.sinks) {
    if (incomplete)
      limitations_[sink.table.id] =
          fmt::format("{} does not give all of its rows again", *incomplete);
    if (state_ && JobRecord(state_->store()).is_partial())
      limitations_[sink.table.id] = "the job started past the beginning of a source";
    if (depends_on_history(plan, sink))
      limitations_[sink.table.id] = "its query depends on when changes came";
  }
  if (std::ranges::any_of(limitations_, &std::string::empty)) compute(plan, stop);
}

void ExpectedResult::compute(const Plan& plan, const StopSignal& stop) {
  // The job's id is part of the ids that it makes up.
  if (state_) scratch_->record().set_job_id(JobRecord(state_->store()).job_id());
  scratch_->claim_for_run();
  compute_result(*scratch_, stop, {});
  const std::vector<TableFacts> facts = facts_of(scratch_->record().tables());
  for (const PlannedSink& sink : plan.sinks) {
    if (!ids_depend_on_order(scratch_->store(), sink, facts)) continue;
    limitations_[sink.table.id] = "which row has which id depends on the order in which they came";
  }
}

std::optional<DocumentList> ExpectedResult::delivered(std::size_t sink) {
  if (!state_) return std::nullopt;
  return DocumentList::delivered(state_->store(), sink);
}

DocumentList ExpectedResult::documents(std::size_t sink) {
  if (limitations_[sink].empty())
    return DocumentList::of_generation(scratch_->store(),
                                       Outbox(scratch_->store(), sink).prefix(1));
  if (const auto written = delivered(sink)) return *written;
  throw Error({.cause = fmt::format(
                   "There is nothing to compare {} with: {}, and the job has no state here.",
                   scratch_->connectors.sinks[sink]->name(), limitations_[sink]),
               .fix = "Run this where the job runs, or name its directory with --state."});
}

}  // namespace millrace
