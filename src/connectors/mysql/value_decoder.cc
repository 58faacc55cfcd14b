#include "connectors/mysql/value_decoder.h"

#include <absl/strings/str_replace.h>
#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "base/text.h"
#include "connectors/mysql/binary_json.h"
#include "connectors/mysql/geometry.h"
#include "connectors/mysql/logged_value.h"
#include "types/binary_text.h"
#include "types/number_text.h"
#include "types/row.h"

namespace millrace::mysql {
namespace {

using enum ColumnType::Form;

// The kind of the text that is handed to the TextConverter.
ValueKind kind_of(const ColumnType& from, const Type& to) {
  switch (from.form) {
    case Integer:
    case Year:
      return ValueKind::Integer;
    case Bit:
      return from.length == 1 ? ValueKind::Boolean : ValueKind::Integer;
    case Decimal:
      return ValueKind::Decimal;
    case Float:
      return ValueKind::Float;
    case Double:
      return ValueKind::Double;
    case Date:
      return ValueKind::Date;
    case Time:
      return to.is_string() || to.is_integer() ? ValueKind::Integer : ValueKind::Time;
    case Datetime:
      return ValueKind::Timestamp;
    case Timestamp:
      return ValueKind::Instant;
    default:
      return ValueKind::Text;
  }
}

// The pairings that need no TextConverter.
bool is_direct(const ColumnType& from, const Type& to) {
  if (from.form == Set && to.id == TypeId::Array) return to.element().is_string();
  return to.is_binary() && (from.form == Bit || from.form == Geometry || from.form == Uuid);
}

// Servers outside strict mode also keep dates with only the month or the day missing.
bool is_zero_date(std::string_view text) {
  return text.size() >= 10 && (text.substr(5, 2) == "00" || text.substr(8, 2) == "00");
}

// "-838:59:59.5"
std::optional<std::int64_t> parse_micros(std::string_view text) {
  const bool negative = text.starts_with('-');
  const std::size_t colon = text.find(':');
  if (colon == text.npos || text.size() - colon > 13) return std::nullopt;
  char within_hour[16] = "00";
  const std::size_t size = 2 + text.copy(within_hour + 2, 13, colon);
  const auto hours = parse_integer(text.substr(negative, colon - negative));
  const auto nanos = parse_time({within_hour, size});
  if (!hours || !nanos || *hours > 1023) return std::nullopt;
  const std::int64_t micros = (*hours * kNanosPerHour + *nanos) / kNanosPerMicro;
  return negative ? -micros : micros;
}

void append_unsigned(ByteBuffer& out, std::uint64_t number) {
  const fmt::format_int digits(number);
  out.append({digits.data(), digits.size()});
}

void append_members(ByteBuffer& out, std::string_view list) {
  const std::size_t begin = begin_field(out);
  for (const auto member : std::views::split(list, ',')) {
    append_bytes(out, {member.begin(), member.end()});
  }
  end_field(out, begin);
}

}  // namespace

ValueReader::ValueReader(const Column& column)
    : type_(column),
      labels_may_be_cut_(column.charset == "utf8mb4" || column.charset.starts_with("utf16") ||
                         column.charset == "utf32" || column.charset == "gb18030") {}

std::string_view ValueReader::from_log(const LoggedColumn& logged, std::string_view bytes) {
  text_.clear();
  ByteReader in(bytes);
  switch (type_.form) {
    case Integer:
      print_integer(bytes);
      break;
    case Year: {
      const int year = in.byte();
      format_integer(text_, year == 0 ? 0 : type_.length == 2 ? year % 100 : 1900 + year);
      break;
    }
    case Decimal:
      print_decimal(text_, logged, bytes);
      break;
    case Float:
      print_real(std::bit_cast<float>(static_cast<std::uint32_t>(in.little(4))));
      break;
    case Double:
      print_real(real(bytes));
      break;
    case Date:
    case Time:
    case Datetime:
    case Timestamp:
      print_temporal(text_, logged, bytes);
      break;
    case Json:
      (type_.is_old_json ? print_old_binary_json : print_binary_json)(text_, bytes);
      break;
    case Enum:
      if (const std::uint64_t place = in.little(logged.size); place != 0) print_label(place - 1);
      break;
    case Set:
      for (std::uint64_t bits = in.little(logged.size); bits != 0; bits &= bits - 1) {
        if (!text_.empty()) text_.push_back(',');
        print_label(std::countr_zero(bits));
      }
      break;
    default:
      if (bytes.size() >= type_.size) return bytes;
      // The log leaves out the zeros at the end of a value of fixed size.
      text_.append(bytes);
      while (text_.size() < type_.size) text_.push_back(0);
  }
  return text_.view();
}

// MySQL 5.7 leaves U+001F and the line breaks in binary values unescaped, which is not JSON.
std::string_view ValueReader::mend_json(std::string_view text) {
  if (text.find('\n') == text.npos && text.find('\x1F') == text.npos) return text;
  text_.clear();
  text_.append(absl::StrReplaceAll(std::string(text), {{"\n", "\\n"}, {"\x1F", "\\u001f"}}));
  return text_.view();
}

void ValueReader::print_integer(std::string_view bytes) {
  const std::int64_t number = integer(bytes);
  type_.is_unsigned ? append_unsigned(text_, number) : format_integer(text_, number);
}

void ValueReader::print_real(double number) {
  number += 0.0;  // This takes the sign off a zero.
  type_.form == Float ? format_float(text_, static_cast<float>(number))
                      : format_double(text_, number);
}

void ValueReader::print_label(std::uint64_t place) {
  if (place >= type_.labels.size()) return void(doubted_ = true);
  const std::string& label = type_.labels[place];
  doubted_ |= labels_may_be_cut_ && label.find('?') != label.npos;
  text_.append(label);
}

bool ValueDecoder::can_decode(const ColumnType& from, const Type& to) {
  if (from.form == Unsupported) return false;
  if (is_direct(from, to)) return true;
  if (from.form == Binary) return to.is_binary() || to.is_string();
  if (from.form >= Geometry) return to.is_string();
  return TextConverter::can_convert(kind_of(from, to), to);
}

bool ValueDecoder::needs_zone(const ColumnType& from, const Type& to) {
  if (from.form == Timestamp) return to.id == TypeId::Timestamp || to.id == TypeId::Date;
  return (from.form == Datetime || from.form == Date) && to.id == TypeId::TimestampLtz;
}

bool ValueDecoder::holds_as_it_is(const ColumnType& from, const Type& to) {
  if (from.form != Integer || !to.is_integer()) return false;
  const std::size_t size = 1U << (static_cast<int>(to.id) - static_cast<int>(TypeId::TinyInt));
  return size >= from.size + from.is_unsigned;
}

bool ValueDecoder::stays_distinct(const ColumnType& from, const Type& to) {
  if (from.form == Integer) return to.is_exact_number() || to.is_string();
  const bool is_bytes = from.form == Text || from.form == Binary || from.form == Uuid;
  return is_bytes && (to.is_string() || to.is_binary());
}

ValueDecoder::ValueDecoder(const Column& column, const ColumnSpec& declared,
                           const TimeZone& server_zone)
    : type_(column), nullable_(column.nullable), declared_(declared), zone_(server_zone) {
  if (type_.form == Text && !Charset::is_utf8(column.charset)) charset_.emplace(column.charset);
  if (is_direct(type_, declared.type)) return;
  converter_.emplace(DatabaseType{kind_of(type_, declared.type), type_.length}, declared.type,
                     zone_);
}

bool ValueDecoder::convert(ByteBuffer& out, std::string_view value) {
  scratch_.clear();
  if (!converter_ && type_.form != Bit) {
    type_.form == Set ? append_members(out, value) : append_bytes(out, value);
    return true;
  }
  switch (type_.form) {
    case Integer:
      return convert_number(out, value);
    case Bit:
      return convert_bits(out, value);
    case Time:
      return convert_time(out, value);
    case Date:
    case Datetime:
    case Timestamp:
      return convert_dated(out, value);
    case Geometry:
      try {
        print_geometry(scratch_, value);
      } catch (const Error&) {
        return false;
      }
      break;
    case Uuid:
      if (value.size() != type_.size) return false;
      format_uuid(scratch_, value);
      break;
    case Inet: {
      char text[INET6_ADDRSTRLEN];
      if (value.size() != type_.size) return false;
      scratch_.append(
          inet_ntop(value.size() == 4 ? AF_INET : AF_INET6, value.data(), text, sizeof text));
      break;
    }
    default:
      if (!charset_) return converter_->append(out, value);
      if (!charset_->append_utf8(scratch_, value)) return false;
  }
  return converter_->append(out, scratch_.view());
}

// As in Flink CDC, only 1 is true.
bool ValueDecoder::convert_number(ByteBuffer& out, std::string_view text) {
  if (declared_.type.id != TypeId::Boolean) return converter_->append(out, text);
  append_int64(out, text == "1");
  return true;
}

// Debezium gives the lowest byte first.
bool ValueDecoder::convert_bits(ByteBuffer& out, std::string_view bytes) {
  if (converter_) {
    append_unsigned(scratch_, ByteReader(bytes).big(bytes.size()));
    return convert_number(out, scratch_.view());
  }
  for (const char byte : std::views::reverse(bytes)) scratch_.push_back(byte);
  append_bytes(out, scratch_.view());
  return true;
}

// A TIME is a duration, which as a number or a string is Debezium's count of microseconds.
bool ValueDecoder::convert_time(ByteBuffer& out, std::string_view text) {
  if (declared_.type.id == TypeId::Time) return converter_->append(out, text);
  const std::optional<std::int64_t> micros = parse_micros(text);
  if (!micros) return false;
  format_integer(scratch_, *micros);
  return converter_->append(out, scratch_.view());
}

bool ValueDecoder::convert_dated(ByteBuffer& out, std::string_view text) {
  if (is_zero_date(text)) {
    if (nullable_) {
      append_null(out);
      return true;
    }
    text = type_.form == Date ? "1970-01-01" : "1970-01-01 00:00:00";
  }
  if (type_.form != Timestamp || declared_.type.is_string()) return converter_->append(out, text);
  const std::optional<ParsedTimestamp> parsed = parse_timestamp(text);
  if (!parsed) return false;
  const Type& to = declared_.type;
  const Int128 time =
      to.id == TypeId::TimestampLtz ? parsed->utc() : zone_.to_wall_clock(parsed->utc());
  append_integer(out, to.id == TypeId::Date ? split_timestamp(time).days
                                            : truncate_fraction(time, to.precision));
  return true;
}

}  // namespace millrace::mysql
