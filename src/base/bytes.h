#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

// Keys and fields are mostly short, and a call to memcpy or memcmp then costs more than its work.
namespace millrace {

template <typename T>
T load_raw(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

inline std::uint64_t load_big_endian(const char* bytes) {
  return __builtin_bswap64(load_raw<std::uint64_t>(bytes));
}

// The eight bytes from `at` on, zero-padded, as a number that sorts like them.
inline std::uint64_t word_at(std::string_view bytes, std::size_t at) {
  if (at + 8 <= bytes.size()) return load_big_endian(bytes.data() + at);
  if (at >= bytes.size()) return 0;
  if (bytes.size() >= 8) return load_big_endian(bytes.end() - 8) << 8 * (at + 8 - bytes.size());
  std::uint64_t word = 0;
  for (int shift = 56; at < bytes.size(); shift -= 8)
    word |= std::uint64_t{static_cast<std::uint8_t>(bytes[at++])} << shift;
  return word;
}

inline std::uint64_t leading_bytes(std::string_view bytes) { return word_at(bytes, 0); }

// The two must not overlap.
inline void copy_bytes(char* to, std::string_view from) {
  const std::size_t size = from.size();
  if (!__builtin_constant_p(size) && size >= 8 && size <= 16) {
    std::memcpy(to, from.data(), 8);
    std::memcpy(to + size - 8, from.end() - 8, 8);
  } else if (size != 0) {
    std::memcpy(to, from.data(), size);
  }
}

inline bool same_bytes(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  if (a.size() < 8) return a == b;
  const auto same_word = [&](std::size_t at) {
    return load_raw<std::uint64_t>(a.data() + at) == load_raw<std::uint64_t>(b.data() + at);
  };
  return same_word(0) && same_word(a.size() - 8) && (a.size() <= 16 || a == b);
}

inline bool sorts_before(std::string_view a, std::string_view b) {
  const std::size_t shared = std::min(a.size(), b.size());
  if (shared < 8 || shared > 16) return a < b;
  for (const std::size_t at : {std::size_t{0}, shared - 8}) {
    const std::uint64_t word = load_big_endian(a.data() + at);
    if (const std::uint64_t other = load_big_endian(b.data() + at); word != other)
      return word < other;
  }
  return a.size() < b.size();
}

}  // namespace millrace
