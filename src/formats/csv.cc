#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "formats/conversion.h"
#include "formats/factories.h"
#include "types/binary_text.h"
#include "types/decimal.h"
#include "types/number_text.h"

namespace millrace {
namespace {

struct CsvStyle {
  char delimiter = ',';
  std::optional<char> quote;
  std::optional<char> escape;
  std::string element_delimiter;
  std::optional<std::string> null_literal;
  bool comments = false;
  bool scientific_decimals = false;
  std::array<bool, 256> special{};  // The bytes that may end a field or be more than text.

  bool is_comment(std::string_view record) const { return comments && record.starts_with('#'); }
};

// One ASCII character, which may be spelt as in Java: \t or \u0001.
std::optional<char> read_character(OptionReader& options, const std::string& key) {
  const std::optional<std::string> text = options.text(key);
  if (!text) return std::nullopt;
  unsigned code = text->size() == 1 ? static_cast<unsigned char>(text->front()) : 0x80;
  if (*text == "\\t") code = '\t';
  if (*text == "\\\\") code = '\\';
  if (text->size() == 6 && text->starts_with("\\u")) {
    std::from_chars(text->data() + 2, text->data() + 6, code, 16);
  }
  if (code < 0x80 && code != '\n' && code != '\r') return static_cast<char>(code);
  throw options.error(key, fmt::format("The option '{}' must be one ASCII character.", key),
                      "Write a tab as '\\t', and other control characters like '\\u0001'.");
}

void check_types(const std::vector<FieldSpec>& fields) {
  for (const auto& [name, type, not_null, cell, used, in_key] : fields) {
    const bool deep = std::ranges::any_of(type.fields, &Type::is_nested, &Field::type);
    if (!deep && type.id != TypeId::Map && type.id != TypeId::Multiset) continue;
    throw script_error({}, fmt::format("CSV cannot hold \"{}\", a {}.", name, type.to_string()),
                       "It holds simple values, and arrays or rows of them.");
  }
}

// Splits a record into fields. A quote means something only at the start of a field.
class CsvScanner {
 public:
  enum class End { Field, Record, Input, InputInQuotes };

  CsvScanner(const CsvStyle& style, std::string_view text) : style_(style), text_(text) {}

  std::size_t offset() const { return at_; }

  // Passes one field, and appends its content to `field` unless that is null.
  End next(ByteBuffer* field) {
    bool quoted = at_ < text_.size() && text_[at_] == style_.quote;
    if (quoted) ++at_;
    while (at_ < text_.size()) {
      const std::size_t plain = at_;
      std::size_t end = plain;
      while (end + 1 < text_.size() && !style_.special[static_cast<std::uint8_t>(text_[end])])
        ++end;
      if (field != nullptr) field->append(text_.substr(plain, end - plain));
      at_ = end;
      char letter = text_[at_++];
      const bool more = at_ < text_.size();
      if (quoted && letter == style_.quote) {
        quoted = more && text_[at_] == letter;
        if (!quoted) continue;
        ++at_;
      } else if (letter == style_.escape && letter != style_.quote && more) {
        letter = unescape(text_[at_++]);
      } else if (!quoted) {
        if (letter == style_.delimiter) return End::Field;
        if (letter == '\r' && more && text_[at_] == '\n') continue;
        if (letter == '\n' || letter == '\r') return End::Record;
      }
      if (field != nullptr) field->push_back(letter);
    }
    return quoted ? End::InputInQuotes : End::Input;
  }

 private:
  static char unescape(char letter) {
    constexpr std::string_view kLetters = "0nrt";
    const std::size_t at = kLetters.find(letter);
    return at == std::string_view::npos ? letter : "\0\n\r\t"[at];
  }

  const CsvStyle& style_;
  std::string_view text_;
  std::size_t at_ = 0;
};

// With its LF, CRLF or CR.
std::string_view first_line(std::string_view text) {
  const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
  return text.substr(0, end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
}

// Line breaks inside quotes do not end a record.
class CsvFraming : public LineFraming {
 public:
  explicit CsvFraming(CsvStyle style) : style_(std::move(style)) {}

  std::size_t record_size(std::string_view bytes) const override {
    const std::size_t line_size = LineFraming::record_size(bytes);
    const std::size_t mark = bytes.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
    const auto holds = [&](std::optional<char> letter) {
      return letter && bytes.substr(0, line_size).find(*letter) != std::string_view::npos;
    };
    if ((!holds(style_.quote) && !holds(style_.escape)) || style_.is_comment(bytes.substr(mark))) {
      return line_size;
    }
    CsvScanner scanner(style_, bytes.substr(mark));
    CsvScanner::End end = CsvScanner::End::Field;
    while (end == CsvScanner::End::Field) end = scanner.next(nullptr);
    return end == CsvScanner::End::Record ? mark + scanner.offset() : 0;
  }

  std::size_t whole_records_size(std::string_view bytes) const override {
    return Framing::whole_records_size(bytes);
  }

 private:
  CsvStyle style_;
};

class CsvDecoder : public Decoder {
 public:
  CsvDecoder(CsvStyle style, std::vector<FieldSpec> fields)
      : style_(std::move(style)), fields_(std::move(fields)) {}

  void decode(std::string_view message, Changes& out) override {
    if (!is_valid_utf8(message)) throw BadMessage{"It is not valid UTF-8.", "Save it as UTF-8."};
    while (!message.empty()) {
      const bool skipped = style_.is_comment(message) || starts_with_blank_line(message);
      message.remove_prefix(skipped ? first_line(message).size() : read_record(message, out));
    }
  }

 private:
  bool starts_with_blank_line(std::string_view text) const {
    if (fields_.size() == 1 || text.front() > ' ') return false;
    const std::string_view line = first_line(text);
    return line.find(style_.delimiter) == line.npos && trim(line).empty();
  }

  std::size_t read_record(std::string_view text, Changes& out) {
    const Changes::RowId row = out.add_row();
    out.list.push_back({.after = row});
    CsvScanner scanner(style_, text);
    std::size_t count = 0;
    std::size_t last_field = 0;
    for (auto end = CsvScanner::End::Field; end == CsvScanner::End::Field; ++count) {
      const bool wanted = count < fields_.size() && fields_[count].used;
      text_.clear();
      last_field = scanner.offset();
      end = scanner.next(wanted ? &text_ : nullptr);
      if (end == CsvScanner::End::InputInQuotes) {
        throw BadMessage{fmt::format("The quote that opens field {} is never closed.", count + 1),
                         "Close it, or set the option csv.disable-quote-character.",
                         trim(text).find('\n') != std::string_view::npos};
      }
      if (!wanted) continue;
      const std::size_t begin = out.bytes.size();
      append_field(fields_[count].name, fields_[count].type, text_.view(), out);
      out.set(row, fields_[count].cell, begin);
    }
    const std::string_view record = text.substr(0, scanner.offset());
    const bool ends_in_delimiter = record.find_first_not_of("\r\n", last_field) == record.npos;
    if (count != fields_.size() && !(count == fields_.size() + 1 && ends_in_delimiter)) {
      out.bad_row = {fmt::format("It has {} fields, but the table has {}.", count, fields_.size()),
                     advise_delimiter(record)};
    }
    if (count > 1 && record.front() == style_.delimiter) warn_if_all_empty(record);
    return record.size();
  }

  // It is how a row of NULLs is written, but also what spreadsheets leave below their data.
  void warn_if_all_empty(std::string_view record) {
    const char blanks[] = {style_.delimiter, '\r', '\n', '\0'};
    if (record.find_first_not_of(blanks) != record.npos || std::exchange(warned_, true)) return;
    log::warning(
        "A line of CSV holds only delimiters, and is read as a row of empty fields. If such lines "
        "are not meant as rows, remove them, or leave them out with WHERE.");
  }

  std::string advise_delimiter(std::string_view record) const {
    for (const char other : {';', '\t', '|', ','}) {
      const std::size_t count = std::ranges::count(record, other);
      if (other == style_.delimiter || count == 0 || count + 1 != fields_.size()) continue;
      return fmt::format("It seems to use another delimiter: set 'csv.field-delimiter' = '{}'.",
                         other == '\t' ? "\\t" : std::string(1, other));
    }
    return "Check the table's columns and the option csv.field-delimiter.";
  }

  void append_field(const std::string& name, const Type& type, std::string_view text,
                    Changes& out) const {
    const bool can_be_empty = type.is_string() || type.is_binary() || type.id == TypeId::Array;
    if (text == style_.null_literal || (text.empty() && !can_be_empty)) {
      return append_null(out.bytes);
    }
    if (type.is_nested()) return append_parts(name, type, text, out);
    if (convert_text(out.bytes, text, type, {})) return;
    BadMessage problem = bad_value(name, fmt::format("\"{}\"", text), type, {});
    if (equals_ignoring_case(trim(text), name)) {
      problem.fix =
          "This looks like a header, which the format does not have. Remove the line, or "
          "start it with # and set the option csv.allow-comments.";
    }
    out.report(std::move(problem));
    append_null(out.bytes);
  }

  void append_parts(const std::string& name, const Type& type, std::string_view text,
                    Changes& out) const {
    const std::size_t begin = begin_field(out.bytes);
    std::size_t count = 0;
    for (std::size_t at = 0; !text.empty() && at <= text.size(); ++count) {
      const std::size_t end = std::min(text.find(style_.element_delimiter, at), text.size());
      append_field(name, type.fields[count % type.fields.size()].type, text.substr(at, end - at),
                   out);
      at = end + style_.element_delimiter.size();
    }
    if (type.id == TypeId::Array || count == type.fields.size()) return end_field(out.bytes, begin);
    out.report(bad_value(name, fmt::format("\"{}\"", text), type, {}));
    out.bytes.truncate(begin - 1);
    append_null(out.bytes);
  }

  CsvStyle style_;
  std::vector<FieldSpec> fields_;
  ByteBuffer text_;
  bool warned_ = false;
};

class CsvEncoder : public Encoder {
 public:
  CsvEncoder(CsvStyle style, std::vector<FieldSpec> fields)
      : style_(std::move(style)), fields_(std::move(fields)) {}

  std::string_view encode(Row row, bool /*removal*/, ByteBuffer& out) override {
    RowReader reader(row);
    for (const FieldSpec& field : fields_) {
      if (&field != fields_.data()) out.push_back(style_.delimiter);
      const Value value = reader.next().value(field.type);
      text_.clear();
      problem_ = {};
      append_text(value, field.type);
      append_escaped(text_.view(), !value.is_null() && !field.type.is_number(), out);
      if (!problem_.empty()) return problem_;
    }
    return {};
  }

 private:
  void append_text(const Value& value, const Type& type) {
    if (value.is_null()) return text_.append(style_.null_literal.value_or(""));
    if (type.is_string()) return text_.append(value.bytes());
    if (type.is_binary()) return encode_base64(text_, value.bytes());
    if (type.is_nested()) return append_parts(value.bytes(), type);
    switch (type.id) {
      case TypeId::Boolean:
        return text_.append(value.is_true() ? "true" : "false");
      case TypeId::Decimal:
        return (style_.scientific_decimals ? format_decimal_stripped : format_decimal)(
            text_, value.int128(), type.scale);
      case TypeId::Float:
        return format_float(text_, static_cast<float>(value.real()));
      case TypeId::Double:
        return format_double(text_, value.real());
      case TypeId::Date:
        return format_date(text_, value.int64());
      case TypeId::Time:
        return format_time(text_, value.int64(), kFractionTrimmed);
      case TypeId::Timestamp:
      case TypeId::TimestampLtz:
        format_timestamp(text_, value.int128(), ' ', kFractionTrimmed);
        return text_.append(type.id == TypeId::Timestamp ? "" : "Z");
      case TypeId::IntervalDayTime:
        return format_integer(text_, static_cast<std::int64_t>(value.int128() / kNanosPerMilli));
      default:
        return format_integer(text_, value.int64());
    }
  }

  void append_parts(Row parts, const Type& type) {
    RowReader reader(parts);
    for (std::size_t at = 0; !reader.done(); ++at) {
      if (at > 0) text_.append(style_.element_delimiter);
      const Type& part = type.fields[at % type.fields.size()].type;
      const std::size_t begin = text_.size();
      append_text(reader.next().value(part), part);
      if (text_.view(begin).find(style_.element_delimiter) != std::string_view::npos) {
        problem_ = "An element holds the csv.array-element-delimiter, and could not be read back.";
      }
    }
  }

  // Flink quotes more than it must: long text, and any with a character up to the delimiter.
  void append_escaped(std::string_view text, bool is_text, ByteBuffer& out) {
    const auto is_special = [&](char letter) {
      return letter == style_.delimiter || letter == '\n' || letter == '\r';
    };
    const auto invites_quotes = [&](unsigned char letter) {
      return letter <= std::max(style_.delimiter, *style_.quote) || letter == style_.escape;
    };
    const bool quoted =
        style_.quote &&
        (std::ranges::any_of(text, is_special) || style_.is_comment(text) ||
         (text.empty() && fields_.size() == 1) ||
         (is_text && (text.size() > 24 || std::ranges::any_of(text, invites_quotes))));
    if (quoted) out.push_back(*style_.quote);
    for (const char letter : text) {
      if (letter == style_.quote || letter == style_.escape) out.push_back(letter);
      if (!quoted && is_special(letter)) {
        if (!style_.escape)
          problem_ = "A value holds a delimiter or line break, but CSV quotes are off.";
        out.push_back(style_.escape.value_or(' '));
      }
      out.push_back(letter);
    }
    if (quoted) out.push_back(*style_.quote);
  }

  CsvStyle style_;
  std::vector<FieldSpec> fields_;
  ByteBuffer text_;
  std::string_view problem_;
};

class CsvFormat : public Format {
 public:
  CsvFormat(OptionReader& options, const std::string& prefix) {
    style_.delimiter = read_character(options, prefix + "field-delimiter").value_or(',');
    style_.quote = read_character(options, prefix + "quote-character");
    if (!options.flag(prefix + "disable-quote-character", false)) {
      style_.quote = style_.quote.value_or('"');
    } else if (style_.quote) {
      throw options.error(prefix + "quote-character",
                          "The quote character is both set and disabled.",
                          "Remove one of the two options.");
    }
    style_.escape = read_character(options, prefix + "escape-character");
    for (const char letter :
         {style_.delimiter, style_.quote.value_or('\n'), style_.escape.value_or('\n'), '\r', '\n'})
      style_.special[static_cast<std::uint8_t>(letter)] = true;
    style_.element_delimiter = options.text(prefix + "array-element-delimiter", ";");
    if (style_.element_delimiter.empty()) {
      throw options.error(prefix + "array-element-delimiter", "The delimiter cannot be empty.");
    }
    style_.null_literal = options.text(prefix + "null-literal");
    style_.comments = options.flag(prefix + "allow-comments", false);
    style_.scientific_decimals =
        options.flag(prefix + "write-bigdecimal-in-scientific-notation", false);
    ignores_parse_errors_ = options.flag(prefix + "ignore-parse-errors", false);
  }

  std::unique_ptr<Decoder> make_decoder(const DecoderSpec& spec) const override {
    check_types(spec.fields);
    return std::make_unique<CsvDecoder>(style_, spec.fields);
  }
  std::unique_ptr<Encoder> make_encoder(const EncoderSpec& spec) const override {
    check_types(spec.fields);
    return std::make_unique<CsvEncoder>(style_, spec.fields);
  }
  std::unique_ptr<Framing> make_framing(const EncoderSpec& /*spec*/) const override {
    return std::make_unique<CsvFraming>(style_);
  }

 private:
  CsvStyle style_;
};

}  // namespace

FormatPtr make_csv_format(OptionReader& options, const std::string& prefix) {
  return std::make_shared<CsvFormat>(options, prefix);
}

}  // namespace millrace
