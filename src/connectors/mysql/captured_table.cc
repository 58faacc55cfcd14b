#include "connectors/mysql/captured_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/database/metadata.h"
#include "connectors/database/remedies.h"
#include "connectors/mysql/value_decoder.h"

namespace millrace::mysql {
namespace {

// The copies that gh-ost and pt-online-schema-change work on.
bool is_shadow(std::string_view table) {
  constexpr std::string_view kEndings[] = {"_gho", "_ghc", "_del", "_new", "_old"};
  return table.starts_with('_') &&
         std::ranges::any_of(kEndings, [&](auto ending) { return table.ends_with(ending); });
}

std::vector<TableName> select_tables(const TablePattern& pattern,
                                     std::span<const TableName> names) {
  std::vector<TableName> selected;
  for (const std::size_t place : pattern.select(names)) {
    if (pattern.is_plain() || !is_shadow(names[place].table)) selected.push_back(names[place]);
  }
  return selected;
}

// A table that a running job reads may be in the middle of being replaced.
Error no_table_error(const TableOptions& options, std::span<const TableName> catalog, bool waits) {
  const std::string written = options.pattern.written().to_string();
  std::vector<std::string> names;
  for (const TableName& name : catalog) names.push_back(name.to_string());
  const std::string hint = suggest(written, names);
  return Error({.cause = fmt::format("MySQL at {} shows the user {} no table that matches {}.",
                                     options.server.address(), options.server.user, written),
                .fix = hint.empty() ? "Check 'database-name' and 'table-name', and GRANT SELECT on "
                                      "the table. Views cannot be captured."
                                    : hint,
                .retry = waits ? Retry::Later : Retry::Never,
                .location = options.spec->location});
}

std::size_t fetch(Relation& relation, const Column& column) {
  const auto found = std::ranges::find(relation.fetched, column);
  const auto place = static_cast<std::size_t>(found - relation.fetched.begin());
  if (found == relation.fetched.end()) relation.fetched.push_back(column);
  return place;
}

Error type_error(const TableName& table, const Column& column, const ColumnSpec& declared) {
  const bool is_unsupported = ColumnType(column).form == ColumnType::Form::Unsupported;
  return Error(
      {.cause = fmt::format("The column {}.{} has type {}, which cannot be read as {}.",
                            table.to_string(), column.name,
                            trim(abbreviate(column.type_name) + " " + column.charset),
                            declared.type.to_string()),
       .fix = is_unsupported
                  ? "Leave it out of the query, or give it another type or character set."
                  : "Declare a matching type (see docs/mysql.md), and CAST it in the query.",
       .location = declared.location});
}

Relation bind_columns(const TableOptions& options, const TableName& name,
                      const TableDefinition& table) {
  if (!table.obstacle.empty() && options.follows_log()) {
    throw Error({.cause = fmt::format("The table {} cannot be captured: {}.", name.to_string(),
                                      table.obstacle),
                 .location = options.spec->location});
  }
  Relation relation{name, table.column_names(), table.hidden_columns};
  for (const ColumnSpec& declared : options.spec->columns) {
    if (!is_read(declared)) continue;
    const auto place = find_declared_column(declared, name, relation.columns);
    if (!place) continue;
    const Column& column = table.columns[*place];
    if (!ValueDecoder::can_decode(ColumnType(column), declared.type)) {
      throw type_error(name, column, declared);
    }
    fetch(relation, column);
  }
  return relation;
}

// Without a key, a row that is both in the snapshot and in the log would count twice.
void require_snapshots(const TableOptions& options, const TableName& name,
                       const TableDefinition& table) {
  if (table.has_snapshots || options.startup != StartupMode::Initial) return;
  throw Error(
      {.cause = fmt::format("The table {} is keyless or read as append-only, and its engine "
                            "has no transactions, so its rows cannot be matched to the log.",
                            name.to_string()),
       .fix = fmt::format("Read it by a primary key, or run ALTER TABLE {} ENGINE = InnoDB;",
                          quote_table(name)),
       .location = options.spec->location});
}

RowIdentity choose_identity(const TableOptions& options, bool all_have_keys,
                            const std::optional<SourceTable>& promised) {
  if (options.append_only) return RowIdentity::AppendOnly;
  if (promised && promised->identity == RowIdentity::Key && !all_have_keys) {
    throw Error({.cause = fmt::format("The table {} no longer has a primary key.",
                                      options.pattern.written().to_string()),
                 .fix = fmt::format("Restore it, or {}", kStartAfresh)});
  }
  if (promised) return promised->identity;
  return all_have_keys ? RowIdentity::Key : RowIdentity::Multiset;
}

// The declared columns that hold the key, if they tell all its values apart.
std::optional<std::vector<std::size_t>> find_unique_key(const TableOptions& options,
                                                        const Relation& relation) {
  if (relation.key.empty() || options.pattern.merges(relation.name)) return std::nullopt;
  const std::vector<ColumnSpec>& declared = options.spec->columns;
  std::vector<std::size_t> places;
  for (const std::size_t cell : relation.key) {
    const Column& column = relation.fetched[cell];
    const auto found = std::ranges::find_if(declared, [&](const ColumnSpec& each) {
      return is_read(each) && equals_ignoring_case(each.name, column.name) &&
             ValueDecoder::stays_distinct(ColumnType(column), each.type);
    });
    if (found == declared.end()) return std::nullopt;
    places.push_back(found - declared.begin());
  }
  std::ranges::sort(places);
  return places;
}

void for_each_pairing(const TableOptions& options, const Relation& relation, auto visit) {
  const ColumnNames names = relation.fetched_names();
  for (const ColumnSpec& declared : options.spec->columns) {
    if (!is_read(declared)) continue;
    const auto place = find_name(declared.name, names);
    visit(declared, place ? &relation.fetched[*place] : nullptr);
  }
}

void inspect_column(const Relation& relation, const ColumnSpec& declared, const Column* column,
                    Findings& findings) {
  using enum ColumnType::Form;
  if (!column) return;
  const ColumnType type(*column);
  const std::string pairing =
      fmt::format("The column {}.{} has type {} but is declared as {}", relation.name.to_string(),
                  column->name, abbreviate(column->type_name), declared.type.to_string());
  if (declared.type.is_string() && type.form >= Date && type.form <= Datetime) {
    findings.warn(pairing + ", so as in Flink it reads as a count from 1970 or midnight.",
                  "For text, declare its own type and CAST it.");
  } else if (type.form == Integer && declared.type.is_integer() &&
             !ValueDecoder::holds_as_it_is(type, declared.type)) {
    findings.warn(pairing + ", so a large value becomes a dead letter.",
                  "Declare a wider type if the values need it.");
  }
}

}  // namespace

ColumnNames Relation::fetched_names() const {
  ColumnNames names;
  for (const Column& column : fetched) names.push_back(column.name);
  return names;
}

ColumnNames Relation::deciding_names() const {
  ColumnNames names = fetched_names();
  names.insert(names.end(), sources.begin(), sources.end());
  return names;
}

bool CapturedTable::would_read(const TableName& table) const {
  return !select_tables(options->pattern, {&table, 1}).empty();
}

TableLayout bind_table(Connection& connection, const TableOptions& options,
                       const std::optional<SourceTable>& promised) {
  const std::vector<TableName> catalog = list_tables(connection);
  const std::vector<TableName> names = select_tables(options.pattern, catalog);
  if (names.empty()) throw no_table_error(options, catalog, /*waits=*/promised.has_value());
  std::vector<TableDefinition> tables;
  for (const TableName& name : names) tables.push_back(read_definition(connection, name));
  const bool keyed =
      std::ranges::none_of(tables, [](const auto& table) { return table.key.empty(); });

  TableLayout layout{.facts = {options.spec->id, choose_identity(options, keyed, promised)}};
  if (layout.facts.identity == RowIdentity::Multiset && options.follows_log()) {
    require_no_change_metadata(*options.spec);
  }
  for (const TableDefinition& table : tables) {
    Relation relation = bind_columns(options, names[layout.relations.size()], table);
    for (const std::string& name :
         layout.facts.identity == RowIdentity::Key ? table.key : ColumnNames()) {
      const auto place = find_name(name, relation.columns);
      if (!place)
        throw Error({.cause = "A table was altered while it was examined.", .retry = Retry::Later});
      relation.key.push_back(fetch(relation, table.columns[*place]));
    }
    const ColumnNames deciding = table.with_sources(relation.fetched_names());
    relation.sources.assign(deciding.begin() + std::ssize(relation.fetched), deciding.end());
    if (options.follows_log()) find_ancestors(connection, table, deciding, layout.ancestors);
    if (relation.key.empty()) require_snapshots(options, relation.name, table);
    layout.relations.push_back(std::move(relation));
  }
  if (promised && !promised->unique_key) return layout;
  layout.facts.unique_key = find_unique_key(options, layout.relations.front());
  if (promised && layout.facts.unique_key != promised->unique_key) {
    throw Error({.cause = fmt::format("The primary key of {} has changed, and the job's state "
                                      "relies on it.",
                                      names.front().to_string()),
                 .fix = fmt::format("Restore it, or {}", kStartAfresh)});
  }
  return layout;
}

void require_same_columns(const TableOptions& options, const TableLayout& old,
                          const TableLayout& present) {
  for (const Relation& before : old.relations) {
    const auto now = std::ranges::find(present.relations, before.name, &Relation::name);
    if (now == present.relations.end()) continue;
    for_each_pairing(options, before, [&](const ColumnSpec& declared, const Column* column) {
      if (!column || find_name(declared.name, now->columns)) return;
      throw Error({.cause = fmt::format("The table {} no longer has the column \"{}\", which the "
                                        "job reads.",
                                        before.name.to_string(), column->name),
                   .fix = "Restore the column, or take it out of the script and run "
                          "`millrace rebuild JOB.sql`.",
                   .location = declared.location});
    });
  }
}

std::vector<TableColumns> list_columns(const TableLayout& layout) {
  std::vector<TableColumns> tables;
  for (const Relation& relation : layout.relations)
    tables.push_back({relation.name, relation.columns});
  return tables;
}

void inspect_layout(const TableOptions& options, const TableLayout& layout, Findings& findings) {
  const Relation* previous = nullptr;
  for (const Relation& relation : layout.relations) {
    // Shards that are alike get one warning between them.
    if (previous && previous->fetched == relation.fetched) continue;
    previous = &relation;
    for_each_pairing(options, relation, [&](const ColumnSpec& declared, const Column* column) {
      inspect_column(relation, declared, column, findings);
    });
  }
}

bool needs_server_zone(const TableOptions& options, const TableLayout& layout) {
  bool needed = false;
  for (const Relation& relation : layout.relations) {
    for_each_pairing(options, relation, [&](const ColumnSpec& declared, const Column* column) {
      needed |= column && ValueDecoder::needs_zone(ColumnType(*column), declared.type);
    });
  }
  return needed;
}

}  // namespace millrace::mysql
