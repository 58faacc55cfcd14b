#include "connectors/oracle/projection.h"

#include <fmt/core.h>

#include "base/text.h"
#include "connectors/database/columns.h"
#include "types/decimal.h"
#include "types/row.h"

namespace millrace::oracle {
namespace {

// Longer strings are kept, and logged, as LOBs of a special kind.
constexpr std::uint64_t kOrdinaryTextBytesMax = 4000;
constexpr std::uint64_t kOrdinaryRawBytesMax = 2000;

bool holds_bytes(ColumnKind kind) { return kind == ColumnKind::Raw || kind == ColumnKind::Blob; }

bool is_interval(ColumnKind kind) {
  return kind == ColumnKind::YearMonth || kind == ColumnKind::DaySecond;
}

// Oracle counts those years without a zero and by the Julian calendar, so no date here is the same.
bool is_before_christ(ColumnKind kind, std::string_view text) {
  return (kind == ColumnKind::Date || kind == ColumnKind::Timestamp ||
          kind == ColumnKind::Instant) &&
         text.starts_with('-');
}

DatabaseType database_type(const OracleColumn& column) {
  switch (column.kind) {
    case ColumnKind::Number:
      return {ValueKind::Decimal};
    case ColumnKind::BinaryFloat:
      return {column.data_type == "BINARY_FLOAT" ? ValueKind::Float : ValueKind::Double};
    case ColumnKind::Date:
      return {ValueKind::Timestamp, 0};
    case ColumnKind::Timestamp:
      return {ValueKind::Timestamp, column.scale};
    case ColumnKind::Instant:
      return {ValueKind::Instant, column.scale};
    case ColumnKind::YearMonth:
    case ColumnKind::DaySecond:
      return {ValueKind::Integer};
    default:
      return {ValueKind::Text};
  }
}

// What to call a column that LogMiner cannot deliver, or empty.
std::string why_unreadable(const OracleColumn& column) {
  if (column.is_virtual) return "a virtual column";
  if (column.kind == ColumnKind::Unsupported || column.kind == ColumnKind::Json) {
    return "of the type " + column.data_type;
  }
  const bool extended =
      (column.kind == ColumnKind::Text && column.length_bytes > kOrdinaryTextBytesMax) ||
      (column.kind == ColumnKind::Raw && column.length_bytes > kOrdinaryRawBytesMax);
  return extended ? "an extended " + column.data_type : "";
}

// Whether different values always stay different. One that does not fit becomes a fault.
bool is_faithful(const OracleColumn& column, const Type& type) {
  switch (column.kind) {
    case ColumnKind::Number:
      return type.is_string() || (type.is_exact_number() && column.scale <= type.scale) ||
             type.is_integer();
    case ColumnKind::Text:
    case ColumnKind::Raw:
      return type.storage() == Storage::Bytes;
    case ColumnKind::Date:
      return type.id == TypeId::Timestamp;
    case ColumnKind::Timestamp:
      return type.id == TypeId::Timestamp && column.scale <= type.precision;
    default:
      return false;
  }
}

// The digits before the point that always fit.
int whole_digits(const Type& type) {
  switch (type.id) {
    case TypeId::TinyInt:
      return 2;
    case TypeId::SmallInt:
      return 4;
    case TypeId::Int:
      return 9;
    case TypeId::BigInt:
      return 18;
    default:
      return type.precision - type.scale;
  }
}

// What the declared type may lose, or empty. A bare NUMBER says nothing about its values.
std::string_view describe_loss(const OracleColumn& column, const Type& type) {
  if (column.data_type == "NUMBER" && column.precision > 0 && type.is_exact_number()) {
    const bool finer = column.scale > type.scale;
    if (column.precision - column.scale > whole_digits(type) || (finer && type.is_integer())) {
      return "rows whose value does not fit become dead letters";
    }
    return finer ? "values are rounded" : "";
  }
  if (column.data_type == "BINARY_DOUBLE" && type.id == TypeId::Float) return "values are rounded";
  const bool has_fraction =
      column.kind == ColumnKind::Timestamp || column.kind == ColumnKind::Instant;
  if (has_fraction && type.is_timestamp() && column.scale > type.precision) {
    return "fractions of a second are cut";
  }
  if (type.is_string() && TextConverter::yields_epoch_count(database_type(column).kind, type)) {
    return "it reads as a count since 1970, as in Flink";
  }
  return {};
}

// Debezium's unit, in which a month is 365.25 / 12 days.
std::string to_microseconds(ColumnKind kind, std::string_view count) {
  constexpr Int128 kMicrosPerMonth = 2'629'800'000'000;
  const Int128 units = parse_decimal(count, kDecimalPrecisionMax, 0).unscaled;
  ByteBuffer text;
  format_decimal(
      text, kind == ColumnKind::YearMonth ? units * kMicrosPerMonth : units / kNanosPerMicro, 0);
  return std::string(text.view());
}

}  // namespace

Projection::Projection(const TableSpec& spec, OracleTable& table, const TimeZone& zone,
                       Findings& findings)
    : spec_(&spec), fields_(spec.columns.size()) {
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    findings.attempt([&] { fields_[field] = bind(spec.columns[field], table, zone, findings); });
  }
}

Projection::Field Projection::bind(const ColumnSpec& declared, OracleTable& table,
                                   const TimeZone& zone, Findings& findings) {
  if (!declared.metadata_key.empty()) {
    if (!declared.used) return {};
    const MetadataColumn metadata(declared, zone);
    needs_key_ |= metadata.varies_by_change();
    return {.metadata = metadata};
  }
  if (!declared.used) return {};
  const auto place = find_declared_column(declared, table.name, table.column_names());
  if (!place) return {};

  OracleColumn& column = table.columns[*place];
  const std::string name = table.name.to_string() + "." + column.name;
  if (const std::string why = why_unreadable(column); !why.empty()) {
    throw script_error(declared.location,
                       fmt::format("{} is {}, which cannot be read from the redo.", name, why),
                       "Leave it out of the query.");
  }
  const DatabaseType from = database_type(column);
  if (holds_bytes(column.kind) ? !declared.type.is_binary()
                               : !TextConverter::can_convert(from.kind, declared.type)) {
    throw script_error(declared.location,
                       fmt::format("{} is {}, which cannot be read as {}.", name, column.data_type,
                                   declared.type.to_string()),
                       holds_bytes(column.kind) ? "Declare it as BYTES."
                                                : "Declare the matching type: see docs/oracle.md.");
  }
  if (const std::string_view loss = describe_loss(column, declared.type); !loss.empty()) {
    findings.warn(
        fmt::format("{} is declared as {}, so {}.", name, declared.type.to_string(), loss),
        "Declare a type that holds all of its values: see docs/oracle.md.");
  }
  column.selected = true;
  needs_key_ |= column.is_lob();
  Field field{place, column.kind, is_faithful(column, declared.type)};
  if (!holds_bytes(column.kind)) field.converter.emplace(from, declared.type, zone);
  return field;
}

std::optional<std::size_t> Projection::faithful_copy_of(std::size_t column) const {
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    if (fields_[field].column == column && fields_[field].faithful) return field;
  }
  return std::nullopt;
}

void Projection::append_row(ByteBuffer& out, const RowValues& row,
                            const ChangeMetadata& change) const {
  for (std::size_t place = 0; place < fields_.size(); ++place) {
    const Field& field = fields_[place];
    const auto state = field.column ? row.state(*field.column) : RowValues::State::Null;
    if (state == RowValues::State::Present) {
      append_value(out, place, row.text(*field.column));
    } else if (field.metadata) {
      field.metadata->append(out, change);
    } else if (state == RowValues::State::Null) {
      append_null(out);
    } else {
      MILLRACE_ASSERT(state == RowValues::State::Invalid);
      append_fault(out, fmt::format("Column \"{}\" holds half of a UTF-16 surrogate pair.",
                                    spec_->columns[place].name));
    }
  }
}

void Projection::append_value(ByteBuffer& out, std::size_t field, std::string_view text) const {
  const auto& [column, kind, faithful, converter, metadata] = fields_[field];
  if (!converter) return append_bytes(out, text);
  std::string microseconds;
  if (is_interval(kind)) text = microseconds = to_microseconds(kind, text);
  if (!is_before_christ(kind, text) && converter->append(out, text)) return;
  append_conversion_fault(out, spec_->columns[field].name, spec_->columns[field].type, text);
}

}  // namespace millrace::oracle
