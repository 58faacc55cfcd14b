#pragma once

#include "connectors/findings.h"
#include "job/connectors.h"
#include "job/job.h"

namespace millrace {

class Store;

// Asks every connector what would go wrong, changing nothing. The connectors cannot be opened
// afterwards. `store` is null for a job that has no state yet. Gives up and finds nothing once
// `stop` is requested.
Findings inspect_servers(Connectors& connectors, Store* store, const StopSignal& stop);

// The same for `check`, with the state and the sinks' keys looked at too.
Findings check_job(const Plan& plan, const JobOptions& options, const StopSignal& stop = {});

}  // namespace millrace
