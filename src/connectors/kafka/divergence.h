#pragma once

#include <map>
#include <vector>

#include "connectors/kafka/kafka_client.h"
#include "connectors/kafka/kafka_position.h"

namespace millrace {

// Those of `partitions` whose log is no longer the one that was read, as after an unclean leader
// election: the broker says that the epoch of the last message read ended before that message.
// Each must have such an epoch, and offsets that its log still covers. `client` fetches briefly.
std::vector<PartitionName> find_diverged(KafkaClient& client,
                                         const std::map<PartitionName, PartitionState>& partitions);

}  // namespace millrace
