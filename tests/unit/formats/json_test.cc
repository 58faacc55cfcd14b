#include <gmock/gmock.h>

#include <random>

#include "formats/harness.h"

namespace millrace {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const Type kPoint = Type::row({{"x", Type::integer()}, {"y", Type::string()}});
const Schema kProduct = {{"id", Type::integer()}, {"name", Type::string()}};

struct ValueCase {
  Type type;
  std::string json;
  std::string expected;
};

Strings read_value(const Type& type, const std::string& json) {
  return decode_values(make_table({{"v", type}}, {{"format", "json"}}),
                       {R"({"v": )" + json + " }"});
}

TEST(Json, ReadsValues) {
  const ValueCase cases[] = {
      {Type::integer(), "-2147483648", "-2147483648"},
      {Type::integer(), R"(" 12 ")", "12"},
      {Type::integer(), "1.9", "1"},
      {Type::bigint(), "1e3", "1000"},
      {Type::boolean(), R"("TRUE")", "true"},
      {Type::boolean(), "1", "true"},
      {Type::decimal(5, 2), "1.005", "1.01"},
      {Type::decimal(38, 1), R"("1234567890123456789012345678901234567.8")",
       "1234567890123456789012345678901234567.8"},
      {Type::real(), "1", "1.0"},
      {Type::string(), "1.50", R"("1.50")"},
      {Type::string(), R"("a\"\u00e9\n")", R"("a\"é\n")"},
      {Type::string(), R"({"a": [1, "b c"]})", R"("{\"a\":[1,\"b c\"]}")"},
      {Type::string(), "null", "null"},
      {Type::bytes(), R"("aGk=")", R"("aGk=")"},
      {Type::date(), R"("2020-01-02")", R"("2020-01-02")"},
      {Type::time(0), R"("10:00:00.5")", R"("10:00:00")"},
      {Type::timestamp(3), R"("2020-07-30T10:08:22.12")", R"("2020-07-30 10:08:22.12")"},
      {Type::timestamp_ltz(3), R"("2020-07-30 10:08:22+02:00")", R"("2020-07-30 08:08:22Z")"},
      {Type::array(Type::integer()), "[1, null]", "[1,null]"},
      {Type::map(Type::string(), Type::integer()), R"({"b":1,"a":2,"b":3})", R"({"a":2,"b":3})"},
      {kPoint, R"({"z": {"x": 9}, "y": "a", "x": 1})", R"({"x":1,"y":"a"})"},
      {Type::array(kPoint), R"([{"x": 1}, {"y": "b"}])",
       R"([{"x":1,"y":null},{"x":null,"y":"b"}])"},
  };
  for (const auto& [type, json, expected] : cases) {
    EXPECT_THAT(read_value(type, json), ElementsAre("+" + expected)) << json;
  }
}

TEST(Json, NamesTheFieldOfABadValue) {
  const ValueCase cases[] = {
      {Type::integer(), "2147483648", R"("v" holds 2147483648, which cannot be read as INT)"},
      {Type::bigint(), "9223372036854775808", R"("v" holds)"},
      {Type::integer(), "12abc", R"("v" holds)"},
      {Type::integer(), "12\x01", R"("v" holds)"},
      {Type::string(), "nope", R"("v" holds)"},
      {Type::decimal(3, 2), "10", R"("v" holds)"},
      {Type::boolean(), R"("yes")", R"("v" holds)"},
      {Type::date(), R"("2021-02-30")", R"("v" holds)"},
      {Type::timestamp(3), "1700000000000", "TO_TIMESTAMP_LTZ"},
      {Type::timestamp(3), R"("2020-07-30 10:08:22+02:00")", "as TIMESTAMP_LTZ"},
      {Type::timestamp_ltz(3), R"("2020-07-30 10:08:22")", "no offset"},
      {Type::array(kPoint), R"([{"x": []}])", R"("v[].x" holds an array)"},
  };
  for (const auto& [type, json, expected] : cases) {
    EXPECT_THAT(read_value(type, json), ElementsAre(HasSubstr(expected))) << json;
  }
}

TEST(Json, FindsFieldsInAnyOrderAndSpelling) {
  EXPECT_THAT(decode_values(make_table(kProduct, {{"format", "json"}}),
                            {R"({"id":1,"name":"a"})", R"({"name":"b","\u0069d":2})",
                             R"({"idx":7,"id":0,"id":3})", R"([{"id":4},{"id":5}])", "  "}),
              ElementsAre(R"(+1,"a")", R"(+2,"b")", "+3,null", "+4,null", "+5,null"));
}

TEST(Json, RefusesWhatIsNotOneObject) {
  for (const char* json : {R"({"id":1)", R"({"id":1}{"id":2})", R"({"id":1},)", R"({"id" 1})", "7",
                           "null", R"([{"id":1},2])", "{\"name\":\"\xff\"}", R"({"id":1,})"}) {
    EXPECT_THAT(decode_values(make_table(kProduct, {{"format", "json"}}), {json}),
                ElementsAre(HasSubstr("undecodable: It is not")))
        << json;
  }
}

TEST(Json, IgnoringErrorsNullsAFieldOrSkipsAMessage) {
  const auto table =
      make_table(kProduct, {{"format", "json"}, {"json.ignore-parse-errors", "true"}});
  EXPECT_THAT(decode_values(table, {R"({"id":"x","name":"a"})", "{", R"({"id":2})"}),
              ElementsAre(R"(+null,"a")", "+2,null"));
}

TEST(Json, CanFailOnAMissingField) {
  const auto table =
      make_table(kProduct, {{"format", "json"}, {"json.fail-on-missing-field", "true"}});
  EXPECT_THAT(decode_values(table, {R"({"id":1,"name":null})", R"({"id":2})"}),
              ElementsAre("+1,null", HasSubstr(R"("name" is missing)")));
}

TEST(Json, ALongRunOfFailuresStops) {
  Strings messages(1999, "{");
  messages[998] = "{}";
  const Strings shown = decode_values(make_table(kProduct, {{"format", "json"}}), messages);
  EXPECT_EQ(shown.size(), 2000);
  EXPECT_THAT(shown.back(), HasSubstr("1000 messages in a row"));
}

TEST(Json, DoesNotDecodeUnusedColumns) {
  TableSpec table = make_table(kProduct, {{"format", "json"}});
  table.columns[0].used = false;
  EXPECT_THAT(decode_values(table, {R"({"id":"x","name":"a"})"}), ElementsAre(R"(+null,"a")"));
}

const Strings kHistory = {
    R"({"before":null,"after":{"id":1,"name":"a"},"op":"r"})",
    R"({"op":"u","after":{"id":2,"name":"b"},"before":{"id":1,"name":"a"}})",
    R"({"op":"m","message":{}})",
    R"({"before":{"id":2,"name":"b"},"after":null,"op":"d"})",
    R"({"schema":null,"payload":null})",
    R"({"before":null,"after":null,"op":"t"})",
};

TEST(DebeziumJson, GivesWholeRowsWithoutAKey) {
  EXPECT_THAT(decode_values(make_table(kProduct, {{"format", "debezium-json"}}), kHistory),
              ElementsAre(R"(+1,"a")", R"(-1,"a")", R"(+2,"b")", R"(-2,"b")", "truncate"));
}

TEST(DebeziumJson, GivesUpsertsWithAKey) {
  EXPECT_THAT(decode_values(make_table(kProduct, {{"format", "debezium-json"}}, {0}), kHistory),
              ElementsAre(R"(upsert 1,"a")", R"(upsert 2,"b" was 1)", "delete 2", "truncate"));
}

TEST(DebeziumJson, NeedsBeforeOnlyWithoutAKey) {
  const Strings update = {
      R"({"before":null,"after":{"id":1,"name":"__debezium_unavailable_value"},"op":"u"})"};
  EXPECT_THAT(decode_values(make_table(kProduct, {{"format", "debezium-json"}}, {0}), update),
              ElementsAre("upsert 1,~"));
  EXPECT_THAT(decode_values(make_table(kProduct, {{"format", "debezium-json"}}), update),
              ElementsAre(AllOf(HasSubstr("PRIMARY KEY"), HasSubstr("REPLICA IDENTITY FULL"))));
}

TEST(DebeziumJson, ADeleteWithoutBeforeIsNamedByItsMessageKey) {
  const char* nameless = R"({"before":null,"after":null,"op":"d"})";
  EXPECT_THAT(decode_all(make_table(kProduct, {{"format", "debezium-json"}}, {0}),
                         {{R"({"id":7})", nameless},
                          {R"({"id":7})", std::nullopt},
                          {R"({"schema":{"type":"struct"},"payload":{"id":8}})", nameless},
                          {std::nullopt, nameless}},
                         true),
              ElementsAre("delete 7", "delete 8", HasSubstr("does not say which row")));
}

std::string bare(const std::string& json) { return R"({"after":{"v":)" + json + R"(},"op":"c"})"; }

std::string schema_of(const std::string& field) {
  return R"({"type":"struct","fields":[{"field":"after","fields":[{"field":"v",)" + field + "}]}]}";
}

std::string wrapped(const std::string& field, const std::string& json) {
  return R"({"schema":)" + schema_of(field) + R"(,"payload":)" + bare(json) + "}";
}

std::string decimal_schema(int scale) {
  return R"("name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":")" +
         std::to_string(scale) + "\"}";
}

Strings read_debezium(const Type& type, const Strings& messages) {
  return decode_values(make_table({{"v", type}}, {{"format", "debezium-json"}}), messages);
}

TEST(DebeziumJson, DecodesByTheSchema) {
  const auto named = [](const std::string& name) {
    return R"("name":"io.debezium.time.)" + name + '"';
  };
  const ValueCase cases[] = {
      {Type::decimal(10, 2), wrapped(decimal_schema(2), R"("DvQg")"), "9800.00"},
      {Type::decimal(10, 2), wrapped(decimal_schema(2), R"("/w==")"), "-0.01"},
      {Type::decimal(10, 2), wrapped(decimal_schema(-2), R"("AQ==")"), "100.00"},
      {Type::decimal(10, 2), wrapped(decimal_schema(2), "12.5"), "12.50"},
      {Type::real(), wrapped(decimal_schema(2), R"("DvQg")"), "9800.0"},
      {Type::string(), wrapped(decimal_schema(2), R"("DvQg")"), R"("9800.00")"},
      {Type::bigint(), wrapped(decimal_schema(0), R"("1234")"), "-2658824"},
      {Type::bigint(), wrapped(R"("type":"string")", R"("1234")"), "1234"},
      {Type::decimal(10, 2), bare(R"({"scale":2,"value":"DvQg"})"), "9800.00"},
      {Type::array(Type::real()), wrapped(R"("items":{)" + decimal_schema(1) + "}", R"(["AQ=="])"),
       "[0.1]"},
      {Type::date(), bare("18460"), R"("2020-07-17")"},
      {Type::time(0), wrapped(named("MicroTime"), "64822000000"), R"("18:00:22")"},
      {Type::timestamp(6), wrapped(named("MicroTimestamp"), "-1"),
       R"("1969-12-31 23:59:59.999999")"},
      {Type::timestamp(3), wrapped(named("Timestamp"), "1595008822123"),
       R"("2020-07-17 18:00:22.123")"},
      {Type::string(), wrapped(named("MicroTimestamp"), "15"), R"("15")"},
  };
  for (const auto& [type, message, expected] : cases) {
    EXPECT_THAT(read_debezium(type, {message, message}),
                ElementsAre("+" + expected, "+" + expected))
        << message;
  }
}

TEST(DebeziumJson, FollowsChangesOfTheSchemaAndItsPlace) {
  const std::string two = wrapped(decimal_schema(2), R"("AQ==")");
  const std::string trailing = two.substr(0, two.size() - 1) + R"(,"more":{}})";
  const std::string reversed = R"({"payload": )" + bare(R"("AQ==")") + R"(, "schema": )" +
                               schema_of(decimal_schema(3)) + "}";
  EXPECT_THAT(read_debezium(Type::real(), {two, wrapped(decimal_schema(1), R"("AQ==")"), two,
                                           trailing, reversed, two, bare(R"("AQ==")")}),
              ElementsAre("+0.01", "+0.1", "+0.01", "+0.01", "+0.001", "+0.01",
                          HasSubstr("decimal.handling.mode")));
}

TEST(DebeziumJson, NeverGuessesAUnitOrAnInfinity) {
  EXPECT_THAT(read_debezium(Type::timestamp(3), {bare("1595008822123")}),
              ElementsAre(HasSubstr("schemas.enable")));
  EXPECT_THAT(read_debezium(
                  Type::timestamp(6),
                  {wrapped(R"("name":"io.debezium.time.MicroTimestamp")", "9223372036825200000")}),
              ElementsAre(HasSubstr("cannot be read as")));
}

TEST(DebeziumJson, DamagedMessagesLeaveTheDecoderSound) {
  const std::string good = wrapped(R"("fields":[{"field":"x",)" + decimal_schema(0) + "}]",
                                   R"({"x":"AQ==","z":[{"a":1}],"y":{"k":["\u00e9",null]}})");
  const auto table = make_table({{"v", kPoint}}, {{"format", "debezium-json"},
                                                  {"debezium-json.ignore-parse-errors", "true"}});
  std::mt19937 random(1);
  Strings messages;
  for (int round = 0; round < 5000; ++round) {
    std::string damaged = good;
    const std::string_view letters = R"({}[]":,\ n1)";
    for (int edit = 0; edit <= round % 3; ++edit) {
      damaged.replace(random() % damaged.size(), random() % 3, random() % 2,
                      letters[random() % letters.size()]);
    }
    messages.push_back(damaged);
    if (round % 2 == 0) messages.push_back(good);
  }
  messages.push_back(good);
  EXPECT_EQ(decode_values(table, messages).back(), decode_values(table, {good}).at(0));
}

}  // namespace
}  // namespace millrace
