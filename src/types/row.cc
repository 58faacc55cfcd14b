#include "types/row.h"

#include <algorithm>

#include "base/error.h"

namespace millrace {
namespace {

std::uint32_t checked_length(std::size_t size) {
  if (size > INT32_MAX) throw Error({.cause = "A single value exceeds the limit of 2 GiB."});
  return static_cast<std::uint32_t>(size);
}

}  // namespace

std::size_t count_fields(Row row) {
  std::size_t count = 0;
  for (RowReader reader(row); !reader.done(); reader.next()) ++count;
  return count;
}

void append_wide_integer(ByteBuffer& out, Int128 number) {
  const auto high = static_cast<std::uint64_t>((number < 0 ? ~number : number) >> 64);
  const std::string_view whole(reinterpret_cast<const char*>(&number), sizeof number);
  append_bytes(out, whole.substr(0, std::bit_width(high) / 8 + 9U));
}

void append_long_field(ByteBuffer& out, std::uint8_t header, std::string_view payload) {
  out.push_back(static_cast<char>(header));
  out.append_raw(checked_length(payload.size()));
  out.append(payload);
}

void end_field(ByteBuffer& out, std::size_t begin) {
  const std::uint32_t size = checked_length(out.size() - begin);
  if (size + 1 < field_header::kLong) {
    out.data()[begin - 1] = static_cast<char>(size + 1);
    return;
  }
  out.append_raw(size);
  char* payload = out.data() + begin;
  std::memmove(payload + sizeof size, payload, size);
  std::memcpy(payload, &size, sizeof size);
  payload[-1] = static_cast<char>(field_header::kLong);
}

ColumnPicker::ColumnPicker(std::vector<std::size_t> columns)
    : columns_(std::move(columns)),
      fields_(columns_.empty() ? 0 : std::ranges::max(columns_) + 1) {}

}  // namespace millrace
