#include "types/json_writer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "base/error.h"
#include "types/binary_text.h"
#include "types/decimal.h"
#include "types/number_text.h"
#include "types/temporal.h"

namespace millrace {
namespace {

// Characters beyond U+FFFF, whose first byte is 0xF0 or more, are escaped because Flink does so.
constexpr auto kNeedsEscape = [] {
  std::array<bool, 256> needs{};
  for (int c = 0; c < 256; ++c) needs[c] = c < 0x20 || c == '"' || c == '\\' || c >= 0xF0;
  return needs;
}();

// Tests eight bytes at once.
bool any_needs_escape(std::uint64_t word) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  const auto below = [](std::uint64_t bytes, unsigned limit) {
    return (bytes - kOnes * limit) & ~bytes;
  };
  return ((below(word, 0x20) | below(word ^ (kOnes * '"'), 1) | below(word ^ (kOnes * '\\'), 1) |
           below(~word, 0x10)) &
          kOnes * 0x80) != 0;
}

// Copies the leading bytes that need no escape, and returns how many there were.
std::size_t copy_plain(char* to, std::string_view text) {
  const char* from = text.data();
  std::size_t at = 0;
  for (; at + 8 <= text.size(); at += 8) {
    const auto word = load_raw<std::uint64_t>(from + at);
    if (any_needs_escape(word)) break;
    std::memcpy(to + at, &word, 8);
  }
  // The last word may overlap the one before.
  if (at > 0 && at + 8 > text.size() &&
      !any_needs_escape(load_raw<std::uint64_t>(text.end() - 8))) {
    std::memcpy(to + text.size() - 8, text.end() - 8, 8);
    return text.size();
  }
  for (; at < text.size() && !kNeedsEscape[static_cast<std::uint8_t>(from[at])]; ++at)
    to[at] = from[at];
  return at;
}

void write_utf16_escape(ByteBuffer& out, unsigned unit) {
  out.append("\\u");
  for (int shift = 12; shift >= 0; shift -= 4)
    out.push_back("0123456789ABCDEF"[unit >> shift & 15]);
}

// Escapes the first character of `text`, and returns its length.
std::size_t write_escape(ByteBuffer& out, std::string_view text, bool escape_supplementary) {
  const auto first = static_cast<std::uint8_t>(text[0]);
  if (first >= 0xF0 && !escape_supplementary) {
    out.push_back(text[0]);
    return 1;
  }
  if (first >= 0xF0 && text.size() >= 4) {
    unsigned code = first & 7;
    for (int i = 1; i < 4; ++i) code = code << 6 | (text[i] & 63);
    write_utf16_escape(out, 0xD800 + ((code - 0x10000) >> 10));
    write_utf16_escape(out, 0xDC00 + (code & 0x3FF));
    return 4;
  }
  const std::size_t named = std::string_view("\"\\\b\f\n\r\t").find(text[0]);
  if (named == std::string_view::npos) {
    write_utf16_escape(out, first);
  } else {
    out.push_back('\\');
    out.push_back("\"\\bfnrt"[named]);
  }
  return 1;
}

// Every part is written with a comma after it; the last comma becomes the closing bracket.
std::string_view close_list(ByteBuffer& out, char bracket) {
  if (out.view().back() == ',') out.truncate(out.size() - 1);
  out.push_back(bracket);
  return {};
}

struct Node {
  TypeId id = TypeId::Null;
  Storage storage = Storage::Integer;
  int scale = 0;
  std::string label;  // For a field of a ROW: its quoted name and a colon.
  std::vector<Node> parts;
  std::vector<std::size_t> sorted;  // The parts of a ROW by name, if keys are sorted.
};

Node make_node(const Type& type, const JsonStyle& style) {
  if ((type.id == TypeId::Map || type.id == TypeId::Multiset) && !type.element().is_string())
    throw script_error({}, "JSON cannot hold " + type.to_string() + ": its keys are not strings.",
                       "Cast the keys to STRING, or use an ARRAY of ROW.");
  Node node{type.id, type.storage(), type.scale};
  for (const Field& field : type.fields) {
    ByteBuffer label;
    write_json_string(label, field.name, style.escape_supplementary);
    label.push_back(':');
    node.parts.push_back(make_node(field.type, style));
    node.parts.back().label = label.view();
  }
  if (style.sort_keys && type.id == TypeId::Row) {
    node.sorted.resize(type.fields.size());
    std::iota(node.sorted.begin(), node.sorted.end(), 0);
    std::ranges::stable_sort(node.sorted, {},
                             [&](std::size_t i) -> const auto& { return type.fields[i].name; });
  }
  return node;
}

// Each method returns an empty text, or why the value cannot be written.
class Writer {
 public:
  Writer(ByteBuffer& out, const JsonStyle& style) : out_(out), style_(style) {}

  std::string_view write(const Value& value, const Node& node) {
    if (value.is_fault()) return value.bytes();
    if (value.is_null()) {
      out_.append("null");
    } else if (node.id == TypeId::Row) {
      return write_row(value.bytes(), node);
    } else if (node.id == TypeId::Array) {
      return write_array(value.bytes(), node.parts[0]);
    } else if (node.id == TypeId::Map || node.id == TypeId::Multiset) {
      return write_map(value.bytes(), node.parts[1]);
    } else {
      write_scalar(value, node);
    }
    return {};
  }

 private:
  void write_scalar(const Value& value, const Node& node) {
    switch (node.id) {
      case TypeId::Char:
      case TypeId::VarChar:
        return write_json_string(out_, value.bytes(), style_.escape_supplementary);
      case TypeId::TinyInt:
      case TypeId::SmallInt:
      case TypeId::Int:
      case TypeId::BigInt:
      case TypeId::IntervalYearMonth:
        return format_integer(out_, value.int64());
      case TypeId::IntervalDayTime:
        return format_integer(out_, static_cast<std::int64_t>(value.int128() / kNanosPerMilli));
      case TypeId::Boolean:
        return out_.append(value.is_true() ? "true" : "false");
      case TypeId::Decimal:
        if (style_.plain_decimals) return format_decimal(out_, value.int128(), node.scale);
        return format_decimal_stripped(out_, value.int128(), node.scale);
      case TypeId::Float:
        if (std::isfinite(value.real()))
          return format_float(out_, static_cast<float>(value.real()));
        break;
      case TypeId::Double:
        if (std::isfinite(value.real())) return format_double(out_, value.real());
        break;
      default:
        break;
    }
    out_.push_back('"');
    write_quoted_scalar(value, node.id);
    out_.push_back('"');
  }

  void write_quoted_scalar(const Value& value, TypeId id) {
    if (id == TypeId::Timestamp || id == TypeId::TimestampLtz) {
      format_timestamp(out_, value.int128(), style_.iso_timestamps ? 'T' : ' ', kFractionTrimmed);
      if (id == TypeId::TimestampLtz) out_.push_back('Z');
    } else if (id == TypeId::Date) {
      format_date(out_, value.int64());
    } else if (id == TypeId::Time) {
      format_time(out_, value.int64(), 0);
    } else if (value.kind() == Value::Kind::Real) {
      format_double(out_, value.real());
    } else {
      encode_base64(out_, value.bytes());
    }
  }

  std::string_view write_part(FieldView field, const Node& node) {
    const std::string_view problem = write(field.value(node.storage), node);
    out_.push_back(',');
    return problem;
  }

  std::string_view write_row(Row row, const Node& node) {
    out_.push_back('{');
    RowReader reader(row);
    for (std::size_t i = 0; i < node.parts.size(); ++i) {
      const Node& part = node.parts[style_.sort_keys ? node.sorted[i] : i];
      const FieldView field = style_.sort_keys ? field_at(row, node.sorted[i]) : reader.next();
      if (style_.omit_null_fields && field.is_null()) continue;
      out_.append(part.label);
      if (const auto problem = write_part(field, part); !problem.empty()) return problem;
    }
    return close_list(out_, '}');
  }

  std::string_view write_array(Row elements, const Node& element) {
    out_.push_back('[');
    for (RowReader reader(elements); !reader.done();)
      if (const auto problem = write_part(reader.next(), element); !problem.empty()) return problem;
    return close_list(out_, ']');
  }

  std::string_view write_entry(std::string_view key, FieldView value, const Node& mapped) {
    write_json_string(out_, key, style_.escape_supplementary);
    out_.push_back(':');
    return write_part(value, mapped);
  }

  std::string_view write_map(Row entries, const Node& mapped) {
    out_.push_back('{');
    std::vector<std::pair<std::string_view, FieldView>> to_sort;
    for (RowReader reader(entries); !reader.done();) {
      const FieldView key = reader.next();
      const FieldView value = reader.next();
      if (key.is_null() && style_.null_map_key == JsonStyle::NullMapKey::Drop) continue;
      if (key.is_null() && style_.null_map_key == JsonStyle::NullMapKey::Fail)
        return "A map has a NULL key, which JSON cannot hold. Set the format's option "
               "'map-null-key.mode' to 'DROP' or 'LITERAL'.";
      const std::string_view name = key.is_null() ? style_.null_map_key_literal : key.bytes();
      if (style_.sort_keys) {
        to_sort.emplace_back(name, value);
      } else if (const auto problem = write_entry(name, value, mapped); !problem.empty()) {
        return problem;
      }
    }
    std::ranges::sort(to_sort, {}, [](const auto& entry) { return entry.first; });
    for (const auto& [name, value] : to_sort)
      if (const auto problem = write_entry(name, value, mapped); !problem.empty()) return problem;
    return close_list(out_, '}');
  }

  ByteBuffer& out_;
  const JsonStyle& style_;
};

}  // namespace

void write_json_string(ByteBuffer& out, std::string_view utf8, bool escape_supplementary) {
  out.push_back('"');
  while (true) {
    const std::size_t plain = copy_plain(out.room(utf8.size()), utf8);
    out.advance(plain);
    if (plain == utf8.size()) return out.push_back('"');
    utf8.remove_prefix(plain);
    utf8.remove_prefix(write_escape(out, utf8, escape_supplementary));
  }
}

struct JsonWriter::Layout {
  Node root;
  JsonStyle style;
};

JsonWriter::JsonWriter(const Type& type, JsonStyle style)
    : layout_(std::make_shared<const Layout>(Layout{make_node(type, style), std::move(style)})) {}

std::string_view JsonWriter::write(ByteBuffer& out, const Value& value) const {
  return Writer(out, layout_->style).write(value, layout_->root);
}

}  // namespace millrace
