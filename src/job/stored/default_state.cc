#include "job/stored/default_state.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "job/connectors.h"
#include "job/stored/state_directory.h"
#include "job/stored/state_snapshot.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

// The default state of the same script without shards or, for the whole job, of any shard.
std::optional<fs::path> find_twin_state(const fs::path& script, Shard shard) {
  const fs::path whole = default_state_directory(script, Shard());
  if (!shard.is_whole()) return Store::exists(whole) ? std::optional(whole) : std::nullopt;
  std::error_code none;
  for (const auto& entry : fs::directory_iterator(whole.parent_path(), none)) {
    const std::string name = entry.path().filename();
    const auto index = parse_integer(name.substr(name.rfind('-') + 1));
    Shard other{0, 2};
    other.index = index.value_or(0);
    if (entry.path() == default_state_directory(script, other) && Store::exists(entry.path()))
      return entry.path();
  }
  return std::nullopt;
}

// Whether it is of a finished job over files, which that job's next run would discard too.
bool is_spent(const Plan& plan, const JobOptions& options) {
  StateSnapshot state(options);
  const JobRecord record(state.store());
  return Connectors(plan).start_afresh(record) &&
         std::ranges::all_of(record.source_layouts(), [](const SourceLayout& source) {
           return source.server == "filesystem";
         });
}

Error foreign_state(const JobOptions& options, const std::string& owner) {
  return script_error(
      {},
      fmt::format("{} holds the state of {}. Nothing was changed.",
                  options.state_directory.string(), owner),
      fmt::format("Rename {}, or give it its own --state. If the two are one job, add --state {}.",
                  options.script.string(), options.state_directory.string()));
}

}  // namespace

fs::path default_state_directory(const fs::path& script, Shard shard) {
  return fs::path(kDefaultStateFolder) / shard.own_name(script.stem().string(), '-');
}

void refuse_twin_state(const fs::path& script, Shard shard) {
  if (Store::exists(default_state_directory(script, shard))) return;
  const std::optional<fs::path> twin = find_twin_state(script, shard);
  if (!twin) return;
  throw script_error(
      {},
      fmt::format("This script has run {} shards, and has its state in {}.",
                  shard.is_whole() ? "in" : "without", twin->string()),
      shard.is_whole()
          ? "Add --shard I/N. To go back to one process, stop and `millrace drop` every shard, "
            "then run `millrace rebuild JOB.sql`."
          : "To split it, stop it, run `millrace drop JOB.sql`, then `millrace rebuild JOB.sql "
            "--shard I/N` for every shard.");
}

void refuse_namesake_state(const Plan& plan, const JobOptions& options, StateUse use) {
  if (!Store::exists(options.state_directory)) return;
  const fs::path owner = StateDirectory::noted_script(options.state_directory);
  std::error_code gone;
  if (fs::equivalent(owner, options.script, gone)) return;
  if (fs::is_regular_file(owner, gone)) {
    if (use == StateUse::Start && is_spent(plan, options)) return;
    throw foreign_state(options, "another script of that name, " + fs::proximate(owner).string());
  }
  // The owner has moved or was never noted, so only what the job writes can tell.
  if (use != StateUse::Discard) return;
  StateSnapshot state(options);
  const JobRecord record(state.store());
  if (record.fingerprint().empty() || record.shares_destination(Connectors(plan).fingerprint()))
    return;
  throw foreign_state(options, "a job that writes " + record.describe_destinations());
}

}  // namespace millrace
