#include "connectors/postgres/captured_tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/hash.h"
#include "connectors/database/cdc_options.h"
#include "connectors/database/columns.h"
#include "connectors/database/remedies.h"
#include "connectors/postgres/slot.h"

namespace millrace::postgres {
namespace {

RelationMarks take_marks(const TableSpec& spec, const BoundRelation& bound) {
  RelationMarks marks{.oid = bound.relation.oid};
  for (std::size_t place = 0; place < bound.cells.size(); ++place) {
    if (bound.cells[place]) marks.columns.push_back(spec.columns[place].name);
  }
  // Digests, since the position is stored with every commit.
  std::string layout;
  std::string versions;
  for (const Column& column : bound.fetched) {
    layout += fmt::format("{} {} {} {};", column.name, column.number, column.type_mark,
                          column.type.scalar.fraction_digits);
    versions += column.version + ";";
  }
  for (const std::size_t cell : bound.key) layout += fmt::format("key {};", cell);
  marks.layout = digest(layout).bytes();
  marks.column_versions = digest(versions).bytes();
  for (const Heap& heap : bound.relation.heaps) {
    marks.heaps[heap.oid] = fmt::format("{} {}", heap.filenode, heap.attachment);
  }
  return marks;
}

std::vector<TableColumns> list_columns(const std::vector<Relation>& relations) {
  std::vector<TableColumns> tables;
  for (const Relation& relation : relations)
    tables.push_back({relation.name, relation.column_names()});
  return tables;
}

}  // namespace

CapturedTables::CapturedTables(Connection& connection, std::span<const TableOptions> options,
                               const ConnectorContext& context, Memory& memory)
    : connection_(connection),
      options_(options),
      context_(context),
      job_id_(context.job_id),
      memory_(memory) {}

void CapturedTables::start_over(const std::set<std::size_t>& to_read) {
  const Catalog catalog = read_catalog(connection_, options_);
  std::optional<Publications> publications;
  std::vector<std::string> names(options_.size());
  if (options_.front().follows_log()) {
    unpublish_departed(catalog);
    names = choose_publications(catalog);
    publications.emplace(connection_, job_id_, names, catalog);
    publications->require_harmless(catalog);
  }
  std::vector<BoundTable> tables = bind(catalog);
  for (std::size_t table = 0; table < tables.size(); ++table) {
    require_used_columns(*options_[table].spec, list_columns(catalog[table]), context_.plan);
    if (to_read.contains(table)) require_readable(tables[table]);
  }
  memory_.tables.resize(tables.size());
  for (std::size_t table = 0; table < tables.size(); ++table) {
    const std::string old = std::exchange(memory_.tables[table].publication, names[table]);
    if (publications && !old.empty() && std::ranges::count(names, old) == 0) {
      drop_own_publications(connection_, job_id_, old);
    }
  }
  if (publications) {
    if (publications->complete(tables)) publications.emplace(read_publications(catalog));
    publications->require_all_changes(tables);
  }
  adopt(std::move(tables), publications ? &*publications : nullptr);
}

StaleTables CapturedTables::refresh() {
  const Catalog catalog = read_catalog(connection_, options_);
  std::optional<Publications> publications;
  if (options_.front().follows_log()) {
    unpublish_departed(catalog);
    publications.emplace(read_publications(catalog));
    publications->require_harmless(catalog);
    require_no_hole(catalog, *publications);
  }
  require_columns_kept(catalog);
  std::vector<BoundTable> tables = bind(catalog);
  if (publications) {
    if (publications->complete(tables)) publications.emplace(read_publications(catalog));
    publications->require_all_changes(tables);
  }

  const std::vector<TableMemory> old = memory_.tables;
  adopt(std::move(tables), publications ? &*publications : nullptr);
  StaleTables stale;
  for (std::size_t table = 0; table < old.size(); ++table) {
    const auto find = [&](bool arrivals) {
      return find_change((*bound_)[table], old[table].relations, memory_.tables[table].relations,
                         publications, arrivals);
    };
    // Rows that come unseen were never promised, but those that were given must stay right.
    if (options_[table].mirrors_only_log() && memory_.stage == Memory::Stage::Loaded &&
        !is_whole(table)) {
      if (publications) defer_new_files(table, old[table], *publications);
      if (const std::string harm = find(/*arrivals=*/false); !harm.empty())
        throw unrepaired_error(options_[table].spec->name, /*append_only=*/false, harm);
    }
    std::string reason = find(/*arrivals=*/true);
    if (reason.empty()) continue;
    stale[table] = std::move(reason);
    Findings findings;
    inspect_absent_columns(*options_[table].spec, list_columns(catalog[table]), context_.plan,
                           /*resuming=*/true, findings);
    for (const Relation& relation : catalog[table]) {
      if (old[table].relations.contains(relation.name.to_string())) continue;
      inspect_columns(options_[table], relation, findings);
      if (publications) note_late_member(relation, *publications);
    }
    for (const Error& warning : findings.warnings) warn_once(warning.what());
  }
  return stale;
}

void CapturedTables::note_log(Lsn read_until, const std::set<Oid>& truncated) {
  read_until_ = read_until;
  for (const Oid oid : truncated) {
    truncated_.insert(oid);
    verdicts_.erase(oid);
  }
}

bool CapturedTables::is_whole(std::size_t table) const {
  if (!options_[table].mirrors_only_log()) return options_[table].is_reloadable();
  return std::ranges::all_of((*bound_)[table].relations, [&](const BoundRelation& bound) {
    return truncated_.contains(bound.relation.oid);
  });
}

void CapturedTables::note_late_member(const Relation& relation, const Publications& publications) {
  if (!publications.may_withhold_late_member(relation.oid)) return;
  spoilt_log_ = true;
  if (std::ranges::all_of(options_, &TableOptions::is_reloadable)) return;
  throw Error({.cause = fmt::format("The table {} has joined the publication, and this release of "
                                    "PostgreSQL may withhold the changes of such a table.",
                                    relation.name.to_string()),
               .fix =
                   "Install its latest minor release and run the job again, or run `millrace run "
                   "JOB.sql --resnapshot`."});
}

Lsn CapturedTables::verdict_position() const {
  Lsn last = 0;
  for (const auto& [oid, lsn] : verdicts_) last = std::max(last, lsn);
  return last;
}

// Hides from find_change() the new files that a TRUNCATE may yet explain. The memory keeps the old
// file, so that the question outlives a restart.
void CapturedTables::defer_new_files(std::size_t table, const TableMemory& old,
                                     const Publications& publications) {
  for (const BoundRelation& bound : (*bound_)[table].relations) {
    const auto before = old.relations.find(bound.relation.name.to_string());
    const Oid oid = bound.relation.oid;
    if (before == old.relations.end() || bound.relation.partitioned || publications.is_listed(oid))
      continue;
    RelationMarks& now = memory_.tables[table].relations.at(before->first);
    if (before->second.heaps == now.heaps || before->second.column_versions != now.column_versions)
      continue;
    if (!verdicts_.contains(oid)) verdicts_[oid] = position_after_all_commits(connection_);
    if (read_until_ < verdicts_[oid]) now.heaps = before->second.heaps;
  }
}

// A table that was renamed or moved away stays published, and nothing would notice if it then lost
// its replica identity. Members that the job never read are someone else's, and stay.
void CapturedTables::unpublish_departed(const Catalog& catalog) {
  std::set<Oid> departed;
  for (const TableMemory& table : memory_.tables) {
    for (const auto& [name, marks] : table.relations) departed.insert(marks.oid);
  }
  for (const auto& relations : catalog) {
    for (const Relation& relation : relations) departed.erase(relation.oid);
  }
  unpublish(connection_, job_id_, std::vector(departed.begin(), departed.end()));
}

std::vector<BoundTable> CapturedTables::bind(const Catalog& catalog) const {
  std::vector<BoundTable> tables;
  for (std::size_t table = 0; table < options_.size(); ++table) {
    tables.push_back(bind_table(options_[table], catalog[table], promised(table)));
  }
  return tables;
}

void CapturedTables::inspect(bool resuming, const std::set<std::size_t>& to_read,
                             Findings& findings) {
  Catalog catalog(options_.size());
  for (std::size_t table = 0; table < catalog.size(); ++table) {
    const auto read = [&] {
      catalog[table] = read_catalog(connection_, options_.subspan(table, 1))[0];
    };
    if (!findings.attempt(read)) connection_.query("ROLLBACK");
  }
  std::optional<Publications> publications;
  if (options_.front().follows_log()) {
    publications.emplace(
        resuming ? read_publications(catalog)
                 : Publications(connection_, job_id_, choose_publications(catalog), catalog));
  }
  if (resuming) {
    if (publications) findings.attempt([&] { require_no_hole(catalog, *publications); });
    if (!findings.attempt([&] { require_columns_kept(catalog); })) return;
  }
  std::vector<BoundTable> tables;
  for (std::size_t table = 0; table < catalog.size(); ++table) {
    BoundTable& bound = tables.emplace_back(BoundTable{.options = &options_[table]});
    inspect_absent_columns(*options_[table].spec, list_columns(catalog[table]), context_.plan,
                           resuming, findings);
    bool passed = !catalog[table].empty();
    for (const Relation& relation : catalog[table]) {
      if (publications) passed &= publications->inspect_harm(relation, findings);
      passed &= inspect_columns(options_[table], relation, findings);
    }
    if (!passed) continue;
    findings.attempt([&] {
      bound = bind_table(options_[table], catalog[table], promised(table));
      if (to_read.contains(table)) require_readable(bound);
    });
  }
  if (publications) publications->inspect(tables, findings);
  memory_.tables.resize(tables.size());
  adopt(std::move(tables), nullptr);
}

std::optional<SourceTable> CapturedTables::promised(std::size_t table) const {
  return memory_.tables.empty() ? std::nullopt : std::optional(memory_.tables[table].facts);
}

std::vector<std::string> CapturedTables::choose_publications(const Catalog& catalog) {
  std::vector<std::string> names;
  for (const TableOptions& table : options_) {
    names.push_back(choose_publication(connection_, table, memory_.slot, catalog));
  }
  return names;
}

Publications CapturedTables::read_publications(const Catalog& catalog) {
  std::vector<std::string> names;
  for (const TableMemory& table : memory_.tables) names.push_back(table.publication);
  return {connection_, job_id_, std::move(names), catalog};
}

void CapturedTables::adopt(std::vector<BoundTable> tables, const Publications* publications) {
  for (std::size_t table = 0; table < tables.size(); ++table) {
    TableMemory& memory = memory_.tables[table];
    memory.facts = tables[table].facts;
    memory.relations.clear();
    for (const BoundRelation& bound : tables[table].relations) {
      RelationMarks marks = take_marks(*options_[table].spec, bound);
      if (publications) marks.membership = publications->membership(table, marks.oid);
      memory.relations[bound.relation.name.to_string()] = std::move(marks);
    }
  }
  bound_ = std::make_shared<const std::vector<BoundTable>>(std::move(tables));
}

void CapturedTables::require_no_hole(const Catalog& catalog,
                                     const Publications& publications) const {
  for (std::size_t table = 0; table < catalog.size(); ++table) {
    const TableMemory& memory = memory_.tables[table];
    for (const Relation& relation : catalog[table]) {
      const std::string name = relation.name.to_string();
      const auto old = memory.relations.find(name);
      if (old == memory.relations.end()) continue;
      if (old->second.oid != relation.oid) {
        throw hole_error(fmt::format("The table {} was replaced by another of that name.", name));
      }
      if (!publications.has_stayed(table, relation.oid, old->second.membership)) {
        throw hole_error(
            fmt::format("The publication {} was altered or dropped, or {} has been outside its "
                        "schema, so the table may have been unpublished for a while.",
                        quote_identifier(memory.publication), name));
      }
    }
  }
}

void CapturedTables::require_columns_kept(const Catalog& catalog) const {
  for (std::size_t table = 0; table < catalog.size(); ++table) {
    for (const Relation& relation : catalog[table]) {
      const auto old = memory_.tables[table].relations.find(relation.name.to_string());
      if (old == memory_.tables[table].relations.end()) continue;
      for (const std::string& column : old->second.columns) {
        if (find_name(column, relation.column_names())) continue;
        throw Error({.cause = fmt::format("The table {} has lost the column \"{}\", which the job "
                                          "reads.",
                                          old->first, column),
                     .fix = "Add the column back and run the job again, or take it out of the "
                            "script and run `millrace rebuild JOB.sql`."});
      }
    }
  }
}

std::string CapturedTables::find_change(const BoundTable& table,
                                        const std::map<std::string, RelationMarks>& old,
                                        const std::map<std::string, RelationMarks>& now,
                                        const std::optional<Publications>& publications,
                                        bool arrivals) {
  for (const auto& [name, marks] : old) {
    if (!now.contains(name)) return fmt::format("the table {} has gone", name);
  }
  for (const BoundRelation& bound : table.relations) {
    const std::string name = bound.relation.name.to_string();
    if (!old.contains(name) && !arrivals) continue;
    if (!old.contains(name)) return fmt::format("the table {} has appeared", name);
    const RelationMarks& before = old.at(name);
    const RelationMarks& after = now.at(name);
    if (before.oid != after.oid || before.layout != after.layout) {
      return fmt::format("a column, a type or the key of {} has changed", name);
    }
    if (bound.relation.partitioned) {
      std::string reason = find_partition_change(table, bound.relation, before, after, arrivals);
      if (!reason.empty()) return reason;
    } else if (before.heaps != after.heaps) {
      if (before.column_versions != after.column_versions)
        return fmt::format("a column of {} was rewritten", name);
      // A new file alone is VACUUM FULL, CLUSTER, a TRUNCATE, which the log shows, or SET LOGGED.
      if (publications && !publications->is_listed(after.oid))
        return fmt::format("{} has a new file, and may have been unlogged for a while", name);
    }
  }
  return {};
}

std::string CapturedTables::find_partition_change(const BoundTable& table, const Relation& relation,
                                                  const RelationMarks& old,
                                                  const RelationMarks& now, bool arrivals) {
  const std::string name = relation.name.to_string();
  for (const auto& [oid, mark] : old.heaps) {
    if (!now.heaps.contains(oid) || now.heaps.at(oid) != mark) {
      return fmt::format("a partition of {} was detached, dropped, truncated or rewritten", name);
    }
  }
  for (const Heap& heap : relation.heaps) {
    if (!arrivals || old.heaps.contains(heap.oid)) continue;
    // Rows that came unseen and were then deleted would upset the counts of a multiset.
    if (table.facts.identity == RowIdentity::Multiset || !never_had_rows(heap)) {
      return fmt::format("the partition {} has joined {} and is not empty", heap.name.to_string(),
                         name);
    }
  }
  return {};
}

// The catalog does not tell a partition that was created from one that was attached with its rows.
bool CapturedTables::never_had_rows(const Heap& heap) {
  if (heap.filenode != heap.oid) return false;
  try {
    return connection_
        .query_one(fmt::format("SET LOCAL lock_timeout = '200ms';"
                               "SELECT pg_relation_size({}::oid) = 0 AS empty",
                               heap.oid))
        .flag("empty");
  } catch (const ServerError& error) {
    if (error.sqlstate() != "55P03") throw;
    return false;
  }
}

}  // namespace millrace::postgres
