#include "connectors/mysql/prepared_scan.h"

#include <fmt/core.h>
#include <mysql.h>
#include <mysqld_error.h>

#include <bit>

#include "base/text.h"
#include "connectors/mysql/byte_reader.h"

namespace millrace::mysql {
namespace {

using enum ColumnType::Form;
using Kind = Encoding::Kind;

// A row's bitmap of NULLs starts with two bits that are not used.
constexpr std::size_t kSpareNullBits = 2;
// A column's definition ends with its type, two bytes of flags, its scale and two spare bytes.
constexpr std::size_t kTypeFromEnd = 6;

// Anything but an integer or a floating-point number is asked for as text.
std::string select_expression(const Column& column) {
  const std::string name = quote_name(column.name);
  switch (ColumnType(column).form) {
    case Decimal:
      return column.type_name.ends_with("zerofill") ? name + " + 0" : name;
    case Year:
      return "CONCAT(" + name + " + 0)";
    case Date:
    case Time:
    case Datetime:
    case Timestamp:
      return "CONCAT(" + name + ")";
    case Enum:
    case Set:
      return "CONVERT(" + name + " USING utf8mb4)";
    case Uuid:
    case Inet:
      return "UNHEX(HEX(" + name + "))";
    default:
      return name;
  }
}

Encoding expected_encoding(const ColumnType& type) {
  if (type.form == Float) return {Kind::Real, sizeof(float)};
  if (type.form == Double) return {Kind::Real, sizeof(double)};
  if (type.form != Integer) return {};
  return {type.is_unsigned ? Kind::Unsigned : Kind::Signed, std::bit_ceil(type.size)};
}

Encoding defined_encoding(std::string_view definition) {
  ByteReader in(definition);
  in.bytes(definition.size() - kTypeFromEnd);
  const std::uint8_t type = in.byte();
  const Kind integer = (in.little(2) & UNSIGNED_FLAG) != 0 ? Kind::Unsigned : Kind::Signed;
  switch (type) {
    case MYSQL_TYPE_TINY:
      return {integer, 1};
    case MYSQL_TYPE_SHORT:
      return {integer, 2};
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
      return {integer, 4};
    case MYSQL_TYPE_LONGLONG:
      return {integer, 8};
    case MYSQL_TYPE_FLOAT:
      return {Kind::Real, sizeof(float)};
    case MYSQL_TYPE_DOUBLE:
      return {Kind::Real, sizeof(double)};
    case MYSQL_TYPE_YEAR:
    case MYSQL_TYPE_DATE:
    case MYSQL_TYPE_TIME:
    case MYSQL_TYPE_DATETIME:
    case MYSQL_TYPE_TIMESTAMP:
      return {Kind::Temporal};
    default:
      return {};
  }
}

// Rows start with 0, and definitions with the length of "def".
bool is_end(std::string_view packet) { return packet.starts_with('\xFE'); }

}  // namespace

PreparedScan::PreparedScan(Connection& connection, std::span<const Column> columns,
                           std::string_view from)
    : connection_(connection) {
  std::vector<std::string> expressions;
  for (const Column& column : columns) {
    expressions.push_back(select_expression(column));
    encodings_.push_back(expected_encoding(ColumnType(column)));
  }
  if (columns.empty()) {
    expressions.emplace_back("''");
    encodings_.emplace_back();
  }
  row_.resize(encodings_.size());
  prepare(fmt::format("SELECT {} FROM {}", join(expressions, ", "), from));
  const std::vector<Encoding> prepared = read_definitions();
  // MariaDB defines the columns again only if they have changed.
  const std::vector<Encoding> executed = execute();
  if ((executed.empty() ? prepared : executed) != encodings_) {
    throw Error({.cause = "A table was altered during its snapshot. A column has another type.",
                 .retry = Retry::Later});
  }
}

void PreparedScan::prepare(std::string_view sql) {
  connection_.send_command(COM_STMT_PREPARE, sql);
  try {
    ByteReader answer(read_packet());
    answer.byte();
    statement_id_ = answer.bytes(sizeof(std::uint32_t));
  } catch (const ServerError& error) {
    if (error.code() != ER_MAX_PREPARED_STMT_COUNT_REACHED) throw;
    throw Error({.cause = error.details().cause,
                 .fix = "Raise max_prepared_stmt_count: a snapshot needs up to four statements.",
                 .retry = Retry::Later});
  }
}

std::vector<Encoding> PreparedScan::read_definitions() {
  std::vector<Encoding> encodings;
  for (std::string_view packet = read_packet(); !is_end(packet); packet = read_packet())
    encodings.push_back(defined_encoding(packet));
  return encodings;
}

std::vector<Encoding> PreparedScan::execute() {
  constexpr std::string_view kWithoutCursorOnce("\0\1\0\0\0", 5);
  connection_.send_command(COM_STMT_EXECUTE, statement_id_ + std::string(kWithoutCursorOnce));
  read_packet();  // The number of columns.
  return read_definitions();
}

std::span<const Cell> PreparedScan::next_row() {
  const std::string_view packet = read_packet();
  if (is_end(packet)) {
    connection_.send_command(COM_STMT_CLOSE, statement_id_);  // It has no answer.
    return {};
  }
  ByteReader in(packet);
  in.byte();
  const std::string_view nulls = in.bytes((kSpareNullBits + row_.size() + 7) / 8);
  for (std::size_t at = 0; at < row_.size(); ++at) {
    if (has_bit(nulls, kSpareNullBits + at)) {
      row_[at].reset();
    } else {
      const std::size_t size = encodings_[at].size;
      row_[at] = in.bytes(size != 0 ? size : in.packed());
    }
  }
  return row_;
}

}  // namespace millrace::mysql
