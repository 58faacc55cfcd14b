#pragma once

#include <string>
#include <vector>

#include "connectors/kafka/kafka_client.h"
#include "connectors/kafka/kafka_options.h"
#include "connectors/kafka/kafka_position.h"

namespace millrace {

// Keeps a position in step with the cluster: which partitions a table has, and where they start and
// stop. Calls throw if the position no longer means what it did.
class Assignment {
 public:
  Assignment(KafkaClient& client, const KafkaOptions& options, KafkaPosition& position)
      : client_(client), options_(options), position_(position) {}

  // Fills an empty position by the startup and bounded modes.
  void start();
  // After start(), for a change log: without its beginning, joins and aggregates are wrong.
  void inspect_start(Findings& findings) const;
  // Checks a stored position, and adds what has appeared since. With `past_holes`, a partition
  // whose offset is lost goes on from its earliest, and a deleted topic is forgotten.
  void resume(bool past_holes);
  // Checks that the topics are the same ones. With `discover`, adds new partitions and topics,
  // which are read from offset 0, so that it is a hole if that has expired.
  void refresh(bool discover);

  // Throws unless each partition still has its next offset, in the log that was being read.
  void check_offsets() { check_offsets(position_.names()); }
  void check_offsets(const std::vector<PartitionName>& names);

 private:
  // Why start() began past a topic's first message. Later reasons hide earlier ones.
  enum class Skipped { Nothing, Expired, ByOption, ByGroup };

  void report_hole(std::string cause) const;
  void pass_hole(const PartitionName& name, std::string_view why, std::int64_t earliest);
  void report_deletion(const std::string& topic) const;
  void restart_topic(const std::string& topic, const TopicInfo& info);
  void require_named_topics(const std::map<std::string, TopicInfo>& found);
  std::map<std::string, TopicInfo> find_topics(bool discover);
  std::vector<PartitionName> add_partitions(const std::map<std::string, TopicInfo>& topics);
  Offsets resolve(const OffsetRule& rule, const std::vector<PartitionName>& partitions);
  Offsets resolve_start(const std::vector<PartitionName>& partitions);

  KafkaClient& client_;
  const KafkaOptions& options_;
  KafkaPosition& position_;
  bool starting_ = false;
  bool past_holes_ = false;
  Skipped skipped_ = Skipped::Nothing;
};

}  // namespace millrace
