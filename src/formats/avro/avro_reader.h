#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/row_image.h"
#include "formats/avro/avro_bytes.h"
#include "formats/avro/avro_schema.h"
#include "formats/debezium.h"
#include "formats/logged_tables.h"

namespace millrace {

// Reads the data of one writer's schema into a table's columns, matching fields by name: those that
// the table lacks are skipped, and those that the writer lacks are NULL. Throws BadMessage.
class AvroReader {
 public:
  // `declared`, which may be null, gives aliases and defaults to the table's fields.
  AvroReader(AvroSchemaPtr writer, const AvroSchema* declared, const DecoderSpec& spec,
             bool envelope);
  ~AvroReader();

  // Reads one datum.
  void read(AvroInput& in, Changes& out);

 private:
  class RowPlan;

  void read_envelope(const AvroType& record, AvroInput& in, Changes& out);
  std::string_view read_table(const AvroType& source, AvroInput& in);

  AvroSchemaPtr writer_;
  std::unique_ptr<RowPlan> after_;
  std::unique_ptr<RowPlan> before_;
  std::optional<DebeziumEnvelope> envelope_;
  TableNames tables_;
};

}  // namespace millrace
