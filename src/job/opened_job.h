#pragma once

#include <optional>

#include "job/connectors.h"
#include "job/job.h"
#include "job/stored/job_record.h"
#include "job/stored/state_directory.h"
#include "state/store.h"

namespace millrace {

// A job's connectors, together with its locked and opened state.
class OpenedJob {
 public:
  OpenedJob(const Plan& plan, const JobOptions& options);

  // Makes the state serve the plan, or refuses a script that has changed.
  void claim();
  // The same, but starts afresh where that is safe and expected.
  void claim_for_run();

  // Gives connectors what they need from the state.
  void prepare(Connectors& others);

  // Removes what the stored sources, except those `kept`, have created upstream. The script may
  // have changed, so each is reached through whichever source now names its server.
  void release_upstream(const std::vector<bool>& kept);

  // Returns a new directory in the scratch folder, which holds the committed state.
  std::filesystem::path make_snapshot();

  const JobOptions& options() const { return options_; }
  const StateDirectory& directory() const { return directory_; }
  Store& store() { return *store_; }
  JobRecord record() { return JobRecord(*store_); }
  void remove_state();

  const MemoryShares memory;
  Connectors connectors;

 private:
  const JobOptions options_;
  const StateDirectory directory_;
  const std::filesystem::path scratch_;
  std::optional<Store> store_;
};

}  // namespace millrace
