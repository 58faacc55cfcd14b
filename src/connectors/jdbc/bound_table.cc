#include "connectors/jdbc/bound_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "functions/value_text.h"
#include "types/binary_text.h"

namespace millrace::jdbc {
namespace {

void append_array_text(ByteBuffer& out, Row elements, const Type& type) {
  ByteBuffer text;
  out.push_back('{');
  for (RowReader reader(elements); !reader.done();) {
    const FieldView element = reader.next();
    if (element.is_null()) {
      out.append("NULL");
    } else if (type.id == TypeId::Array) {
      append_value_text(out, element, type);
    } else {
      text.clear();
      if (type.is_binary()) text.append("\\x");
      append_value_text(text, element, type);
      out.push_back('"');
      for (const char c : text.view()) {
        if (c == '"' || c == '\\') out.push_back('\\');
        out.push_back(c);
      }
      out.push_back('"');
    }
    if (!reader.done()) out.push_back(',');
  }
  out.push_back('}');
}

// Of "1.50", "1.5E-7" or "12:00:00.5".
std::int64_t count_fraction_digits(std::string_view text) {
  const std::size_t point = text.find('.');
  if (point == std::string_view::npos) return 0;
  const std::string_view rest = text.substr(point + 1);
  const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
  const std::string_view suffix = rest.substr(digits.size());
  const std::int64_t exponent =
      suffix.starts_with('E') ? parse_integer(suffix.substr(1)).value_or(0) : 0;
  return static_cast<std::int64_t>(digits.find_last_not_of('0') + 1) -
         std::clamp<std::int64_t>(exponent, -1000, 1000);
}

bool would_round(const Column& column, std::string_view text) {
  if (column.type.scalar.kind == ValueKind::Date)
    return text.find_first_of("123456789", text.find(' ')) != std::string_view::npos;
  return column.fraction_digits &&
         count_fraction_digits(text) > std::max(*column.fraction_digits, 0);
}

}  // namespace

void append_value_text(ByteBuffer& out, FieldView value, const Type& type) {
  if (type.id == TypeId::Boolean) return out.push_back(value.int64() != 0 ? '1' : '0');
  if (type.is_binary()) return encode_hex(out, value.bytes());
  if (type.id == TypeId::Array) return append_array_text(out, value.bytes(), type.element());
  if (type.id == TypeId::Time) return format_time(out, value.int64(), kFractionTrimmed);
  if (type.is_timestamp()) return format_timestamp(out, value.int128(), ' ', kFractionTrimmed);
  static const TimeZone utc;
  append_text(out, value.value(type), type, utc);
}

BoundTable::BoundTable(const TableOptions& options, const ConnectorContext& context)
    : spec_(*options.spec),
      zone_(context.plan.time_zone),
      database_(connect(options.address, context.stop)),
      table_(database_->require_table(options.table, spec_.location)) {
  for (const ColumnSpec& declared : spec_.columns)
    columns_.push_back(declared.used ? &find_column(declared.name, declared.location) : nullptr);
}

const Column& BoundTable::find_column(const std::string& name, const Location& location) const {
  const Names names = table_.column_names();
  if (const auto place = find_name(name, names)) return table_.columns[*place];
  const std::string hint = suggest(name, names);
  throw Error({.cause = fmt::format("{} has no column \"{}\".", table_.name.to_string(), name),
               .fix = hint.empty() ? "Its columns are " + join(names, ", ") + "." : hint,
               .location = location});
}

// Between a wall clock and an instant, the job's time zone decides.
bool BoundTable::append_literal(std::string& out, std::size_t number, std::string_view text) const {
  const Type& type = spec_.columns[number].type;
  const bool holds_instants = column(number).type.scalar.kind == ValueKind::Instant;
  // The row would be stored under another key, where its removal would not find it.
  const bool in_key = std::ranges::count(spec_.primary_key, number) > 0;
  const auto append = [&](std::string_view value) {
    return !(in_key && would_round(column(number), value)) &&
           database_->append_literal(out, value, type, column(number));
  };
  if (!type.is_timestamp() || holds_instants == (type.id == TypeId::TimestampLtz))
    return append(text);
  const std::optional<ParsedTimestamp> time = parse_timestamp(text);
  if (!time) return false;
  ByteBuffer moved;
  format_timestamp(
      moved, holds_instants ? zone_.to_instant(time->utc()) : zone_.to_wall_clock(time->utc()), ' ',
      kFractionTrimmed);
  return append(moved.view());
}

bool BoundTable::append_literal(std::string& out, std::size_t number, FieldView value) {
  if (value.is_null()) {
    out += "NULL";
    return true;
  }
  text_.clear();
  append_value_text(text_, value, spec_.columns[number].type);
  return append_literal(out, number, text_.view());
}

RowDecoder::RowDecoder(const BoundTable& table) : zone_(table.zone_) {
  Names selected;
  for (const ColumnSpec& declared : table.spec_.columns) {
    const std::size_t number = outputs_.size();
    Output& output = outputs_.emplace_back(Output{&declared});
    if (!declared.used) continue;
    const Column& column = table.column(number);
    postgres::ColumnType from = column.type;
    // Times as strings are the database's text, where a CDC table has counts since the epoch.
    if (declared.type.is_string() && from.scalar.kind >= ValueKind::Date) from = {};
    if (!postgres::ValueDecoder::can_decode(from, declared.type)) {
      throw Error({.cause = fmt::format(
                       "The column \"{}\" of {} is {}, which cannot be read as {}.", column.name,
                       table.table().name.to_string(), column.type_name, declared.type.to_string()),
                   .fix = fmt::format("Declare it as {}.",
                                      column.natural_type.value_or(Type::string()).to_string()),
                   .location = declared.location});
    }
    const bool instant = from.scalar.kind == ValueKind::Instant;
    output.to_wall_clock =
        instant && (declared.type.id == TypeId::Timestamp || declared.type.id == TypeId::Date);
    output.decoder.emplace(from, output.to_wall_clock ? Type::timestamp(9) : declared.type,
                           instant ? TimeZone() : zone_);
    selected.push_back(table.database().selection(column, declared.type));
  }
  if (selected.empty()) selected.emplace_back("1");
  selection_ = join(selected, ", ");
  width_ = selected.size();
}

void RowDecoder::append_row(ByteBuffer& out, std::span<const Cell> cells) {
  const Cell* next = cells.data();
  for (Output& output : outputs_) {
    const Cell cell = output.decoder ? *next++ : std::nullopt;
    const std::size_t begin = out.size();
    if (!cell) {
      append_null(out);
    } else if (!output.decoder->append(out, *cell)) {
      append_conversion_fault(out, output.column->name, output.column->type, *cell);
    } else if (output.to_wall_clock) {
      move_to_wall_clock(out, begin, output.column->type);
    }
  }
}

void RowDecoder::move_to_wall_clock(ByteBuffer& out, std::size_t begin,
                                    const Type& declared) const {
  const Int128 time = zone_.to_wall_clock(field_at(out.view(begin), 0).int128());
  out.truncate(begin);
  append_integer(out, declared.id == TypeId::Date ? split_timestamp(time).days
                                                  : truncate_fraction(time, declared.precision));
}

}  // namespace millrace::jdbc
