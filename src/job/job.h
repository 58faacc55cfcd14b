#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>

#include "base/stop_signal.h"
#include "plan/plan.h"
#include "state/cache_budget.h"

// Running a planned script as a job. All throw Error.
namespace millrace {

class JobMonitor;

struct JobOptions {
  std::filesystem::path state_directory;
  std::size_t memory_bytes = 0;
  MemoryExcess memory_excess;  // It may be empty.
  bool once = false;
  bool resnapshot = false;
  bool snapshot_only = false;     // See ConnectorContext.
  bool exits_after = false;       // The process ends with the job, which need not free its memory.
  JobMonitor* monitor = nullptr;  // If set, it is kept up to date while the job runs.
  std::filesystem::path script;   // If set, the state notes that it is this script's.
};

// How --memory is shared out. The rest covers the allocator's slack.
struct MemoryShares {
  static constexpr std::size_t kProgramBytes = 24 << 20;

  explicit MemoryShares(std::size_t total_bytes)
      : shared(total_bytes - std::min(kProgramBytes, total_bytes / 2)),
        state(shared / 100 * 64),
        store(shared / 100 * 14),
        connectors(shared / 100 * 12) {}

  std::size_t shared;

  std::size_t state;
  std::size_t store;
  std::size_t connectors;
};

struct JobOutcome {
  bool stopped = false;  // Before its end.
  std::uint64_t dead_letters = 0;
};

// Checks the connectors' options. Touches no server and no state.
void check_job_offline(const Plan& plan);

// Runs until all sources end and all is delivered, or until `stop` is requested.
JobOutcome run_job(const Plan& plan, const JobOptions& options, const StopSignal& stop);

// Resumes the job, and serves requests until `stop` is requested, even once its sources have ended.
void serve_job(const Plan& plan, const JobOptions& options, const StopSignal& stop);

// Removes what the job created upstream, and its state.
void drop_job(const Plan& plan, const JobOptions& options);

}  // namespace millrace
