#include "connectors/kafka/consumer_group.h"

#include <span>

namespace millrace {
namespace {

constexpr int kFetchStepMs = 2000;

ClientSettings settings_for(const std::string& group) {
  return {{"group.id", group},
          {"enable.auto.commit", "false"},
          {"isolation.level", "read_committed"},
          // Closing waits for a commit under way, which these two bound.
          {"session.timeout.ms", "2000"},
          {"socket.timeout.ms", "5000"}};
}

std::span<const rd_kafka_topic_partition_t> entries(const rd_kafka_topic_partition_list_t* list) {
  if (list == nullptr) return {};
  return {list->elems, static_cast<std::size_t>(list->cnt)};
}

rd_kafka_resp_err_t first_error(const rd_kafka_topic_partition_list_t* list) {
  for (const rd_kafka_topic_partition_t& entry : entries(list)) {
    if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR) return entry.err;
  }
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

bool is_between_coordinators(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_NOT_COORDINATOR ||
         code == RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE ||
         code == RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS;
}

}  // namespace

ConsumerGroup::ConsumerGroup(const ClientProperties& properties, std::string name,
                             const StopSignal& stop)
    : name_(std::move(name)),
      client_(properties, {}, settings_for(name_), stop),
      commits_(rd_kafka_queue_new(client_.get())) {}

std::map<PartitionName, GroupOffset> ConsumerGroup::offsets(
    const std::vector<PartitionName>& partitions) {
  if (partitions.empty()) return {};
  const std::string action = "read the offsets of the group " + name_;
  const auto list = to_partition_list(each_with(partitions, 0));
  rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
  client_.await(action, [&] {
    code = rd_kafka_committed(client_.get(), list.get(), kFetchStepMs);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) code = first_error(list.get());
    if (!is_between_coordinators(code)) return code != RD_KAFKA_RESP_ERR__TIMED_OUT;
    client_.stop().sleep_for(std::chrono::milliseconds(100));
    return false;
  });
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) throw client_.error(action, code);
  std::map<PartitionName, GroupOffset> found;
  for (const rd_kafka_topic_partition_t& entry : entries(list.get())) {
    if (entry.offset < 0) continue;
    const char* note = static_cast<const char*>(entry.metadata);
    found[{entry.topic, entry.partition}] = {entry.offset, {note, note + entry.metadata_size}};
  }
  return found;
}

void ConsumerGroup::begin_commit(const Offsets& offsets) {
  rd_kafka_commit_queue(client_.get(), to_partition_list(offsets).get(), commits_.get(), nullptr,
                        nullptr);
}

std::optional<rd_kafka_resp_err_t> ConsumerGroup::end_commit(std::chrono::milliseconds timeout) {
  rd_kafka_poll(client_.get(), 0);  // Reports of failed connections would pile up.
  const KafkaPtr<rd_kafka_event_t> answer(
      rd_kafka_queue_poll(commits_.get(), static_cast<int>(timeout.count())));
  if (!answer) return std::nullopt;
  if (const rd_kafka_resp_err_t code = rd_kafka_event_error(answer.get())) return code;
  return first_error(rd_kafka_event_topic_partition_list(answer.get()));
}

}  // namespace millrace
