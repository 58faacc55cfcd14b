#pragma once

#include <string>
#include <string_view>

#include "connectors/search/action_writer.h"
#include "connectors/search/index_rebuild.h"

namespace millrace::search {

// Two lines for the bulk API. They put the document back, unless its id has been written since.
std::string write_backup(const SinkParts& sink, const Address& address, std::string_view body);

}  // namespace millrace::search
