#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "job/job.h"
#include "job/repair/unknown_documents.h"

namespace millrace {

// Takes "missing", "stale" or "extra", the sink's table, and the document's id.
using DifferenceVisitor =
    std::function<void(std::string_view kind, const TableSpec& table, std::string_view id)>;

// Compares each index with the query over the sources, whether or not the job runs, and returns how
// many documents differ. With `repair` it corrects them, and the job's state.
std::uint64_t verify_job(const Plan& plan, const JobOptions& options, bool repair,
                         UnknownDocuments unknown, const StopSignal& stop,
                         const DifferenceVisitor& visit);

}  // namespace millrace
