#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace millrace {

// XXH3. Hashes are part of stored state, so the algorithm can never change.
std::uint64_t hash64(std::string_view bytes);

// Wide enough to stand in for the bytes themselves.
struct Digest {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  bool operator==(const Digest&) const = default;
  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }
  std::string hex() const;
};

Digest digest(std::string_view bytes);

}  // namespace millrace
