#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/avro/avro_bytes.h"
#include "formats/avro/avro_schema.h"

// Single Avro values. All of this throws BadMessage.
namespace millrace {

// The type of the next value: for a union, the branch that the input names.
inline const AvroType& read_branch(const AvroType& type, AvroInput& in) {
  return type.kind == AvroType::Kind::Union ? *type.parts[in.choice(type.parts.size())].type : type;
}

// Returns how many values it passed, apart from the items of collections.
std::size_t skip_value(const AvroType& declared, AvroInput& in, int depth = 0);

// Reads one of the writer's types as one of the table's.
class AvroValueReader {
 public:
  static constexpr std::size_t kSkipped = SIZE_MAX;

  AvroValueReader() = default;
  // `declared`, which may be null, gives aliases and defaults. `path` names the value in messages.
  AvroValueReader(const AvroType& avro, const AvroType* declared, const Type& type,
                  std::string path);

  // A value that does not fit is reported to `out`, and becomes NULL.
  void append(AvroInput& in, Changes& out);

  // For a record read as a ROW: the ROW's field that the writer's field `at` fills, or kSkipped.
  std::size_t target(std::size_t at) const { return targets_[at]; }
  AvroValueReader& child(std::size_t at) { return children_[at]; }
  const std::string& fallback(std::size_t field) const { return defaults_[field]; }
  bool is_written(std::size_t field) const;

 private:
  void match_fields(const AvroType* declared);
  bool try_append(AvroInput& in, Changes& out);
  bool append_string(std::string_view text, ByteBuffer& out) const;
  bool is_variable_decimal() const;
  bool append_container(AvroInput& in, Changes& out);
  void append_fields(AvroInput& in, Changes& out);

  const AvroType* avro_ = nullptr;
  Type type_;
  std::string path_;
  Encoding encoding_;
  // By the writer's branches or fields, or one for all items.
  std::vector<AvroValueReader> children_;
  std::vector<std::size_t> targets_;
  std::vector<std::string> defaults_;
  FieldSorter sorter_;
};

}  // namespace millrace
