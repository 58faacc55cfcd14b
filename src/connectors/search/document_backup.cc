#include "connectors/search/document_backup.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace millrace::search {

std::string write_backup(const SinkParts& sink, const Address& address, std::string_view body) {
  Json place = {{"_index", address.index}, {"_id", address.id}};
  if (!address.routing.empty())
    place["routing"] = Json::parse('"' + std::string(address.routing) + '"');
  if (sink.indices.server().has_mapping_types()) place["_type"] = sink.settings.document_type;
  // JSON has line breaks only between its tokens.
  std::string line(body);
  std::ranges::replace(line, '\n', ' ');
  return Json{{"create", place}}.dump() + '\n' + line + '\n';
}

}  // namespace millrace::search
