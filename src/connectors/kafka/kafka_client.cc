#include "connectors/kafka/kafka_client.h"

#include <fmt/core.h>

#include <span>

#include "base/log.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kRequestTimeout = 15s;
// Shorter, for when connections are failing rather than slow.
constexpr std::chrono::milliseconds kUnreachableTimeout = 4s;
constexpr int kWaitStepMs = 100;
constexpr int kMetadataStepMs = 2000;

bool is_denial(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
}

}  // namespace

std::string PartitionName::describe() const {
  return fmt::format("topic {}, partition {}", topic, partition);
}

PartitionName partition_of(const rd_kafka_message_t& message) {
  return {rd_kafka_topic_name(message.rkt), message.partition};
}

KafkaPtr<rd_kafka_topic_partition_list_t> to_partition_list(const Offsets& offsets) {
  KafkaPtr<rd_kafka_topic_partition_list_t> list(rd_kafka_topic_partition_list_new(0));
  for (const auto& [name, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), name.topic.c_str(), name.partition)->offset =
        offset;
  }
  return list;
}

Offsets each_with(const std::vector<PartitionName>& partitions, std::int64_t offset) {
  Offsets offsets;
  for (const PartitionName& name : partitions) offsets[name] = offset;
  return offsets;
}

KafkaClient::KafkaClient(const ClientProperties& properties, const ClientSettings& defaults,
                         const ClientSettings& fixed, const StopSignal& stop,
                         DeliveryCallback on_delivery)
    : brokers_(properties.brokers), stop_(stop), on_delivery_(std::move(on_delivery)) {
  const ClientSettings common = {{"client.id", "millrace"},
                                 {"enable.metrics.push", "false"},
                                 {"reconnect.backoff.max.ms", "1000"},
                                 {"socket.keepalive.enable", "true"},
                                 {"socket.nagle.disable", "true"}};
  const ClientSettings own = properties.settings();
  char problem[512];
  const auto refuse = [&] {
    return Error({.cause = fmt::format("Cannot set up a Kafka client: {}.", problem),
                  .fix = "Check the table's 'properties.*' options."});
  };
  std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> conf(rd_kafka_conf_new(),
                                                                          rd_kafka_conf_destroy);
  for (const ClientSettings* settings : {&common, &defaults, &own, &fixed}) {
    for (const auto& [name, value] : *settings) {
      if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), problem, sizeof problem) !=
          0) {
        throw refuse();
      }
    }
  }
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t*, int, const char*, const char* text) {
    log::debug("librdkafka: {}", text);
  });
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int code, const char* reason, void* self) {
    static_cast<KafkaClient*>(self)->note_failure(static_cast<rd_kafka_resp_err_t>(code), reason);
  });
  if (on_delivery_) {
    rd_kafka_conf_set_dr_msg_cb(conf.get(),
                                [](rd_kafka_t*, const rd_kafka_message_t* sent, void* self) {
                                  static_cast<KafkaClient*>(self)->on_delivery_(*sent);
                                });
  }
  client_.reset(rd_kafka_new(on_delivery_ ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf.get(),
                             problem, sizeof problem));
  if (!client_) throw refuse();
  static_cast<void>(conf.release());  // The client has taken it.
}

rd_kafka_topic_t* KafkaClient::topic(const std::string& name) {
  KafkaPtr<rd_kafka_topic_t>& handle = topics_[name];
  if (!handle) handle.reset(rd_kafka_topic_new(get(), name.c_str(), nullptr));
  if (!handle) throw error("use the topic " + name, rd_kafka_last_error());
  return handle.get();
}

void KafkaClient::start_fetching(const PartitionName& name, std::int64_t offset,
                                 rd_kafka_queue_t* queue) {
  if (rd_kafka_consume_start_queue(topic(name.topic), name.partition, offset, queue) != 0)
    throw error("read " + name.describe(), rd_kafka_last_error());
}

void KafkaClient::note_failure(rd_kafka_resp_err_t code, const char* reason) {
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;
  connection_failure_ = reason;
  failed_at_ = Clock::now();
  const bool untrusted = connection_failure_.find("certificate verify failed") != std::string::npos;
  // A connection that breaks during the login is reported with the same code.
  const bool denied = code == RD_KAFKA_RESP_ERR__AUTHENTICATION &&
                      connection_failure_.find("transport failure") == std::string::npos;
  if (!denied && !untrusted) return;
  refusal_.emplace(ErrorDetails{
      .cause = fmt::format("Cannot log in to Kafka at {}: {}.", brokers_, reason),
      .fix = untrusted ? "Set 'properties.ssl.truststore.location' to the brokers' authority, and "
                         "use a host name that their certificates hold."
                       : "Check 'properties.sasl.mechanism' and 'properties.sasl.jaas.config'."});
}

void KafkaClient::serve(std::chrono::milliseconds timeout) {
  rd_kafka_poll(get(), static_cast<int>(timeout.count()));
  if (refusal_) throw Error(*refusal_);
}

Error KafkaClient::error(const std::string& action, rd_kafka_resp_err_t code,
                         std::string_view detail) const {
  ErrorDetails details{.retry = is_denial(code) ? Retry::Never : Retry::Later};
  if (is_denial(code)) details.fix = "Grant the job's user access in the cluster's ACLs.";
  if (code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__TRANSPORT) {
    if (Clock::now() - failed_at_ < 4 * kRequestTimeout) detail = connection_failure_;
    details.fix =
        "Check 'properties.bootstrap.servers' and 'properties.security.protocol', and that "
        "the addresses which the brokers advertise can be reached from here.";
  }
  details.cause = fmt::format("Cannot {} in Kafka at {}: {}.", action, brokers_,
                              detail.empty() ? rd_kafka_err2str(code) : detail);
  return Error(std::move(details));
}

void KafkaClient::await(const std::string& action, const std::function<bool()>& attempt) {
  const Clock::time_point start = Clock::now();
  while (!attempt()) {
    serve();
    if (stop_.requested()) throw Stopped();
    if (Clock::now() - start > (failed_at_ >= start ? kUnreachableTimeout : kRequestTimeout)) {
      throw error(action, RD_KAFKA_RESP_ERR__TIMED_OUT);
    }
  }
}

KafkaPtr<rd_kafka_AdminOptions_t> KafkaClient::request_options(rd_kafka_admin_op_t kind) const {
  KafkaPtr<rd_kafka_AdminOptions_t> options(rd_kafka_AdminOptions_new(get(), kind));
  char problem[256];
  rd_kafka_AdminOptions_set_request_timeout(options.get(), kRequestTimeout.count(), problem,
                                            sizeof problem);
  return options;
}

KafkaPtr<rd_kafka_event_t> KafkaClient::request(rd_kafka_admin_op_t kind, const std::string& action,
                                                const Send& send) {
  const KafkaPtr<rd_kafka_queue_t> queue(rd_kafka_queue_new(get()));
  send(request_options(kind).get(), queue.get());
  KafkaPtr<rd_kafka_event_t> answer;
  await(action, [&] {
    answer.reset(rd_kafka_queue_poll(queue.get(), kWaitStepMs));
    return answer != nullptr;
  });
  if (const rd_kafka_resp_err_t code = rd_kafka_event_error(answer.get())) {
    serve();
    throw error(action, code, rd_kafka_event_error_string(answer.get()));
  }
  return answer;
}

KafkaPtr<const rd_kafka_metadata_t> KafkaClient::metadata(rd_kafka_topic_t* only) {
  const rd_kafka_metadata_t* answer = nullptr;
  await("look for topics", [&] {
    if (rd_kafka_metadata(get(), only == nullptr ? 1 : 0, only, &answer, kMetadataStepMs) == 0)
      return true;
    stop_.sleep_for(std::chrono::milliseconds(kWaitStepMs));
    return false;
  });
  return KafkaPtr<const rd_kafka_metadata_t>(answer);
}

std::vector<std::string> KafkaClient::list_topics() {
  const auto answer = metadata(nullptr);
  std::vector<std::string> names;
  for (const auto& topic : std::span(answer->topics, answer->topic_cnt))
    names.emplace_back(topic.topic);
  return names;
}

int KafkaClient::require_topic(const std::string& name) {
  // A topic that this request creates is still unknown in the first answers.
  const Clock::time_point deadline = Clock::now() + kUnreachableTimeout;
  while (true) {
    const auto answer = metadata(topic(name));
    const auto code = answer->topic_cnt == 1 ? answer->topics->err : RD_KAFKA_RESP_ERR_UNKNOWN;
    if (code == 0 && answer->topics->partition_cnt > 0) return answer->topics->partition_cnt;
    if (is_denial(code) || Clock::now() > deadline) throw error("write to the topic " + name, code);
    if (!stop_.sleep_for(50ms)) throw Stopped();
  }
}

std::map<std::string, TopicInfo> KafkaClient::describe_topics(
    const std::vector<std::string>& names) {
  if (names.empty()) return {};
  const auto answer =
      request(RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, "look for topics", [&](auto* options, auto* queue) {
        std::vector<const char*> pointers;
        for (const std::string& name : names) pointers.push_back(name.c_str());
        auto* topics = rd_kafka_TopicCollection_of_topic_names(pointers.data(), pointers.size());
        rd_kafka_DescribeTopics(get(), topics, options, queue);
        rd_kafka_TopicCollection_destroy(topics);
      });
  std::size_t count = 0;
  const auto* results = rd_kafka_DescribeTopics_result_topics(answer.get(), &count);
  std::map<std::string, TopicInfo> found;
  for (const rd_kafka_TopicDescription_t* topic : std::span(results, count)) {
    const std::string name = rd_kafka_TopicDescription_name(topic);
    const rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_TopicDescription_error(topic));
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) throw error("read the topic " + name, code);
    std::size_t partitions = 0;
    rd_kafka_TopicDescription_partitions(topic, &partitions);
    const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(topic);
    const bool has_id = rd_kafka_Uuid_least_significant_bits(id) != 0;
    found[name] = {has_id ? rd_kafka_Uuid_base64str(id) : "", static_cast<int>(partitions)};
  }
  return found;
}

ClientSettings KafkaClient::topic_settings(const std::string& name) {
  const std::string action = "read the settings of the topic " + name;
  const auto answer =
      request(RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, action, [&](auto* options, auto* queue) {
        auto* topic = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name.c_str());
        rd_kafka_DescribeConfigs(get(), &topic, 1, options, queue);
        rd_kafka_ConfigResource_destroy(topic);
      });
  std::size_t count = 0;
  const auto* topics = rd_kafka_DescribeConfigs_result_resources(answer.get(), &count);
  const auto code = count == 1 ? rd_kafka_ConfigResource_error(*topics) : RD_KAFKA_RESP_ERR_UNKNOWN;
  if (is_denial(code)) return {};
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) throw error(action, code);
  const auto* entries = rd_kafka_ConfigResource_configs(*topics, &count);
  ClientSettings settings;
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    if (const char* value = rd_kafka_ConfigEntry_value(entry))
      settings[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return settings;
}

Offsets KafkaClient::find_offsets(const std::vector<PartitionName>& partitions, std::int64_t when,
                                  Isolation isolation) {
  if (partitions.empty()) return {};
  const auto answer =
      request(RD_KAFKA_ADMIN_OP_LISTOFFSETS, "list offsets", [&](auto* options, auto* queue) {
        rd_kafka_error_destroy(rd_kafka_AdminOptions_set_isolation_level(
            options, isolation == Isolation::Committed
                         ? RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED
                         : RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED));
        rd_kafka_ListOffsets(get(), to_partition_list(each_with(partitions, when)).get(), options,
                             queue);
      });
  std::size_t count = 0;
  const auto* results = rd_kafka_ListOffsets_result_infos(answer.get(), &count);
  Offsets found;
  for (const rd_kafka_ListOffsetsResultInfo_t* result : std::span(results, count)) {
    const rd_kafka_topic_partition_t* entry =
        rd_kafka_ListOffsetsResultInfo_topic_partition(result);
    const PartitionName name{entry->topic, entry->partition};
    if (entry->err != 0) throw error("list the offsets of " + name.describe(), entry->err);
    if (entry->offset >= 0) found[name] = entry->offset;
  }
  return found;
}

}  // namespace millrace
