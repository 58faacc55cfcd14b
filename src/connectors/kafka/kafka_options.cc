#include "connectors/kafka/kafka_options.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/text.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;

std::vector<std::size_t> read_key_fields(OptionReader& options, const TableSpec& table) {
  std::vector<std::string> names;
  for (const ColumnSpec& column : table.columns) {
    names.push_back(column.metadata_key.empty() ? column.name : "");
  }
  std::vector<std::size_t> columns;
  for (const std::string& name : split_list(options.required("key.fields"), ';')) {
    columns.push_back(std::ranges::find(names, name) - names.begin());
    if (columns.back() < names.size()) continue;
    const std::string hint = suggest(name, names);
    throw options.error("key.fields", fmt::format("The table has no physical column \"{}\".", name),
                        hint.empty() ? "Separate the names with semicolons." : hint);
  }
  if (columns.empty())
    throw options.error("key.fields", "The option 'key.fields' names no column.");
  return columns;
}

void read_key(OptionReader& options, const TableSpec& table, TableFormat& format) {
  format.key_prefix = options.text("key.fields-prefix", "");
  format.key_only_in_key = options.choice("value.fields-include", {"ALL", "EXCEPT_KEY"}) != "ALL";
  if (!format.upsert && !options.text("key.format") && !options.text("key.fields")) return;
  format.key = read_format(options, "key.format");
  if (format.key->is_changelog()) {
    throw options.error("key.format", "A key cannot have a change log's format.",
                        "Use a format such as 'json'.");
  }
  format.key_columns = format.upsert ? table.primary_key : read_key_fields(options, table);
  for (const std::size_t column : format.key_columns) {
    if (table.columns[column].name.starts_with(format.key_prefix)) continue;
    throw options.error(
        "key.fields-prefix",
        fmt::format("The key's column \"{}\" lacks the prefix.", table.columns[column].name));
  }
}

TableFormat read_table_format(OptionReader& options, const TableSpec& table) {
  TableFormat format{.upsert = table.connector == "upsert-kafka",
                     .has_message_keys = true,
                     .metadata = {{"topic", Type::string()},
                                  {"partition", Type::integer()},
                                  {"offset", Type::bigint()},
                                  {"timestamp", Type::timestamp_ltz(3)},
                                  {"timestamp-type", Type::string()},
                                  {"leader-epoch", Type::integer()},
                                  {"headers", Type::map(Type::string(), Type::bytes())}},
                     .value_metadata_prefix = "value."};
  const bool prefixed = options.text("value.format") || format.upsert;
  if (prefixed && options.text("format")) {
    throw options.error("format", "This table takes 'value.format' in place of 'format'.");
  }
  const char* key = prefixed ? "value.format" : "format";
  format.value = read_format(options, key);
  if (format.upsert && format.value->is_changelog()) {
    throw options.error(key, "upsert-kafka cannot have a change log's format.",
                        "Use the connector 'kafka', or a format such as 'json'.");
  }
  if (format.upsert && table.primary_key.empty()) {
    throw script_error(table.location, "An upsert-kafka table needs a PRIMARY KEY.",
                       "Declare the columns of the messages' keys as one.");
  }
  if (!format.upsert && !format.value->is_changelog() && !table.primary_key.empty()) {
    throw options.error(key, "This format only adds rows, so it cannot keep a PRIMARY KEY unique.",
                        "Remove the key, or use the connector 'upsert-kafka'.");
  }
  format.allows_incomplete_log = options.flag("scan.allow-incomplete-log", false);
  read_key(options, table, format);
  return format;
}

std::map<int, std::int64_t> read_specific_offsets(OptionReader& options, const std::string& key) {
  static const RE2 kEntry(R"(partition\s*:\s*(\d+)\s*,\s*offset\s*:\s*(\d+))");
  std::map<int, std::int64_t> offsets;
  for (const std::string& entry : split_list(options.required(key), ';')) {
    int partition = 0;
    std::int64_t offset = 0;
    if (!RE2::FullMatch(entry, kEntry, &partition, &offset)) {
      throw options.error(key, fmt::format("Cannot read the offset '{}'.", abbreviate(entry)),
                          "Write 'partition:0,offset:42;partition:1,offset:7'.");
    }
    offsets[partition] = offset;
  }
  return offsets;
}

// `prefix` is "scan.startup." or "scan.bounded.".
OffsetRule read_rule(OptionReader& options, const std::string& prefix, const std::string& mode,
                     bool one_topic) {
  using enum OffsetRule::Kind;
  options.accept({prefix + "timestamp-millis", prefix + "specific-offsets"});
  if (mode == "earliest-offset") return {Earliest};
  if (mode == "latest-offset") return {Latest};
  if (mode == "group-offsets") return {Group};
  if (mode == "timestamp") {
    options.required(prefix + "timestamp-millis");
    return {Timestamp, options.integer(prefix + "timestamp-millis", 0, 0)};
  }
  if (mode != "specific-offsets") return {};
  if (!one_topic) throw options.error(prefix + "mode", "Specific offsets need a single topic.");
  return {.kind = Specific, .offsets = read_specific_offsets(options, prefix + "specific-offsets")};
}

}  // namespace

bool is_topic_name(std::string_view name) {
  static const RE2 kName("[a-zA-Z0-9._-]{1,249}");
  return RE2::FullMatch({name.data(), name.size()}, kName);
}

KafkaOptions::KafkaOptions(const TableSpec& table, OptionReader options)
    : client(options), format(read_table_format(options, table)) {
  read_topics(options);
  read_scan(options);
  read_sink(options);
  options.finish();
}

void KafkaOptions::read_topics(OptionReader& options) {
  pattern = NamePattern(options, "topic-pattern");
  pattern_text = options.text("topic-pattern", "");
  if (pattern.is_set()) {
    if (!options.text("topic")) return;
    throw options.error("topic", "A table has 'topic' or 'topic-pattern', not both.",
                        "Remove one.");
  }
  topics = split_list(options.required("topic"), ';');
  if (topics.empty() || !std::ranges::all_of(topics, is_topic_name)) {
    throw options.error("topic", "A topic's name has only letters, digits, '.', '_' and '-'.",
                        "Separate several with semicolons, or use 'topic-pattern'.");
  }
  std::ranges::sort(topics);
  topics.erase(std::ranges::unique(topics).begin(), topics.end());
}

void KafkaOptions::read_scan(OptionReader& options) {
  const std::string from =
      format.upsert
          ? options.choice("scan.startup.mode", {"earliest-offset"})
          : options.choice("scan.startup.mode", {"group-offsets", "earliest-offset",
                                                 "latest-offset", "timestamp", "specific-offsets"});
  const std::string to = options.choice(
      "scan.bounded.mode",
      {"unbounded", "latest-offset", "group-offsets", "timestamp", "specific-offsets"});
  start_is_default = !options.text("scan.startup.mode");
  start = read_rule(options, "scan.startup.", from, topics.size() == 1);
  stop = read_rule(options, "scan.bounded.", to, topics.size() == 1);
  discovery_interval =
      options.duration("scan.topic-partition-discovery.interval", pattern.is_set() ? 30s : 5s);
  options.accept({"scan.parallelism", "scan.watermark.emit.strategy"});
  options.with_prefix("scan.watermark.alignment.");
  options.duration("scan.watermark.idle-timeout", {});  // The engine applies it.
}

void KafkaOptions::read_sink(OptionReader& options) {
  const std::string name =
      format.upsert ? options.choice("sink.partitioner", {"default"})
                    : options.choice("sink.partitioner", {"default", "fixed", "round-robin"});
  if (name == "fixed") partitioner = Partitioner::Fixed;
  if (name == "round-robin") partitioner = Partitioner::RoundRobin;
  for (const char* key : {"sink.delivery-guarantee", "sink.semantic"}) {
    exactly_once |=
        options.choice(key, {"at-least-once", "exactly-once", "none"}) == "exactly-once";
  }
  transaction_prefix = options.text("sink.transactional-id-prefix", "millrace");
  options.accept({"sink.parallelism", "sink.transaction-naming-strategy",
                  "sink.buffer-flush.max-rows", "sink.buffer-flush.interval"});
}

std::string KafkaOptions::describe() const {
  if (pattern.is_set()) return "Kafka topics matching " + pattern_text;
  return fmt::format("Kafka topic{} {}", topics.size() == 1 ? "" : "s", join(topics, ", "));
}

bool KafkaOptions::includes(std::string_view topic) const {
  return pattern.is_set() ? pattern.matches(topic) : std::ranges::binary_search(topics, topic);
}

}  // namespace millrace
