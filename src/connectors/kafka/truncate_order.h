#pragma once

#include <vector>

#include "connectors/kafka/kafka_client.h"
#include "connectors/kafka/kafka_position.h"
#include "formats/table_decoder.h"

namespace millrace {

// Places a truncate, which comes in one partition, among the messages of the others.
//
// The truncate has removed all rows read so far. One producer stamps its messages in the order of
// their changes, so each other partition goes back to that time if it has passed it, and drops what
// it still holds from before. Calls throw if nothing tells the order.
class TruncateOrder {
 public:
  TruncateOrder(KafkaPosition& position, const Format& format, TableDecoder& decoder)
      : position_(position), format_(format), decoder_(decoder) {}

  // Returns the partitions that it has moved back, which are of the message's topic.
  std::vector<PartitionName> apply(const rd_kafka_message_t& truncate, KafkaClient& client);

  // Whether the last truncate has undone this message, the next of its partition.
  bool undoes(const rd_kafka_message_t& message, PartitionState& state) {
    return state.behind_truncate && precedes(message, state) && !is_of_other_table(message);
  }

 private:
  SendTime send_time(const rd_kafka_message_t& message) const;
  bool precedes(const rd_kafka_message_t& message, PartitionState& state) const;
  bool is_of_other_table(const rd_kafka_message_t& message);

  KafkaPosition& position_;
  const Format& format_;
  TableDecoder& decoder_;
};

}  // namespace millrace
