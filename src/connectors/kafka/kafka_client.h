#pragma once

#include <librdkafka/rdkafka.h>

#include <chrono>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/stop_signal.h"
#include "connectors/kafka/client_properties.h"

namespace millrace {

struct KafkaDeleter {
  void operator()(rd_kafka_t* client) const {
    // No client joins a group, and leaving one waits for a coordinator that may be gone.
    rd_kafka_destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
  }
  void operator()(rd_kafka_error_t* error) const { rd_kafka_error_destroy(error); }
  void operator()(rd_kafka_event_t* event) const { rd_kafka_event_destroy(event); }
  void operator()(rd_kafka_message_t* message) const { rd_kafka_message_destroy(message); }
  void operator()(rd_kafka_queue_t* queue) const { rd_kafka_queue_destroy(queue); }
  void operator()(rd_kafka_topic_t* topic) const { rd_kafka_topic_destroy(topic); }
  void operator()(rd_kafka_headers_t* headers) const { rd_kafka_headers_destroy(headers); }
  void operator()(rd_kafka_AdminOptions_t* options) const {
    rd_kafka_AdminOptions_destroy(options);
  }
  void operator()(const rd_kafka_metadata_t* metadata) const {
    rd_kafka_metadata_destroy(metadata);
  }
  void operator()(rd_kafka_topic_partition_list_t* list) const {
    rd_kafka_topic_partition_list_destroy(list);
  }
};

template <typename T>
using KafkaPtr = std::unique_ptr<T, KafkaDeleter>;

struct PartitionName {
  std::string topic;
  int partition = 0;

  auto operator<=>(const PartitionName&) const = default;
  std::string describe() const;  // "topic orders, partition 0"
};

// Requires a message that has a topic, which some errors lack.
PartitionName partition_of(const rd_kafka_message_t& message);

using Offsets = std::map<PartitionName, std::int64_t>;

KafkaPtr<rd_kafka_topic_partition_list_t> to_partition_list(const Offsets& offsets);
Offsets each_with(const std::vector<PartitionName>& partitions, std::int64_t offset);

struct TopicInfo {
  std::string id;  // Differs after the topic is recreated. Empty before Kafka 2.8.
  int partitions = 0;
};

enum class Isolation { Committed, Uncommitted };

// A connection to a cluster, and the requests that are not about messages. One thread calls it.
// Requests wait for their answer. They throw Stopped, or an Error that names the brokers, with
// Retry::Later for an outage.
class KafkaClient {
 public:
  using DeliveryCallback = std::function<void(const rd_kafka_message_t&)>;

  // A producer if there is `on_delivery`, which serve() calls. `defaults` yield to the table's
  // properties, and those to `fixed`.
  KafkaClient(const ClientProperties& properties, const ClientSettings& defaults,
              const ClientSettings& fixed, const StopSignal& stop,
              DeliveryCallback on_delivery = {});
  KafkaClient(const KafkaClient&) = delete;

  rd_kafka_t* get() const { return client_.get(); }
  // Lives as long as the client.
  rd_kafka_topic_t* topic(const std::string& name);

  // Until rd_kafka_consume_stop().
  void start_fetching(const PartitionName& name, std::int64_t offset, rd_kafka_queue_t* queue);

  // Runs callbacks. Throws if the brokers have refused the login.
  void serve(std::chrono::milliseconds timeout = {});

  std::vector<std::string> list_topics();
  // Leaves out those that do not exist.
  std::map<std::string, TopicInfo> describe_topics(const std::vector<std::string>& names);
  // Empty if the user may not read them.
  ClientSettings topic_settings(const std::string& name);
  // For a producer: has the broker create the topic if it is missing and may. Returns how many
  // partitions it has.
  int require_topic(const std::string& name);

  // `when` is a time in milliseconds, or RD_KAFKA_OFFSET_SPEC_EARLIEST or _LATEST. Leaves out
  // partitions with no message since that time. The committed end lies before any open transaction.
  Offsets find_offsets(const std::vector<PartitionName>& partitions, std::int64_t when,
                       Isolation isolation = Isolation::Committed);

  // Repeats `attempt`, which waits a little itself, until it succeeds or the time is up.
  void await(const std::string& action, const std::function<bool()>& attempt);

  const StopSignal& stop() const { return stop_; }

  // `action` completes "Cannot ...".
  Error error(const std::string& action, rd_kafka_resp_err_t code,
              std::string_view detail = {}) const;

 private:
  using Send = std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>;

  KafkaPtr<rd_kafka_AdminOptions_t> request_options(rd_kafka_admin_op_t kind) const;
  KafkaPtr<rd_kafka_event_t> request(rd_kafka_admin_op_t kind, const std::string& action,
                                     const Send& send);
  KafkaPtr<const rd_kafka_metadata_t> metadata(rd_kafka_topic_t* only);
  void note_failure(rd_kafka_resp_err_t code, const char* reason);

  std::string brokers_;
  const StopSignal& stop_;
  DeliveryCallback on_delivery_;
  std::string connection_failure_;
  std::chrono::steady_clock::time_point failed_at_;
  std::optional<Error> refusal_;

  KafkaPtr<rd_kafka_t> client_;
  std::map<std::string, KafkaPtr<rd_kafka_topic_t>> topics_;
};

}  // namespace millrace
