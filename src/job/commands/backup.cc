#include "job/commands/backup.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "job/connectors.h"
#include "job/control/requests.h"
#include "job/stored/state_directory.h"
#include "job/stored/state_snapshot.h"

namespace millrace {

namespace fs = std::filesystem;

namespace {

bool lies_within(const fs::path& path, const fs::path& folder) {
  std::error_code absent;
  for (fs::path at = fs::weakly_canonical(fs::absolute(path)); at.has_relative_path();
       at = at.parent_path()) {
    if (fs::equivalent(at, folder, absent)) return true;
  }
  return false;
}

// Empty if there is no state, if it has never run, or if it is too damaged to tell.
std::string present_job_id(const JobOptions& options) {
  if (!Store::exists(options.state_directory)) return "";
  try {
    StateSnapshot present(options);
    const JobRecord record(present.store());
    return record.phase() == JobRecord::Phase::New ? "" : record.job_id();
  } catch (const Error&) {
    return "";
  }
}

// A state owns slots and publications. With another job's, `rebuild` and `drop` would remove that
// job's, and this job's own would be forgotten.
void refuse_foreign_backup(const JobRecord& backup, const std::string& fingerprint,
                           const JobOptions& options) {
  if (backup.job_id().empty()) return;
  const std::string present = present_job_id(options);
  // Two jobs may run one script on different servers, so a state that is there decides.
  if (present.empty() ? backup.matches(fingerprint) || backup.shares_destination(fingerprint)
                      : present == backup.job_id())
    return;
  throw script_error(
      {},
      fmt::format("The backup seems to be of another job, which writes {}. Nothing was changed.",
                  backup.describe_destinations()),
      "Name a backup of this job. If it is one, restore it with the script as it was then, and "
      "change the script before the rebuild. If the job has been started afresh since, run "
      "`millrace drop` first.");
}

// The store's own errors speak of the job's state, and name the copy.
std::unique_ptr<Store> stage_backup(const fs::path& backup, const fs::path& staged,
                                    const JobOptions& options) {
  try {
    Store::copy(backup, staged);
    auto store = std::make_unique<Store>(staged, MemoryShares(options.memory_bytes).store);
    store->verify_checksums();
    return store;
  } catch (const Error& error) {
    const std::string symptom = absl::StrReplaceAll(
        error.details().cause,
        {{staged.string(), backup.string()}, {"The job's state", "It"}, {"the job's state", "it"}});
    throw Error({.cause = fmt::format("Cannot restore the backup {}. {}", backup.string(), symptom),
                 .fix = "The job's state was not changed. Name another backup, or copy this one "
                        "again. The state directory's disk needs room for it."});
  }
}

}  // namespace

void back_up_job(const JobOptions& options, const fs::path& backup) {
  if (lies_within(backup, options.state_directory)) {
    throw script_error({},
                       fmt::format("{} is inside the state directory, and would be lost with it.",
                                   backup.string()),
                       "Name a new directory elsewhere, best on another disk.");
  }
  if (fs::exists(backup) && !fs::is_empty(backup)) {
    throw script_error({}, fmt::format("{} already holds files.", backup.string()),
                       "Name a new directory for the backup.");
  }
  require_state(options);
  std::optional<StateDirectory> lock;
  std::optional<StateSnapshot> snapshot;
  // A job that is starting or being rebuilt holds the lock, and cannot make a copy yet.
  while (StateDirectory::is_in_use(options.state_directory) &&
         !ask_running_job(options.state_directory, control::kStatus)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
  if (!StateDirectory::is_in_use(options.state_directory)) lock.emplace(options.state_directory);
  if (!snapshot.emplace(options).is_copy() && !lock)
    throw Error({.cause = "The job stopped or restarted just now.", .fix = "Try again."});
  fs::create_directories(backup);
  fs::permissions(backup, fs::perms::owner_all);
  Store::copy(snapshot->path(), backup);
}

bool restore_job(const Plan& plan, const JobOptions& options, const fs::path& backup) {
  if (!Store::exists(backup)) {
    throw script_error({}, fmt::format("{} is not a backup.", backup.string()),
                       "Name a directory that `millrace backup` wrote.");
  }
  const Connectors connectors(plan);
  const bool has_index = std::ranges::any_of(
      connectors.sinks, [](const auto& sink) { return sink->documents() != nullptr; });
  const StateDirectory directory(options.state_directory);
  // The present state stays until the copy has proved sound.
  const fs::path staged = directory.clear_scratch();
  {
    const std::unique_ptr<Store> store = stage_backup(backup, staged, options);
    JobRecord record(*store);
    if (const auto refused = record.shard_refusal(shard_of(plan))) throw *refused;
    refuse_foreign_backup(record, connectors.fingerprint(), options);
    if (has_index)
      record.demand_rebuild(
          "The job's state was restored from a backup, so the index may hold changes that the "
          "state knows nothing of.");
  }
  Store::replace(directory.path(), staged);
  return has_index;
}

}  // namespace millrace
