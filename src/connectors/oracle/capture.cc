#include "connectors/oracle/capture.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "types/row.h"

namespace millrace::oracle {
namespace {

std::vector<std::size_t> declared_key(const Projection& projection, const OracleTable& table) {
  std::vector<std::size_t> key;
  for (const std::size_t field : projection.spec().primary_key) {
    const std::optional<std::size_t> column = projection.source_of(field);
    if (column && !table.columns[*column].is_lob()) key.push_back(*column);
  }
  if (!key.empty()) return key;
  throw script_error(projection.spec().location,
                     fmt::format("{} has no primary key, so its old rows cannot be matched when "
                                 "LOBs, op_ts or row_kind are read.",
                                 table.name.to_string()),
                     "Give it a primary key, or declare one that is truly unique.");
}

Error no_such_table(const DeclaredTable& declared, std::span<const TableName> catalog) {
  std::vector<std::string> names;
  for (const TableName& name : catalog) names.push_back(name.to_string());
  const std::string wanted = declared.pattern.written().to_string();
  const std::string hint = suggest(wanted, names);
  return Error({
      .cause = fmt::format("Oracle has no table {} that this user can see.", wanted),
      .fix = !hint.empty() ? hint
                           : "Check 'schema-name' and 'table-name', and GRANT SELECT on the table. "
                             "In a container database, also set 'debezium.database.pdb.name'.",
      .location = declared.spec->location,
  });
}

std::optional<std::vector<std::size_t>> proven_key(const CapturedTable& table,
                                                   const Projection& projection) {
  if (table.primary_key.empty()) return std::nullopt;
  std::vector<std::size_t> fields;
  for (const std::size_t column : table.primary_key) {
    const std::optional<std::size_t> field = projection.faithful_copy_of(column);
    if (!field) return std::nullopt;
    fields.push_back(*field);
  }
  return fields;
}

SourceTable describe_source(const TableSpec& spec, const std::vector<CapturedTable>& tables) {
  std::optional<SourceTable> source;
  for (const CapturedTable& table : tables) {
    for (const Projection& projection : table.projections) {
      if (&projection.spec() != &spec) continue;
      const RowIdentity identity = table.key.empty() ? RowIdentity::Multiset : RowIdentity::Key;
      if (source && source->identity != identity) {
        throw script_error(
            spec.location,
            fmt::format("Only some of the tables that \"{}\" reads have a primary key.", spec.name),
            "Declare them separately, and combine them with UNION ALL.");
      }
      source = {spec.id, identity, table.merged ? std::nullopt : proven_key(table, projection)};
    }
  }
  return *source;
}

}  // namespace

void CapturedTable::settle_key() {
  key = primary_key;
  for (const Projection& projection : projections) {
    if (key.empty() && projection.needs_key()) key = declared_key(projection, *this);
  }
  reread = std::ranges::any_of(columns, [](const auto& c) { return c.selected && c.is_lob(); });
  for (OracleColumn& column : columns) column.mined = column.selected && !reread;
  for (const std::size_t column : key) columns[column].selected = columns[column].mined = true;
}

bool CapturedTable::has_unread_lobs() const {
  return !reread && std::ranges::any_of(columns, [](const OracleColumn& column) {
    return column.is_lob() || column.kind == ColumnKind::Json ||
           column.kind == ColumnKind::Unsupported || column.length_bytes > 4000;
  });
}

void CapturedTable::append_key(ByteBuffer& out, const RowValues& row) const {
  if (merged) append_bytes(out, name.schema), append_bytes(out, name.table);
  for (const std::size_t column : key) append_bytes(out, row.text(column));
}

void CapturedTable::emit_row(EventList& out, const RowValues& row,
                             const ChangeMetadata& change) const {
  std::size_t begin = out.bytes.size();
  if (!key.empty()) append_key(out.bytes, row);
  Event event{.kind = key.empty() ? Event::Kind::Insert : Event::Kind::Upsert,
              .key = out.since(begin)};
  for (const Projection& projection : projections) {
    begin = out.bytes.size();
    projection.append_row(out.bytes, row, change);
    event.table = projection.spec().id;
    event.row = out.since(begin);
    out.events.push_back(event);
  }
}

void CapturedTable::emit_removal(EventList& out, const RowValues& row,
                                 const ChangeMetadata& change) const {
  for (const Projection& projection : projections) {
    const std::size_t begin = out.bytes.size();
    const auto table = static_cast<std::uint32_t>(projection.spec().id);
    if (key.empty()) {
      projection.append_row(out.bytes, row, change);
      out.events.push_back({.kind = Event::Kind::Retract, .table = table, .row = out.since(begin)});
    } else {
      append_key(out.bytes, row);
      out.events.push_back({.kind = Event::Kind::Delete, .table = table, .key = out.since(begin)});
    }
  }
}

std::vector<TableColumns> Capture::list_columns(const TableSpec& spec) const {
  std::vector<TableColumns> read;
  for (const CapturedTable& table : tables) {
    for (const Projection& projection : table.projections) {
      if (&projection.spec() == &spec) read.push_back({table.name, table.column_names()});
    }
  }
  return read;
}

std::vector<std::string> Capture::facts() const {
  std::vector<std::string> sentences;
  for (const CapturedTable& table : tables) {
    const std::string name = table.name.to_string();
    sentences.push_back(fmt::format("{} is object {}", name, table.object_id));
    for (const OracleColumn& column : table.columns) {
      if (!column.selected) continue;
      sentences.push_back(fmt::format("{}.{} is {}", name, column.name, column.data_type));
    }
    std::vector<std::string> key;
    for (const std::size_t column : table.key) key.push_back(table.columns[column].name);
    if (!key.empty())
      sentences.push_back(fmt::format("{} has the key ({})", name, join(key, ", ")));
  }
  std::ranges::sort(sentences);
  return sentences;
}

Capture find_tables(Connection& connection, std::span<const DeclaredTable> declared,
                    const TimeZone& zone, std::span<const std::string> keyless,
                    Findings& findings) {
  const std::size_t errors_before = findings.errors.size();
  const std::vector<TableName> catalog = list_tables(connection);
  Capture capture;
  std::map<std::size_t, std::vector<const DeclaredTable*>> readers;
  for (const DeclaredTable& table : declared) {
    const std::vector<std::size_t> places = table.pattern.select(catalog);
    if (places.empty()) findings.errors.push_back(no_such_table(table, catalog));
    for (const std::size_t place : places) readers[place].push_back(&table);
    capture.has_patterns |= !table.pattern.is_plain();
  }
  if (readers.size() > Capture::kTablesMax) {
    throw script_error(declared[0].spec->location,
                       fmt::format("The script names {} Oracle tables; one job reads at most {}.",
                                   readers.size(), Capture::kTablesMax));
  }

  for (const auto& [place, its_readers] : readers) {
    CapturedTable table{describe_table(connection, catalog[place])};
    if (std::ranges::count(keyless, table.name.to_string()) > 0) table.primary_key.clear();
    for (const DeclaredTable* reader : its_readers) {
      table.projections.emplace_back(*reader->spec, table, zone, findings);
      // Whatever a pattern matches today, it may match more after a resnapshot.
      table.merged |= !reader->pattern.is_plain() && reader->pattern.written() != table.name;
    }
    findings.attempt([&] { table.settle_key(); });
    capture.tables.push_back(std::move(table));
  }
  if (findings.errors.size() > errors_before) return capture;
  for (const DeclaredTable& table : declared) {
    capture.sources.push_back(describe_source(*table.spec, capture.tables));
  }
  return capture;
}

}  // namespace millrace::oracle
