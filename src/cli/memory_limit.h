#pragma once

#include <cstddef>
#include <string>

#include "state/cache_budget.h"

namespace millrace {

// The value of --memory; for an empty one, a quarter of the machine's memory, or a third of the
// container's if that is less.
std::size_t memory_limit(const std::string& option);

// For a process with one job: tells by how much it is over that limit. Empty for a limit too low to
// include the program itself.
MemoryExcess watch_resident_memory(std::size_t memory_bytes);

// Hash tables spend much of their time on address translation, which huge pages shorten. They
// round memory up, so they are used only under a generous limit. Under a tight one, freed
// memory goes back to the system at once.
void tune_allocator(std::size_t memory_bytes);

}  // namespace millrace
