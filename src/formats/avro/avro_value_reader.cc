#include "formats/avro/avro_value_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "types/binary_text.h"
#include "types/number_text.h"

namespace millrace {
namespace {

using Kind = AvroType::Kind;

// Only a recursive schema can go deeper than a table's types.
constexpr int kDepthMax = 256;
// Records of empty records take no bytes, and a short schema can name billions of them.
constexpr std::size_t kEmptyValuesMax = 1000;

// The packed value of a field that the writer lacks; empty for NULL.
std::string default_of(const AvroType::Part* declared, const Type& type, const std::string& path) {
  if (declared == nullptr || declared->default_json.empty() || declared->default_json == "null") {
    return {};
  }
  const std::string_view json = declared->default_json;
  const Encoding encoding = effective_encoding(declared->type->without_null(), type);
  ByteBuffer out;
  if ((json == "[]" || json == "{}") && type.is_nested() && type.id != TypeId::Row) {
    append_bytes(out, {});
  } else if (json == "true" || json == "false") {
    convert_boolean(out, json == "true", type);
  } else if (!json.starts_with('"')) {
    convert_number(out, json, type, encoding);
  } else if (type.is_string() && json.find('\\') == std::string_view::npos) {
    append_bytes(out, json.substr(1, json.size() - 2));
  }
  if (!out.empty()) return std::string(out.view());
  throw BadMessage{fmt::format("It lacks the field \"{}\", whose default is not supported.", path),
                   "Use null, a number, a boolean, plain text or an empty collection."};
}

bool is_string_map(const Type& type) {
  return (type.id == TypeId::Map || type.id == TypeId::Multiset) && type.element().is_string();
}

}  // namespace

std::size_t skip_value(const AvroType& declared, AvroInput& in, int depth) {
  if (depth > kDepthMax)
    throw BadMessage{fmt::format("It nests deeper than {} levels.", kDepthMax)};
  const AvroType& type = read_branch(declared, in);
  switch (type.kind) {
    case Kind::Boolean:
      in.take(1);
      break;
    case Kind::Int:
    case Kind::Long:
    case Kind::Enum:
      in.integer();
      break;
    case Kind::Float:
    case Kind::Double:
      in.take(type.kind == Kind::Float ? 4 : 8);
      break;
    case Kind::Bytes:
    case Kind::String:
      in.bytes();
      break;
    case Kind::Fixed:
      in.take(type.size);
      break;
    case Kind::Record: {
      const std::size_t bytes_left = in.rest().size();
      std::size_t count = 1;
      for (const AvroType::Part& field : type.parts)
        count += skip_value(*field.type, in, depth + 1);
      if (count > kEmptyValuesMax && in.rest().size() == bytes_left) {
        throw BadMessage{fmt::format("A record has over {} empty values.", kEmptyValuesMax)};
      }
      return count;
    }
    case Kind::Array:
    case Kind::Map:
      in.items([&] {
        if (type.kind == Kind::Map) in.bytes();
        skip_value(*type.parts[0].type, in, depth + 1);
      });
      break;
    case Kind::Null:
    case Kind::Union:
      break;
  }
  return 1;
}

AvroValueReader::AvroValueReader(const AvroType& avro, const AvroType* declared, const Type& type,
                                 std::string path)
    : avro_(&avro), type_(type), path_(std::move(path)), encoding_(effective_encoding(avro, type)) {
  if (avro.kind == Kind::Union) {
    for (const auto& branch : avro.parts)
      children_.emplace_back(*branch.type, declared, type, path_);
    return;
  }
  if (declared != nullptr) declared = &declared->without_null();
  if (avro.kind == Kind::Record && type.id == TypeId::Row) {
    match_fields(declared);
  } else if ((avro.kind == Kind::Array && type.id == TypeId::Array) ||
             (avro.kind == Kind::Map && is_string_map(type))) {
    const bool parallel = declared != nullptr && declared->kind == avro.kind;
    children_.emplace_back(*avro.parts[0].type, parallel ? declared->parts[0].type : nullptr,
                           type.fields.back().type, path_ + "[]");
  }
}

void AvroValueReader::append(AvroInput& in, Changes& out) {
  if (avro_->kind == Kind::Union) return children_[in.choice(children_.size())].append(in, out);
  if (try_append(in, out)) return;
  out.report(bad_value(path_, fmt::format("an Avro {}", avro_->kind_name()), type_, encoding_));
  append_null(out.bytes);
}

void AvroValueReader::match_fields(const AvroType* declared) {
  children_.resize(avro_->parts.size());
  targets_.assign(avro_->parts.size(), kSkipped);
  defaults_.resize(type_.fields.size());
  for (std::size_t at = 0; at < type_.fields.size(); ++at) {
    const auto& [name, type] = type_.fields[at];
    const std::string path = path_.empty() ? name : path_ + "." + name;
    const bool has_fields = declared != nullptr && declared->kind == Kind::Record;
    const AvroType::Part* own = has_fields ? declared->find(name) : nullptr;
    const AvroType::Part* written = avro_->find(name);
    for (std::size_t alias = 0; !written && own && alias < own->aliases.size(); ++alias) {
      written = avro_->find(own->aliases[alias]);
    }
    if (written == nullptr) {
      defaults_[at] = default_of(own, type, path);
      continue;
    }
    const std::size_t place = written - avro_->parts.data();
    targets_[place] = at;
    children_[place] = AvroValueReader(*written->type, own ? own->type : nullptr, type, path);
  }
}

// Passes the value even if it does not fit.
bool AvroValueReader::try_append(AvroInput& in, Changes& out) {
  ByteBuffer& bytes = out.bytes;
  switch (avro_->kind) {
    case Kind::Boolean:
      return convert_boolean(bytes, in.take(1)[0] != 0, type_);
    case Kind::Int:
    case Kind::Long:
      return convert_integer(bytes, in.integer(), type_, encoding_);
    case Kind::Float:
      return convert_real(bytes, load_raw<float>(in.take(4).data()), type_);
    case Kind::Double:
      return convert_real(bytes, load_raw<double>(in.take(8).data()), type_);
    case Kind::Bytes:
      return convert_binary(bytes, in.bytes(), type_, encoding_);
    case Kind::Fixed:
      return convert_binary(bytes, in.take(avro_->size), type_, encoding_);
    case Kind::String:
      return append_string(in.bytes(), bytes);
    case Kind::Enum:
      return append_string(avro_->parts[in.choice(avro_->parts.size())].name, bytes);
    case Kind::Record:
    case Kind::Array:
    case Kind::Map:
      return append_container(in, out);
    default:
      append_null(bytes);
      return true;
  }
}

bool AvroValueReader::append_string(std::string_view text, ByteBuffer& out) const {
  if (type_.is_binary()) return convert_binary(out, text, type_, {});
  return is_valid_utf8(text) && convert_text(out, text, type_, {});
}

bool AvroValueReader::is_variable_decimal() const {
  const auto& parts = avro_->parts;
  return parts.size() == 2 && parts[0].name == "scale" && parts[0].type->kind == Kind::Int &&
         parts[1].name == "value" && parts[1].type->kind == Kind::Bytes;
}

bool AvroValueReader::append_container(AvroInput& in, Changes& out) {
  if (!type_.is_nested() && is_variable_decimal()) {
    const Encoding encoding{.kind = Encoding::Kind::Decimal,
                            .scale = static_cast<int>(in.integer())};
    return convert_binary(out.bytes, in.bytes(), type_, encoding);
  }
  if (children_.empty() && defaults_.empty()) {
    skip_value(*avro_, in);
    return false;
  }
  const std::size_t begin = begin_field(out.bytes);
  if (avro_->kind == Kind::Record) {
    append_fields(in, out);
  } else {
    in.items([&] {
      if (avro_->kind == Kind::Map && !convert_binary(out.bytes, in.bytes(), type_.element(), {})) {
        AvroInput::fail();
      }
      children_[0].append(in, out);
    });
  }
  end_field(out.bytes, begin);
  return true;
}

void AvroValueReader::append_fields(AvroInput& in, Changes& out) {
  sorter_.start(type_.fields.size(), out.bytes);
  for (std::size_t at = 0; at < children_.size(); ++at) {
    if (targets_[at] == kSkipped) {
      skip_value(*avro_->parts[at].type, in);
    } else {
      sorter_.add(targets_[at], out.bytes, [&] { children_[at].append(in, out); });
    }
  }
  for (std::size_t field = 0; field < defaults_.size(); ++field) {
    if (!defaults_[field].empty())
      sorter_.add(field, out.bytes, [&] { out.bytes.append(defaults_[field]); });
  }
  sorter_.finish(out.bytes);
}

bool AvroValueReader::is_written(std::size_t field) const {
  return std::ranges::find(targets_, field) != targets_.end();
}

}  // namespace millrace
