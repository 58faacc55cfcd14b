#include "formats/avro/avro_schema.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "types/json_writer.h"

namespace millrace {
namespace {

using Kind = AvroType::Kind;
using Json = simdjson::dom::element;

// In the order of Kind.
constexpr std::string_view kKindNames[] = {"null",   "boolean", "int",    "long",   "float",
                                           "double", "bytes",   "string", "record", "enum",
                                           "array",  "map",     "fixed",  "union"};
constexpr std::string_view kRootName = "org.apache.flink.avro.generated.record";

template <typename T>
T get_or(Json json, std::string_view key, T fallback) {
  T value;
  return json[key].get(value) == simdjson::SUCCESS ? value : fallback;
}

std::string_view text_of(Json json, std::string_view key) {
  return get_or<std::string_view>(json, key, {});
}

Encoding read_encoding(Json json) {
  const std::string_view logical = text_of(json, "logicalType");
  const auto scale = static_cast<int>(get_or<std::int64_t>(json, "scale", 0));
  if (logical == "decimal") return {.kind = Encoding::Kind::Decimal, .scale = scale};
  if (logical == "date") return {.kind = Encoding::Kind::Timestamp, .nanos_per_unit = kNanosPerDay};
  const std::pair<std::string_view, std::int64_t> units[] = {
      {"-millis", kNanosPerMilli}, {"-micros", kNanosPerMicro}, {"-nanos", 1}};
  for (const auto& [suffix, nanos] : units) {
    if (!logical.ends_with(suffix)) continue;
    return {.kind = logical.starts_with("time-") ? Encoding::Kind::Time : Encoding::Kind::Timestamp,
            .nanos_per_unit = nanos};
  }
  return connect_encoding(text_of(json, "connect.name"), scale);
}

// The JSON parser limits the depth.
class SchemaParser {
 public:
  explicit SchemaParser(std::deque<AvroType>& types) : types_(types) {}

  const AvroType* parse(Json json, const std::string& space) {
    if (json.is_array()) {
      AvroType& type = types_.emplace_back(AvroType{.kind = Kind::Union});
      for (const Json branch : json.get_array()) {
        type.parts.push_back({.type = parse(branch, space)});
        if (type.parts.back().type->kind == Kind::Union) throw invalid("a union holds a union");
      }
      return &type;
    }
    if (json.is_object() && !json["type"].is_string()) return parse(json["type"], space);
    const std::string_view name =
        json.is_object() ? text_of(json, "type") : json.get_string().value();
    const auto* kind = std::ranges::find(kKindNames, name);
    if (kind == std::end(kKindNames) || name == "union") return find(name, space);
    AvroType& type = types_.emplace_back(
        AvroType{.kind = static_cast<Kind>(kind - kKindNames), .encoding = read_encoding(json)});
    read_parts(json, type, space);
    return &type;
  }

  static BadMessage invalid(std::string_view why) {
    return {fmt::format("The Avro schema is not usable: {}.", why)};
  }

 private:
  static std::string full_name(std::string_view name, std::string_view space) {
    if (space.empty() || name.find('.') != std::string_view::npos) return std::string(name);
    return fmt::format("{}.{}", space, name);
  }

  const AvroType* find(std::string_view name, const std::string& space) const {
    auto found = named_.find(full_name(name, space));
    if (found == named_.end()) found = named_.find(std::string(name));
    if (found != named_.end()) return found->second;
    throw invalid(fmt::format("it does not define the type \"{}\"", abbreviate(name)));
  }

  void read_parts(Json json, AvroType& type, std::string space) {
    if (type.kind == Kind::Record || type.kind == Kind::Enum || type.kind == Kind::Fixed) {
      const std::string name =
          full_name(json["name"], get_or<std::string_view>(json, "namespace", space));
      named_[name] = &type;
      space = name.substr(0, std::max<std::size_t>(name.rfind('.') + 1, 1) - 1);
    }
    if (type.kind == Kind::Fixed) type.size = json["size"].get_uint64();
    if (type.kind == Kind::Array) type.parts.push_back({.type = parse(json["items"], space)});
    if (type.kind == Kind::Map) type.parts.push_back({.type = parse(json["values"], space)});
    if (type.kind == Kind::Enum) {
      for (const Json symbol : json["symbols"]) type.parts.push_back({std::string(symbol)});
    }
    if (type.kind == Kind::Record) {
      for (const Json field : json["fields"]) type.parts.push_back(read_field(field, space));
    }
  }

  AvroType::Part read_field(Json json, const std::string& space) {
    AvroType::Part field{std::string(text_of(json, "name")), parse(json["type"], space)};
    if (json["aliases"].is_array()) {
      for (const Json alias : json["aliases"])
        field.aliases.emplace_back(alias.get_string().value());
    }
    if (Json fallback; json["default"].get(fallback) == simdjson::SUCCESS) {
      field.default_json = simdjson::minify(fallback);
    }
    return field;
  }

  std::deque<AvroType>& types_;
  std::map<std::string, const AvroType*> named_;
};

std::string quoted(std::string_view text) {
  ByteBuffer out;
  write_json_string(out, text);
  return std::string(out.view());
}

std::string_view unit_name(const Type& type) {
  if (type.precision <= 3) return "millis";
  return type.precision <= 6 || type.id == TypeId::Time ? "micros" : "nanos";
}

// Types have no nullability, so all that is inside a column may be null.
class SchemaDeriver {
 public:
  explicit SchemaDeriver(bool local_timestamps) : local_timestamps_(local_timestamps) {}

  static std::string field(std::string_view name, const std::string& type, bool not_null) {
    if (not_null) return fmt::format(R"({{"name":{},"type":{}}})", quoted(name), type);
    return fmt::format(R"({{"name":{},"type":["null",{}],"default":null}})", quoted(name), type);
  }

  static std::string record(std::string_view name, const std::vector<std::string>& fields) {
    return fmt::format(R"({{"type":"record","name":{},"fields":[{}]}})", quoted(name),
                       join(fields, ","));
  }

  std::string row(const std::string& name, std::span<const FieldSpec> columns) const {
    std::vector<std::string> fields;
    for (const FieldSpec& column : columns) {
      fields.push_back(
          field(column.name, of(column.type, name + "_" + column.name), column.not_null));
    }
    return record(name, fields);
  }

 private:
  static std::string logical(std::string_view type, std::string_view name) {
    return fmt::format(R"({{"type":"{}","logicalType":"{}"}})", type, name);
  }

  std::string of(const Type& type, const std::string& name) const {
    if (type.is_string()) return R"("string")";
    if (type.is_binary()) return R"("bytes")";
    if (type.is_integer()) return type.id == TypeId::BigInt ? R"("long")" : R"("int")";
    if (type.is_floating()) return type.id == TypeId::Double ? R"("double")" : R"("float")";
    if (type.is_timestamp()) {
      const bool local = local_timestamps_ && type.id == TypeId::Timestamp;
      return logical("long", fmt::format("{}timestamp-{}", local ? "local-" : "", unit_name(type)));
    }
    switch (type.id) {
      case TypeId::Boolean:
        return R"("boolean")";
      case TypeId::Date:
        return logical("int", "date");
      case TypeId::Time:
        return type.precision <= 3 ? logical("int", "time-millis") : logical("long", "time-micros");
      case TypeId::Decimal:
        return fmt::format(
            R"({{"type":"bytes","logicalType":"decimal","precision":{},"scale":{}}})",
            type.precision, type.scale);
      case TypeId::Array:
        return fmt::format(R"({{"type":"array","items":["null",{}]}})", of(type.element(), name));
      case TypeId::Row: {
        std::vector<FieldSpec> fields;
        for (const Field& part : type.fields) fields.push_back({part.name, part.type});
        return row(name, fields);
      }
      default:
        if (type.is_nested() && type.element().is_string()) {
          return fmt::format(R"({{"type":"map","values":["null",{}]}})", of(type.mapped(), name));
        }
        throw script_error({}, fmt::format("Avro cannot hold a {}.", type.to_string()),
                           "It has no intervals, and the keys of its maps are strings.");
    }
  }

  bool local_timestamps_;
};

}  // namespace

const AvroType::Part* AvroType::find(std::string_view name) const {
  const auto found = std::ranges::find(parts, name, &Part::name);
  return found == parts.end() ? nullptr : &*found;
}

const AvroType& AvroType::without_null() const {
  if (kind != Kind::Union) return *this;
  const auto found = std::ranges::find_if(
      parts, [](const Part& branch) { return branch.type->kind != Kind::Null; });
  return found == parts.end() ? *this : *found->type;
}

std::string_view AvroType::kind_name() const { return kKindNames[static_cast<int>(kind)]; }

AvroSchema::AvroSchema(std::string json, std::span<const std::string> references)
    : json_(std::move(json)) {
  try {
    simdjson::dom::parser parser;
    SchemaParser schemas(types_);
    for (const std::string& reference : references) schemas.parse(parser.parse(reference), {});
    root_ = schemas.parse(parser.parse(json_), {});
  } catch (const simdjson::simdjson_error&) {
    throw SchemaParser::invalid("it is not the JSON of a schema");
  }
  if (root_->without_null().kind != Kind::Record) throw SchemaParser::invalid("it is not a record");
}

AvroSchemaPtr derive_avro_schema(std::span<const FieldSpec> fields, AvroMapping mapping) {
  const SchemaDeriver deriver(mapping.local_timestamps);
  const std::string root(kRootName);
  if (!mapping.envelope) return std::make_shared<AvroSchema>(deriver.row(root, fields));
  return std::make_shared<AvroSchema>(SchemaDeriver::record(
      root, {SchemaDeriver::field("before", deriver.row(root + "_before", fields), false),
             SchemaDeriver::field("after", deriver.row(root + "_after", fields), false),
             SchemaDeriver::field("op", R"("string")", false)}));
}

Encoding effective_encoding(const AvroType& avro, const Type& type) {
  if (avro.encoding.kind != Encoding::Kind::Plain) return avro.encoding;
  const std::int64_t unit = type.precision <= 3 ? kNanosPerMilli : kNanosPerMicro;
  if (type.is_timestamp()) return {.kind = Encoding::Kind::Timestamp, .nanos_per_unit = unit};
  if (type.id == TypeId::Time) return {.kind = Encoding::Kind::Time, .nanos_per_unit = unit};
  if (type.id == TypeId::Date) {
    return {.kind = Encoding::Kind::Timestamp, .nanos_per_unit = kNanosPerDay};
  }
  if (type.id == TypeId::Decimal && (avro.kind == Kind::Bytes || avro.kind == Kind::Fixed)) {
    return {.kind = Encoding::Kind::Decimal, .scale = type.scale};
  }
  return {};
}

}  // namespace millrace
