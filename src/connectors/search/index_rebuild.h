#pragma once

#include <string>

#include "connectors/document_store.h"
#include "connectors/search/index_watch.h"
#include "connectors/search/ownership.h"
#include "plan/sharding.h"

// An index is corrected in place, unless it is missing, a column was dropped or changed its type,
// the routing changed, or a new one is asked for. Then the sink fills an empty copy that has the
// user's settings and mappings, other writers' fields are carried over, and one request moves the
// name and all aliases to the copy. Every step can be repeated after a crash.
namespace millrace::search {

struct SinkParts {
  const TableSpec& table;
  const Settings& settings;
  const StopSignal& stop;
  Cluster& cluster;
  IndexWatch& indices;
  bool has_sibling = false;
  Sharding sharding;
};

// See DocumentStore.
void require_replaceable_index(const SinkParts& sink);
void begin_index_rebuild(const SinkParts& sink, const std::string& saved, bool new_index,
                         const DocumentStore::Save& save);
void end_index_rebuild(const SinkParts& sink, std::size_t refused,
                       const DocumentStore::Keeps& keeps);

}  // namespace millrace::search
