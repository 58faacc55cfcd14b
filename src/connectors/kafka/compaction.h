#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "connectors/kafka/kafka_client.h"

namespace millrace {

// Says what a gap in a change log's offsets means. Transactions leave harmless ones. Compaction
// keeps only each key's last message, and after a while drops that too if it is a tombstone.
class CompactionWatch {
 public:
  // Calls throw if a topic's settings may not be read, unless `allows_doubt`. It then counts as
  // not compacted.
  CompactionWatch(KafkaClient& client, bool allows_doubt)
      : client_(client), allows_doubt_(allows_doubt) {}

  bool is_compacted(const std::string& topic) { return tombstone_life(topic).has_value(); }

  // For a gap among messages that came while the job was `away`. Throws if tombstones may have
  // come and gone in that time, or with `go_on` only warns.
  void require_tombstones(const PartitionName& partition, std::chrono::milliseconds away,
                          bool go_on);

 private:
  using Life = std::optional<std::chrono::milliseconds>;

  Life tombstone_life(const std::string& topic);

  KafkaClient& client_;
  const bool allows_doubt_;
  std::map<std::string, Life> lives_;
};

}  // namespace millrace
