#pragma once

#include <algorithm>
#include <span>

#include "job/stored/job_record.h"
#include "plan/connector_facts.h"
#include "plan/plan.h"

namespace millrace {

// A snapshot skips the log up to itself, which would lose changes to an append-only table, and it
// would bring in the rows that a job was told to leave out.
inline bool can_resnapshot(const Plan& plan, std::span<const SourceTable> tables,
                           const JobRecord& record) {
  const auto is_append_only_capture = [&](const SourceTable& table) {
    return table.identity == RowIdentity::AppendOnly &&
           facts_of_connector(plan.sources[table.id].connector).captures_database;
  };
  return !record.is_partial() && std::ranges::none_of(tables, is_append_only_capture);
}

}  // namespace millrace
