#include "connectors/mysql/binary_json.h"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <iterator>

#include "connectors/mysql/logged_value.h"
#include "types/binary_text.h"
#include "types/number_text.h"

namespace millrace::mysql {
namespace {

enum Tag : std::uint8_t {
  kSmallObject,
  kLargeObject,
  kSmallArray,
  kLargeArray,
  kLiteral,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kDouble,
  kString,
  kOpaque = 15,
};

constexpr int kDepthMax = 128;  // The server stops at 100.

// Seven bits a byte, lowest first.
std::uint64_t read_length(ByteReader& in) {
  std::uint64_t length = 0;
  for (int shift = 0; shift < 35; shift += 7) {
    const std::uint8_t byte = in.byte();
    length |= static_cast<std::uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) return length;
  }
  throw_malformed();
}

std::string_view from_offset(std::string_view bytes, std::uint64_t offset) {
  if (offset > bytes.size()) throw_malformed();
  return bytes.substr(offset);
}

class Printer {
 public:
  // Entries that share a value could make a few bytes print without end. No honest byte takes more
  // than six.
  Printer(ByteBuffer& out, std::size_t input_size, std::string_view no_fraction)
      : out_(out), size_max_(out.size() + 16 * input_size + 256), no_fraction_(no_fraction) {}

  void value(std::uint8_t tag, std::string_view bytes, int depth) {
    if (depth > kDepthMax || out_.size() > size_max_) throw_malformed();
    ByteReader in(bytes);
    switch (tag) {
      case kSmallObject:
      case kLargeObject:
      case kSmallArray:
      case kLargeArray:
        return container(tag, bytes, depth);
      case kLiteral:
        return literal(in.byte());
      case kInt16:
        return format_integer(out_, static_cast<std::int16_t>(in.little(2)));
      case kInt32:
        return format_integer(out_, static_cast<std::int32_t>(in.little(4)));
      case kInt64:
        return format_integer(out_, static_cast<std::int64_t>(in.little(8)));
      case kUint16:
      case kUint32:
      case kUint64:
        return out_.append(fmt::format_int(in.little(2 << (tag - kUint16) / 2)).c_str());
      case kDouble:
        return real(std::bit_cast<double>(in.little(8)));
      case kString:
        return string(in.bytes(read_length(in)));
      case kOpaque: {
        const std::uint8_t type = in.byte();
        return opaque(type, in.bytes(read_length(in)));
      }
      default:
        throw_malformed();
    }
  }

 private:
  // A count and a size, an entry for each key, an entry for each value, then what they point at.
  void container(std::uint8_t tag, std::string_view bytes, int depth) {
    const bool is_object = tag <= kLargeObject;
    const std::size_t width = tag == kLargeObject || tag == kLargeArray ? 4 : 2;
    ByteReader in(bytes);
    const std::uint64_t count = in.little(width);
    const std::string_view whole = ByteReader(bytes).bytes(in.little(width));
    ByteReader keys(in.bytes(is_object ? count * (width + 2) : 0));
    out_.push_back(is_object ? '{' : '[');
    for (std::uint64_t place = 0; place < count; ++place) {
      if (place > 0) out_.append(", ");
      if (is_object) {
        ByteReader key(from_offset(whole, keys.little(width)));
        string(key.bytes(keys.little(2)));
        out_.append(": ");
      }
      const std::uint8_t inner = in.byte();
      const bool is_inline = inner >= kLiteral && inner <= (width == 4 ? kUint32 : kUint16);
      value(inner, is_inline ? in.bytes(width) : from_offset(whole, in.little(width)), depth + 1);
    }
    out_.push_back(is_object ? '}' : ']');
  }

  void literal(std::uint8_t code) {
    constexpr std::string_view kWords[] = {"null", "true", "false"};
    if (code >= std::size(kWords)) throw_malformed();
    out_.append(kWords[code]);
  }

  // Unlike Flink's writer, the server escapes with digits in lower case.
  void string(std::string_view text) {
    constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t";
    out_.push_back('"');
    for (const char c : text) {
      if (static_cast<unsigned char>(c) >= 0x20 && c != '"' && c != '\\') {
        out_.push_back(c);
      } else if (const std::size_t place = kSpecial.find(c); place != kSpecial.npos) {
        out_.push_back('\\');
        out_.push_back("\"\\bfnrt"[place]);
      } else {
        out_.append("\\u00");
        encode_hex(out_, {&c, 1});
      }
    }
    out_.push_back('"');
  }

  // The shortest digits: "1.5", "100.0", "1e15", "1.5e-20".
  void real(double number) {
    if (!std::isfinite(number)) throw_malformed();
    char buffer[64];
    const auto print = [&](std::chars_format format) {
      return std::string_view(buffer, std::to_chars(buffer, std::end(buffer), number, format).ptr);
    };
    const std::string_view scientific = print(std::chars_format::scientific);
    const std::size_t mark = scientific.find('e');
    int exponent = 0;
    std::from_chars(&scientific[mark + 1 + (scientific[mark + 1] == '+')], scientific.end(),
                    exponent);
    if (exponent < -15 || (exponent >= 15 && number == std::trunc(number))) {
      out_.append(scientific.substr(0, mark + 1));
      return format_integer(out_, exponent);
    }
    const std::string_view plain = print(std::chars_format::fixed);
    out_.append(plain);
    if (plain.find('.') == plain.npos) out_.append(no_fraction_);
  }

  void opaque(std::uint8_t code, std::string_view bytes) {
    ByteReader in(bytes);
    switch (static_cast<LoggedType>(code)) {
      case LoggedType::Decimal: {
        const std::uint8_t digits = in.byte();
        const LoggedColumn column = decimal_column(digits, in.byte());
        return print_decimal(out_, column, in.rest());
      }
      case LoggedType::Date:
        return temporal(LoggedType::Date, in);
      case LoggedType::OldTime:
        return temporal(LoggedType::Time, in);
      case LoggedType::OldDatetime:
      case LoggedType::OldTimestamp:
        return temporal(LoggedType::Datetime, in);
      default:
        return base64(code, bytes);
    }
  }

  void temporal(LoggedType type, ByteReader& in) {
    out_.push_back('"');
    print_packed_temporal(out_, type, static_cast<std::int64_t>(in.little(8)), 6);
    out_.push_back('"');
  }

  void base64(std::uint8_t code, std::string_view bytes) {
    constexpr std::size_t kBytesPerLine = 57;
    fmt::format_to(std::back_inserter(out_), "\"base64:type{}:", code);
    for (std::size_t at = 0; at < bytes.size(); at += kBytesPerLine) {
      if (at > 0) out_.append("\\n");
      encode_base64(out_, bytes.substr(at, kBytesPerLine));
    }
    out_.push_back('"');
  }

  ByteBuffer& out_;
  const std::size_t size_max_;
  const std::string_view no_fraction_;
};

void print_document(ByteBuffer& out, std::string_view bytes, std::string_view no_fraction) {
  // What a NOT NULL column holds when it was given nothing.
  if (bytes.empty()) return out.append("null");
  Printer(out, bytes.size(), no_fraction)
      .value(static_cast<std::uint8_t>(bytes[0]), bytes.substr(1), 0);
}

}  // namespace

void print_binary_json(ByteBuffer& out, std::string_view bytes) {
  print_document(out, bytes, ".0");
}

void print_old_binary_json(ByteBuffer& out, std::string_view bytes) {
  print_document(out, bytes, "");
}

}  // namespace millrace::mysql
