#include "connectors/postgres/value_decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/text.h"
#include "types/binary_text.h"
#include "types/decimal.h"
#include "types/json_writer.h"
#include "types/row.h"

namespace millrace::postgres {
namespace {

using Form = ColumnType::Form;

// Any array of a type may have any number of dimensions; the script says how many it expects.
bool expects_more_dimensions(const ColumnType& array, const Type& declared) {
  return declared.element().id == TypeId::Array && array.element->form != Form::Array;
}

// Consumes a quoted string at the start of `text`, and returns it unescaped in `scratch`.
std::string_view take_quoted(std::string_view& text, ByteBuffer& scratch) {
  scratch.clear();
  std::size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    scratch.push_back(text[at]);
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return scratch.view();
}

std::string_view take(std::string_view& text, std::size_t size) {
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(taken.size());
  return taken;
}

// Consumes "{...}" at the start of `text`.
std::string_view take_inner_array(std::string_view& text) {
  std::size_t at = 0;
  bool quoted = false;
  for (int depth = 0; at < text.size() && (at == 0 || depth > 0); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == '"') {
      quoted = !quoted;
    } else if (!quoted) {
      depth += (text[at] == '{') - (text[at] == '}');
    }
  }
  return take(text, at);
}

// "0044-03-15 BC" is "-0043-03-15".
std::string_view without_era(std::string_view text, ByteBuffer& scratch) {
  if (!text.ends_with(" BC")) return text;
  text.remove_suffix(3);
  const std::int64_t year = 1 - parse_integer(take(text, text.find('-'))).value_or(0);
  scratch.clear();
  fmt::format_to(std::back_inserter(scratch), "{}{:04}{}", year < 0 ? "-" : "", -year, text);
  return scratch.view();
}

// "-$1,234.56" is -123456 of the smallest unit, of which the currency has `scale` digits.
std::string_view without_currency(std::string_view text, int scale, ByteBuffer& scratch) {
  scratch.clear();
  for (const char c : text) {
    if (c != '$' && c != ',' && c != '.') scratch.push_back(c);
  }
  const std::optional<std::int64_t> units = parse_integer(scratch.view());
  if (!units) return text;
  scratch.clear();
  format_decimal(scratch, *units, scale);
  return scratch.view();
}

// PostGIS prints extended well-known binary: byte order, type with flags, then perhaps the SRID.
bool append_geometry(ByteBuffer& out, std::string_view hex, ByteBuffer& scratch) {
  constexpr std::uint32_t kHasSrid = 0x2000'0000;
  scratch.clear();
  if (!decode_hex(scratch, hex) || scratch.size() < 9) return false;
  const auto word = [&](std::size_t offset) {
    const auto raw = load_raw<std::uint32_t>(scratch.data() + offset);
    return scratch.data()[0] ? raw : __builtin_bswap32(raw);
  };
  out.append(R"({"hexewkb":")");
  encode_hex(out, scratch.view());
  fmt::format_to(std::back_inserter(out), R"(","srid":{}}})", word(1) & kHasSrid ? word(5) : 0);
  return true;
}

}  // namespace

bool ValueDecoder::can_decode(const ColumnType& from, const Type& to) {
  switch (from.form) {
    case Form::Array:
      if (to.id != TypeId::Array) return to.is_string();
      return can_decode(expects_more_dimensions(from, to) ? from : *from.element, to.element());
    case Form::Hstore:
      if (to.id != TypeId::Map) return to.is_string();
      return to.element().is_string() && to.mapped().is_string();
    case Form::TimeWithZone:
      return to.is_string() || to.id == TypeId::Time;
    case Form::Opaque:
    case Form::Geometry:
      return to.is_string();
    default:
      return TextConverter::can_convert(from.scalar.kind, to);
  }
}

ValueDecoder::ValueDecoder(const ColumnType& from, const Type& to, const TimeZone& zone)
    : form_(from.form), declared_(to.id), scale_(from.scale.value_or(0)) {
  if (to.id == TypeId::Array) {
    has_more_dimensions_ = expects_more_dimensions(from, to);
    delimiter_ = from.element->delimiter;
    element_ = std::make_unique<ValueDecoder>(has_more_dimensions_ ? from : *from.element,
                                              to.element(), zone);
  } else if (to.id != TypeId::Map) {
    converter_.emplace(from.scalar, to, zone);
    if (form_ == Form::Opaque || form_ == Form::Array) form_ = Form::Plain;
  }
}

bool ValueDecoder::append_special(ByteBuffer& out, std::string_view text) {
  switch (form_) {
    case Form::Dated:
      return converter_->append(out, without_era(text, scratch_));
    case Form::Bytea:
      return text.starts_with("\\x") && converter_->append(out, text.substr(2));
    case Form::Money:
      return converter_->append(out, without_currency(text, scale_, scratch_));
    case Form::TimeWithZone:
      return append_time_with_zone(out, text);
    default:
      break;
  }
  const std::size_t size = out.size();
  const std::size_t begin = begin_field(out);
  const bool decoded = form_ == Form::Array    ? append_elements(out, text)
                       : form_ == Form::Hstore ? append_pairs(out, text)
                                               : append_geometry(out, text, scratch_);
  decoded ? end_field(out, begin) : out.truncate(size);
  return decoded;
}

// {1,NULL,"a \"b\""}, after bounds such as [0:2]= if the array does not start at 1.
bool ValueDecoder::append_elements(ByteBuffer& out, std::string_view text) {
  if (text.starts_with('[')) take(text, text.find('{'));
  if (!text.starts_with('{') || !text.ends_with('}')) return false;
  text = text.substr(1, text.size() - 2);
  for (; !text.empty(); take(text, 1)) {
    const char first = text.front();
    if ((first == '{') != has_more_dimensions_) return false;
    const std::string_view item = first == '{'   ? take_inner_array(text)
                                  : first == '"' ? take_quoted(text, scratch_)
                                                 : take(text, text.find(delimiter_));
    if (first != '"' && item == "NULL") {
      append_null(out);
    } else if (!element_->append(out, item)) {
      return false;
    }
  }
  return true;
}

// In UTC, as Debezium gives it.
bool ValueDecoder::append_time_with_zone(ByteBuffer& out, std::string_view text) {
  scratch_.clear();
  scratch_.append("1970-01-01 ");
  scratch_.append(text);
  const auto timestamp = parse_timestamp(scratch_.view());
  if (!timestamp) return false;
  scratch_.clear();
  format_time(scratch_, split_timestamp(timestamp->utc()).nanos, kFractionTrimmed);
  if (declared_ != TypeId::Time) scratch_.push_back('Z');
  return converter_->append(out, scratch_.view());
}

// "a"=>"1", "b"=>NULL, as a map or as a JSON object.
bool ValueDecoder::append_pairs(ByteBuffer& out, std::string_view text) {
  if (!is_valid_utf8(text)) return false;
  const bool json = declared_ != TypeId::Map;
  if (json) out.push_back('{');
  for (bool is_key = true; !text.empty(); is_key = !is_key) {
    if (text.starts_with('"')) {
      const std::string_view item = take_quoted(text, scratch_);
      json ? write_json_string(out, item) : append_bytes(out, item);
    } else {
      if (is_key || take(text, 4) != "NULL") return false;
      json ? out.append("null") : append_null(out);
    }
    if (text.empty() && !is_key) break;
    if (take(text, 2) != (is_key ? "=>" : ", ") || text.empty()) return false;
    if (json) out.push_back(is_key ? ':' : ',');
  }
  if (json) out.push_back('}');
  return true;
}

}  // namespace millrace::postgres
