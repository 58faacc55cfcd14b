#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/byte_buffer.h"
#include "types/row.h"
#include "types/type.h"

namespace millrace {

struct JsonStyle {
  enum class NullMapKey { Fail, Drop, Literal };

  bool iso_timestamps = false;  // 'T' between date and time.
  bool plain_decimals = false;
  bool omit_null_fields = false;
  bool sort_keys = false;
  bool escape_supplementary = true;  // Characters beyond U+FFFF, as surrogate pairs.
  NullMapKey null_map_key = NullMapKey::Fail;
  std::string null_map_key_literal = "null";
};

// Appends `utf8` in quotes, escaped.
void write_json_string(ByteBuffer& out, std::string_view utf8, bool escape_supplementary = true);

// simdjson leaves in a scalar's token what follows it, and which control characters end one depends
// on the processor. So only JSON's own white space may be cut.
inline std::string_view trim_json_token(std::string_view token) {
  const auto is_space = [](char byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
  };
  while (!token.empty() && is_space(token.back())) token.remove_suffix(1);
  return token;
}

// Writes values of one type as Flink's JSON format does. Threads may share a writer.
class JsonWriter {
 public:
  // Throws a script error for a type that JSON cannot hold, such as a map with numeric keys.
  JsonWriter(const Type& type, JsonStyle style);

  // Both return an empty text, or else why the value cannot be written; `out` then holds a part
  // of it.
  [[nodiscard]] std::string_view write(ByteBuffer& out, const Value& value) const;
  [[nodiscard]] std::string_view write_row(ByteBuffer& out, Row row) const {
    return write(out, Value::of_bytes(row));
  }

 private:
  struct Layout;

  std::shared_ptr<const Layout> layout_;
};

}  // namespace millrace
