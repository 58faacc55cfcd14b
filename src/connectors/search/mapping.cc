#include "connectors/search/mapping.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace millrace::search {
namespace {

// A keyword may have 32,766 bytes, and a character takes up to four.
constexpr int kKeywordLengthMax = 8191;

// Flink trims zeros from fractions, and each of these sections takes exactly its own length.
constexpr std::string_view kFractions =
    "[.SSSSSSSSS][.SSSSSSSS][.SSSSSSS][.SSSSSS][.SSSSS][.SSSS][.SSS][.SS][.S]";

std::string timestamp_format(const MappingStyle& style) {
  const std::string standard = "strict_date_optional_time||epoch_millis";
  if (style.server.has_mapping_types()) {  // Elasticsearch 6 reads patterns as Joda-Time does.
    return "yyyy-MM-dd HH:mm:ss.SSSSSSSSS||yyyy-MM-dd HH:mm:ss||yyyy-MM-dd HH:mm:ss.SSSSSSSSSZ||"
           "yyyy-MM-dd HH:mm:ssZ||" +
           standard;
  }
  // The standard format is quicker, but knows only years of four digits.
  if (style.iso_timestamps)
    return fmt::format("{}||uuuu-MM-dd'T'HH:mm:ss{}[X]", standard, kFractions);
  return fmt::format("uuuu-MM-dd HH:mm:ss{}[X]||{}", kFractions, standard);
}

const char* scalar_field_type(const Type& type) {
  switch (type.id) {
    case TypeId::Boolean:
      return "boolean";
    case TypeId::TinyInt:
      return "byte";
    case TypeId::SmallInt:
      return "short";
    case TypeId::Int:
      return "integer";
    case TypeId::Float:
      return "float";
    case TypeId::Double:
      return "double";
    case TypeId::Decimal:
      return fits_long(type) ? "long" : "double";
    case TypeId::Binary:
    case TypeId::VarBinary:
      return "binary";
    default:
      return type.id == TypeId::BigInt || type.is_interval() ? "long" : "keyword";
  }
}

Json field_mapping(const Type& type, const MappingStyle& style) {
  if (type.is_string()) {  // Named as dynamic mapping would, so that existing queries work.
    const Json keyword = {{"type", "keyword"}, {"ignore_above", kKeywordLengthMax}};
    return {{"type", "text"}, {"fields", {{"keyword", keyword}}}};
  }
  if (type.is_timestamp()) return {{"type", "date"}, {"format", timestamp_format(style)}};
  if (type.id == TypeId::Date) {
    return {{"type", "date"},
            {"format", fmt::format("strict_date_optional_time||epoch_millis||{}-MM-dd",
                                   style.server.has_mapping_types() ? "yyyy" : "uuuu")}};
  }
  if (!type.is_nested()) return {{"type", scalar_field_type(type)}};
  if (!style.flat_maps) return {{"type", "object"}, {"enabled", false}};
  if (style.server.opensearch) return {{"type", "flat_object"}};
  return {{"type", "flattened"}, {"ignore_above", kKeywordLengthMax}};
}

// The server reads dots in a name as a path.
const Json& find_field(const Json& object, const std::string& name) {
  const Json& properties = member(object, "properties");
  const Json& whole = member(properties, name);
  const std::size_t dot = name.find('.');
  if (!whole.is_null() || dot == std::string::npos) return whole;
  return find_field(member(properties, name.substr(0, dot)), name.substr(dot + 1));
}

std::string setting(const Json& object, const char* name, const std::string& fallback) {
  const Json& value = member(object, name);
  if (value.is_null()) return fallback;
  return value.is_string() ? value.get<std::string>() : value.dump();
}

bool is_dynamic(const Json& object) {
  return setting(object, "dynamic", "true") == "true" && member(object, "enabled") != false;
}

bool is_object(const Json& field) {
  const std::string type = setting(field, "type", "object");
  return type == "object" || type == "nested";
}

// What dynamic mapping takes the column's JSON for.
std::string detected_type(const Type& type) {
  if (type.is_nested()) return "object";
  if (type.id == TypeId::Boolean) return "boolean";
  if (type.is_integer() || type.is_interval()) return "long";
  return type.is_number() ? "double" : "string";
}

// `patterns` is a glob, a list of them, or null.
bool matches_any(const Json& patterns, const std::string& text) {
  return std::ranges::any_of(patterns, [&](const Json& pattern) {
    return pattern.is_string() && fnmatch(pattern.get<std::string>().c_str(), text.c_str(), 0) == 0;
  });
}

bool template_takes(const Json& rule, const std::string& path, const Type& type) {
  const auto passes = [&](const char* wanted, const char* unwanted, const std::string& text) {
    return (!rule.contains(wanted) || matches_any(rule[wanted], text)) &&
           !matches_any(member(rule, unwanted), text);
  };
  // A rule for all strings is not meant for dates that merely travel as strings.
  const bool by_name =
      setting(rule, "match", "*") != "*" || setting(rule, "path_match", "*") != "*";
  if (is_dated(type) && !by_name) return false;
  const bool by_regex = member(rule, "match_pattern") == "regex";  // Only the server can tell.
  return passes("match_mapping_type", "unmatch_mapping_type", detected_type(type)) &&
         (by_regex || (passes("match", "unmatch", path.substr(path.rfind('.') + 1)) &&
                       passes("path_match", "path_unmatch", path)));
}

bool left_to_template(const Json& mapping, const std::string& path, const Type& type) {
  return std::ranges::any_of(member(mapping, "dynamic_templates"), [&](const Json& named) {
    return !named.empty() && template_takes(named.front(), path, type);
  });
}

Json missing_in(const Schema& fields, const Json& object, const std::string& prefix,
                const Json& mapping, const MappingStyle& style) {
  Json missing = Json::object();
  if (!is_dynamic(object) || !is_object(object)) return missing;
  for (const Field& field : fields) {
    const Type& type = innermost(field.type);
    const std::string path = prefix + field.name;
    const Json& mapped = find_field(object, field.name);
    if (mapped.is_null() && left_to_template(mapping, path, type)) continue;
    if (type.id == TypeId::Row) {
      const Json inner = missing_in(type.fields, mapped, path + ".", mapping, style);
      if (inner.empty() && !mapped.is_null()) continue;
      missing[field.name] = {{"type", setting(mapped, "type", "object")}, {"properties", inner}};
    } else if (mapped.is_null()) {
      missing[field.name] = field_mapping(type, style);
    }
  }
  return missing;
}

bool reads_timestamps(const std::string& format, const Type& type, const MappingStyle& style) {
  const auto has = [&](std::string_view part) { return format.find(part) != std::string::npos; };
  if (style.iso_timestamps && has("date_optional_time")) return true;
  if (!has(style.iso_timestamps ? "'T'HH:mm:ss" : " HH:mm:ss")) return false;
  if (type.id == TypeId::TimestampLtz && !has("X") && !has("Z")) return false;
  const std::string alternatives = format + "|";
  const auto has_ending = [&](const std::string& ending) {
    return std::ranges::any_of(std::string_view("|[]XZ'"), [&](char next) {
      return alternatives.find(ending + next) != std::string::npos;
    });
  };
  if (style.server.has_mapping_types())
    return has_ending(":ss") && (type.precision == 0 || has(".S"));
  for (int digits = 1; digits <= type.precision; ++digits) {
    if (!has_ending("." + std::string(digits, 'S'))) return false;
  }
  return has_ending(":ss");
}

// Decimal digits that a numeric field type holds exactly; zero for other types.
int exact_digits(const std::string& field_type) {
  static const std::map<std::string, int> kDigits = {{"byte", 2},      {"short", 4}, {"integer", 9},
                                                     {"long", 18},     {"float", 6}, {"double", 15},
                                                     {"half_float", 3}};
  const auto found = kDigits.find(field_type);
  return found == kDigits.end() ? 0 : found->second;
}

// Completes the sentence "The field is mapped as X, ...".
std::string clash(const Type& type, const Json& field, const MappingStyle& style) {
  const std::string mapped = setting(field, "type", "object");
  const bool holds_objects = is_object(field) || mapped.starts_with("flat");
  const bool holds_plain_values = exact_digits(mapped) > 0 || mapped == "text" ||
                                  mapped == "keyword" || mapped == "boolean" || mapped == "date";
  if (member(field, "enabled") == false) return {};
  if (type.is_nested() ? holds_plain_values : holds_objects)
    return "so its values will be refused.";
  if (type.is_string() && (exact_digits(mapped) > 0 || mapped == "boolean"))
    return "so other text will be refused. In a new index, use text or keyword.";
  if (type.is_timestamp()) {
    const std::string proposal = field_mapping(type, style).dump();
    if (mapped == "text")
      return "so it cannot be searched by time. In a new index, use " + proposal;
    const std::string format = setting(field, "format", "strict_date_optional_time");
    if (!mapped.starts_with("date") || reads_timestamps(format, type, style)) return {};
    return fmt::format(
        "whose format \"{}\" may refuse values such as \"2025-03-01{}10:00:00{}{}\". In a new "
        "index, "
        "use {}",
        format, style.iso_timestamps ? 'T' : ' ', type.precision > 1 ? ".67" : "",
        type.id == TypeId::TimestampLtz ? "Z" : "", proposal);
  }
  if (!type.is_number() || exact_digits(mapped) == 0) return {};
  const std::string wanted = scalar_field_type(type);
  const bool drops_fraction =
      !mapped.ends_with("float") && mapped != "double" && (type.is_floating() || type.scale > 0);
  const int digits = type.id == TypeId::Decimal ? type.precision : exact_digits(wanted);
  if (!drops_fraction && exact_digits(mapped) >= std::min(digits, 15)) return {};
  return fmt::format(
      "which is narrower, so values may be refused or searched as rounded. In a new "
      "index, use {}.",
      wanted);
}

void collect_warnings(const Schema& fields, const Json& object, const std::string& prefix,
                      const MappingStyle& style, std::vector<std::string>& warnings) {
  for (const Field& field : fields) {
    const Type& type = innermost(field.type);
    const Json& mapped = find_field(object, field.name);
    if (mapped.is_null()) continue;
    if (const std::string trouble = clash(type, mapped, style); !trouble.empty()) {
      warnings.push_back(fmt::format("The {} column \"{}{}\" is mapped as {}, {}", type.to_string(),
                                     prefix, field.name, setting(mapped, "type", "object"),
                                     trouble));
    } else if (type.id == TypeId::Row) {
      collect_warnings(type.fields, mapped, prefix + field.name + ".", style, warnings);
    }
  }
}

}  // namespace

const Type& innermost(const Type& type) {
  return type.id == TypeId::Array ? innermost(type.element()) : type;
}

bool is_dated(const Type& type) { return type.is_timestamp() || type.id == TypeId::Date; }

bool fits_long(const Type& type) {
  return type.is_integer() ||
         (type.id == TypeId::Decimal && type.scale == 0 && type.precision <= 18);
}

bool can_hold_wide_decimal(const Type& type) {
  if (type.id == TypeId::Decimal) return type.precision > exact_digits("double");
  return std::ranges::any_of(type.fields, can_hold_wide_decimal, &Field::type);
}

const Json& member(const Json& object, const std::string& name) {
  static const Json kNone;
  const auto found = object.find(name);
  return found == object.end() ? kNone : *found;
}

Json missing_properties(const Schema& columns, const Json& mapping, const MappingStyle& style) {
  return missing_in(columns, mapping, "", mapping, style);
}

bool is_strict(const Json& mapping) { return member(mapping, "dynamic") == "strict"; }

std::vector<std::string> refused_columns(const Schema& columns, const Json& mapping) {
  std::vector<std::string> refused;
  for (const Field& column : columns) {
    if (is_strict(mapping) && find_field(mapping, column.name).is_null()) {
      refused.push_back(column.name);
    }
  }
  return refused;
}

bool shows_no_other_writer(const Schema& columns, const Json& mapping) {
  if (!is_strict(mapping) && !is_dynamic(mapping)) return false;
  // A runtime field keeps a field of the same name out of "properties".
  for (const char* section : {"properties", "runtime"}) {
    for (const auto& field : member(mapping, section).items()) {
      if (std::ranges::find(columns, field.key(), &Field::name) != columns.end()) continue;
      // The server reads dots in a name as a path.
      Schema within;
      for (const Field& column : columns) {
        if (column.name.starts_with(field.key() + "."))
          within.push_back({column.name.substr(field.key().size() + 1)});
      }
      if (within.empty() || !shows_no_other_writer(within, field.value())) return false;
    }
  }
  return true;
}

bool retire_fields(Json& mapping, const Json& before, const Json& now) {
  bool changed = false;
  for (const auto& [name, was] : before.items()) {
    const Json& wanted = member(now, name);
    const bool is_mapped = member(mapping, "properties").contains(name);
    Json unmapped;
    Json& field = is_mapped ? mapping["properties"][name] : unmapped;
    if (was.contains("properties") && wanted.contains("properties")) {
      changed |= retire_fields(field, was["properties"], wanted["properties"]);
      continue;
    }
    const bool retyped = member(wanted, "type") != was["type"] && is_mapped &&
                         (was["type"] == setting(field, "type", "object") || is_object(field) ||
                          wanted.contains("properties"));
    if (!wanted.is_null() && !retyped) continue;
    changed = true;
    if (!is_mapped) continue;
    field = wanted;
    // Where it can be, the field is added afresh, as for a new index.
    if (wanted.is_null() || is_dynamic(mapping)) mapping["properties"].erase(name);
  }
  return changed;
}

bool retype_guessed_dates(Json& mapping, const Json& now) {
  bool changed = false;
  for (const auto& [name, wanted] : now.items()) {
    if (!member(mapping, "properties").contains(name)) continue;
    Json& field = mapping["properties"][name];
    changed |= retype_guessed_dates(field, member(wanted, "properties"));
    if (wanted["type"] != "date" || member(field, "type") != "text") continue;
    field = wanted;
    changed = true;
  }
  return changed;
}

std::vector<std::string> mapping_warnings(const Schema& columns, const Json& mapping,
                                          const MappingStyle& style) {
  std::vector<std::string> warnings;
  collect_warnings(columns, mapping, "", style, warnings);
  return warnings;
}

}  // namespace millrace::search
