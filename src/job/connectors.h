#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/registry.h"
#include "job/job.h"
#include "job/stored/job_record.h"

namespace millrace {

// A plan's sources and sinks, with their options checked and nothing opened yet.
// Throws a script error.
struct Connectors {
  explicit Connectors(const Plan& plan);

  // Describes what the stored state means: the plan, and where its rows come from and go to.
  // Comments, hosts, passwords and tuning are not in it.
  std::string fingerprint() const;

  // Why the job cannot go on from this state, if it cannot.
  std::optional<Error> refusal(const JobRecord& record) const;
  // Whether the state was built for this fingerprint, and in a time zone that will do.
  bool matches(const JobRecord& record) const;

  std::vector<SourceLayout> source_layouts() const;

  // The other tables that write to the same place.
  std::vector<std::size_t> siblings_of(std::size_t sink) const;

  // Whether the job reads only what it can read again from the start.
  bool only_rereads() const;
  // Whether running the job discards this state, as is safe and expected for files.
  bool start_afresh(const JobRecord& record) const;

  // Completes the contexts, so that connectors can be inspected or opened.
  void prepare(const JobOptions& options, const std::string& job_id,
               const std::filesystem::path& scratch);

  // Sources stop first, so that sinks can deliver what was committed.
  StopSignal stop_sources;
  StopSignal stop_sinks;
  ConnectorContext source_context;
  ConnectorContext sink_context;
  Sources sources;
  std::vector<std::unique_ptr<Sink>> sinks;  // Indexed like Plan::sinks.
};

}  // namespace millrace
