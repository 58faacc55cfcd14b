#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "connectors/database/names.h"
#include "connectors/mysql/byte_reader.h"
#include "connectors/mysql/connection.h"

// The layout of rows in the binary log. Whatever is malformed throws Error.
namespace millrace::mysql {

// The server's codes.
enum class LoggedType : std::uint8_t {
  Tiny = 1,
  Short = 2,
  Long = 3,
  Float = 4,
  Double = 5,
  Null = 6,
  OldTimestamp = 7,
  LongLong = 8,
  Int24 = 9,
  Date = 10,
  OldTime = 11,
  OldDatetime = 12,
  Year = 13,
  VarChar = 15,
  Bit = 16,
  Timestamp = 17,
  Datetime = 18,
  Time = 19,
  CompressedBlob = 140,
  CompressedVarChar = 141,
  Vector = 242,
  Json = 245,
  Decimal = 246,
  Enum = 247,
  Set = 248,
  Blob = 252,
  Char = 254,
  Geometry = 255,
};

struct LoggedColumn {
  LoggedType type = LoggedType::Null;
  std::uint8_t size = 0;  // Of a value or, if `prefixed`, of the length before it.
  bool prefixed = false;
  std::uint8_t digits = 0;  // Of a decimal.
  std::uint8_t scale = 0;   // The fraction digits of a decimal or a time.
};

// Throws unless a decimal can have so many digits.
LoggedColumn decimal_column(std::uint8_t digits, std::uint8_t scale);

// From the body of a TABLE_MAP event, which describes the rows that follow it. They are read apart,
// since tables that the job does not follow may have types that we do not know.
TableName parse_table_name(std::string_view body);
std::vector<LoggedColumn> parse_columns(std::string_view body);

// Table maps and events of rows begin with it.
inline std::uint64_t table_id_of(std::string_view body) { return ByteReader(body).little(6); }

struct RowsEvent {
  enum class Kind : std::uint8_t { Insert, Update, Delete, PartialUpdate };

  Kind kind = Kind::Insert;
  std::uint64_t table_id = 0;
  bool checks_foreign_keys = true;
  bool logs_cascades = false;  // Means nothing before MySQL 9.6.
  std::uint64_t column_count = 0;
  // A bit for each column that the images hold. An update has two images for each row.
  std::string_view first_columns;
  std::string_view second_columns;
  std::string_view images;
};

RowsEvent parse_rows_event(RowsEvent::Kind kind, bool has_extra_data, std::string_view body);

inline bool has_bit(std::string_view bits, std::size_t place) {
  return bits[place / 8] >> (place % 8) & 1;
}

// Finds the values of one image, as the log has them, without their lengths. Columns that the
// image leaves out are NULL. Requires a cell, and a bit of `present`, for each column.
void split_image(ByteReader& in, std::span<const LoggedColumn> columns, std::string_view present,
                 std::span<Cell> cells);

}  // namespace millrace::mysql
