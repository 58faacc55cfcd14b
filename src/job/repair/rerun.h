#pragma once

#include <filesystem>

#include "job/opened_job.h"

// A job over files starts afresh when it is run again, and must then delete the documents of rows
// that have gone. Its new state begins with the ids that the old one wrote, and keeps them until
// that is done, so a run that is cut short anywhere leaves the work to the next.
namespace millrace {

// Makes a new state in `directory`, with the ids that `job` has written to the indices that its
// script still names. Returns false, and makes none, if there are no such ids. A script that now
// reads something else is a new job, which deletes nothing.
bool stage_rerun(OpenedJob& job, const std::filesystem::path& directory);

// For a job that has read and delivered everything. Returns false if it was stopped first.
bool delete_leftovers(OpenedJob& job, const StopSignal& stop);

}  // namespace millrace
