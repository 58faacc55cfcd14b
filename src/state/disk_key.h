#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/byte_buffer.h"

namespace millrace {

using TableId = std::uint16_t;

// Every stored key starts with 16 bits of table and 48 bits that the table chooses, mostly a hash.
// That prefix feeds the Bloom filters, and lets a commit sort integers instead of strings.
constexpr std::size_t kKeyPrefixSize = 8;
constexpr int kKeyBucketBits = 48;

inline void append_key_prefix(ByteBuffer& out, TableId table, std::uint64_t bucket) {
  const std::uint64_t mask = (std::uint64_t{1} << kKeyBucketBits) - 1;
  out.append_big_endian(std::uint64_t{table} << kKeyBucketBits | (bucket & mask));
}

inline std::string key_prefix(TableId table, std::uint64_t bucket) {
  ByteBuffer out;
  append_key_prefix(out, table, bucket);
  return std::string(out.view());
}

// The least key above all that start with `prefix`.
inline std::string after_prefix(std::string prefix) {
  while (prefix.back() == '\xFF') prefix.pop_back();
  ++prefix.back();
  return prefix;
}

}  // namespace millrace
