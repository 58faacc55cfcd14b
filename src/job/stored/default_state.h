#pragma once

#include <filesystem>

#include "job/job.h"
#include "plan/shard.h"

// Where a job's state is without --state, and the ways in which that can be the wrong one.
namespace millrace {

constexpr const char* kDefaultStateFolder = "millrace-state";

// millrace-state/NAME, or NAME-shard-I. The count is not in the name, so that a changed one meets
// the old state and is refused, rather than leaving a slot and documents behind.
std::filesystem::path default_state_directory(const std::filesystem::path& script, Shard shard);

// Throws if a job has no state in its default directory, but the same script has one with, or
// without, shards.
void refuse_twin_state(const std::filesystem::path& script, Shard shard);

enum class StateUse {
  Start,    // Runs the job, or tells whether it would run.
  Access,   // Changes nothing that belongs to a job with another plan.
  Discard,  // Erases whatever job is there.
};

// Throws if the state in `options` belongs to another script of the same name.
void refuse_namesake_state(const Plan& plan, const JobOptions& options, StateUse use);

}  // namespace millrace
