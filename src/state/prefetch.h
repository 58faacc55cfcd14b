#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace millrace {

// How many keys to give a table's prefetch() at once, just before they are used.
//
// A prefetch holds up the processor until its address is translated, which in a large table is most
// of the cost. Prefetches in a tight loop wait together; those spread among other work do not.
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

}  // namespace millrace
