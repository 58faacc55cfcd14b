#include "connectors/search/replies.h"

#include <simdjson.h>

#include <algorithm>

#include "base/text.h"
#include "types/json_writer.h"

namespace millrace::search {
namespace {

namespace dom = simdjson::dom;
namespace ondemand = simdjson::ondemand;

constexpr std::size_t kReasonBytesMax = 600;

std::string text_at(simdjson::simdjson_result<dom::element> element) {
  std::string_view text;
  return element.get(text) == simdjson::SUCCESS ? std::string(text) : std::string();
}

std::string one_line(std::string_view text) {
  std::string line = abbreviate(trim(text), kReasonBytesMax);
  std::ranges::replace_if(
      line, [](unsigned char letter) { return letter < ' '; }, ' ');
  if (line.ends_with('.') && !line.ends_with("..")) line.pop_back();
  return line;
}

ServerError read_error(dom::element error) {
  if (error.is_string()) return {.text = one_line(error.get_string().value_unsafe())};
  ServerError result{.type = text_at(error["type"])};
  result.text = result.type;
  do {
    const std::string reason = one_line(text_at(error["reason"]));
    if (result.text.find(reason) == std::string::npos) result.text += ": " + reason;
  } while (error["caused_by"].get(error) == simdjson::SUCCESS);
  return result;
}

simdjson::padded_string_view pad(std::string& body) {
  body.reserve(body.size() + simdjson::SIMDJSON_PADDING);
  return simdjson::padded_string_view(body.data(), body.size(), body.capacity());
}

Stamp read_stamp(dom::element result) {
  Stamp stamp;
  const bool is_whole = result["_seq_no"].get(stamp.sequence_number) == simdjson::SUCCESS &&
                        result["_primary_term"].get(stamp.primary_term) == simdjson::SUCCESS;
  return is_whole ? stamp : Stamp{};
}

// Values are copied as text, because parsing would round wide numbers.
std::string other_fields(ondemand::object source, std::span<const std::string> columns) {
  ByteBuffer fields;
  for (ondemand::field field : source) {
    const std::string_view name = field.unescaped_key();
    if (std::ranges::find(columns, name) != columns.end()) continue;
    append_member(fields, name, simdjson::to_json_string(field.value()));
  }
  return std::string(fields.view());
}

// Empty if the shard could not be read, or keeps no source to merge with.
std::optional<StoredDocument> read_stored_document(ondemand::object reply,
                                                   std::span<const std::string> columns) {
  StoredDocument document;
  bool complete = false;
  for (ondemand::field field : reply) {
    const std::string_view name = field.unescaped_key();
    if (name == "_seq_no") {
      document.stamp.sequence_number = field.value().get_int64();
    } else if (name == "_primary_term") {
      document.stamp.primary_term = field.value().get_int64();
    } else if (name == "_routing") {
      document.routing = field.value().get_string().value();
    } else if (name == "found" && !field.value().get_bool().value()) {
      complete = true;
    } else if (name == "_source") {
      document.other_fields = other_fields(field.value().get_object(), columns);
      complete = document.found = true;
    }
  }
  return complete ? std::optional(document) : std::nullopt;
}

}  // namespace

void append_member(ByteBuffer& out, std::string_view name, std::string_view value) {
  out.push_back(',');
  write_json_string(out, name);
  out.push_back(':');
  out.append(value);
  std::replace(out.data() + out.size() - value.size(), out.data() + out.size(), '\n', ' ');
}

ServerError read_request_error(std::string_view body) {
  dom::parser parser;
  dom::element error;
  if (parser.parse(body.data(), body.size())["error"].get(error) == simdjson::SUCCESS) {
    return read_error(error);
  }
  return {.text = one_line(body)};
}

std::optional<ServerVersion> read_server_version(std::string_view body) {
  dom::parser parser;
  const auto version = parser.parse(body.data(), body.size())["version"];
  const std::string number = text_at(version["number"]);
  const std::optional<std::int64_t> major = parse_integer(number.substr(0, number.find('.')));
  if (!major) return std::nullopt;
  return ServerVersion{text_at(version["distribution"]) == "opensearch", static_cast<int>(*major)};
}

std::optional<BulkReply> read_bulk_reply(std::string& body, std::size_t count) try {
  thread_local dom::parser parser;
  const simdjson::padded_string_view padded = pad(body);
  BulkReply reply;
  reply.applied.reserve(count);
  std::size_t index = 0;
  for (const dom::object item : parser.parse(padded.data(), padded.size(), false)["items"]) {
    if (item.size() != 1) return std::nullopt;
    const auto [action, result] = *item.begin();
    const auto status = static_cast<int>(result["status"].get_int64());
    if (dom::element error; result["error"].get(error) == simdjson::SUCCESS) {
      reply.failures.push_back({index, status, read_error(error)});
    } else if (status / 100 != 2 && (status != 404 || action != "delete")) {
      reply.failures.push_back({index, status, {.text = "status " + std::to_string(status)}});
    } else {
      reply.applied.push_back({index, status == 201, read_stamp(result)});
    }
    ++index;
  }
  return index == count ? std::optional(std::move(reply)) : std::nullopt;
} catch (const simdjson::simdjson_error&) {
  return std::nullopt;
}

std::optional<bool> read_brief_reply(std::string_view body) try {
  dom::parser parser;
  const dom::object reply = parser.parse(body.data(), body.size());
  return reply.size() == 1 ? std::optional<bool>(reply["errors"].get_bool().value()) : std::nullopt;
} catch (const simdjson::simdjson_error&) {
  return std::nullopt;
}

std::optional<std::vector<StoredDocument>> read_stored_documents(
    std::string& body, std::size_t count, std::span<const std::string> columns) try {
  ondemand::parser parser;
  ondemand::document reply = parser.iterate(pad(body));
  std::vector<StoredDocument> documents;
  for (ondemand::object entry : reply["docs"]) {
    std::optional<StoredDocument> document = read_stored_document(entry, columns);
    if (!document) return std::nullopt;
    documents.push_back(std::move(*document));
  }
  return documents.size() == count ? std::optional(std::move(documents)) : std::nullopt;
} catch (const simdjson::simdjson_error&) {
  return std::nullopt;
}

}  // namespace millrace::search
