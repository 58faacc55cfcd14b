#include "connectors/search/search_store.h"

#include <algorithm>

#include "connectors/search/document_backup.h"
#include "connectors/search/scroll.h"

namespace millrace::search {

SearchStore::SearchStore(const SinkParts& sink, const ActionWriter& actions)
    : sink_(sink),
      actions_(actions),
      ownership_(sink.table),
      json_(Type::row(sink.table.schema()), sink.settings.json) {}

void SearchStore::scan(const Visitor& visit) {
  const Settings& settings = sink_.settings;
  DocumentReader reader;
  ByteBuffer id;
  for (const std::string& index : sink_.indices.written_indices()) {
    scroll_through(settings.connection, sink_.stop, index, [&](std::span<const Hit> hits) {
      for (const Hit& hit : hits) {
        if (!sink_.sharding.owns_document(sink_.table.id, hit.id)) continue;
        if (!ownership_.wrote(reader.members(hit.source))) continue;
        id.clear();
        if (!settings.index.is_fixed()) {
          id.append(index);
          id.push_back('/');
        }
        if (settings.routing_column) {
          append_routing(id, hit.routing);
          id.push_back('/');
        }
        id.append(hit.id);
        visit(id.view(), hit.source, !settings.routing_column && !hit.routing.empty());
      }
    });
  }
}

// On another host, or once made anew, an index of the same name is another.
bool SearchStore::is_same_destination(const std::string& state, const std::string& other) const {
  const auto uuids = SinkState::unpack(state).uuids;
  return std::ranges::all_of(SinkState::unpack(other).uuids, [&](const auto& index) {
    return !uuids.contains(index.first) || uuids.at(index.first) == index.second;
  });
}

std::string SearchStore::backup_of(std::string_view id, std::string_view body) const {
  return write_backup(sink_, actions_.address({id}), body);
}

bool SearchStore::matches(Row row, std::string_view body) {
  expected_.clear();
  if (!json_.write_row(expected_, row).empty()) return false;
  if (expected_.view() == body) return true;
  const auto expected = expected_reader_.members(expected_.view());
  const auto stored = stored_reader_.members(body);
  return std::ranges::all_of(sink_.table.columns, [&](const ColumnSpec& column) {
    const auto ours = std::ranges::find(expected, column.name, &DocumentReader::Member::name);
    const auto theirs = std::ranges::find(stored, column.name, &DocumentReader::Member::name);
    if (ours == expected.end() || theirs == stored.end()) {
      return ours == expected.end() && theirs == stored.end();
    }
    return same_value(ours->value, theirs->value, column.type);
  });
}

std::string SearchStore::body_of(Row row) const {
  ByteBuffer body;
  return std::string(json_.write_row(body, row).empty() ? body.view() : "{}");
}

bool SearchStore::has_value(std::string_view body, std::string_view field) {
  return std::ranges::any_of(stored_reader_.members(body), [&](const auto& member) {
    return member.name == field && !member.value.starts_with("null");
  });
}

}  // namespace millrace::search
