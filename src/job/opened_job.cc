#include "job/opened_job.h"

#include "base/log.h"
#include "job/repair/rerun.h"
#include "job/stored/zone_rules.h"
#include "plan/connector_facts.h"

namespace millrace {

OpenedJob::OpenedJob(const Plan& plan, const JobOptions& options)
    : memory(options.memory_bytes),
      connectors(plan),
      options_(options),
      directory_(options.state_directory),
      scratch_(directory_.clear_scratch()),
      store_(std::in_place, directory_.path(), memory.store) {
  record().upgrade();
  prepare(connectors);
  if (record().fingerprint().empty()) directory_.note_script(options_.script);
}

void OpenedJob::claim() {
  if (const std::optional<Error> refused = connectors.refusal(record())) throw *refused;
  record().claim(connectors.fingerprint(), connectors.source_layouts());
  record().set_zone(zone_note(connectors.source_context.plan.time_zone));
  directory_.note_script(options_.script);
  prepare(connectors);
}

void OpenedJob::claim_for_run() {
  if (connectors.start_afresh(record())) {
    const std::filesystem::path staged = scratch_ / "rerun";
    const bool is_staged = stage_rerun(*this, staged);
    // The script may have read a database before, whose slot only this state knows of.
    if (record().phase() == JobRecord::Phase::Loading) release_upstream({});
    store_.reset();
    is_staged ? Store::replace(directory_.path(), staged) : Store::destroy(directory_.path());
    std::filesystem::remove_all(staged);
    store_.emplace(directory_.path(), memory.store);
  }
  claim();
}

void OpenedJob::prepare(Connectors& others) {
  others.prepare(options_, record().job_id(), scratch_);
}

void OpenedJob::release_upstream(const std::vector<bool>& kept) {
  const std::vector<SourceLayout> stored = record().source_layouts();
  const std::vector<SourceLayout> present = connectors.source_layouts();
  const auto is_kept = [&](std::size_t source) { return source < kept.size() && kept[source]; };
  for (std::size_t old = 0; old < stored.size(); ++old) {
    if (is_kept(old)) continue;
    bool reached = false;
    for (std::size_t source = 0; source < present.size(); ++source) {
      if (is_kept(source) || present[source].server != stored[old].server) continue;
      Connectors unopened(connectors.source_context.plan);
      prepare(unopened);
      unopened.sources[source]->drop(record().position(old));
      reached = true;
    }
    const std::string& server = stored[old].server;
    const std::string_view left =
        facts_of_connector(server.substr(0, server.find(' '))).leaves_upstream;
    if (reached || left.empty()) continue;
    log::warning("The script no longer reads {}. Drop the job's {} there by hand.",
                 stored[old].name, left);
  }
}

std::filesystem::path OpenedJob::make_snapshot() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  const std::filesystem::path path = scratch_ / ("snapshot-" + std::to_string(now.count()));
  store_->link_committed(path);
  return path;
}

void OpenedJob::remove_state() {
  store_.reset();
  StateDirectory::remove(directory_.path());
}

}  // namespace millrace
