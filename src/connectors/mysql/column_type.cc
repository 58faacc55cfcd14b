#include "connectors/mysql/column_type.h"

#include <map>

#include "base/text.h"
#include "connectors/mysql/sql_tokens.h"

namespace millrace::mysql {
namespace {

using enum ColumnType::Form;

const std::map<std::string, std::pair<ColumnType::Form, std::size_t>> kForms = {
    {"tinyint", {Integer, 1}},   {"smallint", {Integer, 2}},
    {"mediumint", {Integer, 3}}, {"int", {Integer, 4}},
    {"bigint", {Integer, 8}},    {"year", {Year, 0}},
    {"bit", {Bit, 0}},           {"decimal", {Decimal, 0}},
    {"float", {Float, 0}},       {"double", {Double, 0}},
    {"date", {Date, 0}},         {"time", {Time, 0}},
    {"datetime", {Datetime, 0}}, {"timestamp", {Timestamp, 0}},
    {"json", {Json, 0}},         {"enum", {Enum, 0}},
    {"set", {Set, 0}},           {"uuid", {Uuid, 16}},
    {"inet4", {Inet, 4}},        {"inet6", {Inet, 16}},
    {"vector", {Binary, 0}},
};

ColumnType::Form find_family(std::string_view base) {
  if (base.ends_with("char") || base.ends_with("text")) return Text;
  if (base.ends_with("binary") || base.ends_with("blob")) return Binary;
  const bool is_spatial = base.starts_with("geom") || base.ends_with("point") ||
                          base.ends_with("linestring") || base.ends_with("polygon");
  return is_spatial ? Geometry : Unsupported;
}

}  // namespace

ColumnType::ColumnType(const Column& column) {
  SqlTokens in(column.type_name);
  const std::string base = to_lower(in.take());
  const auto found = kForms.find(base);
  std::tie(form, size) = found != kForms.end() ? found->second : std::pair(find_family(base), 0UL);
  std::vector<std::string> arguments = in.take_list();
  if (form == Enum || form == Set) {
    labels = std::move(arguments);
  } else if (!arguments.empty()) {
    length = static_cast<int>(parse_integer(arguments[0]).value_or(0));
  }
  if (base == "binary") size = length;
  is_unsigned = in.is("unsigned");
  is_old_json = column.type_name == kOldJson;
  if (in.is("compressed")) form = Unsupported;
}

bool ColumnType::is_logged_as(const LoggedColumn& logged) const {
  switch (logged.type) {
    case LoggedType::Tiny:
    case LoggedType::Short:
    case LoggedType::Int24:
    case LoggedType::Long:
    case LoggedType::LongLong:
      return form == Integer && size == logged.size;
    case LoggedType::Year:
      return form == Year;
    case LoggedType::Bit:
      return form == Bit && (length + 7) / 8 == logged.size;
    case LoggedType::Decimal:
      return form == Decimal && length == logged.digits;
    case LoggedType::Float:
      return form == Float;
    case LoggedType::Double:
      return form == Double;
    case LoggedType::Date:
      return form == Date;
    case LoggedType::Time:
    case LoggedType::OldTime:
      return form == Time && length == logged.scale;
    case LoggedType::Datetime:
    case LoggedType::OldDatetime:
      return form == Datetime && length == logged.scale;
    case LoggedType::Timestamp:
    case LoggedType::OldTimestamp:
      return form == Timestamp && length == logged.scale;
    case LoggedType::Char:
      return form == Text || form == Binary || form == Uuid || form == Inet;
    case LoggedType::VarChar:
    case LoggedType::Blob:
    case LoggedType::Vector:
      return form == Text || form == Binary;
    case LoggedType::Json:
      return form == Json;
    case LoggedType::Enum:
      return form == Enum;
    case LoggedType::Set:
      return form == Set;
    case LoggedType::Geometry:
      return form == Geometry;
    default:
      return false;
  }
}

}  // namespace millrace::mysql
