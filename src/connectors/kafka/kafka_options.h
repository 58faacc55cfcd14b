#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "connectors/kafka/client_properties.h"
#include "formats/name_pattern.h"
#include "formats/table_decoder.h"
#include "plan/table_spec.h"

namespace millrace {

// Where reading starts or stops.
struct OffsetRule {
  enum class Kind { None, Earliest, Latest, Group, Timestamp, Specific };

  Kind kind = Kind::None;
  std::int64_t timestamp_ms = 0;
  std::map<int, std::int64_t> offsets;  // By partition.
};

// The places of the entries of TableFormat::metadata.
enum class KafkaMetadata {
  Topic,
  Partition,
  Offset,
  Timestamp,
  TimestampType,
  LeaderEpoch,
  Headers,
  Count
};

bool is_topic_name(std::string_view name);

// One table may be both read and written, so both sides know all options.
struct KafkaOptions {
  enum class Partitioner { Default, Fixed, RoundRobin };

  // Throws a script error.
  explicit KafkaOptions(const TableSpec& table)
      : KafkaOptions(table, OptionReader(table.options)) {}

  // "Kafka topic orders".
  std::string describe() const;
  bool includes(std::string_view topic) const;

  ClientProperties client;
  std::vector<std::string> topics;  // Empty with a pattern.
  NamePattern pattern;
  std::string pattern_text;
  TableFormat format;

  OffsetRule start;
  bool start_is_default = false;
  OffsetRule stop;
  std::chrono::milliseconds discovery_interval{};  // Zero for never.

  Partitioner partitioner = Partitioner::Default;
  bool exactly_once = false;
  std::string transaction_prefix;

 private:
  KafkaOptions(const TableSpec& table, OptionReader options);

  void read_topics(OptionReader& options);
  void read_scan(OptionReader& options);
  void read_sink(OptionReader& options);
};

}  // namespace millrace
