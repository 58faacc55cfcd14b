#include "connectors/postgres/column_type.h"

#include <algorithm>
#include <map>

namespace millrace::postgres {
namespace {

using Form = ColumnType::Form;

const std::map<std::string, std::pair<Form, ValueKind>> kBaseTypes = {
    {"bool", {Form::Plain, ValueKind::Boolean}},
    {"bpchar", {Form::Plain, ValueKind::Text}},
    {"bytea", {Form::Bytea, ValueKind::Binary}},
    {"citext", {Form::Plain, ValueKind::Text}},
    {"date", {Form::Dated, ValueKind::Date}},
    {"float4", {Form::Plain, ValueKind::Float}},
    {"float8", {Form::Plain, ValueKind::Double}},
    {"geography", {Form::Geometry, ValueKind::Text}},
    {"geometry", {Form::Geometry, ValueKind::Text}},
    {"hstore", {Form::Hstore, ValueKind::Text}},
    {"int2", {Form::Plain, ValueKind::Integer}},
    {"int4", {Form::Plain, ValueKind::Integer}},
    {"int8", {Form::Plain, ValueKind::Integer}},
    {"money", {Form::Money, ValueKind::Decimal}},
    {"numeric", {Form::Plain, ValueKind::Decimal}},
    {"oid", {Form::Plain, ValueKind::Integer}},
    {"text", {Form::Plain, ValueKind::Text}},
    {"time", {Form::Plain, ValueKind::Time}},
    {"timestamp", {Form::Dated, ValueKind::Timestamp}},
    {"timestamptz", {Form::Dated, ValueKind::Instant}},
    {"timetz", {Form::TimeWithZone, ValueKind::Text}},
    {"varchar", {Form::Plain, ValueKind::Text}},
};

// A numeric's modifier is 4 more than its precision above a signed scale of 11 bits.
int numeric_scale(int modifier) { return (((modifier - 4) & 0x7FF) ^ 0x400) - 0x400; }

}  // namespace

ColumnType describe_base_type(const std::string& name, int modifier) {
  if (name == "bit" && modifier == 1) return {Form::Plain, {ValueKind::Boolean}};
  const auto found = kBaseTypes.find(name);
  if (found == kBaseTypes.end()) return {};
  ColumnType type{found->second.first, {found->second.second}};
  if (modifier >= 0 && name == "numeric") {
    type.scale = numeric_scale(modifier);
    type.whole_digits = ((modifier - 4) >> 16) - *type.scale;
  } else if (type.scalar.kind == ValueKind::Integer) {
    type.whole_digits = name == "int2" ? 5 : name == "int8" ? 19 : 10;
  } else if (type.form == Form::Money) {
    type.scale = modifier < 0 ? 2 : std::min(modifier, 10);
    type.whole_digits = 19 - *type.scale;
  }
  if (modifier >= 0 && name.starts_with("time")) type.scalar.fraction_digits = modifier;
  return type;
}

bool may_lose_digits(const ColumnType& type, const Type& declared) {
  if (declared.id == TypeId::Array) {
    return may_lose_digits(type.element ? *type.element : type, declared.element());
  }
  const ValueKind kind = type.scalar.kind;
  if (!declared.is_number() || kind < ValueKind::Integer || kind > ValueKind::Double) return false;
  if (kind == ValueKind::Float) return !declared.is_floating();
  if (kind == ValueKind::Double) return declared.id != TypeId::Double;
  if (!type.whole_digits) return true;
  const int whole = *type.whole_digits;
  const int fraction = type.scale.value_or(0);
  if (declared.is_floating()) return whole + fraction > (declared.id == TypeId::Float ? 6 : 15);
  if (declared.id == TypeId::Decimal) {
    return fraction > declared.scale || whole > declared.precision - declared.scale;
  }
  // An integer type holds only some of the numbers with its most digits.
  const int most = declared.id == TypeId::TinyInt    ? 3
                   : declared.id == TypeId::SmallInt ? 5
                   : declared.id == TypeId::Int      ? 10
                                                     : 19;
  return fraction > 0 || whole > most - (kind == ValueKind::Decimal);
}

bool stays_distinct(const ColumnType& type, const Type& declared) {
  if (type.form == Form::TimeWithZone || type.form == Form::Array) return false;
  if (declared.is_string() || declared.is_binary()) return true;
  switch (type.scalar.kind) {
    case ValueKind::Boolean:
    case ValueKind::Date:
      return declared.id != TypeId::TimestampLtz;
    case ValueKind::Integer:
      return declared.is_exact_number();
    case ValueKind::Decimal:
      return declared.is_integer() ||
             (declared.id == TypeId::Decimal && type.scale && *type.scale <= declared.scale);
    case ValueKind::Timestamp:
      return declared.id == TypeId::Timestamp && type.scalar.fraction_digits <= declared.precision;
    case ValueKind::Instant:
      return declared.is_timestamp() && type.scalar.fraction_digits <= declared.precision;
    default:
      return false;
  }
}

}  // namespace millrace::postgres
