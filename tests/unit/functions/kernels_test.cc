#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "functions/decimal_arithmetic.h"
#include "functions/evaluate.h"
#include "functions/json_document.h"
#include "functions/like_pattern.h"
#include "functions/regex.h"
#include "functions/registry.h"
#include "types/binary_text.h"
#include "types/decimal.h"
#include "types/row.h"

namespace millrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Value kNull;
const Value kFault = Value::fault("broken");

Value text(std::string_view bytes) { return Value::of_bytes(bytes); }
Value number(Int128 integer) { return Value::of_integer(integer); }
ExpressionPtr literal(std::string_view bytes) { return make_literal(text(bytes), Type::string()); }
ExpressionPtr literal(int integer) { return make_literal(number(integer), Type::integer()); }
ExpressionPtr string_column(std::size_t index) { return make_column(index, Type::string()); }
ExpressionPtr int_column(std::size_t index) { return make_column(index, Type::integer()); }
ExpressionPtr call(std::string_view name, std::vector<ExpressionPtr> arguments) {
  return make_call(name, std::move(arguments), {});
}

std::vector<std::string> run(const ExpressionPtr& expression,
                             const std::vector<std::vector<Value>>& columns) {
  Arena arena;
  std::vector<std::string> results;
  for (const Value& value : evaluate(*expression, columns, columns[0].size(), arena))
    results.push_back(shown(value, expression->type));
  return results;
}

TEST(Kernels, AFaultSpoilsOnlyItsRowAndWinsOverNull) {
  EXPECT_THAT(run(call("/", {int_column(0), int_column(1)}),
                  {{number(6), number(1), kNull, kNull, number(INT32_MIN)},
                   {number(3), number(0), number(0), kFault, number(-1)}}),
              ElementsAre("2", "FAULT", "NULL", "FAULT", "-2147483648"));
}

TEST(Kernels, OperandsThatAreNotNeededMayBeFaults) {
  const ExpressionPtr a = make_column(0, Type::boolean());
  const ExpressionPtr b = make_column(1, Type::boolean());
  const std::vector<std::vector<Value>> rows = {{number(0), number(1), kNull, kFault, kFault},
                                                {kFault, kFault, kFault, number(0), number(1)}};
  EXPECT_THAT(run(call("AND", {a, b}), rows),
              ElementsAre("FALSE", "FAULT", "FAULT", "FALSE", "FAULT"));
  EXPECT_THAT(run(call("OR", {a, b}), rows),
              ElementsAre("FAULT", "TRUE", "FAULT", "FAULT", "TRUE"));
  EXPECT_THAT(run(call("COALESCE", {a, b}), rows),
              ElementsAre("FALSE", "TRUE", "FAULT", "FAULT", "FAULT"));
  EXPECT_THAT(run(call("IF", {a, b, a}), rows),
              ElementsAre("FALSE", "FAULT", "NULL", "FAULT", "FAULT"));
  EXPECT_THAT(run(call("IS NULL", {a}), rows),
              ElementsAre("FALSE", "FALSE", "TRUE", "FAULT", "FAULT"));
}

TEST(Kernels, TryCastForgivesOnlyItsOwnFaults) {
  const std::vector<std::vector<Value>> rows = {{text("7"), text("x"), kFault}};
  EXPECT_THAT(run(make_cast(string_column(0), Type::integer(), CastMode::Try, {}), rows),
              ElementsAre("7", "NULL", "FAULT"));
  Arena arena;
  const ExpressionPtr cast = make_cast(string_column(0), Type::integer(), CastMode::Explicit, {});
  EXPECT_EQ(evaluate(*cast, rows, 3, arena)[1].bytes(), "Cannot cast \"x\" to INT.");
}

TEST(Kernels, NestedCastsKeepRowsApart) {
  const ExpressionPtr pieces = call("SPLIT", {string_column(0), literal(",")});
  EXPECT_THAT(run(make_cast(pieces, Type::array(Type::decimal(3, 1)), CastMode::Explicit, {}),
                  {{text("1,2"), kNull, text(""), text("3,x"), text("4")}}),
              ElementsAre("[1.0, 2.0]", "NULL", "[]", "FAULT", "[4.0]"));
}

TEST(Kernels, InTakesConstantsOrColumns) {
  const std::vector<std::vector<Value>> rows = {{text("a"), text("b"), text("c"), kNull},
                                                {kFault, kNull, text("c"), text("a")}};
  EXPECT_THAT(run(call("IN", {string_column(0), literal("c"), literal("a")}), rows),
              ElementsAre("TRUE", "FALSE", "TRUE", "NULL"));
  EXPECT_THAT(run(call("IN", {string_column(0), string_column(1), literal("a")}), rows),
              ElementsAre("TRUE", "NULL", "TRUE", "NULL"));
}

TEST(Kernels, PatternsMayChangeFromRowToRow) {
  EXPECT_THAT(run(call("REGEXP_SUBSTR", {literal("ab12"), string_column(0)}),
                  {{text("\\d+"), text("("), text("[a-z]+"), text("\\d+")}}),
              ElementsAre("12", "FAULT", "ab", "12"));
  std::vector<std::string> patterns;
  for (int i = 0; i < 600; ++i) patterns.push_back(std::to_string(i) + "%");
  std::vector<Value> column;
  for (const std::string& pattern : patterns) column.push_back(text(pattern));
  const auto results = run(call("LIKE", {literal("599"), string_column(0)}), {column});
  EXPECT_EQ(std::ranges::count(results, "TRUE"), 3);
}

TEST(Kernels, LimitsGiveFaults) {
  EXPECT_THAT(run(call("REPEAT", {literal("ab"), int_column(0)}), {{number(INT32_MAX), number(2)}}),
              ElementsAre("FAULT", "abab"));
  EXPECT_THAT(run(call("LPAD", {literal("a"), int_column(0), literal("b")}), {{number(INT32_MAX)}}),
              ElementsAre("FAULT"));
  const std::string hopeless = std::string(60, 'a') + "!";
  EXPECT_THAT(
      run(call("REGEXP", {string_column(0), literal("^(a+)+$")}), {{text(hopeless), text("a")}}),
      ElementsAre("FAULT", "TRUE"));
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_NE(parse_json(nested(kJsonDepthMax)), nullptr);
  EXPECT_EQ(parse_json(nested(100'000)), nullptr);
}

TEST(Kernels, JsonIsExactlyOneValue) {
  for (const char* bad :
       {"",  " ",  "1 2", "1,2",   "1],[2", "1]", "[1",  "{\"a\" 1}", "[1,]",      "nul", "nullx",
        "-", "1.", "1e",  "1e+-1", "1e 1",  "+1", "\"a", "\"\\x\"",   "{\"a\":1]", "[1}", "1\f"})
    EXPECT_EQ(parse_json(bad), nullptr) << bad;
  EXPECT_EQ(parse_json("[true\v]"), nullptr);
  for (const char* good : {"0", " null\n", "-0.0e-5", "[ ]", "{\"\":{ }}", "[true , false ]"})
    EXPECT_NE(parse_json(good), nullptr) << good;
}

// Calls every function with awkward values of many types: each call is refused or gives a value of
// the type that it declared.
TEST(Kernels, AnyArgumentsAreRefusedOrComputed) {
  ByteBuffer array;
  append_null(array);
  append_bytes(array, "é");
  const std::vector<ExpressionPtr> samples = {
      make_literal({}, {}),
      make_literal({}, Type::string()),
      literal(""),
      literal("é😀%"),
      literal("DAY"),
      literal("$"),
      literal(0),
      literal(-2),
      make_literal(number(INT64_MIN), Type::bigint()),
      make_literal(number(INT64_MAX), Type::bigint()),
      make_literal(number(1 - power_of_ten(38)), Type::decimal(38, 38)),
      make_literal(Value::of_real(NAN), Type::real()),
      make_literal(Value::of_real(-1e308), Type::real()),
      make_literal(number(1), Type::boolean()),
      make_literal(text("\xFF"), Type::bytes()),
      make_literal(number(-800'000), Type::date()),
      make_literal(number(-1), Type::timestamp_ltz(9)),
      make_literal(number(-5), {TypeId::IntervalYearMonth}),
      make_literal(text(array.view()), Type::array(Type::string())),
      make_literal(text(array.view()), Type::map(Type::string(), Type::string()))};
  std::mt19937 random(7);
  int computed = 0;
  for (const FunctionEntry& entry : function_registry().entries()) {
    for (std::size_t round = 0; round < 300; ++round) {
      std::vector<ExpressionPtr> arguments(round == 0 ? 0 : 1 + round % 4);
      for (ExpressionPtr& argument : arguments) argument = samples[random() % samples.size()];
      try {
        const ExpressionPtr bound = call(entry.name, arguments);
        Arena arena;
        const Value value = evaluate(*bound, {}, 1, arena)[0];
        if (!value.is_present()) continue;
        ++computed;
        ASSERT_EQ(static_cast<int>(value.kind()), static_cast<int>(bound->type.storage()))
            << entry.name;
        ASSERT_TRUE(!bound->type.is_string() || is_valid_utf8(value.bytes())) << entry.name;
      } catch (const Error& error) {
        ASSERT_EQ(error.details().blame, Blame::Script) << entry.name;
      }
    }
  }
  EXPECT_GT(computed, 2000);
}

TEST(Kernels, LikeAgreesWithARegularExpression) {
  std::mt19937 random(1);
  const auto pick = [&](std::vector<std::string> alphabet) {
    std::string picked;
    for (auto count = random() % 7; count > 0; --count)
      picked += alphabet[random() % alphabet.size()];
    return picked;
  };
  for (int round = 0; round < 500; ++round) {
    const std::string pattern = pick({"a", "é", "%", "_"});
    const LikePattern like(pattern, "");
    Regex regex(similar_to_regex(pattern, ""));
    for (int i = 0; i < 20; ++i) {
      const std::string subject = pick({"a", "é"});
      ASSERT_EQ(like.matches(subject), regex.find_first(subject)) << subject << " LIKE " << pattern;
    }
  }
}

// Trailing zeros change no value, but push the operation beyond 128 bits.
TEST(DecimalArithmetic, WideAndNarrowPathsAgree) {
  std::mt19937_64 random(3);
  const Int128 zeros = power_of_ten(26);
  for (int round = 0; round < 2000; ++round) {
    const Int128 a = static_cast<std::int32_t>(random());
    const Int128 b = static_cast<std::int16_t>(random()) | 1;
    for (const auto operation :
         {add_decimals, multiply_decimals, divide_decimals, decimal_remainder})
      ASSERT_TRUE(operation(a, b, {0, 4, 12, 2}) ==
                  operation(a * zeros, b * zeros * 10000, {26, 34, 12, 2}));
  }
}

std::string packed_key(const ExpressionPtr& key, const Value& value) {
  Arena arena;
  ByteBuffer packed;
  append_value(packed, evaluate(*key, {{value}}, 1, arena)[0]);
  return std::string(packed.view());
}

TEST(KeyPairs, HaveEqualBytesExactlyForEqualValues) {
  struct Case {
    Type left_type;
    Value left;
    Type right_type;
    Value right;
    bool equal;
  };
  const Case cases[] = {
      {Type::integer(), number(2), Type::decimal(5, 2), number(200), true},
      {Type::integer(), number(2), Type::decimal(5, 2), number(2), false},
      {Type::decimal(38, 0), number(2), Type::decimal(38, 37), number(2 * power_of_ten(37) + 1),
       false},
      {Type::decimal(38, 0), number(2), Type::decimal(38, 37), number(2 * power_of_ten(37)), true},
      {Type::real(), Value::of_real(-0.0), Type::bigint(), number(0), true},
      {Type::date(), number(1), Type::timestamp(3), number(kNanosPerDay), true},
      {Type::string(), text("12"), Type::bigint(), number(12), true},
  };
  for (const Case& c : cases) {
    const auto [left, right] =
        make_key_pair(make_column(0, c.left_type), make_column(0, c.right_type), {});
    EXPECT_EQ(packed_key(left, c.left) == packed_key(right, c.right), c.equal) << &c - cases;
  }
}

TEST(Expressions, PassColumnsOnlyThroughCastsThatKeepBytes) {
  const auto passes = [](const Type& from, const Type& to) {
    return passed_column(*make_cast(make_column(3, from), to, CastMode::Explicit, {})) == 3;
  };
  EXPECT_TRUE(passes(Type::integer(), Type::bigint()));
  EXPECT_TRUE(passes({TypeId::VarChar, 5}, Type::string()));
  EXPECT_TRUE(
      passes(Type::row({{"a", Type::integer()}}), Type::row({{"b", Type::decimal(10, 0)}})));
  EXPECT_FALSE(passes(Type::bigint(), Type::integer()));
  EXPECT_FALSE(passes(Type::string(), {TypeId::VarChar, 5}));
  EXPECT_FALSE(passes(Type::integer(), Type::decimal(12, 2)));
  EXPECT_FALSE(passes(Type::timestamp(6), Type::timestamp(3)));
}

TEST(Expressions, SubstitutionFoldsConstantsAndTracksDeterminism) {
  const ExpressionPtr sum = call("+", {int_column(0), literal(1)});
  const auto with = [&](const ExpressionPtr& column) {
    return substitute_columns(sum, [&](const Expression&) { return column; });
  };
  EXPECT_TRUE(same_expression(*with(literal(2)), *literal(3)));
  EXPECT_TRUE(with(int_column(1))->deterministic);
  EXPECT_FALSE(with(call("RAND_INTEGER", {literal(9)}))->deterministic);
  EXPECT_FALSE(call("UNIX_TIMESTAMP", {})->deterministic);
}

TEST(Expressions, TextShowsTheTimeZoneWhereItMatters) {
  const CallContext paris{*TimeZone::find("Europe/Paris")};
  const auto text_of = [&](const Type& type) {
    return to_string(*make_call("HOUR", {make_column(0, type)}, paris), {{"ts", type}});
  };
  EXPECT_THAT(text_of(Type::timestamp_ltz(3)), HasSubstr("Europe/Paris"));
  EXPECT_EQ(text_of(Type::timestamp(3)), "HOUR('HOUR', ts)");
}

}  // namespace
}  // namespace millrace
