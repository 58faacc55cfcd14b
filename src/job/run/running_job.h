#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "job/control/live_status.h"
#include "job/monitor/progress.h"
#include "job/opened_job.h"
#include "job/pipeline.h"
#include "job/run/lookups.h"
#include "job/run/sink_thread.h"
#include "job/run/source_thread.h"

namespace millrace {

// A source's thread, and what the engine has heard from it.
struct Inlet {
  std::unique_ptr<SourceThread> thread;
  bool done = false;
  bool finished = false;
  std::optional<double> share_loaded;
};

// The parts of a job while it runs. They belong to the engine's thread, and are filled in as the
// job starts.
struct RunningJob {
  OpenedJob& opened;
  JobCounts& counts;
  Doorbell doorbell;
  Outlets outlets;
  std::vector<std::unique_ptr<SinkThread>> sink_threads;
  std::vector<Inlet> inlets;
  std::optional<Lookups> lookups;
  std::optional<Pipeline> pipeline;  // Last: a commit under way calls on all the above.

  // Why the source, or the table that it stands for in lookups, cannot be reached; or empty.
  std::string source_outage(std::size_t source) const {
    const std::string cause = inlets[source].thread->outage();
    return cause.empty() && lookups ? lookups->outage(*opened.connectors.sources[source]) : cause;
  }

  bool between_transactions() const { return pipeline && !pipeline->source_in_transaction(); }
  // `lags` are those of the first inlets.
  LiveStatus live_status(std::vector<SourceLag> lags) const;
};

}  // namespace millrace
