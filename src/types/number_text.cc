#include "types/number_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <string>
#include <type_traits>

#include "types/decimal.h"

namespace millrace {
namespace {

constexpr std::size_t kNumberBytesMax = 32;

template <typename Real>
void format_scientific(ByteBuffer& out, Real number) {
  char text[kNumberBytesMax];
  char* end = std::to_chars(text, std::end(text), number, std::chars_format::scientific).ptr;
  // Java shows at least two digits, and the second is not always zero: 4.9E-324.
  if (std::find(text, end, '.') == end)
    end = std::to_chars(text, std::end(text), number, std::chars_format::scientific, 1).ptr;
  char* mark = std::find(text, end, 'e');
  int exponent = 0;
  std::from_chars(mark + 2, end, exponent);
  out.append({text, mark});
  out.push_back('E');
  format_integer(out, mark[1] == '-' ? -exponent : exponent);
}

// Most doubles in databases are prices and the like, and searching for their shortest text costs
// many times this. No two decimals of up to 15 digits give the same double, so the text is the
// same. For numbers that are written without an exponent.
bool format_short_decimal(ByteBuffer& out, double number) {
  constexpr double kFactor = 1e4;
  const double magnitude = std::abs(number);
  auto unscaled = static_cast<std::int64_t>(magnitude * kFactor + 0.25);
  if (static_cast<double>(unscaled) / kFactor != magnitude) return false;
  int scale = 4;
  for (; scale > 1 && unscaled % 10 == 0; --scale) unscaled /= 10;
  if (std::signbit(number)) out.push_back('-');
  format_decimal(out, unscaled, scale);
  return true;
}

template <typename Real>
void format_real(ByteBuffer& out, Real number) {
  const Real magnitude = std::abs(number);
  if ((magnitude >= static_cast<Real>(1e-3) && magnitude < 1e7) || number == 0) {
    if (std::is_same_v<Real, double> && format_short_decimal(out, number)) return;
    char* begin = out.room(kNumberBytesMax);
    char* end = std::to_chars(begin, begin + kNumberBytesMax, number, std::chars_format::fixed).ptr;
    out.advance(end - begin);
    if (static_cast<Real>(static_cast<std::int32_t>(number)) == number) out.append(".0");
  } else if (std::isnan(number)) {
    out.append("NaN");
  } else if (std::isinf(number)) {
    out.append(number < 0 ? "-Infinity" : "Infinity");
  } else {
    format_scientific(out, number);
  }
}

template <typename Real>
std::optional<Real> parse_real(std::string_view text) {
  const bool minus = text.starts_with('-');
  if (minus || text.starts_with('+')) text.remove_prefix(1);
  if (text.empty()) return std::nullopt;

  Real magnitude = 0;
  if ((text[0] >= '0' && text[0] <= '9') || text[0] == '.') {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), magnitude);
    if (end != text.end() || error == std::errc::invalid_argument) return std::nullopt;
    // from_chars does not say on which side of the range the number lies.
    if (error == std::errc::result_out_of_range)
      magnitude = static_cast<Real>(std::strtod(std::string(text).c_str(), nullptr));
  } else if (text == "NaN") {
    return std::numeric_limits<Real>::quiet_NaN();
  } else if (text == "Infinity") {
    magnitude = std::numeric_limits<Real>::infinity();
  } else {
    return std::nullopt;
  }
  return minus ? -magnitude : magnitude;
}

}  // namespace

void format_integer(ByteBuffer& out, std::int64_t number) {
  char* begin = out.room(kNumberBytesMax);
  out.advance(std::to_chars(begin, begin + kNumberBytesMax, number).ptr - begin);
}

void format_double(ByteBuffer& out, double number) { format_real(out, number); }
void format_float(ByteBuffer& out, float number) { format_real(out, number); }

std::optional<double> parse_double(std::string_view text) { return parse_real<double>(text); }
std::optional<float> parse_float(std::string_view text) { return parse_real<float>(text); }

}  // namespace millrace
