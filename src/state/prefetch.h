#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace millrace {

// How many keys to give a table's prefetch() at once, just before they are used: enough for their
// waits to overlap, and few enough to stay in the processor's cache.
constexpr std::size_t kPrefetchedKeys = 64;

// The items that should be prefetched before the one at `at` is used: mostly none.
template <typename Items>
auto due_for_prefetch(const Items& items, std::size_t at) {
  return std::span(items).subspan(
      at, at % kPrefetchedKeys == 0 ? std::min(kPrefetchedKeys, items.size() - at) : 0);
}

// GCC takes a function that only prefetches for one without effects, and drops calls to it.
inline void prefetch_line(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

// Of long ones only the start and the end, since the processor follows a long copy by itself.
inline void prefetch_bytes(std::string_view bytes) {
  constexpr std::size_t kBytesMax = 4 << 10;
  for (std::size_t at = 0; at < std::min(bytes.size(), kBytesMax); at += 64)
    prefetch_line(bytes.data() + at);
  prefetch_line(bytes.end());
}

// The line `ahead` bytes further on need not exist.
inline void prefetch_for_writing(const void* address, std::size_t ahead) {
  const std::uintptr_t line = reinterpret_cast<std::uintptr_t>(address) + ahead;
#ifdef __x86_64__  // GCC would ask only for reading. The oldest processors ignore this.
  asm volatile("prefetchw (%0)" : : "r"(line));
#else
  __builtin_prefetch(reinterpret_cast<const void*>(line), 1);  // NOLINT(performance-no-int-to-ptr)
#endif
}

}  // namespace millrace
