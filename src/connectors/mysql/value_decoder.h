#pragma once

#include <bit>
#include <optional>
#include <string_view>

#include "base/byte_buffer.h"
#include "connectors/database/text_converter.h"
#include "connectors/mysql/charset.h"
#include "connectors/mysql/column_type.h"
#include "plan/table_spec.h"

namespace millrace::mysql {

// Brings a column's values, from a snapshot or from the log, into one form, so that the two cannot
// disagree: the text that the server would print, in the column's own character set. For one
// thread; a result lasts until the next call.
class ValueReader {
 public:
  explicit ValueReader(const Column& column);

  const ColumnType& type() const { return type_; }

  // Takes a cell of a PreparedScan, which holds text or else a number as the log does.
  std::string_view from_snapshot(std::string_view bytes) {
    using enum ColumnType::Form;
    const bool is_number = type_.form == Integer || type_.form == Float || type_.form == Double;
    if (is_number) return from_log({}, bytes);
    return type_.form == Json ? mend_json(bytes) : bytes;
  }
  // Requires type().is_logged_as(logged). Throws Error if the value is malformed.
  std::string_view from_log(const LoggedColumn& logged, std::string_view bytes);

  // For an integer column, from either. An unsigned BIGINT keeps its bits.
  std::int64_t integer(std::string_view bytes) const {
    const std::uint64_t number = ByteReader(bytes).little(type_.size);
    const std::size_t spare_bits = type_.is_unsigned ? 0 : 64 - 8 * type_.size;
    return static_cast<std::int64_t>(number << spare_bits) >> spare_bits;
  }
  // For a DOUBLE column, from either. The sum takes the sign off a zero.
  static double real(std::string_view bytes) {
    return std::bit_cast<double>(ByteReader(bytes).little(sizeof(double))) + 0.0;
  }

  // The catalog shows '?' for the characters of a label beyond U+FFFF. Returns whether from_log()
  // has used a label that may be one of those, since the last call.
  bool take_doubt() { return std::exchange(doubted_, false); }

 private:
  std::string_view mend_json(std::string_view text);
  void print_integer(std::string_view bytes);
  void print_real(double number);
  void print_label(std::uint64_t place);

  ColumnType type_;
  bool labels_may_be_cut_;
  bool doubted_ = false;
  ByteBuffer text_;
};

// Turns what a ValueReader gives into a field of the declared type. For one thread.
class ValueDecoder {
 public:
  static bool can_decode(const ColumnType& from, const Type& to);
  // Whether the result depends on the server's time zone.
  static bool needs_zone(const ColumnType& from, const Type& to);
  // Whether `to` is an integer type that holds every value of an integer column.
  static bool holds_as_it_is(const ColumnType& from, const Type& to);
  // Whether different values stay different.
  static bool stays_distinct(const ColumnType& from, const Type& to);

  // Requires can_decode(). `declared` must outlive it.
  ValueDecoder(const Column& column, const ColumnSpec& declared, const TimeZone& server_zone);

  // Appends a fault if the declared type cannot hold the value.
  void append(ByteBuffer& out, std::string_view value) {
    if (!convert(out, value)) append_conversion_fault(out, declared_.name, declared_.type, value);
  }

 private:
  bool convert(ByteBuffer& out, std::string_view value);
  bool convert_dated(ByteBuffer& out, std::string_view text);
  bool convert_time(ByteBuffer& out, std::string_view text);
  bool convert_bits(ByteBuffer& out, std::string_view bytes);
  bool convert_number(ByteBuffer& out, std::string_view text);

  ColumnType type_;
  bool nullable_;
  const ColumnSpec& declared_;
  TimeZone zone_;
  std::optional<TextConverter> converter_;
  std::optional<Charset> charset_;
  ByteBuffer scratch_;
};

}  // namespace millrace::mysql
