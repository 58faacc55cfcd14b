#include "job/stored/state_snapshot.h"

#include <fmt/core.h>

#include "base/error.h"
#include "job/control/requests.h"
#include "job/stored/job_record.h"
#include "job/stored/state_directory.h"

namespace millrace {

void require_state(const JobOptions& options) {
  if (Store::exists(options.state_directory)) return;
  throw Error(
      {.cause = fmt::format("There is no job state in {}.", options.state_directory.string()),
       .fix = "Run this where the job runs, or name its directory with --state."});
}

StateSnapshot::StateSnapshot(const JobOptions& options) : path_(options.state_directory) {
  require_state(options);
  // A running job deletes files as it goes, so it makes a copy of hard links.
  if (const auto name = ask_running_job(path_, control::kSnapshot)) {
    path_ = StateDirectory::scratch(path_) / *name;
    is_copy_ = true;
  }
  store_.emplace(path_, MemoryShares(options.memory_bytes).store, Store::Access::ReadOnly);
  const JobRecord format_check(*store_);
}

StateSnapshot::~StateSnapshot() {
  store_.reset();
  std::error_code left_for_next_start;
  if (is_copy_) std::filesystem::remove_all(path_, left_for_next_start);
}

}  // namespace millrace
