// librdkafka asks a broker where an epoch ended only on behalf of a fetch that it is told to move,
// and fetches nothing until it has the answer. So whatever comes first is the verdict.
#include "connectors/kafka/divergence.h"

namespace millrace {
namespace {

constexpr int kWaitStepMs = 10;

class Probe {
 public:
  explicit Probe(KafkaClient& client) : client_(client), queue_(rd_kafka_queue_new(client.get())) {}
  Probe(const Probe&) = delete;

  ~Probe() {
    for (const auto& [name, topic] : fetching_) rd_kafka_consume_stop(topic, name.partition);
  }

  void start(const PartitionName& name, const LogMark& mark) {
    client_.start_fetching(name, mark.end, queue_.get());
    fetching_[name] = client_.topic(name.topic);
    const auto list = to_partition_list({{name, mark.end}});
    rd_kafka_topic_partition_set_leader_epoch(list->elems, mark.leader_epoch);
    const KafkaPtr<rd_kafka_error_t> failure(
        rd_kafka_seek_partitions(client_.get(), list.get(), /*timeout_ms=*/0));
    if (failure) throw client_.error("read " + name.describe(), rd_kafka_error_code(failure.get()));
  }

  bool is_done() const { return fetching_.empty(); }

  // The first message, end or error of one more partition.
  KafkaPtr<rd_kafka_message_t> next() {
    KafkaPtr<rd_kafka_message_t> message;
    client_.await("check the leader epoch of " + fetching_.begin()->first.describe(), [&] {
      message.reset(rd_kafka_consume_queue(queue_.get(), kWaitStepMs));
      if (!message) wake_fetchers();
      return message && message->rkt != nullptr && fetching_.erase(partition_of(*message)) > 0;
    });
    rd_kafka_consume_stop(message->rkt, message->partition);
    return message;
  }

 private:
  // After a check that passes, librdkafka sleeps for up to a second unless it has a request to
  // send.
  void wake_fetchers() {
    std::vector<PartitionName> names;
    for (const auto& [name, topic] : fetching_) names.push_back(name);
    client_.find_offsets(names, RD_KAFKA_OFFSET_SPEC_LATEST);
  }

  KafkaClient& client_;
  KafkaPtr<rd_kafka_queue_t> queue_;
  std::map<PartitionName, rd_kafka_topic_t*> fetching_;
};

bool shows_divergence(const KafkaClient& client, const rd_kafka_message_t& message,
                      const PartitionState& state) {
  // The job found no message between the last one and its next offset.
  if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) return message.offset < state.next;
  if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return false;
  // The code only says that the offset may not be reset. The text says why it would be.
  const std::string_view text = rd_kafka_message_errstr(&message);
  if (text.find(rd_kafka_err2str(RD_KAFKA_RESP_ERR__LOG_TRUNCATION)) != std::string_view::npos)
    return true;
  throw client.error("read " + partition_of(message).describe(), message.err, text);
}

}  // namespace

std::vector<PartitionName> find_diverged(
    KafkaClient& client, const std::map<PartitionName, PartitionState>& partitions) {
  Probe probe(client);
  for (const auto& [name, state] : partitions) probe.start(name, state.last_read);
  std::vector<PartitionName> diverged;
  while (!probe.is_done()) {
    const KafkaPtr<rd_kafka_message_t> message = probe.next();
    const PartitionName name = partition_of(*message);
    if (shows_divergence(client, *message, partitions.at(name))) diverged.push_back(name);
  }
  return diverged;
}

}  // namespace millrace
