#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>

namespace millrace {

// By how many bytes the process is over its limit; negative if it is under.
using MemoryExcess = std::function<std::ptrdiff_t()>;

// How much the cached tables may hold. They give way to memory that nobody counts: half-empty pages
// after rows have changed in size, and the many buffers that each hold one very long row.
class CacheBudget {
 public:
  explicit CacheBudget(std::size_t bytes_max) : bytes_max_(bytes_max), bytes_(bytes_max) {}

  void watch(MemoryExcess excess) { excess_ = std::move(excess); }
  std::size_t bytes() const { return bytes_; }

  // Looks at the process whenever the cache has grown by a step.
  void review(std::size_t cached_bytes) {
    least_cached_ = std::min(least_cached_, cached_bytes);
    if (!excess_ || cached_bytes < least_cached_ + step()) return;
    least_cached_ = cached_bytes;
    const std::ptrdiff_t excess = excess_();
    if (excess <= 0) return set(bytes_ + static_cast<std::size_t>(-excess) / 2);
    // An eviction leaves seven eighths, and what it freed is used again first.
    const std::size_t in_use = std::min(bytes_, cached_bytes / 7 * 8);
    set(in_use - std::min(in_use, static_cast<std::size_t>(excess)));
  }

  // For when so much cannot be evicted, which must not be tried again at every batch.
  void concede(std::size_t cached_bytes) { set(std::max(bytes_, cached_bytes + step())); }

 private:
  std::size_t step() const { return bytes_max_ / 32; }
  void set(std::size_t bytes) { bytes_ = std::clamp(bytes, bytes_max_ / 4, bytes_max_); }

  const std::size_t bytes_max_;
  std::size_t bytes_;
  std::size_t least_cached_ = 0;  // Since the last look.
  MemoryExcess excess_;
};

}  // namespace millrace
