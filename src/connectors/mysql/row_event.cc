#include "connectors/mysql/row_event.h"

#include <fmt/core.h>

namespace millrace::mysql {
namespace {

using enum LoggedType;

constexpr std::size_t kColumnsMax = 8192;  // Twice what the servers allow.

LoggedColumn fixed(LoggedType type, unsigned size) {
  if (size > 8) throw_malformed();
  return {type, static_cast<std::uint8_t>(size)};
}

LoggedColumn prefixed(LoggedType type, unsigned length_size) {
  if (length_size < 1 || length_size > 4) throw_malformed();
  return {type, static_cast<std::uint8_t>(length_size), true};
}

LoggedColumn fractional(LoggedType type, unsigned whole_size, std::uint8_t scale) {
  if (scale > 6) throw_malformed();
  LoggedColumn column = fixed(type, whole_size + (scale + 1) / 2);
  column.scale = scale;
  return column;
}

// CHAR, ENUM and SET share a code. Two bits of a long CHAR's length hide in the real one.
LoggedColumn char_column(ByteReader& metadata) {
  const std::uint8_t real = metadata.byte();
  const std::uint8_t length = metadata.byte();
  const auto type = static_cast<LoggedType>(real);
  if (type == Enum || type == Set) return fixed(type, length);
  return prefixed(Char, (real & 0x30) == 0x30 ? 1 : 2);
}

LoggedColumn read_column(LoggedType type, ByteReader& metadata) {
  switch (type) {
    case Null:
      return fixed(type, 0);
    case Tiny:
    case Year:
      return fixed(type, 1);
    case Short:
      return fixed(type, 2);
    case Int24:
    case Date:
    case OldTime:
      return fixed(type, 3);
    case Long:
    case OldTimestamp:
      return fixed(type, 4);
    case LongLong:
    case OldDatetime:
      return fixed(type, 8);
    case Float:
    case Double:
      metadata.byte();
      return fixed(type, type == Float ? 4 : 8);
    case Bit: {
      const bool has_odd_bits = metadata.byte() != 0;
      return fixed(type, metadata.byte() + has_odd_bits);
    }
    case Timestamp:
      return fractional(type, 4, metadata.byte());
    case Datetime:
      return fractional(type, 5, metadata.byte());
    case Time:
      return fractional(type, 3, metadata.byte());
    case Decimal: {
      const std::uint8_t digits = metadata.byte();
      return decimal_column(digits, metadata.byte());
    }
    case VarChar:
    case CompressedVarChar:
      return prefixed(type, metadata.little(2) > 255 ? 2 : 1);
    case Blob:
    case CompressedBlob:
    case Geometry:
    case Json:
    case Vector:
      return prefixed(type, metadata.byte());
    case Char:
      return char_column(metadata);
    default:
      throw Error({.cause = fmt::format("The binary log holds a column of the unknown type {}.",
                                        static_cast<int>(type))});
  }
}

TableName read_table_name(ByteReader& in) {
  in.bytes(6 + 2);  // The id and flags.
  TableName name;
  for (std::string* part : {&name.schema, &name.table}) {
    *part = in.bytes(in.byte());
    in.byte();
  }
  return name;
}

}  // namespace

LoggedColumn decimal_column(std::uint8_t digits, std::uint8_t scale) {
  if (digits == 0 || digits > 81 || scale > digits) throw_malformed();
  const auto size_of = [](int count) { return count / 9 * 4 + (count % 9 + 1) / 2; };
  return {.type = Decimal,
          .size = static_cast<std::uint8_t>(size_of(digits - scale) + size_of(scale)),
          .digits = digits,
          .scale = scale};
}

TableName parse_table_name(std::string_view body) {
  ByteReader in(body);
  return read_table_name(in);
}

std::vector<LoggedColumn> parse_columns(std::string_view body) {
  ByteReader in(body);
  read_table_name(in);
  const std::string_view types = in.bytes(in.packed());
  if (types.size() > kColumnsMax) throw_malformed();
  ByteReader metadata(in.bytes(in.packed()));
  std::vector<LoggedColumn> columns;
  for (const char type : types) {
    columns.push_back(read_column(static_cast<LoggedType>(type), metadata));
  }
  return columns;
}

RowsEvent parse_rows_event(RowsEvent::Kind kind, bool has_extra_data, std::string_view body) {
  constexpr std::uint64_t kNoForeignKeyChecks = 2;
  constexpr std::uint64_t kLoggedCascades = 16;
  ByteReader in(body);
  RowsEvent event{.kind = kind, .table_id = in.little(6)};
  const std::uint64_t flags = in.little(2);
  event.checks_foreign_keys = (flags & kNoForeignKeyChecks) == 0;
  event.logs_cascades = (flags & kLoggedCascades) != 0;
  if (has_extra_data) in.bytes(in.little(2) - 2);
  event.column_count = in.packed();
  if (event.column_count > kColumnsMax) throw_malformed();
  const std::size_t bitmap_size = (event.column_count + 7) / 8;
  const bool has_two = kind == RowsEvent::Kind::Update || kind == RowsEvent::Kind::PartialUpdate;
  event.first_columns = in.bytes(bitmap_size);
  event.second_columns = has_two ? in.bytes(bitmap_size) : event.first_columns;
  event.images = in.rest();
  return event;
}

void split_image(ByteReader& in, std::span<const LoggedColumn> columns, std::string_view present,
                 std::span<Cell> cells) {
  std::size_t count = 0;
  for (std::size_t place = 0; place < columns.size(); ++place) count += has_bit(present, place);
  if (count == 0) throw_malformed();
  const std::string_view nulls = in.bytes((count + 7) / 8);
  for (std::size_t place = 0, seen = 0; place < columns.size(); ++place) {
    const LoggedColumn& column = columns[place];
    if (!has_bit(present, place) || has_bit(nulls, seen++)) {
      cells[place].reset();
    } else {
      cells[place] = in.bytes(column.prefixed ? in.little(column.size) : column.size);
    }
  }
}

}  // namespace millrace::mysql
