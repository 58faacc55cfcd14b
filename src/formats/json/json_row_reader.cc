#include "formats/json/json_row_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "formats/debezium.h"

namespace millrace {
namespace {

// Debezium's {"scale": 2, "value": "DvQg"}, which needs no schema.
bool append_variable_decimal(ByteBuffer& out, ondemand::object object, const Type& type) {
  std::optional<std::int64_t> scale;
  std::optional<std::string_view> base64;
  for (ondemand::field field : object) {
    const std::string_view token = token_of(field.value());
    if (has_name(field, "scale")) scale = parse_integer(token);
    if (has_name(field, "value") && token.starts_with('"')) base64 = string_of(field.value());
  }
  return scale && base64 && *scale == static_cast<int>(*scale) &&
         convert_text(out, *base64, type,
                      {.kind = Encoding::Kind::Decimal, .scale = static_cast<int>(*scale)});
}

bool is_container(std::string_view token) {
  return token.starts_with('{') || token.starts_with('[');
}

// `quoted` ends with its only unescaped quote, so this stops within the message.
bool starts_with_key(const char* raw, std::string_view quoted) {
  if (quoted.size() <= kMessagePadding) return std::memcmp(raw, quoted.data(), quoted.size()) == 0;
  return std::mismatch(quoted.begin(), quoted.end(), raw).first == quoted.end();
}

}  // namespace

JsonRowReader::Fields JsonRowReader::of_old_row(DecoderSpec::Before before) {
  return before == DecoderSpec::Before::Key ? Fields::Key : of_new_row(before);
}

JsonRowReader::Fields JsonRowReader::of_new_row(DecoderSpec::Before before) {
  return before == DecoderSpec::Before::Image ? Fields::UsedAndImage : Fields::Used;
}

JsonRowReader::JsonRowReader(std::span<const FieldSpec> fields, Fields wanted, Encoding encoding)
    : default_encoding_(encoding), with_image_(wanted == Fields::UsedAndImage) {
  root_.type.id = TypeId::Row;
  for (const FieldSpec& field : fields) {
    declared_.push_back(field.name);
    if (!(wanted == Fields::Key ? field.in_key : field.used)) continue;
    root_.children.push_back(make_node(field.name, field.name, field.type));
    root_.children.back().cell = field.cell;
  }
}

JsonRowReader::Node JsonRowReader::make_node(const std::string& name, const std::string& path,
                                             const Type& type) const {
  if ((type.id == TypeId::Map || type.id == TypeId::Multiset) && !type.element().is_string()) {
    throw script_error({}, fmt::format("JSON cannot hold \"{}\", a {}.", path, type.to_string()),
                       "The keys of a JSON object are strings.");
  }
  Node node{.name = name, .path = path, .type = type, .encoding = default_encoding_};
  if (type.id == TypeId::Row) {
    for (const Field& field : type.fields) {
      node.children.push_back(make_node(field.name, path + "." + field.name, field.type));
    }
  } else if (type.is_nested()) {
    node.children.push_back(make_node({}, path + "[]", type.fields.back().type));
  }
  return node;
}

void JsonRowReader::describe(const ConnectSchema* row) {
  schema_ = row;
  root_.seen.clear();
  describe(root_, row);
}

void JsonRowReader::describe(Node& node, const ConnectSchema* schema) const {
  node.encoding = schema ? schema->encoding : default_encoding_;
  for (Node& child : node.children) describe(child, schema ? schema->find(child.name) : nullptr);
}

inline const JsonRowReader::SeenKey& JsonRowReader::look_up(Node& parent, std::size_t place,
                                                            ondemand::field& field) {
  if (place == parent.seen.size()) {
    learn_key(parent, parent.seen.emplace_back(), field);
  } else if (!starts_with_key(field.key().raw(), parent.seen[place].quoted)) {
    learn_key(parent, parent.seen[place], field);
  }
  return parent.seen[place];
}

void JsonRowReader::learn_key(Node& parent, SeenKey& seen, ondemand::field& field) {
  const char* begin = field.key().raw();
  const char* end = begin;
  while (*end != '"') end += *end == '\\' ? 2 : 1;
  seen.quoted.assign(begin, end + 1);
  seen.node = nullptr;
  const std::string_view name = field.unescaped_key();
  if (with_image_) {
    const ConnectSchema* schema = schema_ ? schema_->find(name) : nullptr;
    seen.image = ImageColumn(name, (schema ? schema->encoding : Encoding()).form());
  }
  const auto exact = std::ranges::find(parent.children, name, &Node::name);
  if (exact != parent.children.end()) {
    seen.node = &*exact;
    exact->found = true;
    return;
  }
  if (reviews_ && &parent == &root_ && !strange_keys_.contains(name)) {
    // Keys may be data, and never repeat.
    constexpr std::size_t kStrangeKeysMax = 1000;
    strange_keys_.emplace(name);
    reviews_ = strange_keys_.size() < kStrangeKeysMax;
    review_due_ = true;
  }
  for (Node& child : parent.children) {
    if (!equals_ignoring_case(child.name, name) || std::exchange(child.warned, true)) continue;
    log::warning(
        R"(The JSON field "{}" is not read into the column "{}": their letter case differs.)", name,
        child.path);
  }
}

// A missing field is ordinary, so it takes a second sign: a similar field, or no declared one.
void JsonRowReader::review_names(std::size_t field_count) {
  review_due_ = false;
  const bool is_first = !std::exchange(reviewed_, true);
  const std::span<const SeenKey> keys(root_.seen.data(), field_count);
  std::vector<std::string> undeclared;
  for (const SeenKey& key : keys) {
    std::string name = key.quoted.substr(0, key.quoted.size() - 1);
    if (!key.node && std::ranges::count(declared_, name) == 0)
      undeclared.push_back(std::move(name));
  }
  bool explained = false;
  for (Node& column : root_.children) {
    explained |= column.warned;
    if (column.warned || column.found) continue;
    const std::string hint = suggest(column.name, undeclared);
    if (hint.empty()) continue;
    explained = column.warned = true;
    log::warning(R"(A JSON row has no field "{}", so that column is NULL. {})", column.name, hint);
  }
  reviews_ &= !std::ranges::all_of(
      root_.children, [](const Node& column) { return column.found || column.warned; });
  if (!is_first || explained || root_.children.empty() || undeclared.size() < field_count) return;
  const bool is_envelope =
      std::ranges::count(undeclared, "payload") + std::ranges::count(undeclared, "after") > 0;
  log::warning("A JSON row has none of the table's columns, so all are NULL. Its fields are {}.{}",
               abbreviate(join(undeclared, ", ")),
               is_envelope ? " For Debezium's change events, use the format 'debezium-json'." : "");
}

inline void JsonRowReader::read_cell(Node& node, ondemand::value& value, Changes::RowId row,
                                     Changes& out) {
  const std::size_t begin = out.bytes.size();
  append_value(node, value, out);
  out.set(row, node.cell, begin);
}

Changes::RowId JsonRowReader::read(ondemand::object object, Changes& out,
                                   JsonRecording* recording) {
  recording_ = recording != nullptr && recording->active() ? recording : nullptr;
  if (recording_ != nullptr) recording_->rows.push_back({this});
  image_.clear();
  const Changes::RowId row = out.add_row();
  std::size_t place = 0;
  for (ondemand::field field : object) {
    const SeenKey& key = look_up(root_, place++, field);
    if (key.node == nullptr && !with_image_) continue;
    if (recording_ != nullptr) record(key.node, token_of(field.value()), key.image);
    with_image_ ? read_with_image(key, field.value(), row, out)
                : read_cell(*key.node, field.value(), row, out);
  }
  if (review_due_ && place > 0) review_names(place);
  if (with_image_) out.assign(row, out.image_cell(), image_.view());
  return row;
}

Changes::RowId JsonRowReader::read_or_null(ondemand::value& value, Changes& out,
                                           JsonRecording& recording) {
  if (!is_null(value)) return read(value.get_object(), out, &recording);
  recording.pin(value);
  return Changes::kNoRow;
}

void JsonRowReader::record(Node* node, std::string_view token, const ImageColumn& image) {
  Read& read = recording_->rows.back().reads.emplace_back(Read{node, image});
  if (!is_container(token)) return recording_->wanted.push_back(token);
  if (!with_image_ && token.front() == '{' && node->type.id == TypeId::Row) {
    read.fields = 0;
  } else {
    std::exchange(recording_, nullptr)->stop();
  }
}

void JsonRowReader::repeat(std::span<const Read> reads, const std::string_view*& scalars,
                           Changes& out) {
  image_.clear();
  const Changes::RowId row = out.add_row();
  for (const Read* read = reads.data(); read != reads.data() + reads.size();) {
    if (with_image_) append_image(read->image, *scalars);
    const Node* node = read->node;
    const std::size_t begin = out.bytes.size();
    repeat_value(read, scalars, out);
    if (node != nullptr) out.set(row, node->cell, begin);
  }
  if (with_image_) out.assign(row, out.image_cell(), image_.view());
}

void JsonRowReader::repeat_value(const Read*& read, const std::string_view*& scalars,
                                 Changes& out) {
  const auto& [node, image, fields] = *read++;
  if (!fields) {
    const std::string_view token = *scalars++;
    if (node != nullptr) append_scalar(*node, token, token.substr(1, token.size() - 2), out);
    return;
  }
  const std::size_t begin = begin_field(out.bytes);
  node->sorter.start(node->children.size(), out.bytes);
  for (std::size_t left = *fields; left > 0; --left) {
    node->sorter.add(read->node - node->children.data(), out.bytes,
                     [&] { repeat_value(read, scalars, out); });
  }
  node->sorter.finish(out.bytes);
  end_field(out.bytes, begin);
}

// A value can be walked only once, so a container that is needed twice is parsed again.
void JsonRowReader::read_with_image(const SeenKey& key, ondemand::value& value, Changes::RowId row,
                                    Changes& out) {
  const std::string_view token = token_of(value);
  if (is_container(token)) {
    const std::string_view json = json_of(value);
    append_text_image(image_, key.image, json);
    if (key.node == nullptr) return;
    ondemand::document document =
        parser_.iterate(isolate(json, container_), json.size() + kMessagePadding);
    ondemand::value again = document.get_value();
    return read_cell(*key.node, again, row, out);
  }
  append_image(key.image, token);
  if (key.node != nullptr) read_cell(*key.node, value, row, out);
}

void JsonRowReader::append_image(const ImageColumn& column, std::string_view token) {
  if (token == "null") {
    column.append_null(image_);
  } else if (token.starts_with('"')) {
    append_text_image(image_, column, token.substr(1, token.size() - 2));
  } else {
    column.append(image_, token, 0, token == "0" || token == "0.0" || token == "false");
  }
}

void JsonRowReader::append_value(Node& node, ondemand::value& value, Changes& out) {
  const std::string_view token = token_of(value);
  if (!is_container(token))
    return append_scalar(node, token, token.starts_with('"') ? string_of(value) : "", out);
  if (!append_container(node, value, out))
    refuse(node, token.front() == '{' ? "an object" : "an array", out);
}

// `text` is the content of a token that is a string.
void JsonRowReader::append_scalar(const Node& node, std::string_view token, std::string_view text,
                                  Changes& out) {
  bool converted = false;
  switch (token.empty() ? '?' : token.front()) {
    case '"':
      if (node.type.is_string() && node.encoding.kind != Encoding::Kind::Decimal) {
        return append_bytes(out.bytes, text);
      }
      converted = convert_text(out.bytes, text, node.type, node.encoding);
      break;
    case 'n':
      if (token == "null") return append_null(out.bytes);
      break;
    case 't':
    case 'f':
      converted = (token == "true" || token == "false") &&
                  convert_boolean(out.bytes, token == "true", node.type);
      break;
    default:
      converted = convert_number(out.bytes, token, node.type, node.encoding);
  }
  if (!converted) refuse(node, token, out);
}

void JsonRowReader::refuse(const Node& node, std::string_view shown, Changes& out) {
  out.report(bad_value(node.path, shown, node.type, node.encoding));
  append_null(out.bytes);
}

bool JsonRowReader::append_container(Node& node, ondemand::value& value, Changes& out) {
  const bool is_object = token_of(value).front() == '{';
  const TypeId id = node.type.id;
  if (is_object && node.type.is_number()) {
    return append_variable_decimal(out.bytes, value.get_object(), node.type);
  }
  const bool fits = node.type.is_nested() && is_object == (id != TypeId::Array);
  if (!fits && !node.type.is_string()) return false;

  const std::size_t begin = begin_field(out.bytes);
  if (node.type.is_string()) {
    append_as_text(out.bytes, value);
  } else if (id == TypeId::Array) {
    for (ondemand::value element : value.get_array()) append_value(node.children[0], element, out);
  } else if (id == TypeId::Row) {
    append_struct(node, value.get_object(), out);
  } else {
    append_map(node, value.get_object(), out);
  }
  end_field(out.bytes, begin);
  return true;
}

void JsonRowReader::append_struct(Node& node, ondemand::object object, Changes& out) {
  node.sorter.start(node.children.size(), out.bytes);
  const std::size_t own_read = recording_ != nullptr ? recording_->rows.back().reads.size() - 1 : 0;
  std::size_t place = 0;
  for (ondemand::field field : object) {
    Node* child = look_up(node, place++, field).node;
    if (child == nullptr) continue;
    if (recording_ != nullptr) {
      ++*recording_->rows.back().reads[own_read].fields;
      record(child, token_of(field.value()));
    }
    node.sorter.add(child - node.children.data(), out.bytes,
                    [&] { append_value(*child, field.value(), out); });
  }
  node.sorter.finish(out.bytes);
}

void JsonRowReader::append_map(Node& node, ondemand::object object, Changes& out) {
  const std::size_t begin = out.bytes.size();
  for (ondemand::field field : object) {
    append_bytes(out.bytes, field.unescaped_key());
    append_value(node.children[0], field.value(), out);
  }
  drop_repeated_keys(out.bytes, begin);
}

}  // namespace millrace
