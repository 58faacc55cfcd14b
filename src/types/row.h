#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"
#include "types/type.h"
#include "types/value.h"

namespace millrace {

// A packed row is its fields, one after another. A field is a header byte and a payload:
//
//   0       NULL
//   1..251  a payload of (header - 1) bytes
//   252     a 32-bit length, then the payload
//   253     "unchanged": only in a source's events, for a value that the log left out
//   254     a fault: a 32-bit length, then the reason
//
// Integers take as few little-endian bytes as hold them; reals take eight. So equal rows are
// equal bytes, and joining, projecting and building keys are copies that need no types.
// This layout is stored on disk.
using Row = std::string_view;

namespace field_header {
constexpr std::uint8_t kNull = 0;
constexpr std::uint8_t kLong = 252;
constexpr std::uint8_t kUnchanged = 253;
constexpr std::uint8_t kFault = 254;
}  // namespace field_header

// One field of a packed row, header included.
class FieldView {
 public:
  FieldView() = default;
  explicit FieldView(const char* start) : start_(start) {}

  bool is_null() const { return header() == field_header::kNull; }
  bool is_unchanged() const { return header() == field_header::kUnchanged; }
  bool is_fault() const { return header() == field_header::kFault; }

  // Append this to copy the field into another row.
  std::string_view packed() const {
    const std::string_view payload = bytes();
    return {start_, payload.data() + payload.size()};
  }

  std::string_view bytes() const {
    const std::size_t first = header();
    if (first < field_header::kLong) return {start_ + 1, first - (first != 0)};
    if (first == field_header::kUnchanged) return {start_ + 1, start_ + 1};
    return {start_ + 5, load_raw<std::uint32_t>(start_ + 1)};
  }

  // Overlapping loads, since a loop over the bytes would mostly be mispredicted.
  std::int64_t int64() const {
    const int size = std::min(header() - 1, 8);
    if (size <= 0) return 0;
    if (size >= 4) {
      const std::int64_t high = load_raw<std::int32_t>(start_ + size - 3);
      return high << 8 * (size - 4) | load_raw<std::uint32_t>(start_ + 1);
    }
    const auto byte = [&](int at) { return static_cast<std::uint8_t>(start_[1 + at]) << 8 * at; };
    return static_cast<std::int8_t>(start_[size]) << 8 * (size - 1) | byte(size / 2) | byte(0);
  }
  Int128 int128() const { return header() <= 9 ? int64() : wide_integer(); }
  double real() const { return load_raw<double>(start_ + 1); }

  Value value(Storage storage) const {
    if (is_null()) return {};
    if (is_fault()) return Value::fault(bytes());
    if (storage == Storage::Bytes) return Value::of_bytes(bytes());
    return storage == Storage::Real ? Value::of_real(real()) : Value::of_integer(int128());
  }
  Value value(const Type& type) const { return value(type.storage()); }

 private:
  std::uint8_t header() const { return static_cast<std::uint8_t>(*start_); }

  Int128 wide_integer() const {
    int at = header() - 1;
    Int128 number = static_cast<std::int8_t>(start_[at]);
    while (--at > 0) number = number << 8 | static_cast<std::uint8_t>(start_[at]);
    return number;
  }

  const char* start_ = nullptr;
};

// Walks the fields of a row, or the parts of a nested value.
class RowReader {
 public:
  explicit RowReader(Row row) : at_(row.data()), end_(row.data() + row.size()) {}

  bool done() const { return at_ == end_; }
  Row rest() const { return {at_, end_}; }

  FieldView next() {
    const FieldView field(at_);
    at_ += field.packed().size();
    return field;
  }

  // Returns the fields that it passed over.
  Row skip(std::size_t count) {
    const char* begin = at_;
    while (count-- > 0) next();
    return {begin, at_};
  }

 private:
  const char* at_;
  const char* end_;
};

inline FieldView field_at(Row row, std::size_t index) {
  RowReader reader(row);
  reader.skip(index);
  return reader.next();
}

// Fills `fields` with the row's first fields.size() fields.
inline void split_row(Row row, std::span<FieldView> fields) {
  RowReader reader(row);
  for (FieldView& field : fields) field = reader.next();
}

std::size_t count_fields(Row row);

inline void append_null(ByteBuffer& out) { out.push_back(field_header::kNull); }

inline void append_unchanged(ByteBuffer& out) {
  out.push_back(static_cast<char>(field_header::kUnchanged));
}

inline void append_int64(ByteBuffer& out, std::int64_t number) {
  const auto magnitude = static_cast<std::uint64_t>(number < 0 ? ~number : number);
  const std::size_t size = number == 0 ? 0 : std::bit_width(magnitude) / 8 + 1;
  char* room = out.room(9);
  room[0] = static_cast<char>(size + 1);
  std::memcpy(room + 1, &number, 8);
  out.advance(size + 1);
}

void append_wide_integer(ByteBuffer& out, Int128 number);

inline void append_integer(ByteBuffer& out, Int128 number) {
  const auto narrow = static_cast<std::int64_t>(number);
  narrow == number ? append_int64(out, narrow) : append_wide_integer(out, number);
}

inline void append_real(ByteBuffer& out, double number) {
  out.push_back(9);
  out.append_raw(number == number ? number : std::numeric_limits<double>::quiet_NaN());
}

void append_long_field(ByteBuffer& out, std::uint8_t header, std::string_view payload);

inline void append_bytes(ByteBuffer& out, std::string_view bytes) {
  if (bytes.size() + 1 >= field_header::kLong)
    return append_long_field(out, field_header::kLong, bytes);
  out.push_back(static_cast<char>(bytes.size() + 1));
  out.append(bytes);
}

// Only as a column of a row, never inside a nested value.
inline void append_fault(ByteBuffer& out, std::string_view reason) {
  append_long_field(out, field_header::kFault, reason);
}

inline void append_value(ByteBuffer& out, const Value& value) {
  switch (value.kind()) {
    case Value::Kind::Integer:
      return append_integer(out, value.int128());
    case Value::Kind::Real:
      return append_real(out, value.real());
    case Value::Kind::Bytes:
      return append_bytes(out, value.bytes());
    case Value::Kind::Null:
      return append_null(out);
    case Value::Kind::Fault:
      return append_fault(out, value.bytes());
  }
}

// Builds a field in place: whatever is appended between the two calls becomes its payload, be it
// text or the fields of a nested value.
inline std::size_t begin_field(ByteBuffer& out) {
  out.push_back(0);
  return out.size();
}
void end_field(ByteBuffer& out, std::size_t begin);

// Copies chosen columns of rows, in a chosen order.
class ColumnPicker {
 public:
  explicit ColumnPicker(std::vector<std::size_t> columns);

  // `row` must not point into `out`.
  void append(Row row, ByteBuffer& out) {
    split_row(row, fields_);
    for (const std::size_t column : columns_) out.append(fields_[column].packed());
  }

 private:
  std::vector<std::size_t> columns_;
  std::vector<FieldView> fields_;
};

}  // namespace millrace
