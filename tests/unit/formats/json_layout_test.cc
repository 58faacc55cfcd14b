// A message must read the same after others of its layout as it does alone, when it is parsed.

#include <gtest/gtest.h>

#include <random>

#include "formats/harness.h"
#include "formats/json/json_layout.h"

namespace millrace {
namespace {

TEST(JsonLayout, MatchesOnlyMessagesThatDifferInScalars) {
  const std::string example = R"({"op":"c","id":1,"at":5,"v":"a"})" + std::string(64, ' ');
  const std::string_view text = std::string_view(example).substr(0, example.size() - 64);
  const std::string_view wanted[] = {text.substr(15, 1), text.substr(28, 3)};
  const std::string_view pinned[] = {text.substr(6, 3)};
  JsonLayout layout = JsonLayout::of(text, wanted, pinned).value();
  const auto match = [&](const std::string& json) -> std::string {
    const std::string padded = json + std::string(64, '"');
    const std::string_view message(padded.data(), json.size());
    std::string_view found[2];
    const bool tight = layout.matches(message, found);
    if (!tight && !layout.matches_loosely(message, found)) return "no";
    return std::string(tight ? "" : "loosely ").append(found[0]).append(found[1]);
  };
  EXPECT_EQ(match(R"({"op":"c","id":null,"at":5,"v":"é,}"})"), R"(null"é,}")");
  EXPECT_EQ(match(R"({"op":"c","id":2,"at":"x","v":-1e+5})"), "loosely 2-1e+5");
  EXPECT_EQ(match(R"({"op":"c","id":2,"at":7,"v":""})"), R"(2"")");
  for (const char* other :
       {R"({"op":"d","id":1,"at":5,"v":"a"})", R"({"op":"c","id":[],"at":5,"v":"a"})",
        R"({"op":"c","id":1,"at":5,"v":"\n"})", R"({"op":"c","id":1,"at":5,"v":"a})",
        "{\"op\":\"c\",\"id\":1,\"at\":5,\"v\":\"\xFF\"}", R"({"op":"c","id":1,"at":5,"v":"a"}})"})
    EXPECT_EQ(match(other), "no") << other;
}

struct Sample {
  std::string format;
  std::string message;  // Each # becomes a value.
};

std::string fill(const std::string& pattern, std::mt19937& random, unsigned oddity) {
  static const Strings kValues = {
      "1",    "\"2\"", "null",  "-3.5e1",    "\"é\"",      "true",
      "\"\"", "[1]",   "{}",    R"("a\"b")", "\"\xC3\"",   "\"\t\"",
      "nul",  "1 2",   "\"u\"", "",          R"({"x":4})", R"("__debezium_unavailable_value")"};
  std::string message;
  for (const char letter : pattern) {
    if (letter != '#') {
      const bool damaged = oddity > 1 && random() % pattern.size() == 0;
      message.push_back(damaged ? "\"{}[],: d1\\"[random() % 11] : letter);
    } else {
      message += kValues[random() % (oddity > 0 && random() % 4 == 0 ? kValues.size() : 2)];
    }
  }
  return message;
}

// With the bytes that show_events() leaves out.
Strings read_last(const TableSpec& table, bool has_keys, const Strings& messages) {
  OptionReader options(table.options);
  TableDecoder decoder(table,
                       {.value = read_format(options, "format"), .has_message_keys = has_keys}, {});
  Strings shown;
  for (const std::string& message : messages) {
    EventList list;
    try {
      decoder.decode({.key = "key", .value = message}, TestOrigin(), list);
      shown = show_events(table, list);
      for (const Event& event : list.events) shown.emplace_back(list.view(event.extra));
    } catch (const Error& error) {
      shown = {error.what()};
    }
  }
  return shown;
}

TEST(JsonLayout, GivesWhatParsingGives) {
  const Sample samples[] = {
      {"json", R"({"id": #, "skip": [#, {"a": #}], "p": {"y": #, "z": #, "x": #}, "v": #})"},
      {"json", R"([{"id":#,"v":#,"v":#},{"id":#,"p":null}])"},
      {"debezium-json", R"({"before":null,"after":{"id":#,"o":#,"v":#},"s":{"l":#},"op":"c"})"},
      {"debezium-json", R"({"before":{"id":#,"v":#},"after":{"id":#,"v":#},"op":"u","t":#})"},
      {"canal-json", R"({"data":[{"id":#,"v":#}],"old":[{"v":#}],"table":"t","type":"UPDATE"})"},
      {"maxwell-json", R"({"type":"delete","ts":#,"data":{"id":#,"v":#},"old":null})"},
  };
  const Schema columns = {{"id", Type::integer()},
                          {"v", Type::string()},
                          {"p", Type::row({{"x", Type::integer()}, {"y", Type::string()}})}};
  std::mt19937 random(1);
  for (const auto& [format, pattern] : samples) {
    for (unsigned round = 0; round < 600; ++round) {
      const TableSpec table =
          make_table(columns, {{"format", format}}, std::vector<std::size_t>(round % 2, 0));
      const bool has_keys = round % 4 == 0;
      const std::string last = fill(pattern, random, round % 3);
      const Strings all = {fill(pattern, random, 0), fill(pattern, random, round % 5), last};
      ASSERT_EQ(read_last(table, has_keys, all), read_last(table, has_keys, {last})) << last;
    }
  }
}

}  // namespace
}  // namespace millrace
