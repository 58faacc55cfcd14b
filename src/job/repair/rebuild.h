#pragma once

#include "job/job.h"
#include "job/repair/unknown_documents.h"

namespace millrace {

// Brings a stopped job's state and indices to its script and its sources, writing only what
// differs. With `new_index`, each index is replaced by a new one. If it is interrupted, `run`
// refuses until it has been run again.
JobOutcome rebuild_job(const Plan& plan, const JobOptions& options, bool new_index,
                       UnknownDocuments unknown, const StopSignal& stop);

}  // namespace millrace
