#pragma once

#include <simdjson.h>

#include <optional>
#include <string_view>

#include "formats/format.h"
#include "types/json_writer.h"

namespace millrace {

namespace ondemand = simdjson::ondemand;

// The part of decoding that all JSON formats share. Values that nobody asks for are skipped, and
// checked only for their encoding and brackets.
class JsonDecoder : public Decoder {
 public:
  void decode(std::string_view message, Changes& out) final;

 protected:
  // May throw simdjson_error.
  virtual void read(std::string_view message, Changes& out) = 0;

  // Views into the document last until the next call. `json` is a whole message, or see isolate().
  ondemand::document& parse(std::string_view json);
  // Once the document is read: throws if more follows it.
  void expect_end();

 private:
  ondemand::parser parser_;
  ondemand::document document_;
};

// For the short, fixed names of an envelope.
inline bool has_name(ondemand::field& field, std::string_view name) {
  const char* raw = field.key().raw();
  return std::memcmp(raw, name.data(), name.size()) == 0 && raw[name.size()] == '"';
}

// A scalar as the message spells it; a string keeps its quotes.
inline std::string_view token_of(ondemand::value& value) {
  return trim_json_token(value.raw_json_token());
}

inline bool is_null(ondemand::value& value) { return token_of(value) == "null"; }

// The content of a string. Most have no escapes, and need no copy.
inline std::string_view string_of(ondemand::value& value) {
  const std::string_view token = token_of(value);
  if (token.size() < 2 || token.front() != '"' || token.find('\\') != std::string_view::npos) {
    return value.get_string();
  }
  return token.substr(1, token.size() - 2);
}

// Any value as the message spells it.
std::string_view json_of(ondemand::value& value);

// Appends any value as text: a string's content, or else JSON without spaces.
void append_as_text(ByteBuffer& out, ondemand::value& value);

}  // namespace millrace
