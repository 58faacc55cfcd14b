#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "job/job.h"

// Each works whether or not the job runs.
namespace millrace {

class Store;

// Gives each as a line of JSON.
using LetterVisitor = std::function<void(std::string_view)>;
void list_dead_letters(const Plan& plan, const JobOptions& options, const LetterVisitor& visit);
void list_dead_letters(const Plan& plan, const Store& store, const LetterVisitor& visit);

// Zero for a job without state.
std::uint64_t count_dead_letters(const Plan& plan, const JobOptions& options);

// Sends the documents that a sink refused once more. Returns how many letters remain.
std::uint64_t replay_dead_letters(const Plan& plan, const JobOptions& options);

// Forgets them all. Their rows stay out of the result until they change.
void drop_dead_letters(const Plan& plan, const JobOptions& options);

}  // namespace millrace
