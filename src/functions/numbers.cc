#include "functions/numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iterator>

#include "types/decimal.h"
#include "types/number_text.h"

namespace millrace {

double decimal_to_double(Int128 unscaled, int scale) {
  // Both operands are exact, so the quotient is rounded once.
  constexpr Int128 kExactMax = Int128{1} << 53;
  if (scale >= 0 && scale <= 18 && unscaled >= -kExactMax && unscaled <= kExactMax)
    return static_cast<double>(static_cast<std::int64_t>(unscaled)) /
           static_cast<double>(static_cast<std::int64_t>(power_of_ten(scale)));
  thread_local ByteBuffer text;
  text.clear();
  format_decimal(text, unscaled, 0);
  text.push_back('e');
  format_integer(text, -scale);
  return *parse_double(text.view());
}

ScaledNumber shortest_digits(double number) {
  char text[32];
  const char* end =
      std::to_chars(text, std::end(text), std::abs(number), std::chars_format::scientific).ptr;
  std::int64_t digits = 0;
  int count = 0;
  const char* at = text;
  for (; *at != 'e'; ++at) {
    if (*at == '.') continue;
    digits = digits * 10 + (*at - '0');
    ++count;
  }
  int exponent = 0;
  std::from_chars(at + 2, end, exponent);
  return {number < 0 ? -digits : digits, count - 1 - (at[1] == '-' ? -exponent : exponent)};
}

ScaledNumber round_digits(ScaledNumber number, std::int64_t digits, Rounding rounding) {
  if (digits >= number.scale) return number;
  if (digits < number.scale - kDecimalPrecisionMax) return {};
  const Int128 unit = power_of_ten(number.scale - static_cast<int>(digits));
  const Int128 kept = number.unscaled / unit;
  const Int128 rest = number.unscaled - kept * unit;
  int step = 0;
  if (rounding == Rounding::HalfAwayFromZero) step = (rest >= unit / 2) - (-rest >= unit / 2);
  if (rounding == Rounding::Down) step = -(rest < 0);
  if (rounding == Rounding::Up) step = rest > 0;
  return {kept + step, static_cast<int>(digits)};
}

std::optional<Int128> double_to_decimal(double number, int precision, int scale) {
  // No two decimals of up to 15 digits give one double, so one that gives it is its shortest text.
  if (constexpr int kExactDigits = 15; scale <= kExactDigits) {
    const auto unit = static_cast<double>(static_cast<std::int64_t>(power_of_ten(scale)));
    if (std::abs(number * unit) < 1e15 - 1) {
      const auto unscaled = static_cast<std::int64_t>(number * unit + std::copysign(0.5, number));
      if (static_cast<double>(unscaled) / unit == number)
        return rescale_decimal(unscaled, scale, precision, scale);
    }
  }
  if (!std::isfinite(number)) return std::nullopt;
  const ScaledNumber digits = shortest_digits(number);
  return rescale_decimal(digits.unscaled, digits.scale, precision, scale);
}

}  // namespace millrace
