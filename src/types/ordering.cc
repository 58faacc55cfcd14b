#include "types/ordering.h"

#include <cmath>

#include "types/row.h"

namespace millrace {
namespace {

// The first byte of a key. Integers use 0x6F to 0x90, which also gives their sign and length.
constexpr char kEndMark = 0;
constexpr char kNullMark = 1;
constexpr char kPresentMark = 2;
constexpr int kZeroMark = 0x80;
constexpr char kFaultMark = static_cast<char>(0xF0);

template <typename T>
int three_way(const T& a, const T& b) {
  return (a > b) - (a < b);
}

// Arrays repeat one type, maps alternate two, and rows have one for each part.
const Type& part_type(const Type& nested, std::size_t index) {
  return nested.fields[index % nested.fields.size()].type;
}

int compare_parts(Row a, Row b, const Type& type) {
  RowReader left(a);
  RowReader right(b);
  for (std::size_t i = 0; !left.done() && !right.done(); ++i) {
    const Type& part = part_type(type, i);
    if (const int order = compare_values(left.next().value(part), right.next().value(part), part))
      return order;
  }
  return right.done() - left.done();
}

void append_integer_key(ByteBuffer& out, Int128 number) {
  const auto magnitude = static_cast<UInt128>(number < 0 ? ~number : number);
  const auto high = static_cast<std::uint64_t>(magnitude >> 64);
  const auto bits =
      high != 0 ? 64 + std::bit_width(high) : std::bit_width(static_cast<std::uint64_t>(magnitude));
  const int size = static_cast<int>(bits + 7) / 8;
  out.push_back(static_cast<char>(number < 0 ? kZeroMark - 1 - size : kZeroMark + size));
  if (size == 0) return;
  const UInt128 leading = static_cast<UInt128>(number) << 8 * (16 - size);
  out.append_big_endian(static_cast<std::uint64_t>(leading >> 64));
  out.append_big_endian(static_cast<std::uint64_t>(leading));
  out.truncate(out.size() - 16 + size);
}

void append_real_key(ByteBuffer& out, double number) {
  constexpr std::uint64_t kSign = std::uint64_t{1} << 63;
  const auto bits = std::bit_cast<std::uint64_t>(number == 0 ? 0.0 : number);
  out.append_big_endian(std::isnan(number) ? UINT64_MAX : (bits & kSign) ? ~bits : bits | kSign);
}

// A zero byte is followed by 0xFF inside the text, and by another zero at its end.
void append_bytes_key(ByteBuffer& out, std::string_view bytes) {
  for (std::size_t zero = 0; (zero = bytes.find('\0')) != std::string_view::npos;) {
    out.append(bytes.substr(0, zero + 1));
    out.push_back(static_cast<char>(0xFF));
    bytes.remove_prefix(zero + 1);
  }
  out.append(bytes);
  out.append_raw(std::uint16_t{0});
}

void append_ascending_key(ByteBuffer& out, const Value& value, const Type& type) {
  if (value.is_null()) return out.push_back(kNullMark);
  if (value.kind() == Value::Kind::Integer) return append_integer_key(out, value.int128());
  out.push_back(value.is_fault() ? kFaultMark : kPresentMark);
  if (value.kind() == Value::Kind::Real) return append_real_key(out, value.real());
  if (value.is_fault() || !type.is_nested()) return append_bytes_key(out, value.bytes());
  RowReader parts(value.bytes());
  for (std::size_t i = 0; !parts.done(); ++i) {
    const Type& part = part_type(type, i);
    append_ascending_key(out, parts.next().value(part), part);
  }
  out.push_back(kEndMark);
}

}  // namespace

int compare_values(const Value& a, const Value& b, const Type& type) {
  if (a.kind() != b.kind()) {
    if (a.is_null() || b.is_null()) return b.is_null() - a.is_null();
    return a.is_fault() - b.is_fault();
  }
  switch (a.kind()) {
    case Value::Kind::Integer:
      return three_way(a.int128(), b.int128());
    case Value::Kind::Real:
      if (std::isunordered(a.real(), b.real())) return std::isnan(a.real()) - std::isnan(b.real());
      return three_way(a.real(), b.real());
    case Value::Kind::Bytes:
      if (type.is_nested()) return compare_parts(a.bytes(), b.bytes(), type);
      [[fallthrough]];
    case Value::Kind::Fault:
      return three_way(a.bytes().compare(b.bytes()), 0);
    case Value::Kind::Null:
      break;
  }
  return 0;
}

void append_sort_key(ByteBuffer& out, const Value& value, const Type& type, SortOrder order) {
  if (value.is_null()) return out.push_back(static_cast<char>(order.nulls_first ? 0 : 0xFF));
  const std::size_t begin = out.size();
  append_ascending_key(out, value, type);
  if (!order.descending) return;
  for (char& byte : std::span(out.data() + begin, out.size() - begin))
    byte = static_cast<char>(~byte);
}

}  // namespace millrace
