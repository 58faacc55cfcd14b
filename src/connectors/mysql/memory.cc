#include "connectors/mysql/memory.h"

#include "connectors/database/position_coder.h"

namespace millrace::mysql {
namespace {

constexpr std::int64_t kFormatVersion = 1;

void describe_names(auto& code, auto& names) {
  code.list(names, [&](auto& name) { code(name); });
}

void describe_columns(auto& code, auto& relation) {
  describe_names(code, relation.columns);
  code(relation.hidden_columns);
  code.list(relation.fetched, [&](auto& column) {
    code(column.name);
    code(column.type_name);
    code(column.charset);
    code(column.nullable);
  });
  code.list(relation.key, [&](auto& place) { code(place); });
  describe_names(code, relation.sources);
}

// Shards are mostly alike, so columns are stored only where they differ from the previous ones.
void describe_relations(PositionEncoder& code, const std::vector<Relation>& relations) {
  std::string previous;
  code.list(relations, [&](const Relation& relation) {
    code(relation.name.schema);
    code(relation.name.table);
    PositionEncoder columns;
    describe_columns(columns, relation);
    code(columns.out.view() == previous ? std::string() : previous = columns.out.view());
  });
}

void describe_relations(PositionDecoder& code, std::vector<Relation>& relations) {
  std::string previous;
  code.list(relations, [&](Relation& relation) {
    code(relation.name.schema);
    code(relation.name.table);
    if (const std::string_view stored = code.next().bytes(); !stored.empty()) previous = stored;
    PositionDecoder columns{RowReader(previous)};
    describe_columns(columns, relation);
  });
}

void describe_table(auto& code, auto& table) {
  code(table.layout.facts.identity);
  code.optional_list(table.layout.facts.unique_key);
  describe_relations(code, table.layout.relations);
  code.list(table.layout.ancestors, [&](auto& ancestor) {
    code(ancestor.name.schema);
    code(ancestor.name.table);
    describe_names(code, ancestor.columns);
    code(ancestor.deletes_spread);
    describe_names(code, ancestor.updates_spread_from);
    code(ancestor.constraint);
  });
  code(table.server_zone);
  code(table.outdated);
  code(table.layout_is_ahead);
}

void describe_log(auto& code, auto& memory, auto& gtids) {
  code(memory.log.position.place.file);
  code(memory.log.position.place.offset);
  code(gtids);
  code(memory.log.position.by_gtid);
  code(memory.log.file_created);
  code.map(memory.log.prepared, [&](auto& events) { code(events); });
  code(memory.server);
  code(memory.skip_before_ms);
}

void describe_replica(auto& code, auto& replica) {
  code(replica.logs_them);
  code(replica.progress);
}

}  // namespace

std::string encode_tables(std::span<const CapturedTable> tables) {
  PositionEncoder code;
  for (const CapturedTable& table : tables) describe_table(code, table);
  return std::string(code.out.view());
}

Position make_position(const Memory& memory, const std::string& encoded_tables) {
  PositionEncoder code;
  code(kFormatVersion);
  const std::string gtids = memory.log.position.gtids.to_string();
  describe_log(code, memory, gtids);
  code.out.append(encoded_tables);
  if (memory.replica) describe_replica(code, *memory.replica);
  return Position(code.out.view());
}

void recall(const Position& position, Memory& memory) {
  PositionDecoder code{RowReader(position)};
  if (code.next().int64() != kFormatVersion) {
    throw Error({.cause = "The job's MySQL position was stored by a newer millrace.",
                 .fix = "Run the job with that release."});
  }
  std::string gtids;
  describe_log(code, memory, gtids);
  memory.log.position.gtids = GtidSet::parse(gtids).value();
  for (CapturedTable& table : memory.tables) describe_table(code, table);
  if (!code.in.done()) describe_replica(code, memory.replica.emplace());
}

}  // namespace millrace::mysql
