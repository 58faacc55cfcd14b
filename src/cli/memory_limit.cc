#include "cli/memory_limit.h"

#include <mimalloc.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/options.h"
#include "base/process_memory.h"
#include "cli/exit_status.h"

namespace millrace {
namespace {

constexpr std::size_t kMemoryMin = 16 << 20;
constexpr std::size_t kWatchedMemoryMin = 128 << 20;
constexpr std::size_t kHugePagesMin = 512 << 20;
// A job with many sources has hundreds of threads, and each then takes at least one such page.
constexpr std::size_t kHugePagesForAllMin = std::size_t{4} << 30;

#ifndef __SANITIZE_THREAD__  // TSan brings its own allocator.
// With a delay, what is freed stays until its segment is next used, which may be never. Segments of
// huge pages give back nothing until they are empty.
void give_back_at_once() {
  mi_option_set(mi_option_decommit_delay, 0);
  mi_option_disable(mi_option_large_os_pages);
}
#endif

}  // namespace

std::size_t memory_limit(const std::string& option) {
  if (option.empty()) {
    // A `verify` may run beside the job, and takes as much.
    const std::size_t machine = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
    return std::max(std::min({machine / 4, control_group_limit() / 3, address_space_limit() / 4}),
                    kMemoryMin);
  }
  const std::optional<std::uint64_t> bytes = parse_byte_size(option);
  if (bytes >= kMemoryMin) return *bytes;
  throw script_error({}, "--memory cannot be '" + option + "'.",
                     "Give a size of at least 16m, such as 512m or 4g.");
}

MemoryExcess watch_resident_memory([[maybe_unused]] std::size_t memory_bytes) {
#ifndef __SANITIZE_THREAD__
  if (memory_bytes >= kWatchedMemoryMin) {
    return [memory_bytes] {
      std::size_t resident = resident_bytes().value_or(0);
      if (resident > memory_bytes) {
        give_back_at_once();
        mi_collect(/*force=*/true);
        resident = resident_bytes().value_or(0);
      }
      return static_cast<std::ptrdiff_t>(resident - memory_bytes);
    };
  }
#endif
  return {};
}

void tune_allocator([[maybe_unused]] std::size_t memory_bytes) {
#ifndef __SANITIZE_THREAD__
  if (memory_bytes < kHugePagesMin) return give_back_at_once();
  mi_option_enable(mi_option_large_os_pages);
  // Otherwise a thread's first segment has small pages, and most threads never need a second.
  if (memory_bytes >= kHugePagesForAllMin) mi_option_set(mi_option_eager_commit_delay, 0);
  // Buffers come and go with each commit and request, and faulting them in again is dear.
  mi_option_set(mi_option_decommit_delay, 1000);
  mi_option_set(mi_option_segment_decommit_delay, 1000);
#endif
}

void exit_if_memory_is_refused() {
#ifndef __SANITIZE_THREAD__
  const auto on_error = [](int code, void* /*unused*/) {
    if (code != ENOMEM) return;
    // Not through the log, which allocates.
    std::fputs(
        "error: The system has refused more memory. Give a lower --memory, or raise the limit, "
        "such as `ulimit -v`. The next run goes on from the last commit.\n",
        stderr);
    std::_Exit(kExitFailure);
  };
  mi_register_error(on_error, nullptr);
#endif
}

}  // namespace millrace
