#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/conversion.h"
#include "formats/format.h"

namespace millrace {

struct AvroType {
  enum class Kind {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Record,
    Enum,
    Array,
    Map,
    Fixed,
    Union,
  };

  // A record's field, a union's branch, an enum's symbol, or the items of an array or a map.
  struct Part {
    std::string name;
    const AvroType* type = nullptr;
    std::vector<std::string> aliases;
    std::string default_json;  // Empty without a default.
  };

  Kind kind = Kind::Null;
  Encoding encoding;
  std::size_t size = 0;  // Of a fixed.
  std::vector<Part> parts;

  const Part* find(std::string_view name) const;
  // The first branch of a union that is not null; any other type itself.
  const AvroType& without_null() const;
  std::string_view kind_name() const;
};

// Types refer to each other, possibly in a cycle, and live as long as their schema.
class AvroSchema {
 public:
  // Throws BadMessage. The root must be a record, or a union of null and a record.
  // `references` define types that it uses, each after those that it uses itself.
  explicit AvroSchema(std::string json, std::span<const std::string> references = {});
  AvroSchema(const AvroSchema&) = delete;

  const std::string& json() const { return json_; }
  const AvroType& root() const { return *root_; }

 private:
  std::string json_;
  std::deque<AvroType> types_;
  const AvroType* root_;
};

using AvroSchemaPtr = std::shared_ptr<const AvroSchema>;

struct AvroMapping {
  bool envelope = false;          // Rows are the "before" and "after" of a Debezium event.
  bool local_timestamps = false;  // TIMESTAMP is Avro's local timestamp instead of its instant.
};

// The schema that Flink makes of a table. Throws a script error for what Avro cannot hold.
AvroSchemaPtr derive_avro_schema(std::span<const FieldSpec> fields, AvroMapping mapping);

// The unit or scale of `type`'s values: what the schema says, or else what derive_avro_schema
// would.
Encoding effective_encoding(const AvroType& avro, const Type& type);

}  // namespace millrace
