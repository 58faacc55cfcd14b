#include "types/temporal.h"

#include <algorithm>

#include "types/number_text.h"

namespace millrace {
namespace {

constexpr std::int64_t kDaysPerEra = 146'097;       // 400 years.
constexpr std::int64_t kDaysBeforeEpoch = 719'468;  // From 0000-03-01.
constexpr std::int64_t kSecondsPerDay = 86'400;
constexpr std::int64_t kTickNanos[] = {1'000'000'000, 100'000'000, 10'000'000, 1'000'000, 100'000,
                                       10'000,        1'000,       100,        10,        1};

std::int64_t floor_divide64(std::int64_t number, std::int64_t divisor) {
  return number / divisor - (number % divisor < 0);
}

bool is_narrow(Int128 number) { return static_cast<std::int64_t>(number) == number; }

int days_in_month(std::int64_t year, int month) {
  if (month != 2) return 30 + ((month + month / 8) & 1);
  return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

class Scanner {
 public:
  explicit Scanner(std::string_view text) : at_(text.data()), end_(at_ + text.size()) {}

  bool done() const { return at_ == end_; }

  bool take(char c) {
    if (done() || *at_ != c) return false;
    ++at_;
    return true;
  }

  // Negative if there are fewer than `digits_min` digits.
  int number(int digits_min, int digits_max) {
    int value = 0;
    int count = 0;
    for (; count < digits_max && at_digit(); ++count) value = value * 10 + (*at_++ - '0');
    return count < digits_min ? -1 : value;
  }

  std::optional<std::int64_t> date() {
    const bool minus = take('-');
    if (!minus) take('+');
    const int year = number(4, 9);
    if (year < 0 || !take('-')) return std::nullopt;
    const int month = number(1, 2);
    if (!take('-')) return std::nullopt;
    return days_from_date({minus ? -year : year, month, number(1, 2)});
  }

  std::optional<std::int64_t> time() {
    const int hour = number(1, 2);
    if (hour < 0 || hour > 23 || !take(':')) return std::nullopt;
    const int minute = number(1, 2);
    if (minute < 0 || minute > 59) return std::nullopt;
    const std::int64_t nanos = hour * kNanosPerHour + minute * kNanosPerMinute;
    if (!take(':')) return nanos;
    const int second = number(1, 2);
    if (second < 0 || second > 59) return std::nullopt;
    return nanos + second * kNanosPerSecond + (take('.') ? fraction() : 0);
  }

  std::optional<int> offset_seconds() {
    take(' ');
    if (take('Z') || take('z')) return 0;
    const bool minus = take('-');
    if (!minus && !take('+')) return std::nullopt;
    const int hours = number(1, 2);
    if (hours < 0 || hours > 18) return std::nullopt;
    int seconds = hours * 3600;
    for (int unit = 60; unit > 0 && !done(); unit /= 60) {
      take(':');
      const int part = number(2, 2);
      if (part < 0 || part > 59) return std::nullopt;
      seconds += part * unit;
    }
    return minus ? -seconds : seconds;
  }

 private:
  bool at_digit() const { return !done() && static_cast<unsigned char>(*at_ - '0') < 10; }

  std::int64_t fraction() {
    const char* begin = at_;
    const std::int64_t ticks = number(0, 9);
    const std::int64_t nanos = ticks * kTickNanos[at_ - begin];
    while (at_digit()) ++at_;
    return nanos;
  }

  const char* at_;
  const char* end_;
};

char* put_two_digits(char* at, unsigned number) {
  at[0] = static_cast<char>('0' + number / 10);
  at[1] = static_cast<char>('0' + number % 10);
  return at + 2;
}

char* put_fraction(char* at, unsigned nanos, int digits) {
  if (digits == 0 || (digits < 0 && nanos == 0)) return at;
  if (digits == kFractionJava) digits = nanos % 1'000'000 == 0 ? 3 : nanos % 1'000 == 0 ? 6 : 9;
  at[0] = '.';
  at[1] = static_cast<char>('0' + nanos / 100'000'000);
  put_two_digits(at + 2, nanos / 1'000'000 % 100);
  put_two_digits(at + 4, nanos / 10'000 % 100);
  put_two_digits(at + 6, nanos / 100 % 100);
  put_two_digits(at + 8, nanos % 100);
  if (digits == kFractionTrimmed) {
    for (digits = 9; at[digits] == '0';) --digits;
  }
  return at + 1 + digits;
}

}  // namespace

Int128 floor_divide(Int128 number, Int128 divisor) {
  if (is_narrow(number) && is_narrow(divisor))
    return floor_divide64(static_cast<std::int64_t>(number), static_cast<std::int64_t>(divisor));
  return number / divisor - (number % divisor < 0);
}

// Both conversions count years from March, which puts the leap day last.
CivilDate date_from_days(std::int64_t days) {
  days += kDaysBeforeEpoch;
  const std::int64_t era = floor_divide64(days, kDaysPerEra);
  const auto in_era = static_cast<unsigned>(days - era * kDaysPerEra);
  const unsigned year = (in_era - in_era / 1460 + in_era / 36524 - in_era / 146096) / 365;
  const unsigned in_year = in_era - (365 * year + year / 4 - year / 100);
  const unsigned month = (5 * in_year + 2) / 153;
  return {era * 400 + year + (month >= 10), static_cast<int>(month < 10 ? month + 3 : month - 9),
          static_cast<int>(in_year - (153 * month + 2) / 5 + 1)};
}

std::optional<std::int64_t> days_from_date(const CivilDate& date) {
  if (date.month < 1 || date.month > 12 || date.day < 1 ||
      date.day > days_in_month(date.year, date.month))
    return std::nullopt;
  const std::int64_t years = date.year - (date.month <= 2);
  const std::int64_t era = floor_divide64(years, 400);
  const auto year = static_cast<unsigned>(years - era * 400);
  const unsigned month = date.month > 2 ? date.month - 3 : date.month + 9;
  const unsigned in_era = 365 * year + year / 4 - year / 100 + (153 * month + 2) / 5 + date.day - 1;
  return era * kDaysPerEra + in_era - kDaysBeforeEpoch;
}

DayAndTime split_timestamp(Int128 timestamp) {
  const auto days = is_narrow(timestamp)
                        ? floor_divide64(static_cast<std::int64_t>(timestamp), kNanosPerDay)
                        : static_cast<std::int64_t>(floor_divide(timestamp, kNanosPerDay));
  return {days, static_cast<std::int64_t>(timestamp - make_timestamp(days, 0))};
}

Int128 truncate_fraction(Int128 nanos, int precision) {
  if (precision >= 9) return nanos;
  return floor_divide(nanos, kTickNanos[precision]) * kTickNanos[precision];
}

std::optional<std::int64_t> parse_date(std::string_view text) {
  Scanner scanner(text);
  const std::optional<std::int64_t> days = scanner.date();
  return scanner.done() ? days : std::nullopt;
}

std::optional<std::int64_t> parse_time(std::string_view text) {
  Scanner scanner(text);
  const std::optional<std::int64_t> nanos = scanner.time();
  return scanner.done() ? nanos : std::nullopt;
}

[[gnu::flatten]] std::optional<ParsedTimestamp> parse_timestamp(std::string_view text) {
  Scanner scanner(text);
  const std::optional<std::int64_t> days = scanner.date();
  if (!days) return std::nullopt;
  ParsedTimestamp parsed{make_timestamp(*days, 0)};
  if (scanner.take(' ') || scanner.take('T') || scanner.take('t')) {
    const std::optional<std::int64_t> nanos = scanner.time();
    if (!nanos) return std::nullopt;
    parsed.wall_clock += *nanos;
  }
  if (scanner.done()) return parsed;
  parsed.offset_seconds = scanner.offset_seconds();
  if (!parsed.offset_seconds || !scanner.done()) return std::nullopt;
  return parsed;
}

void format_date(ByteBuffer& out, std::int64_t days) {
  const CivilDate date = date_from_days(days);
  const std::int64_t year = std::max(date.year, -date.year);
  if (date.year < 0 || date.year > 9999) out.push_back(date.year < 0 ? '-' : '+');
  if (year > 9999) format_integer(out, year / 10'000);
  char* at = out.room(10);
  put_two_digits(at, year / 100 % 100);
  *put_two_digits(at + 2, year % 100) = '-';
  *put_two_digits(at + 5, date.month) = '-';
  put_two_digits(at + 8, date.day);
  out.advance(10);
}

void format_time(ByteBuffer& out, std::int64_t nanos, int fraction_digits) {
  const auto seconds = static_cast<unsigned>(nanos / kNanosPerSecond % kSecondsPerDay);
  char* const begin = out.room(18);
  *put_two_digits(begin, seconds / 3600) = ':';
  char* at = put_two_digits(begin + 3, seconds / 60 % 60);
  if (fraction_digits != kFractionJava || nanos % kNanosPerMinute != 0) {
    *at = ':';
    at = put_two_digits(at + 1, seconds % 60);
    at = put_fraction(at, nanos % kNanosPerSecond, fraction_digits);
  }
  out.advance(at - begin);
}

void format_timestamp(ByteBuffer& out, Int128 timestamp, char separator, int fraction_digits) {
  const DayAndTime parts = split_timestamp(timestamp);
  format_date(out, parts.days);
  out.push_back(separator);
  format_time(out, parts.nanos, fraction_digits);
}

}  // namespace millrace
