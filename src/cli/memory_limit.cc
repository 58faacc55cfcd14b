#include "cli/memory_limit.h"

#include <mimalloc.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>

#include "base/options.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMemoryMin = 16 << 20;
constexpr std::size_t kWatchedMemoryMin = 128 << 20;
constexpr std::size_t kHugePagesMin = 512 << 20;
// A job with many sources has hundreds of threads, and each then takes at least one such page.
constexpr std::size_t kHugePagesForAllMin = std::size_t{4} << 30;

// The least limit of this process's control group and those above it. A container sees its own
// group as the root; a service of systemd does not.
std::size_t control_group_limit() {
  std::size_t least = std::numeric_limits<std::size_t>::max();
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    const fs::path root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    const char* name = unified ? "memory.max" : "memory.limit_in_bytes";
    for (fs::path group = line.substr(line.find('/') + 1);; group = group.parent_path()) {
      if (std::size_t limit = 0; std::ifstream(root / group / name) >> limit)
        least = std::min(least, limit);
      if (group.empty()) break;
    }
  }
  return least;
}

std::ptrdiff_t resident_bytes() {
  std::ptrdiff_t mapped_pages = 0;
  std::ptrdiff_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * ::sysconf(_SC_PAGESIZE);
}

}  // namespace

std::size_t memory_limit(const std::string& option) {
  if (option.empty()) {
    // A `verify` may run beside the job, and takes as much.
    const std::size_t machine = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
    return std::max(std::min(machine / 4, control_group_limit() / 3), kMemoryMin);
  }
  const std::optional<std::uint64_t> bytes = parse_byte_size(option);
  if (bytes >= kMemoryMin) return *bytes;
  throw script_error({}, "--memory cannot be '" + option + "'.",
                     "Give a size of at least 16m, such as 512m or 4g.");
}

std::function<std::ptrdiff_t()> watch_resident_memory([[maybe_unused]] std::size_t memory_bytes) {
#ifndef __SANITIZE_THREAD__
  if (memory_bytes >= kWatchedMemoryMin) {
    return [limit = static_cast<std::ptrdiff_t>(memory_bytes)] {
      if (resident_bytes() > limit) mi_collect(/*force=*/true);
      return resident_bytes() - limit;
    };
  }
#endif
  return {};
}

void tune_allocator([[maybe_unused]] std::size_t memory_bytes) {
#ifndef __SANITIZE_THREAD__  // TSan brings its own allocator.
  // A thread would keep what it has freed until it next allocates, which may be never.
  if (memory_bytes < kHugePagesMin) return mi_option_set(mi_option_decommit_delay, 0);
  mi_option_enable(mi_option_large_os_pages);
  // Otherwise a thread's first segment has small pages, and most threads never need a second.
  if (memory_bytes >= kHugePagesForAllMin) mi_option_set(mi_option_eager_commit_delay, 0);
  // Buffers come and go with each commit and request, and faulting them in again is dear.
  mi_option_set(mi_option_decommit_delay, 1000);
  mi_option_set(mi_option_segment_decommit_delay, 1000);
#endif
}

}  // namespace millrace
