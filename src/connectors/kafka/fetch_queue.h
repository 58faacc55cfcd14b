#pragma once

#include <array>
#include <deque>

#include "connectors/kafka/kafka_client.h"

namespace millrace {

// The messages that a client has fetched. They are taken from librdkafka several at a time, since
// each call reads the clock twice, which costs about as much as decoding a message.
class FetchQueue {
 public:
  explicit FetchQueue(KafkaClient& client) : queue_(rd_kafka_queue_new(client.get())) {}

  rd_kafka_queue_t* get() const { return queue_.get(); }

  // Null if none has come within `timeout`.
  KafkaPtr<rd_kafka_message_t> next(std::chrono::milliseconds timeout) {
    if (taken_.empty()) take_what_has_come();
    if (taken_.empty()) {
      return KafkaPtr<rd_kafka_message_t>(
          rd_kafka_consume_queue(get(), static_cast<int>(timeout.count())));
    }
    KafkaPtr<rd_kafka_message_t> message = std::move(taken_.front());
    taken_.pop_front();
    return message;
  }

  // Stops fetching the partition, and discards what has come of it.
  void stop(rd_kafka_topic_t* topic, int partition) {
    rd_kafka_consume_stop(topic, partition);
    std::erase_if(taken_, [&](const auto& message) {
      return message->rkt == topic && message->partition == partition;
    });
  }

 private:
  void take_what_has_come() {
    std::array<rd_kafka_message_t*, 64> messages{};
    const ssize_t count = rd_kafka_consume_batch_queue(get(), 0, messages.data(), messages.size());
    for (ssize_t at = 0; at < count; ++at) taken_.emplace_back(messages[at]);
  }

  KafkaPtr<rd_kafka_queue_t> queue_;
  std::deque<KafkaPtr<rd_kafka_message_t>> taken_;
};

}  // namespace millrace
