#include "connectors/postgres/binding.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/database/columns.h"
#include "connectors/database/metadata.h"
#include "connectors/database/remedies.h"
#include "connectors/postgres/value_decoder.h"

namespace millrace::postgres {
namespace {

std::size_t fetch(BoundRelation& bound, const Column& column) {
  const auto found = std::ranges::find(bound.fetched, column.name, &Column::name);
  const auto cell = static_cast<std::size_t>(found - bound.fetched.begin());
  if (found == bound.fetched.end()) bound.fetched.push_back(column);
  return cell;
}

void require_decodable(const TableOptions& options, const ColumnSpec& declared,
                       const Relation& relation, const Column& column) {
  const std::string name = fmt::format("{}.{}", relation.name.to_string(), column.name);
  if (column.generated && options.follows_log()) {
    throw Error(
        {.cause = fmt::format("The column {} is generated, so the log leaves it out.", name),
         .fix = "Declare it as a computed column of the script's table instead.",
         .location = declared.location});
  }
  if (!ValueDecoder::can_decode(column.type, declared.type)) {
    throw Error({.cause = fmt::format("The column {} has type {}, which cannot be read as {}.",
                                      name, column.type_name, declared.type.to_string()),
                 .fix = "Declare a matching type (see docs/postgres.md), and CAST it in the query.",
                 .location = declared.location});
  }
}

// Null for a column that reads as NULL.
const Column* find_column(const TableOptions& options, const ColumnSpec& declared,
                          const Relation& relation) {
  const auto place = find_declared_column(declared, relation.name, relation.column_names());
  if (!place) return nullptr;
  require_decodable(options, declared, relation, relation.columns[*place]);
  return &relation.columns[*place];
}

bool is_parsed_from_text(const ColumnType& type, const Type& declared) {
  if (declared.id == TypeId::Array)
    return is_parsed_from_text(type.element ? *type.element : type, declared.element());
  return type.form == ColumnType::Form::Plain && type.scalar.kind == ValueKind::Text &&
         !declared.is_string() && !declared.is_binary();
}

void inspect_column(const TableOptions& options, const ColumnSpec& declared,
                    const Relation& relation, Findings& findings) {
  const std::string table = relation.name.to_string();
  const Column* column = find_column(options, declared, relation);
  if (!column) return;
  const std::string pairing =
      fmt::format("The column {}.{} has type {} but is declared as {}", table, column->name,
                  column->type_name, declared.type.to_string());
  if (declared.type.is_string() &&
      TextConverter::yields_epoch_count(column->type.scalar.kind, declared.type)) {
    findings.warn(pairing + ", so as in Flink it reads as a count from 1970 or midnight.",
                  "For text, declare its own type and CAST it.");
  } else if (may_lose_digits(column->type, declared.type)) {
    findings.warn(pairing + ", so a value may be rounded or become a dead letter.",
                  "Declare a wider type if the values need it.");
  } else if (is_parsed_from_text(column->type, declared.type)) {
    findings.warn(pairing + ", so a row with other text becomes a dead letter.",
                  "If there may be any, declare it as STRING and use TRY_CAST.");
  }
}

BoundRelation bind_columns(const TableOptions& options, Relation relation) {
  BoundRelation bound{.relation = std::move(relation)};
  for (const ColumnSpec& declared : options.spec->columns) {
    const Column* column =
        is_read(declared) ? find_column(options, declared, bound.relation) : nullptr;
    bound.cells.push_back(column ? std::optional(fetch(bound, *column)) : std::nullopt);
  }
  return bound;
}

// Whether the log names old rows by at least these columns.
bool is_logged(const ColumnNames& key, const Relation& relation) {
  return std::ranges::all_of(key, [&](const std::string& column) {
    return !relation.find(column)->generated &&
           std::ranges::all_of(relation.heaps, [&](const Heap& heap) {
             return heap.full_identity || std::ranges::count(heap.identity, column) > 0;
           });
  });
}

const ColumnNames* choose_key(const TableOptions& options, const Relation& relation) {
  for (const ColumnNames& key : relation.keys) {
    if (!options.follows_log() || is_logged(key, relation)) return &key;
  }
  return nullptr;
}

void require_whole_old_rows(const TableOptions& options, const Relation& relation) {
  std::string statements;
  std::string reason = options.append_only ? "is read as append-only"
                                           : "has no key that the log shows for all its rows";
  for (const Heap& heap : relation.heaps) {
    if (heap.full_identity) continue;
    statements += fmt::format("\n  ALTER TABLE {} REPLICA IDENTITY FULL;", quote_name(heap.name));
    for (const std::string& column : heap.identity) {
      if (!options.append_only && relation.find(column)->generated) {
        reason = fmt::format("is keyed by the generated column \"{}\"", column);
      }
    }
  }
  if (statements.empty()) return;
  throw Error({.cause = fmt::format("The table {} {}, so the log must hold whole old rows.",
                                    relation.name.to_string(), reason),
               .fix = "Run:" + statements,
               .location = options.spec->location});
}

RowIdentity choose_identity(const BoundTable& table, const std::optional<SourceTable>& promised) {
  const TableOptions& options = *table.options;
  if (options.append_only) return RowIdentity::AppendOnly;
  if (promised && promised->identity == RowIdentity::Multiset) return RowIdentity::Multiset;
  for (const BoundRelation& bound : table.relations) {
    if (choose_key(options, bound.relation)) continue;
    if (!promised) return RowIdentity::Multiset;
    throw Error(
        {.cause = fmt::format("The table {} no longer has a key that the log shows.",
                              bound.relation.name.to_string()),
         .fix = fmt::format("Restore its primary key and replica identity, or {}", kStartAfresh)});
  }
  return RowIdentity::Key;
}

// The declared columns that hold `key`, if they tell all its values apart.
std::optional<std::vector<std::size_t>> declared_key(const TableSpec& spec,
                                                     const BoundRelation& bound,
                                                     const ColumnNames& key) {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < bound.cells.size(); ++place) {
    if (!bound.cells[place]) continue;
    const Column& column = bound.fetched[*bound.cells[place]];
    const bool repeated =
        std::ranges::any_of(places, [&](auto p) { return bound.cells[p] == bound.cells[place]; });
    if (!repeated && std::ranges::count(key, column.name) > 0 &&
        stays_distinct(column.type, spec.columns[place].type)) {
      places.push_back(place);
    }
  }
  return places.size() == key.size() ? std::optional(places) : std::nullopt;
}

std::optional<std::vector<std::size_t>> choose_unique_key(
    const BoundTable& table, const std::optional<SourceTable>& promised) {
  if (table.options->append_only || (promised && !promised->unique_key)) return std::nullopt;
  const BoundRelation& bound = table.relations.front();
  if (table.relations.size() == 1 && !bound.merged) {
    for (const ColumnNames& key : bound.relation.keys) {
      auto places = declared_key(*table.options->spec, bound, key);
      if (places && (!promised || places == promised->unique_key)) return places;
    }
  }
  if (!promised) return std::nullopt;
  ColumnNames names;
  for (const std::size_t place : *promised->unique_key) {
    names.push_back(table.options->spec->columns.at(place).name);
  }
  throw Error(
      {.cause = fmt::format("The job's state relies on ({}) being unique in {}, which the "
                            "database no longer guarantees.",
                            join(names, ", "), table.options->pattern.written().to_string()),
       .fix = fmt::format("Restore the constraint and remove any inheritance child, or {}",
                          kStartAfresh)});
}

}  // namespace

BoundTable bind_table(const TableOptions& options, std::vector<Relation> relations,
                      const std::optional<SourceTable>& promised) {
  BoundTable table{.options = &options, .facts = {.id = options.spec->id}};
  for (Relation& relation : relations) {
    table.relations.push_back(bind_columns(options, std::move(relation)));
  }
  table.facts.identity = choose_identity(table, promised);
  for (BoundRelation& bound : table.relations) {
    bound.merged = options.pattern.merges(bound.relation.name);
    if (table.facts.identity == RowIdentity::Key) {
      for (const std::string& column : *choose_key(options, bound.relation)) {
        bound.key.push_back(fetch(bound, *bound.relation.find(column)));
      }
    } else if (options.follows_log()) {
      require_whole_old_rows(options, bound.relation);
      if (!options.append_only) require_no_change_metadata(*options.spec);
    }
  }
  table.facts.unique_key = choose_unique_key(table, promised);
  return table;
}

void require_readable(const BoundTable& table) {
  const std::string user = quote_identifier(table.options->server.user);
  for (const BoundRelation& bound : table.relations) {
    const TableName& name = bound.relation.name;
    std::string grants;
    if (!bound.relation.schema_usable)
      grants +=
          fmt::format(" GRANT USAGE ON SCHEMA {} TO {};", quote_identifier(name.schema), user);
    if (!std::ranges::all_of(bound.fetched, &Column::readable))
      grants += fmt::format(" GRANT SELECT ON {} TO {};", quote_name(name), user);
    if (!grants.empty()) {
      throw Error({.cause = fmt::format("The user {} may not read {}.", user, name.to_string()),
                   .fix = "Run" + grants});
    }
    if (bound.relation.row_security) {
      throw Error({.cause = fmt::format("Row-level security on {} would hide rows from the "
                                        "snapshot that the log shows.",
                                        name.to_string()),
                   .fix = fmt::format("Run ALTER ROLE {} BYPASSRLS;", user)});
    }
  }
}

bool inspect_columns(const TableOptions& options, const Relation& relation, Findings& findings) {
  bool passed = true;
  for (const ColumnSpec& declared : options.spec->columns) {
    if (!is_read(declared)) continue;
    passed &= findings.attempt([&] { inspect_column(options, declared, relation, findings); });
  }
  return passed;
}

}  // namespace millrace::postgres
