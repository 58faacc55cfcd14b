#include "connectors/oracle/column.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "connectors/database/names.h"
#include "types/decimal.h"
#include "types/temporal.h"

namespace millrace::oracle {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool consume(std::string_view& text, char expected) {
  if (!text.starts_with(expected)) return false;
  text.remove_prefix(1);
  return true;
}

std::string_view consume_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

// Whether the sign, if there is one, was a minus.
bool consume_sign(std::string_view& text) { return !consume(text, '+') && consume(text, '-'); }

// '9' in the shape stands for any digit.
bool has_shape(std::string_view text, std::string_view shape) {
  return std::ranges::equal(
      text, shape, [](char c, char want) { return want == '9' ? is_digit(c) : c == want; });
}

bool append_number(ByteBuffer& out, std::string_view text) {
  constexpr std::int64_t kExponentMax = 400;  // Beyond BINARY_DOUBLE.
  const bool negative = consume_sign(text);
  const std::string_view whole = consume_digits(text);
  const std::string_view fraction = consume(text, '.') ? consume_digits(text) : "";
  std::int64_t point = std::ssize(whole);
  if (consume(text, 'E') || consume(text, 'e')) {
    const auto exponent = parse_integer(text);
    if (!exponent || *exponent > kExponentMax || *exponent < -kExponentMax) return false;
    point += *exponent;
  } else if (!text.empty()) {
    return false;
  }
  const std::int64_t count = std::ssize(whole) + std::ssize(fraction);
  if (count == 0) return false;

  const auto digit = [&](std::int64_t at) {
    if (at < 0 || at >= count) return '0';
    return at < std::ssize(whole) ? whole[at] : fraction[at - whole.size()];
  };
  std::int64_t first = 0;
  std::int64_t end = count;
  while (first < end && digit(first) == '0') ++first;
  while (first < end && digit(end - 1) == '0') --end;
  if (first == end) {
    out.push_back('0');
    return true;
  }
  if (negative) out.push_back('-');
  for (std::int64_t at = std::min(first, point - 1); at < std::max(end, point); ++at) {
    if (at == point) out.push_back('.');
    out.push_back(digit(at));
  }
  return true;
}

bool append_binary_float(ByteBuffer& out, std::string_view text) {
  if (append_number(out, text)) return true;
  if (equals_ignoring_case(text, "Nan")) {
    out.append("NaN");
    return true;
  }
  if (consume_sign(text)) out.push_back('-');
  out.append("Infinity");
  return equals_ignoring_case(text, "Inf");
}

bool append_date_time(ByteBuffer& out, ColumnKind kind, std::string_view text) {
  constexpr std::string_view kShape = "9999-99-99 99:99:99";
  constexpr std::string_view kZeros = "000000000";
  // A blank stands for the sign of a year AD.
  if (!consume(text, ' ') && consume(text, '-')) out.push_back('-');
  if (!has_shape(text.substr(0, kShape.size()), kShape)) return false;
  out.append(text.substr(0, kShape.size()));
  text.remove_prefix(kShape.size());
  if (kind == ColumnKind::Date) return text.empty();

  const std::string_view fraction = consume(text, '.') ? consume_digits(text) : "";
  if (fraction.size() > kZeros.size()) return false;
  out.push_back('.');
  out.append(fraction);
  out.append(kZeros.substr(fraction.size()));
  consume(text, ' ');
  if (kind == ColumnKind::Timestamp) return text.empty();

  // LOCAL TIME ZONE has no offset, and comes in the session's zone.
  if (text.empty()) text = "+00:00";
  out.push_back(' ');
  out.append(text);
  return has_shape(text, "+99:99") || has_shape(text, "-99:99");
}

// "+02-03" or "-01 00:00:30.5": the sign covers every field.
bool append_interval(ByteBuffer& out, ColumnKind kind, std::string_view text) {
  const bool negative = consume_sign(text);
  const auto leading = parse_integer(consume_digits(text));
  const bool months = kind == ColumnKind::YearMonth;
  if (!leading || !consume(text, months ? '-' : ' ')) return false;
  if (text.ends_with('.')) text.remove_suffix(1);
  const auto rest = months ? parse_integer(text) : parse_time(text);
  if (!rest) return false;
  const Int128 total = Int128{*leading} * (months ? 12 : kNanosPerDay) + *rest;
  format_decimal(out, negative ? -total : total, 0);
  return true;
}

bool append_canonical(ByteBuffer& out, ColumnKind kind, std::string_view text) {
  switch (kind) {
    case ColumnKind::Number:
      return append_number(out, text);
    case ColumnKind::BinaryFloat:
      return append_binary_float(out, text);
    case ColumnKind::Date:
    case ColumnKind::Timestamp:
    case ColumnKind::Instant:
      return append_date_time(out, kind, text);
    case ColumnKind::YearMonth:
    case ColumnKind::DaySecond:
      return append_interval(out, kind, text);
    default:
      out.append(text);
      return true;
  }
}

}  // namespace

ColumnKind column_kind(std::string_view data_type) {
  using enum ColumnKind;
  if (data_type.starts_with("TIMESTAMP")) return data_type.ends_with("ZONE") ? Instant : Timestamp;
  if (data_type.starts_with("INTERVAL YEAR")) return YearMonth;
  if (data_type.starts_with("INTERVAL DAY")) return DaySecond;
  static const std::map<std::string_view, ColumnKind> kKinds = {
      {"BINARY_DOUBLE", BinaryFloat},
      {"BINARY_FLOAT", BinaryFloat},
      {"BLOB", Blob},
      {"CHAR", Text},
      {"CLOB", Clob},
      {"DATE", Date},
      {"FLOAT", Number},
      {"JSON", Json},
      {"NCHAR", Text},
      {"NCLOB", Clob},
      {"NUMBER", Number},
      {"NVARCHAR2", Text},
      {"RAW", Raw},
      {"ROWID", RowId},
      {"VARCHAR2", Text},
  };
  const auto found = kKinds.find(data_type.substr(0, data_type.find('(')));
  return found == kKinds.end() ? Unsupported : found->second;
}

// TO_CHAR uses the session's formats, as LogMiner does.
std::string select_expression(const OracleColumn& column) {
  const std::string name = quote_identifier(column.name);
  switch (column.kind) {
    case ColumnKind::BinaryFloat:
    case ColumnKind::Date:
    case ColumnKind::Timestamp:
    case ColumnKind::Instant:
    case ColumnKind::YearMonth:
    case ColumnKind::DaySecond:
      return fmt::format("TO_CHAR({})", name);
    case ColumnKind::RowId:
      return fmt::format("ROWIDTOCHAR({})", name);
    default:
      return name;
  }
}

bool RowValues::set(std::size_t column, ColumnKind kind, std::string_view text) {
  const std::size_t offset = bytes_.size();
  if (!append_canonical(bytes_, kind, text)) return false;
  cells_[column] = {offset, bytes_.size() - offset, State::Present};
  return true;
}

void RowValues::copy(std::size_t column, const RowValues& other) {
  cells_[column] = other.cells_[column];
  cells_[column].offset = bytes_.size();
  bytes_.append(other.text(column));
}

}  // namespace millrace::oracle
