#include "connectors/kafka/truncate_order.h"

#include "connectors/kafka/message_reader.h"

namespace millrace {
namespace {

std::string_view value_of(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.payload), message.len};
}

Error unordered(const rd_kafka_message_t& message) {
  return unreadable(KafkaOrigin(message),
                    {"Nothing tells the order of a truncate and the changes in other partitions.",
                     "Use a topic with one partition, or DELETE in place of TRUNCATE."});
}

}  // namespace

std::vector<PartitionName> TruncateOrder::apply(const rd_kafka_message_t& truncate,
                                                KafkaClient& client) {
  if (position_.partitions.size() == 1) return {};
  if (position_.topic_ids.size() > 1) {
    throw unreadable(KafkaOrigin(truncate),
                     {"It truncates one of several topics of a table.",
                      "Give each topic a table, and join them with UNION ALL."});
  }
  rd_kafka_timestamp_type_t type = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
  rd_kafka_message_timestamp(&truncate, &type);
  if (type != RD_KAFKA_TIMESTAMP_CREATE_TIME) throw unordered(truncate);
  position_.truncated = send_time(truncate);
  const Offsets since = client.find_offsets(position_.names(), position_.truncated.timestamp_ms);
  std::vector<PartitionName> moved;
  for (auto& [name, state] : position_.partitions) {
    state.behind_truncate = name.partition != truncate.partition;
    if (!state.behind_truncate || !since.contains(name) || since.at(name) >= state.next) continue;
    state.next = since.at(name);
    moved.push_back(name);
  }
  return moved;
}

SendTime TruncateOrder::send_time(const rd_kafka_message_t& message) const {
  return {rd_kafka_message_timestamp(&message, nullptr), format_.sequence(value_of(message))};
}

bool TruncateOrder::precedes(const rd_kafka_message_t& message, PartitionState& state) const {
  const SendTime& truncated = position_.truncated;
  const std::int64_t timestamp_ms = rd_kafka_message_timestamp(&message, nullptr);
  // A tombstone only repeats the delete before it.
  if (timestamp_ms < truncated.timestamp_ms || message.payload == nullptr) return true;
  if (timestamp_ms == truncated.timestamp_ms) {
    const std::optional<std::int64_t> sequence = send_time(message).sequence;
    if (!sequence || !truncated.sequence || sequence == truncated.sequence)
      throw unordered(message);
    if (sequence < truncated.sequence) return true;
  }
  state.behind_truncate = false;
  return false;
}

// Than the truncated one, which was then the only one that the log had named.
bool TruncateOrder::is_of_other_table(const rd_kafka_message_t& message) {
  if (message.payload == nullptr) return false;
  const std::string_view table = decoder_.table_of(value_of(message));
  const std::string& truncated = decoder_.logged_tables().first;
  return !table.empty() && !truncated.empty() && table != truncated;
}

}  // namespace millrace
