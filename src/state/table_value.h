#pragma once

#include <absl/functional/function_ref.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/byte_buffer.h"
#include "base/hash.h"

namespace millrace {

// Keep one to use a key several times for one hashing.
struct TableKey {
  // NOLINTNEXTLINE(google-explicit-constructor)
  TableKey(const std::convertible_to<std::string_view> auto& key)
      : TableKey(std::string_view(key).data(), std::string_view(key).size()) {}
  // Copying a view whole would wait for the stores of its two halves.
  TableKey(const char* data, std::size_t size) : bytes(data, size), hash(hash64({data, size})) {}

  std::string_view bytes;
  std::uint64_t hash;
};

// What a table holds under a key, if anything.
using TableValue = std::optional<std::string_view>;

// Makes a key's new value from its old one, which it may return itself, but no part of. It must
// neither use the table nor let State::relieve() run.
using ValueChange = absl::FunctionRef<TableValue(const TableValue&)>;

inline bool is_same_view(const TableValue& a, const TableValue& b) {
  return a && b ? a->data() == b->data() && a->size() == b->size() : !a && !b;
}

// In a table of counts, absent means zero.
inline std::int64_t count_in(const TableValue& value) {
  return value ? load_raw<std::int64_t>(value->data()) : 0;
}

// A ValueChange for such a table. Adds the old count to `sum`.
inline auto adding(std::int64_t& sum) {
  return [&sum](const TableValue& old) {
    sum += count_in(old);
    return sum == 0 ? TableValue() : std::string_view(reinterpret_cast<char*>(&sum), sizeof sum);
  };
}

}  // namespace millrace
