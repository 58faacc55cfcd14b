#pragma once

#include <string>

#include "job/connectors.h"

// What running as a shard asks of a job, beyond a plan that can be split.
namespace millrace {

// Throws a script error if shards of this job could not work side by side.
void require_splittable(const Connectors& connectors);

// Lines for the fingerprint, which say how each sink's ids are dealt out. Empty without shards.
std::string describe_owners(const Connectors& connectors);
// Throws if the job with that fingerprint gave some ids to other shards than this one would.
void require_same_owners(const Connectors& connectors, const std::string& earlier_fingerprint);

}  // namespace millrace
