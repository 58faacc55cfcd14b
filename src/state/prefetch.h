#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace millrace {

// How many keys before its use a key should be given to a table's prefetch().
constexpr std::size_t kPrefetchDistance = 16;

// GCC takes a function that only prefetches for one without effects, and drops calls to it.
inline void prefetch_line(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

// Reaching a value takes several loads, each depending on the last. A table makes one of them for
// each of a few recent keys whenever it is told of a new one, so that none has to wait.
template <typename Note>
class Recent {
 public:
  void add(const Note& note) { notes_[++count_ % kPrefetchDistance] = note; }
  Note& ago(std::size_t steps) { return notes_[(count_ - steps) % kPrefetchDistance]; }

 private:
  std::array<Note, kPrefetchDistance> notes_{};
  std::size_t count_ = 0;
};

}  // namespace millrace
