#pragma once

#include <filesystem>

#include "job/job.h"

namespace millrace {

// Copies the state as of the last commit into a new directory, whether or not the job runs.
void back_up_job(const JobOptions& options, const std::filesystem::path& backup);

// Replaces the state of a stopped job. Returns whether a rebuild must follow, because an index has
// probably moved on since. Refuses the backup of another job.
bool restore_job(const Plan& plan, const JobOptions& options, const std::filesystem::path& backup);

}  // namespace millrace
