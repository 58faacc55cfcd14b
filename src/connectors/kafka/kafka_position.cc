#include "connectors/kafka/kafka_position.h"

#include "types/row.h"

namespace millrace {

KafkaPosition KafkaPosition::parse(const Position& position) {
  KafkaPosition result;
  RowReader fields(position);
  result.proven = fields.next().int64() != 0;
  result.truncated.timestamp_ms = fields.next().int64();
  if (const FieldView field = fields.next(); !field.is_null())
    result.truncated.sequence = field.int64();
  constexpr std::size_t kFieldsPerEntry = 3;  // Of a topic, and of the logged tables.
  for (auto entries = count_fields(fields.rest()) / kFieldsPerEntry; entries > 0; --entries) {
    const FieldView name = fields.next();
    if (name.is_null()) {
      result.logged_tables = LoggedTables::read(fields);
      break;
    }
    const std::string topic(name.bytes());
    result.topic_ids[topic] = fields.next().bytes();
    for (RowReader partitions(fields.next().bytes()); !partitions.done();) {
      PartitionState& state =
          result.partitions[{topic, static_cast<int>(partitions.next().int64())}];
      state.index = static_cast<std::uint32_t>(partitions.next().int64());
      state.next = partitions.next().int64();
      state.stop = partitions.next().int64();
      state.behind_truncate = partitions.next().int64() != 0;
    }
  }
  if (!fields.done()) result.caught_up_ms = fields.next().int64();
  if (fields.done()) return result;
  RowReader marks(fields.next().bytes());
  for (auto& [name, state] : result.partitions) {
    state.last_read.end = marks.next().int64();
    state.last_read.leader_epoch = static_cast<std::int32_t>(marks.next().int64());
  }
  return result;
}

Position KafkaPosition::serialize() const {
  ByteBuffer bytes;
  append_int64(bytes, proven ? 1 : 0);
  append_int64(bytes, truncated.timestamp_ms);
  truncated.sequence ? append_int64(bytes, *truncated.sequence) : append_null(bytes);
  auto partition = partitions.begin();
  for (const auto& [topic, id] : topic_ids) {
    append_bytes(bytes, topic);
    append_bytes(bytes, id);
    const std::size_t begin = begin_field(bytes);
    for (; partition != partitions.end() && partition->first.topic == topic; ++partition) {
      append_int64(bytes, partition->first.partition);
      append_int64(bytes, partition->second.index);
      append_int64(bytes, partition->second.next);
      append_int64(bytes, partition->second.stop);
      append_int64(bytes, partition->second.behind_truncate ? 1 : 0);
    }
    end_field(bytes, begin);
  }
  logged_tables.append_to(bytes);
  // Older positions end sooner. A third field from here on would be counted as an entry.
  append_int64(bytes, caught_up_ms);
  const std::size_t begin = begin_field(bytes);
  for (const auto& [name, state] : partitions) {
    append_int64(bytes, state.last_read.end);
    append_int64(bytes, state.last_read.leader_epoch);
  }
  end_field(bytes, begin);
  return Position(bytes.view());
}

std::vector<PartitionName> KafkaPosition::names() const {
  std::vector<PartitionName> result;
  for (const auto& [name, state] : partitions) result.push_back(name);
  return result;
}

}  // namespace millrace
