#include "connectors/kafka/message_reader.h"

#include <fmt/core.h>

namespace millrace {
namespace {

std::optional<std::string_view> view_of(const void* bytes, std::size_t size) {
  if (bytes == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(bytes), size);
}

}  // namespace

std::string KafkaOrigin::describe() const {
  return fmt::format("{}, offset {}", partition_of(message_).describe(), message_.offset);
}

MessageReader::MessageReader(const TableSpec& table, const TableFormat& format,
                             const TimeZone& zone)
    : decoder_(table, format, zone) {
  for (std::size_t index = 0; index < metadata_.size(); ++index) {
    if (decoder_.needs_metadata(index)) needed_.push_back(static_cast<KafkaMetadata>(index));
  }
}

void MessageReader::read(const rd_kafka_message_t& message, bool compacted, EventList& out) {
  for (const KafkaMetadata which : needed_) {
    metadata_[static_cast<std::size_t>(which)] = metadata_of(message, which);
  }
  decoder_.decode({.key = view_of(message.key, message.key_len),
                   .value = view_of(message.payload, message.len),
                   .metadata = metadata_,
                   .compacted = compacted},
                  KafkaOrigin(message), out);
}

Value MessageReader::metadata_of(const rd_kafka_message_t& message, KafkaMetadata which) {
  constexpr std::string_view kTypeNames[] = {"NoTimestampType", "CreateTime", "LogAppendTime"};
  rd_kafka_timestamp_type_t type = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
  const std::int64_t timestamp_ms = rd_kafka_message_timestamp(&message, &type);
  switch (which) {
    case KafkaMetadata::Topic:
      return Value::of_bytes(rd_kafka_topic_name(message.rkt));
    case KafkaMetadata::Partition:
      return Value::of_integer(message.partition);
    case KafkaMetadata::Offset:
      return Value::of_integer(message.offset);
    case KafkaMetadata::Timestamp:
      return timestamp_from_millis(timestamp_ms);
    case KafkaMetadata::TimestampType:
      return Value::of_bytes(kTypeNames[type]);
    case KafkaMetadata::LeaderEpoch: {
      const std::int32_t epoch = rd_kafka_message_leader_epoch(&message);
      return epoch < 0 ? Value() : Value::of_integer(epoch);
    }
    default:
      return headers_of(message);
  }
}

// A name may repeat; the last value counts.
Value MessageReader::headers_of(const rd_kafka_message_t& message) {
  headers_.clear();
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != 0) return Value::of_bytes({});
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  for (std::size_t at = 0; rd_kafka_header_get_all(headers, at, &name, &value, &size) == 0; ++at) {
    append_bytes(headers_, name);
    const std::optional<std::string_view> bytes = view_of(value, size);
    bytes ? append_bytes(headers_, *bytes) : append_null(headers_);
  }
  drop_repeated_keys(headers_, 0);
  return Value::of_bytes(headers_.view());
}

}  // namespace millrace
