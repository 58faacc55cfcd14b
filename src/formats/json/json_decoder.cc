#include "formats/json/json_decoder.h"

#include <fmt/core.h>

#include "base/text.h"
#include "types/binary_text.h"

namespace millrace {
namespace {

static_assert(kMessagePadding >= simdjson::SIMDJSON_PADDING);

BadMessage explain(simdjson::error_code code, std::string_view message) {
  if (message.starts_with('\0')) {
    return {"It is not JSON, and starts as a message for a schema registry does.",
            "Try the format 'avro-confluent' or 'debezium-avro-confluent'."};
  }
  if (!is_valid_utf8(message)) return {"It is not valid UTF-8.", "Have it written as UTF-8."};
  if (trim(message) == "{" || trim(message) == "[") {
    return {"It seems to be indented JSON, but each line must be a whole object.",
            "Rewrite the file with jq -c."};
  }
  if (message.find("}\r{") != std::string_view::npos) {
    return {"Its lines end in CR alone.", "Save it with LF or CRLF."};
  }
  const std::string_view what =
      code == simdjson::INCORRECT_TYPE ? "JSON of the shape that this format has" : "valid JSON";
  return {fmt::format("It is not {}: {}.", what, abbreviate(message, 200)),
          "Each message, or line of a file, must be one JSON object. Correct it, or skip such "
          "messages with the format's option ignore-parse-errors."};
}

}  // namespace

void JsonDecoder::decode(std::string_view message, Changes& out) {
  if (message.starts_with(kByteOrderMark)) message.remove_prefix(kByteOrderMark.size());
  try {
    read(message, out);
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() != simdjson::EMPTY) throw explain(error.error(), message);
  }
}

ondemand::document& JsonDecoder::parse(std::string_view json) {
  // The parser would otherwise allocate anew for each message that is the longest so far.
  if (json.size() > parser_.capacity() &&
      parser_.allocate(std::max<std::size_t>(json.size() * 3 / 2, 4096)) != simdjson::SUCCESS) {
    throw std::bad_alloc();
  }
  document_ = parser_.iterate(json, json.size() + kMessagePadding).value();
  return document_;
}

void JsonDecoder::expect_end() {
  if (document_.current_location().error() != simdjson::OUT_OF_BOUNDS) {
    throw simdjson::simdjson_error(simdjson::TRAILING_CONTENT);
  }
}

std::string_view json_of(ondemand::value& value) {
  return trim(simdjson::to_json_string(value).value());
}

void append_as_text(ByteBuffer& out, ondemand::value& value) {
  if (token_of(value).starts_with('"')) return out.append(string_of(value));
  const std::string_view json = json_of(value);
  std::size_t size = 0;
  const simdjson::error_code code =
      simdjson::minify(json.data(), json.size(), out.room(json.size() + kMessagePadding), size);
  if (code != simdjson::SUCCESS) throw simdjson::simdjson_error(code);
  out.advance(size);
}

}  // namespace millrace
