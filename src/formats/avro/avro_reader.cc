#include "formats/avro/avro_reader.h"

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
constexpr std::size_t kSkipped = SIZE_MAX;

const AvroType& read_branch(const AvroType& type, AvroInput& in) {
  return type.kind == Kind::Union ? *type.parts[in.choice(type.parts.size())].type : type;
}

// Returns how many values it passed, apart from the items of collections.
std::size_t skip(const AvroType& declared, AvroInput& in, int depth = 0) {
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
      for (const AvroType::Part& field : type.parts) count += skip(*field.type, in, depth + 1);
      if (count > kEmptyValuesMax && in.rest().size() == bytes_left) {
        throw BadMessage{fmt::format("A record has over {} empty values.", kEmptyValuesMax)};
      }
      return count;
    }
    case Kind::Array:
    case Kind::Map:
      in.items([&] {
        if (type.kind == Kind::Map) in.bytes();
        skip(*type.parts[0].type, in, depth + 1);
      });
      break;
    case Kind::Null:
    case Kind::Union:
      break;
  }
  return 1;
}

// Looks at the next value without passing it.
void append_image(ByteBuffer& image, const ImageColumn& column, const AvroType& declared,
                  AvroInput in) {
  const AvroType& type = read_branch(declared, in);
  if (type.kind == Kind::Null) return column.append_null(image);
  if (type.kind == Kind::String || type.kind == Kind::Bytes) {
    return append_text_image(image, column, in.bytes());
  }
  const std::string_view start = in.rest();
  skip(type, in);
  const std::string_view bytes = start.substr(0, start.size() - in.rest().size());
  if (bytes.find(kUnavailableValue) != std::string_view::npos) return column.append_unknown(image);
  const Kind spelling = type.kind == Kind::Int ? Kind::Long : type.kind;
  column.append(image, bytes, static_cast<std::uint8_t>(spelling),
                bytes.find_first_not_of('\0') == std::string_view::npos);
}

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

// How to read one of the writer's types as one of the table's.
class Node {
 public:
  Node() = default;

  Node(const AvroType& avro, const AvroType* declared, const Type& type, std::string path)
      : avro_(&avro),
        type_(type),
        path_(std::move(path)),
        encoding_(effective_encoding(avro, type)) {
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

  // For a record read as a ROW: the ROW's field that the writer's field `at` fills, or kSkipped.
  std::size_t target(std::size_t at) const { return targets_[at]; }
  Node& child(std::size_t at) { return children_[at]; }
  const std::string& fallback(std::size_t field) const { return defaults_[field]; }
  bool is_written(std::size_t field) const {
    return std::ranges::find(targets_, field) != targets_.end();
  }

  void append(AvroInput& in, Changes& out) {
    if (avro_->kind == Kind::Union) return children_[in.choice(children_.size())].append(in, out);
    if (try_append(in, out)) return;
    out.report(bad_value(path_, fmt::format("an Avro {}", avro_->kind_name()), type_, encoding_));
    append_null(out.bytes);
  }

 private:
  static bool is_string_map(const Type& type) {
    return (type.id == TypeId::Map || type.id == TypeId::Multiset) && type.element().is_string();
  }

  void match_fields(const AvroType* declared) {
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
      children_[place] = Node(*written->type, own ? own->type : nullptr, type, path);
    }
  }

  // Passes the value even if it does not fit.
  bool try_append(AvroInput& in, Changes& out) {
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

  bool append_string(std::string_view text, ByteBuffer& out) const {
    if (type_.is_binary()) return convert_binary(out, text, type_, {});
    return is_valid_utf8(text) && convert_text(out, text, type_, {});
  }

  bool is_variable_decimal() const {
    const auto& parts = avro_->parts;
    return parts.size() == 2 && parts[0].name == "scale" && parts[0].type->kind == Kind::Int &&
           parts[1].name == "value" && parts[1].type->kind == Kind::Bytes;
  }

  bool append_container(AvroInput& in, Changes& out) {
    if (!type_.is_nested() && is_variable_decimal()) {
      const Encoding encoding{.kind = Encoding::Kind::Decimal,
                              .scale = static_cast<int>(in.integer())};
      return convert_binary(out.bytes, in.bytes(), type_, encoding);
    }
    if (children_.empty() && defaults_.empty()) {
      skip(*avro_, in);
      return false;
    }
    const std::size_t begin = begin_field(out.bytes);
    if (avro_->kind == Kind::Record) {
      append_fields(in, out);
    } else {
      in.items([&] {
        if (avro_->kind == Kind::Map &&
            !convert_binary(out.bytes, in.bytes(), type_.element(), {})) {
          AvroInput::fail();
        }
        children_[0].append(in, out);
      });
    }
    end_field(out.bytes, begin);
    return true;
  }

  void append_fields(AvroInput& in, Changes& out) {
    const std::size_t begin = out.bytes.size();
    sorter_.start(type_.fields.size());
    for (std::size_t at = 0; at < children_.size(); ++at) {
      if (targets_[at] == kSkipped) {
        skip(*avro_->parts[at].type, in);
        continue;
      }
      const std::size_t start = out.bytes.size();
      children_[at].append(in, out);
      sorter_.place(targets_[at], start, out.bytes);
    }
    for (std::size_t field = 0; field < defaults_.size(); ++field) {
      if (defaults_[field].empty()) continue;
      out.bytes.append(defaults_[field]);
      sorter_.place(field, out.bytes.size() - defaults_[field].size(), out.bytes);
    }
    sorter_.finish(out.bytes, begin);
  }

  const AvroType* avro_ = nullptr;
  Type type_;
  std::string path_;
  Encoding encoding_;
  std::vector<Node> children_;  // By the writer's branches or fields, or one for all items.
  std::vector<std::size_t> targets_;
  std::vector<std::string> defaults_;
  FieldSorter sorter_;
};

const AvroType* record_in(const AvroType& envelope, std::string_view field) {
  const AvroType::Part* part = envelope.find(field);
  if (part == nullptr || part->type->without_null().kind != Kind::Record) return nullptr;
  return &part->type->without_null();
}

}  // namespace

class AvroReader::RowPlan {
 public:
  RowPlan(const AvroType& record, const AvroType* declared, const DecoderSpec& spec, bool key_only)
      : record_(record) {
    Schema wanted;
    for (const FieldSpec& field : spec.fields) {
      if (!(key_only ? field.in_key : field.used)) continue;
      wanted.push_back({field.name, field.type});
      fields_.push_back(field);
    }
    root_ = Node(record, declared, Type::row(wanted), {});
    for (std::size_t at = 0; at < fields_.size(); ++at) {
      if (!fields_[at].not_null || root_.is_written(at) || !root_.fallback(at).empty()) continue;
      throw BadMessage{fmt::format("Its schema lacks the field \"{}\".", fields_[at].name),
                       "Check the column's name, including its letter case, or let it be NULL."};
    }
    if (spec.before != DecoderSpec::Before::Image) return;
    for (const AvroType::Part& field : record.parts) {
      image_columns_.emplace_back(field.name, field.type->without_null().encoding.form());
    }
  }

  // kNoRow for the null of a union.
  Changes::RowId read(const AvroType& type, AvroInput& in, Changes& out) {
    const AvroType& branch = read_branch(type, in);
    if (branch.kind == Kind::Null) return Changes::kNoRow;
    if (&branch != &record_) AvroInput::fail();
    const Changes::RowId row = out.add_row();
    image_.clear();
    for (std::size_t at = 0; at < record_.parts.size(); ++at) {
      const AvroType& field = *record_.parts[at].type;
      if (!image_columns_.empty()) append_image(image_, image_columns_[at], field, in);
      if (root_.target(at) == kSkipped) {
        skip(field, in);
        continue;
      }
      const std::size_t begin = out.bytes.size();
      root_.child(at).append(in, out);
      out.set(row, fields_[root_.target(at)].cell, begin);
    }
    for (std::size_t at = 0; at < fields_.size(); ++at) {
      if (!root_.fallback(at).empty()) out.assign(row, fields_[at].cell, root_.fallback(at));
    }
    out.assign(row, out.image_cell(), image_.view());
    return row;
  }

 private:
  const AvroType& record_;
  std::vector<FieldSpec> fields_;
  Node root_;
  std::vector<ImageColumn> image_columns_;
  ByteBuffer image_;
};

AvroReader::AvroReader(AvroSchemaPtr writer, const AvroSchema* declared, const DecoderSpec& spec,
                       bool envelope)
    : writer_(std::move(writer)) {
  const AvroType& root = writer_->root().without_null();
  const AvroType* own = declared ? &declared->root().without_null() : nullptr;
  if (!envelope) {
    after_ = std::make_unique<RowPlan>(root, own, spec, false);
    return;
  }
  envelope_.emplace(spec.fields);
  if (own != nullptr) own = record_in(*own, "after");
  if (const AvroType* after = record_in(root, "after")) {
    after_ = std::make_unique<RowPlan>(*after, own, spec, false);
  }
  if (const AvroType* before = record_in(root, "before")) {
    before_ =
        std::make_unique<RowPlan>(*before, own, spec, spec.before == DecoderSpec::Before::Key);
  }
}

AvroReader::~AvroReader() = default;

void AvroReader::read(AvroInput& in, Changes& out) {
  if (envelope_) return read_envelope(read_branch(writer_->root(), in), in, out);
  const Changes::RowId row = after_->read(writer_->root(), in, out);
  if (row != Changes::kNoRow) out.list.push_back({.after = row});
}

void AvroReader::read_envelope(const AvroType& record, AvroInput& in, Changes& out) {
  if (record.kind == Kind::Null) return;
  if (&record != &writer_->root().without_null()) AvroInput::fail();
  Changes::RowId before = Changes::kNoRow;
  Changes::RowId after = Changes::kNoRow;
  std::string_view op;
  for (const AvroType::Part& field : record.parts) {
    if (before_ && field.name == "before") {
      before = before_->read(*field.type, in, out);
    } else if (after_ && field.name == "after") {
      after = after_->read(*field.type, in, out);
    } else if (const AvroType& type = read_branch(*field.type, in);
               field.name == "op" && type.kind == Kind::String) {
      op = in.bytes();
    } else if (type.kind == Kind::Record && field.name == "source") {
      out.table = read_table(type, in);
    } else {
      skip(type, in);
    }
  }
  envelope_->add_change(op, before, after, out);
}

std::string_view AvroReader::read_table(const AvroType& source, AvroInput& in) {
  std::string_view database;
  std::string_view schema;
  std::string_view table;
  for (const AvroType::Part& field : source.parts) {
    const AvroType& type = read_branch(*field.type, in);
    if (type.kind != Kind::String) {
      skip(type, in);
      continue;
    }
    const std::string_view name = field.name;
    const std::string_view text = in.bytes();
    if (name == "db") database = text;
    if (name == "schema") schema = text;
    if (name == "table") table = text;
  }
  return tables_.of(database, schema, table);
}

}  // namespace millrace
