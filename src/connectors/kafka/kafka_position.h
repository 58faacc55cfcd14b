#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/kafka_client.h"
#include "connectors/source.h"
#include "formats/logged_tables.h"

namespace millrace {

// Where a message ends, and which leader wrote it. Two logs that share this share all before it.
struct LogMark {
  std::int64_t end = 0;
  std::int32_t leader_epoch = -1;  // Negative if unknown.
};

struct PartitionState {
  static constexpr std::int64_t kUnbounded = INT64_MAX;

  std::uint32_t index = 0;  // Among all of the table's, in the order in which they were found.
  std::int64_t next = 0;
  std::int64_t stop = kUnbounded;  // Exclusive.
  // Its messages may still be from before the last truncate, which came in another partition.
  bool behind_truncate = false;
  LogMark last_read;  // `next` may be further on, past the markers of transactions.
};

// When a truncate was sent: Kafka's timestamp, and the format's finer one to break ties.
struct SendTime {
  std::int64_t timestamp_ms = 0;
  std::optional<std::int64_t> sequence;
};

// All that a Kafka source remembers.
struct KafkaPosition {
  static KafkaPosition parse(const Position& position);
  Position serialize() const;

  std::vector<PartitionName> names() const;

  std::map<std::string, std::string> topic_ids;
  std::map<PartitionName, PartitionState> partitions;
  SendTime truncated;
  LoggedTables logged_tables;
  // When all was last read, or the first load began. Zero in positions that lack it.
  std::int64_t caught_up_ms = 0;
  bool proven = false;  // See FailureTally.
};

}  // namespace millrace
