#include "types/json_writer.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/error.h"
#include "types/temporal.h"

namespace millrace {
namespace {

std::string json_of(const Value& value, const Type& type, const JsonStyle& style = {}) {
  ByteBuffer out;
  const std::string_view problem = JsonWriter(type, style).write(out, value);
  return problem.empty() ? std::string(out.view()) : "problem";
}

std::string pack(std::initializer_list<Value> values) {
  ByteBuffer out;
  for (const Value& value : values) append_value(out, value);
  return std::string(out.view());
}

TEST(JsonWriter, WritesScalarsAsFlinkDoes) {
  const Value time = Value::of_integer(10 * kNanosPerHour + 120 * kNanosPerMilli);
  EXPECT_EQ(json_of(time, Type::time(3)), R"("10:00:00")");
  EXPECT_EQ(json_of(time, Type::timestamp(6)), R"("1970-01-01 10:00:00.12")");
  EXPECT_EQ(json_of(time, Type::timestamp_ltz(3), {.iso_timestamps = true}),
            R"("1970-01-01T10:00:00.12Z")");
  EXPECT_EQ(json_of(time, {TypeId::IntervalDayTime}), "36000120");
  EXPECT_EQ(json_of(Value::of_integer(980000), Type::decimal(8, 2)), "9.8E+3");
  EXPECT_EQ(json_of(Value::of_integer(980000), Type::decimal(8, 2), {.plain_decimals = true}),
            "9800.00");
  EXPECT_EQ(json_of(Value::of_real(0.1F), {TypeId::Float}), "0.1");
  EXPECT_EQ(json_of(Value::of_real(NAN), Type::real()), R"("NaN")");
  EXPECT_EQ(json_of(Value::of_bytes("hi"), Type::bytes()), R"("aGk=")");
}

TEST(JsonWriter, EscapesAtEveryPosition) {
  const std::pair<std::string, std::string> cases[] = {{"\"", "\\\""},
                                                       {"\\", "\\\\"},
                                                       {"\n", "\\n"},
                                                       {"\x1F", "\\u001F"},
                                                       {std::string(1, 0), "\\u0000"},
                                                       {"😀", "\\uD83D\\uDE00"},
                                                       {"/é\x7F！", "/é\x7F！"}};
  for (const auto& [raw, escaped] : cases) {
    for (std::size_t before = 0; before < 20; ++before) {
      const std::string start(before, 'x');
      for (std::size_t after = 0; after < 20; ++after) {
        const std::string end(after, 'y');
        ASSERT_EQ(json_of(Value::of_bytes(start + raw + end), Type::string()),
                  '"' + start + escaped + end + '"');
      }
    }
  }
}

TEST(JsonWriter, WritesNestedValues) {
  const Type type = Type::row({{"z", Type::array(Type::integer())},
                               {"n", Type::string()},
                               {"m", Type::map(Type::string(), Type::integer())}});
  const Value one = Value::of_integer(1);
  const std::string array = pack({one, {}});
  const std::string map = pack({Value::of_bytes("b"), {}, Value::of_bytes("a"), one});
  const std::string row = pack({Value::of_bytes(array), {}, Value::of_bytes(map)});
  EXPECT_EQ(json_of(Value::of_bytes(row), type), R"({"z":[1,null],"n":null,"m":{"b":null,"a":1}})");
  EXPECT_EQ(json_of(Value::of_bytes(row), type, {.omit_null_fields = true, .sort_keys = true}),
            R"({"m":{"a":1,"b":null},"z":[1,null]})");
  EXPECT_EQ(json_of(Value::of_bytes(pack({{}, {}, {}})), type, {.omit_null_fields = true}), "{}");
  EXPECT_EQ(json_of(Value::of_bytes(pack({{}, Value::fault("broken"), {}})), type), "problem");
}

TEST(JsonWriter, HandlesKeysThatJsonCannotHold) {
  const Type type = Type::map(Type::string(), Type::integer());
  const std::string entries = pack({{}, Value::of_integer(1)});
  const Value map = Value::of_bytes(entries);
  EXPECT_EQ(json_of(map, type), "problem");
  EXPECT_EQ(json_of(map, type, {.null_map_key = JsonStyle::NullMapKey::Drop}), "{}");
  EXPECT_EQ(json_of(map, type, {.null_map_key = JsonStyle::NullMapKey::Literal}), R"({"null":1})");
  EXPECT_THROW(JsonWriter(Type::multiset(Type::integer()), {}), Error);
}

}  // namespace
}  // namespace millrace
