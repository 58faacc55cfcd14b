#pragma once

#include <cstddef>
#include <string>

#include "state/cache_budget.h"

namespace millrace {

// The value of --memory; for an empty one, the least of a quarter of the machine's memory, a third
// of the container's and a quarter of the address space allowed.
std::size_t memory_limit(const std::string& option);

// For a process with one job: tells by how much it is over that limit. Empty for a limit too low to
// include the program itself.
MemoryExcess watch_resident_memory(std::size_t memory_bytes);

// Hash tables spend much of their time on address translation, which huge pages shorten. They
// round memory up, so they are used only under a generous limit. Under a tight one, and once
// the process has been seen over its limit, freed memory goes back to the system at once.
void tune_allocator(std::size_t memory_bytes);

// The allocator's `new` cannot throw, and would abort without a word.
void exit_if_memory_is_refused();

}  // namespace millrace
