#pragma once

#include "connectors/connector_context.h"
#include "plan/settings.h"

namespace millrace {

// Whether tables that are read from scratch are those of a job that has loaded them before, and so
// may lack the columns that a resuming job may. A snapshot that is taken to check such a job is
// marked as a resnapshot, and a mere probe has no job id. Each run of a batch is a first load.
inline bool rereads_for_job(const ConnectorContext& context, bool has_loaded) {
  if (planning::is_batch(context.plan.settings)) return false;
  return has_loaded || (context.snapshot_only && (context.resnapshot || context.job_id.empty()));
}

}  // namespace millrace
