#include "connectors/postgres/catalog.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"

namespace millrace::postgres {
namespace {

// $1 narrows the search to some names, unless it is empty.
constexpr char kNames[] = R"(
  SELECT c.oid, nspname, relname, relkind
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'
    AND nspname NOT IN ('pg_catalog', 'information_schema')
    AND (cardinality($1::text[]) = 0 OR
         lower(relname::text COLLATE "default") IN (SELECT lower(x) FROM unnest($1::text[]) x))
  ORDER BY nspname, relname)";

// pg_partition_tree() would lock the partitions.
constexpr char kFamilies[] = R"(
  WITH RECURSIVE family(oid, parent, attachment) AS (
    SELECT unnest($1::oid[]), 0::oid, ''
    UNION SELECT inhrelid, inhparent, i.xmin::text FROM pg_inherits i JOIN family ON inhparent = oid)
  SELECT c.oid, parent, attachment, nspname, relname, relkind, relreplident, relfilenode,
         relpersistence = 'p' AND relkind <> 'f' AS logged, pg_has_role(relowner, 'USAGE') AS owned,
         has_table_privilege(c.oid, 'SELECT') AS readable, row_security_active(c.oid) AS secured,
         has_schema_privilege(relnamespace, 'USAGE') AS schema_usable
  FROM family JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace
  ORDER BY c.oid, parent)";

// From version 18, a NOT NULL constraint may be NOT VALID.
constexpr char kKeyColumns[] = R"(
  SELECT indrelid, indexrelid, indisprimary, indisreplident, attname,
         attnotnull AND NOT EXISTS (
           SELECT FROM pg_constraint WHERE conrelid = indrelid AND contype = 'n'
             AND conkey[1] = attnum AND NOT convalidated) AS attnotnull
  FROM pg_index, unnest(indkey::int2[]) WITH ORDINALITY k(number, place), pg_attribute
  WHERE indrelid = ANY($1::oid[]) AND indisunique AND indimmediate AND indisvalid
    AND indpred IS NULL AND indexprs IS NULL
    AND place <= indnkeyatts AND attrelid = indrelid AND attnum = number
  ORDER BY indrelid, indisprimary DESC, indisreplident DESC, indexrelid, place)";

constexpr char kColumns[] = R"(
  SELECT attrelid, attname, attnum, atttypid, atttypmod, xmin, attgenerated <> '' AS generated,
         format_type(atttypid, atttypmod) AS type_name,
         has_column_privilege(attrelid, attnum, 'SELECT') AS readable
  FROM pg_attribute WHERE attrelid = ANY($1::oid[]) AND attnum > 0 AND NOT attisdropped
  ORDER BY attrelid, attnum)";

// Each type with all that it is made of.
constexpr char kTypes[] = R"(
  WITH RECURSIVE part(whole, oid) AS (
    SELECT x, x FROM unnest($1::oid[]) x
    UNION SELECT whole, inner_type FROM part JOIN pg_type t USING (oid), LATERAL (
      VALUES (typbasetype), (typelem)
      UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
      UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid) parts(inner_type)
    WHERE inner_type <> 0)
  SELECT whole, t.oid, typname, typtype, typbasetype, typtypmod, typdelim,
         CASE WHEN typoutput = 'array_out'::regproc THEN typelem END AS element,
         concat((SELECT string_agg(e.oid || ':' || e.xmin, ',' ORDER BY e.oid)
                 FROM pg_enum e WHERE enumtypid = t.oid),
                (SELECT string_agg(attnum || ':' || atttypid, ',' ORDER BY attnum)
                 FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0)) AS mark
  FROM part JOIN pg_type t USING (oid) ORDER BY whole, t.oid)";

TableName name_of(const Record& record) { return {record.text("nspname"), record.text("relname")}; }

bool is_table(const Record& record) {
  return record.letter("relkind") == 'r' || record.letter("relkind") == 'p';
}

struct Index {
  bool primary = false;
  bool identity = false;
  bool not_null = true;
  ColumnNames columns;
};

class CatalogReader {
 public:
  explicit CatalogReader(Connection& connection) : connection_(connection) {}

  std::vector<std::vector<Relation>> read(std::span<const TableOptions> tables) {
    const std::vector<std::vector<Oid>> matches = match(tables);
    std::vector<Oid> all;
    for (const auto& oids : matches) all.insert(all.end(), oids.begin(), oids.end());
    read_families(all);
    read_indexes();
    std::vector<std::vector<Relation>> result;
    for (const auto& oids : matches) result.push_back(relations_of(oids));
    read_columns(result);
    return result;
  }

  Relation read(Oid oid) {
    read_families({oid});
    read_indexes();
    std::vector<std::vector<Relation>> result = {{describe_relation(oid)}};
    read_columns(result);
    return result[0][0];
  }

 private:
  std::vector<std::vector<Oid>> match(std::span<const TableOptions> tables) {
    std::vector<std::string> wanted;
    if (std::ranges::all_of(tables, [](auto& table) { return table.pattern.is_plain(); })) {
      for (const TableOptions& table : tables) wanted.push_back(table.pattern.written().table);
    }
    const std::vector<Record> records = connection_.query(kNames, {array_parameter(wanted)});
    std::vector<TableName> names;
    for (const Record& record : records) names.push_back(name_of(record));
    std::vector<std::vector<Oid>> matches;
    for (const TableOptions& table : tables) {
      const std::vector<std::size_t> places = table.pattern.select(names);
      std::vector<Oid>& oids = matches.emplace_back();
      for (const std::size_t place : places) {
        if (is_table(records[place])) oids.push_back(records[place].oid("oid"));
      }
      if (oids.empty()) throw no_such_table(table, /*is_view=*/!places.empty());
    }
    return matches;
  }

  Error no_such_table(const TableOptions& table, bool is_view) {
    const std::string written = table.pattern.written().to_string();
    if (is_view) {
      return Error({.cause = fmt::format("{} is a view or a foreign table, whose changes are not "
                                         "in PostgreSQL's log.",
                                         written),
                    .fix = "Read the tables behind it, and write its query in the script.",
                    .location = table.spec->location});
    }
    std::vector<std::string> names;
    for (const Record& record : connection_.query(kNames, {"{}"})) {
      names.push_back(name_of(record).to_string());
    }
    const bool is_qualified = std::ranges::count(names, table.pattern.written().table) > 0;
    const std::string hint =
        is_qualified ? "Leave the schema out of 'table-name'." : suggest(written, names);
    return Error(
        {.cause = fmt::format("The database {} has no table {}.", table.server.database, written),
         .fix = hint.empty() ? "Check 'schema-name' and 'table-name'." : hint,
         .location = table.spec->location});
  }

  void read_families(const std::vector<Oid>& roots) {
    for (const Record& record : connection_.query(kFamilies, {array_parameter(roots)})) {
      classes_.insert_or_assign(record.oid("oid"), record);
      children_[record.oid("parent")].push_back(record.oid("oid"));
    }
  }

  void read_indexes() {
    std::vector<Oid> oids;
    for (const auto& [oid, record] : classes_) oids.push_back(oid);
    Oid current = 0;
    for (const Record& record : connection_.query(kKeyColumns, {array_parameter(oids)})) {
      std::vector<Index>& indexes = indexes_[record.oid("indrelid")];
      if (std::exchange(current, record.oid("indexrelid")) != record.oid("indexrelid")) {
        indexes.push_back({record.flag("indisprimary"), record.flag("indisreplident")});
      }
      indexes.back().not_null &= record.flag("attnotnull");
      indexes.back().columns.push_back(record.text("attname"));
    }
  }

  std::vector<Relation> relations_of(const std::vector<Oid>& matched) {
    std::set<Oid> oids(matched.begin(), matched.end());
    std::set<Oid> partitions;
    for (const Oid oid : matched) {
      add_descendants(oid, classes_.at(oid).letter("relkind") == 'p' ? partitions : oids);
    }
    std::vector<Relation> relations;
    for (const Oid oid : oids) {
      if (!partitions.contains(oid)) relations.push_back(describe_relation(oid));
    }
    return relations;
  }

  void add_descendants(Oid oid, std::set<Oid>& out) {
    for (const Oid child : children_[oid]) {
      if (out.insert(child).second) add_descendants(child, out);
    }
  }

  Relation describe_relation(Oid oid) {
    const Record& record = classes_.at(oid);
    Relation relation{.oid = oid,
                      .name = name_of(record),
                      .partitioned = record.letter("relkind") == 'p',
                      .owned = record.flag("owned"),
                      .schema_usable = record.flag("schema_usable"),
                      .wholly_readable = record.flag("readable"),
                      .row_security = record.flag("secured")};
    for (const Index& index : indexes_[oid]) {
      relation.has_primary_key |= index.primary;
      if (index.not_null) relation.keys.push_back(index.columns);
    }
    std::set<Oid> members = {oid};
    if (relation.partitioned) add_descendants(oid, members);
    for (const Oid member : members) {
      if (classes_.at(member).letter("relkind") != 'p')
        relation.heaps.push_back(describe_heap(member));
    }
    return relation;
  }

  Heap describe_heap(Oid oid) {
    const Record& record = classes_.at(oid);
    const char identity = record.letter("relreplident");
    Heap heap{.oid = oid,
              .name = name_of(record),
              .filenode = record.oid("relfilenode"),
              .logged = record.flag("logged"),
              .full_identity = identity == 'f'};
    // A branch that leaves and returns takes its leaves along.
    for (auto link = classes_.find(oid); link != classes_.end();
         link = classes_.find(link->second.oid("parent"))) {
      heap.attachment += link->second.text("attachment") + ",";
    }
    for (const Index& index : indexes_[oid]) {
      if ((identity == 'd' && index.primary) || (identity == 'i' && index.identity)) {
        heap.identity = index.columns;
      }
    }
    return heap;
  }

  void read_columns(std::vector<std::vector<Relation>>& tables) {
    std::vector<Oid> oids;
    for (const auto& relations : tables) {
      for (const Relation& relation : relations) oids.push_back(relation.oid);
    }
    const std::vector<Record> records = connection_.query(kColumns, {array_parameter(oids)});
    read_types(records);
    std::map<Oid, std::vector<Column>> columns;
    for (const Record& record : records) {
      const Oid type = record.oid("atttypid");
      columns[record.oid("attrelid")].push_back(
          {.name = record.text("attname"),
           .number = static_cast<int>(record.integer("attnum")),
           .type_name = record.text("type_name"),
           .type = describe_type(type, static_cast<int>(record.integer("atttypmod"))),
           .type_mark = type_marks_[type],
           .version = record.text("xmin"),
           .generated = record.flag("generated"),
           .readable = record.flag("readable")});
    }
    for (auto& relations : tables) {
      for (Relation& relation : relations) relation.columns = columns[relation.oid];
    }
  }

  void read_types(const std::vector<Record>& columns) {
    std::vector<Oid> oids;
    for (const Record& column : columns) oids.push_back(column.oid("atttypid"));
    for (const Record& record : connection_.query(kTypes, {array_parameter(oids)})) {
      types_.insert_or_assign(record.oid("oid"), record);
      type_marks_[record.oid("whole")] += record.text("oid") + "(" + record.text("mark") + ")";
    }
  }

  ColumnType describe_type(Oid oid, int modifier) const {
    const Record& record = types_.at(oid);
    if (record.letter("typtype") == 'd') {
      return describe_type(record.oid("typbasetype"),
                           static_cast<int>(record.integer("typtypmod")));
    }
    ColumnType type;
    if (const Oid element = record.oid("element")) {
      type.form = ColumnType::Form::Array;
      type.element = std::make_shared<ColumnType>(describe_type(element, modifier));
    } else if (record.letter("typtype") == 'b') {
      const std::string name = record.text("typname");
      type = describe_base_type(name, name == "money" ? connection_.money_digits() : modifier);
    }
    type.delimiter = record.letter("typdelim");
    return type;
  }

  Connection& connection_;
  std::map<Oid, Record> classes_;
  std::map<Oid, std::vector<Oid>> children_;
  std::map<Oid, std::vector<Index>> indexes_;
  std::map<Oid, Record> types_;
  std::map<Oid, std::string> type_marks_;
};

}  // namespace

ColumnNames Relation::column_names() const {
  ColumnNames names;
  for (const Column& column : columns) names.push_back(column.name);
  return names;
}

const Column* Relation::find(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

std::string Relation::from_clause() const {
  return (partitioned ? "" : "ONLY ") + quote_name(name);
}

std::string quote_name(const TableName& name) {
  return quote_identifier(name.schema) + "." + quote_identifier(name.table);
}

std::vector<std::vector<Relation>> read_catalog(Connection& connection,
                                                std::span<const TableOptions> tables) {
  connection.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  auto relations = CatalogReader(connection).read(tables);
  connection.query("COMMIT");
  return relations;
}

Relation read_relation(Connection& connection, Oid oid) {
  return CatalogReader(connection).read(oid);
}

}  // namespace millrace::postgres
