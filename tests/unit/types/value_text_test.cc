#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>
#include <chrono>
#include <cmath>
#include <random>
#include <tuple>

#include "types/binary_text.h"
#include "types/decimal.h"
#include "types/number_text.h"
#include "types/temporal.h"

namespace millrace {
namespace {

template <typename Format, typename... Arguments>
std::string text_of(Format format, Arguments... arguments) {
  ByteBuffer out;
  format(out, arguments...);
  return std::string(out.view());
}

TEST(Decimal, ParsesAndRounds) {
  const std::string nines(38, '9');
  const std::tuple<std::string, int, int, std::string> cases[] = {
      {"-12.50", 5, 2, "-12.50"},
      {".5", 1, 0, "1"},
      {"5.", 3, 1, "5.0"},
      {"+1.2E+3", 6, 2, "1200.00"},
      {"-0.005", 3, 2, "-0.01"},
      {"0.0049999", 3, 2, "0.00"},
      {"5e-3", 3, 2, "0.01"},
      {"5e-4", 3, 2, "0.00"},
      {"0e99999999999999999999", 1, 0, "0"},
      {"1e-99999999999", 1, 0, "0"},
      {std::string(60, '0') + "7", 1, 0, "7"},
      {"-" + nines, 38, 0, "-" + nines},
      {"0." + nines, 38, 38, "0." + nines},
      {"10000000000000000000", 20, 0, "10000000000000000000"},
      {nines + ".5", 38, 0, "overflow"},
      {nines + "9", 38, 0, "overflow"},
      {"9.995", 3, 2, "overflow"},
      {"1e99999999999", 38, 0, "overflow"},
      {"", 5, 0, "malformed"},
      {".", 5, 0, "malformed"},
      {"1e", 5, 0, "malformed"},
      {"1 ", 5, 0, "malformed"},
      {"1.2.3", 5, 0, "malformed"}};
  for (const auto& [text, precision, scale, expected] : cases) {
    const ParsedDecimal parsed = parse_decimal(text, precision, scale);
    const std::string outcomes[] = {text_of(format_decimal, parsed.unscaled, scale), "malformed",
                                    "overflow"};
    EXPECT_EQ(outcomes[static_cast<int>(parsed.status)], expected) << text;
  }
}

TEST(Decimal, Rescales) {
  EXPECT_TRUE(rescale_decimal(-125, 2, 3, 1) == -13);
  EXPECT_TRUE(rescale_decimal(12, 0, 4, 2) == 1200);
  EXPECT_TRUE(rescale_decimal(power_of_ten(38) - 1, 38, 1, 0) == 1);
  EXPECT_FALSE(rescale_decimal(12, 0, 3, 2));
  EXPECT_FALSE(rescale_decimal(995, 1, 2, 0));
}

TEST(Decimal, StripsZerosAsJavaDoes) {
  const std::tuple<int, int, const char*> cases[] = {
      {1050, 2, "10.5"}, {980000, 2, "9.8E+3"}, {120, 0, "1.2E+2"},
      {-10, 0, "-1E+1"}, {1, 8, "1E-8"},        {1, 6, "0.000001"},
      {12, 8, "1.2E-7"}, {0, 4, "0"},           {700, 2, "7"}};
  for (const auto& [unscaled, scale, expected] : cases)
    EXPECT_EQ(text_of(format_decimal_stripped, unscaled, scale), expected);
}

TEST(Decimal, ReadsTwosComplement) {
  EXPECT_TRUE(integer_from_big_endian("\xFF\x7F") == -129);
  EXPECT_TRUE(integer_from_big_endian(std::string(20, '\xFF')) == -1);
  EXPECT_TRUE(integer_from_big_endian(std::string(20, '\0') + "\x80") == 128);
  EXPECT_FALSE(integer_from_big_endian(std::string(1, '\0') + std::string(16, '\x80')));
}

TEST(NumberText, HasJavasLayout) {
  const std::pair<double, const char*> cases[] = {
      {9800, "9800.0"},     {0.001, "0.001"},        {1e7, "1.0E7"},       {9999999.5, "9999999.5"},
      {-1.5e-4, "-1.5E-4"}, {-0.0, "-0.0"},          {5e-324, "4.9E-324"}, {2e23, "2.0E23"},
      {NAN, "NaN"},         {-INFINITY, "-Infinity"}};
  for (const auto& [number, expected] : cases) EXPECT_EQ(text_of(format_double, number), expected);
  EXPECT_EQ(text_of(format_float, 0.1F), "0.1");
  EXPECT_EQ(text_of(format_float, 3.4e38F), "3.4E38");
}

TEST(NumberText, ShortDecimalsAndTheirNeighboursAreShortest) {
  std::mt19937_64 random(2);
  for (int i = 0; i < 50'000; ++i) {
    const auto digits = static_cast<double>(random() >> (24 + random() % 40));
    const double decimal = (i % 2 == 0 ? digits : -digits) / std::pow(10.0, random() % 7);
    for (const double number : {decimal, std::nextafter(decimal, 0), decimal * (1 + 1e-15)}) {
      if (std::abs(number) < 1e-3 || std::abs(number) >= 1e7) continue;
      const std::string shortest = fmt::format("{}", number);
      ASSERT_EQ(text_of(format_double, number),
                number == std::trunc(number) ? shortest + ".0" : shortest);
    }
  }
}

TEST(NumberText, ReadsBackExactly) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 20'000; ++i) {
    const auto number = std::bit_cast<double>(random());
    if (std::isnan(number)) continue;
    ASSERT_EQ(parse_double(text_of(format_double, number)), number);
  }
  EXPECT_EQ(parse_double("-1e999"), -INFINITY);
  EXPECT_EQ(parse_float("1e-99"), 0);
  for (const char* bad : {"", "-", ".", "inf", "nan", "1e", "+-1", "0x10", " 1"})
    EXPECT_FALSE(parse_double(bad)) << bad;
}

TEST(BinaryText, RoundTripsAndRefusesDamage) {
  for (const auto& [bytes, encoded] :
       {std::pair("", ""), {"f", "Zg=="}, {"fo", "Zm8="}, {"\xFB\xFF\xFE", "+//+"}}) {
    EXPECT_EQ(text_of(encode_base64, bytes), encoded);
    EXPECT_EQ(text_of(decode_base64, encoded), bytes);
  }
  EXPECT_EQ(text_of(encode_hex, "\x01\xAB"), "01ab");
  EXPECT_EQ(text_of(decode_hex, "01aB"), "\x01\xAB");
  ByteBuffer out;
  for (const char* bad : {"Z", "Zg=", "Z===", "Zm9v!A==", "Zg==Zg=="})
    EXPECT_FALSE(decode_base64(out, bad)) << bad;
  EXPECT_FALSE(decode_hex(out, "abc") || decode_hex(out, "00zz"));
  EXPECT_TRUE(out.empty());
  EXPECT_TRUE(is_valid_utf8("é😀"));
  EXPECT_FALSE(is_valid_utf8("\xED\xA0\x80"));
}

TEST(Temporal, AgreesWithTheStandardCalendar) {
  for (int days = -1'000'000; days < 3'000'000; days += 97) {
    const std::chrono::year_month_day expected{std::chrono::sys_days(std::chrono::days(days))};
    const CivilDate date = date_from_days(days);
    ASSERT_EQ(expected, std::chrono::year(date.year) / date.month / date.day);
    ASSERT_EQ(parse_date(text_of(format_date, days)), days);
  }
  for (const char* bad : {"1900-02-29", "2024-04-31", "2024-13-01", "24-01-01", "2024-01-01 "})
    EXPECT_FALSE(parse_date(bad)) << bad;
}

TEST(Temporal, ReadsAndWritesTimestamps) {
  const std::tuple<const char*, int, const char*> cases[] = {
      {"2020-07-30 10:08:22.120", kFractionTrimmed, "2020-07-30 10:08:22.12"},
      {"2020-07-30T10:08:22.12Z", kFractionJava, "2020-07-30 10:08:22.120"},
      {"2020-07-30 10:08", kFractionJava, "2020-07-30 10:08"},
      {"2020-07-30", 2, "2020-07-30 00:00:00.00"},
      {"1969-12-31 23:59:59.9999999999", 9, "1969-12-31 23:59:59.999999999"},
      {"2020-01-01 00:00:00-0330", 0, "2020-01-01 03:30:00"},
      {"1900-01-01 06:00:00 +05:53:28", 0, "1900-01-01 00:06:32"},
      {"+12345-01-01 00:00:00+05", 0, "+12344-12-31 19:00:00"},
      {"-0001-01-01 00:00:00", 0, "-0001-01-01 00:00:00"}};
  for (const auto& [text, digits, expected] : cases)
    EXPECT_EQ(text_of(format_timestamp, parse_timestamp(text).value().utc(), ' ', digits),
              expected);
  for (const char* bad :
       {"2020-01-01 24:00:00", "2020-01-01 10", "2020-01-01 10:00:00+", "2020-01-01 10:00:00Zx"})
    EXPECT_FALSE(parse_timestamp(bad)) << bad;
  EXPECT_TRUE(truncate_fraction(-1, 3) == -kNanosPerMilli);
}

TEST(TimeZone, ResolvesGapsAndOverlapsAsJavaDoes) {
  const auto instant = [](const char* zone, const char* text) {
    const Int128 wall_clock = parse_timestamp(text).value().wall_clock;
    return text_of(format_timestamp, TimeZone::find(zone).value().to_instant(wall_clock), ' ',
                   kFractionJava);
  };
  EXPECT_EQ(instant("America/New_York", "2024-03-10 02:30"), "2024-03-10 07:30");
  EXPECT_EQ(instant("America/New_York", "2024-11-03 01:30"), "2024-11-03 05:30");
  EXPECT_EQ(instant("GMT+08:00", "1960-01-01 08:00:00.5"), "1960-01-01 00:00:00.500");
  EXPECT_EQ(instant("-03:30", "2024-01-01 00:00"), "2024-01-01 03:30");
  for (const char* bad : {"", "Mars/Olympus", "UTC+99", "/usr/share/zoneinfo/UTC", "Etc/../UTC"})
    EXPECT_FALSE(TimeZone::find(bad)) << bad;
}

}  // namespace
}  // namespace millrace
