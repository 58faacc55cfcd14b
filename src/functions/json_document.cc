#include "functions/json_document.h"

#include <simdjson.h>

#include <algorithm>
#include <span>
#include <vector>

#include "base/text.h"
#include "types/json_writer.h"
#include "types/number_text.h"

namespace millrace {
namespace {

namespace json = simdjson::ondemand;
using Text = std::string_view;
using Kind = JsonNode::Kind;

bool take(Text& text, Text any_of) {
  if (text.empty() || any_of.find(text[0]) == Text::npos) return false;
  text.remove_prefix(1);
  return true;
}

Text take_digits(Text& text) {
  const Text digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

struct NumberParts {
  bool negative = false;
  Text whole;
  Text fraction;
  std::int64_t exponent = 0;
};

// simdjson would refuse numbers beyond 64 bits, and round fractions.
std::optional<NumberParts> split_number(Text text) {
  NumberParts parts{take(text, "-"), take_digits(text)};
  if (parts.whole.empty() || (parts.whole.size() > 1 && parts.whole[0] == '0')) return std::nullopt;
  if (take(text, ".") && (parts.fraction = take_digits(text)).empty()) return std::nullopt;
  if (text.empty()) return parts;
  const std::optional<std::int64_t> exponent =
      take(text, "eE") ? parse_integer(text) : std::nullopt;
  if (!exponent || *exponent < -INT32_MAX || *exponent > INT32_MAX) return std::nullopt;
  parts.exponent = *exponent;
  return parts;
}

void append_number(ByteBuffer& out, Text text) {
  if (text.find_first_of("eE") == Text::npos && !text.starts_with("-0") && !text.starts_with("0.0"))
    return out.append(text);
  const NumberParts parts = *split_number(text);
  std::string digits = std::string(parts.whole).append(parts.fraction);
  digits.erase(0, std::min(digits.find_first_not_of('0'), digits.size() - 1));
  if (parts.negative && digits != "0") out.push_back('-');
  std::int64_t scale = std::ssize(parts.fraction) - parts.exponent;
  const std::int64_t exponent = std::ssize(digits) - 1 - scale;
  const bool plain = scale >= 0 && exponent >= -6;
  if (!plain) scale = std::ssize(digits) - 1;
  digits.insert(0, std::max<std::int64_t>(scale + 1 - std::ssize(digits), 0), '0');
  if (scale > 0) digits.insert(digits.size() - scale, 1, '.');
  out.append(digits);
  if (plain) return;
  out.append(exponent > 0 ? "E+" : "E");
  format_integer(out, exponent);
}

class Parser {
 public:
  const JsonNode* parse(Text text) {
    // Inside an array, a scalar document is read like any other value.
    padded_.clear();
    padded_.push_back('[');
    padded_.append(text);
    padded_.push_back(']');
    std::memset(padded_.room(simdjson::SIMDJSON_PADDING), 0, simdjson::SIMDJSON_PADDING);
    nodes_.clear();
    json::document document;
    json::value wrapper;
    if (parser_.iterate(padded_.data(), padded_.size(), padded_.size() + simdjson::SIMDJSON_PADDING)
            .get(document) ||
        document.get_value().get(wrapper) || !add(wrapper, {}, 0))
      return nullptr;
    const bool at_end = document.current_location().error() == simdjson::OUT_OF_BOUNDS;
    return at_end && nodes_.size() > 1 && nodes_[1].end() == nodes_[0].end() ? &nodes_[1] : nullptr;
  }

 private:
  bool add(json::value value, Text key, int depth) {
    json::json_type type{};
    if (depth > kJsonDepthMax || value.type().get(type)) return false;
    const std::size_t index = nodes_.size();
    nodes_.push_back({.key = key});
    if (type != json::json_type::array && type != json::json_type::object)
      return read_scalar(value, type, nodes_.back());
    const bool is_array = type == json::json_type::array;
    if (!(is_array ? add_elements(value, depth) : add_members(value, depth))) return false;
    nodes_[index].kind = is_array ? Kind::Array : Kind::Object;
    nodes_[index].size = static_cast<std::uint32_t>(nodes_.size() - index);
    return true;
  }

  bool add_elements(json::value value, int depth) {
    json::array array;
    if (value.get_array().get(array)) return false;
    for (auto element : array)
      if (element.error() || !add(element.value_unsafe(), {}, depth + 1)) return false;
    return true;
  }

  bool add_members(json::value value, int depth) {
    json::object object;
    if (value.get_object().get(object)) return false;
    for (auto member : object) {
      Text key;
      json::value child;
      if (member.unescaped_key().get(key) || member.value().get(child) ||
          !add(child, key, depth + 1))
        return false;
    }
    return true;
  }

  static bool read_scalar(json::value value, json::json_type type, JsonNode& node) {
    if (type == json::json_type::string) {
      node.kind = Kind::String;
      return !value.get_string().get(node.text);
    }
    node.text = trim_json_token(value.raw_json_token());
    if (type == json::json_type::null) return node.text == "null";
    node.kind = type == json::json_type::number ? Kind::Number : Kind::Boolean;
    return node.kind == Kind::Number ? split_number(node.text).has_value()
                                     : node.text == "true" || node.text == "false";
  }

  json::parser parser_;
  ByteBuffer padded_;
  std::vector<JsonNode> nodes_;
};

// Of members with one name, the last counts.
void append_members(ByteBuffer& out, const JsonNode& object) {
  // Nested objects use the part of this stack beyond their parent's.
  thread_local std::vector<const JsonNode*> members;
  const std::size_t begin = members.size();
  for (const JsonNode* member = object.first(); member != object.end(); member = member->end())
    members.push_back(member);
  const std::size_t end = members.size();
  std::ranges::sort(std::span(members).subspan(begin), {},
                    [](const JsonNode* member) { return std::pair(member->key, member); });
  for (std::size_t i = begin; i < end; ++i) {
    if (i + 1 < end && members[i + 1]->key == members[i]->key) continue;
    write_json_string(out, members[i]->key, false);
    out.push_back(':');
    append_json(out, *members[i]);
    if (i + 1 < end) out.push_back(',');
  }
  members.resize(begin);
}

}  // namespace

const JsonNode* parse_json(Text text) {
  thread_local Parser parser;
  return parser.parse(text);
}

void append_json(ByteBuffer& out, const JsonNode& node) {
  switch (node.kind) {
    case Kind::String:
      return write_json_string(out, node.text, false);
    case Kind::Number:
      return append_number(out, node.text);
    case Kind::Array:
      out.push_back('[');
      for (const JsonNode* element = node.first(); element != node.end();
           element = element->end()) {
        if (element != node.first()) out.push_back(',');
        append_json(out, *element);
      }
      return out.push_back(']');
    case Kind::Object:
      out.push_back('{');
      append_members(out, node);
      return out.push_back('}');
    default:
      return out.append(node.text);
  }
}

void append_json_or_text(ByteBuffer& out, const JsonNode& node) {
  node.kind == Kind::String ? out.append(node.text) : append_json(out, node);
}

}  // namespace millrace
