#pragma once

#include <array>
#include <cstdint>

#include "connectors/kafka/kafka_client.h"
#include "connectors/kafka/kafka_options.h"
#include "connectors/kafka/kafka_position.h"
#include "formats/table_decoder.h"

namespace millrace {

class KafkaOrigin final : public Origin {
 public:
  explicit KafkaOrigin(const rd_kafka_message_t& message) : message_(message) {}
  std::string describe() const override;

 private:
  const rd_kafka_message_t& message_;
};

// Turns librdkafka's messages into the events of a table.
class MessageReader {
 public:
  MessageReader(const TableSpec& table, const TableFormat& format, const TimeZone& zone);

  const TableDecoder& decoder() const { return decoder_; }
  TableDecoder& decoder() { return decoder_; }
  void read(const rd_kafka_message_t& message, bool compacted, EventList& out);

 private:
  Value metadata_of(const rd_kafka_message_t& message, KafkaMetadata which);
  Value headers_of(const rd_kafka_message_t& message);

  TableDecoder decoder_;
  std::vector<KafkaMetadata> needed_;
  std::array<Value, static_cast<std::size_t>(KafkaMetadata::Count)> metadata_;
  ByteBuffer headers_;
};

}  // namespace millrace
