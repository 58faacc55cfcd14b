#include "connectors/mysql/catalog.h"

#include <fmt/core.h>
#include <mysqld_error.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.h"
#include "connectors/mysql/sql_tokens.h"

namespace millrace::mysql {
namespace {

constexpr char kTables[] = R"(
  SELECT table_schema, table_name FROM information_schema.tables
  WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')
    AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys'))";

constexpr char kColumns[] = R"(
  SELECT column_name, column_type, character_set_name, is_nullable = 'YES', generation_expression
  FROM information_schema.columns WHERE {} ORDER BY ordinal_position)";

constexpr char kUniqueColumns[] = R"(
  SELECT index_name, column_name, nullable = 'YES' OR column_name IS NULL, index_type = 'HASH'
  FROM information_schema.statistics WHERE {} AND non_unique = 0 ORDER BY seq_in_index)";

ForeignKey::Action read_action(SqlTokens& in) {
  if (in.accept("CASCADE")) return ForeignKey::Action::Cascade;
  const bool overwrites = in.is("SET");
  in.skip_any({"SET", "NO"});
  in.take();
  return overwrites ? ForeignKey::Action::Overwrite : ForeignKey::Action::None;
}

std::string show_create(Connection& connection, const TableName& name) {
  try {
    return connection.query_one("SHOW CREATE TABLE " + quote_table(name)).text(1);
  } catch (const ServerError& error) {
    if (error.code() == ER_NO_SUCH_TABLE || error.code() == ER_BAD_DB_ERROR) {
      throw Error({.cause = error.details().cause, .retry = Retry::Later});
    }
    if (error.code() != ER_TABLEACCESS_DENIED_ERROR) throw;
    const std::string account = current_account(connection);
    throw ServerError(
        {.cause = fmt::format("The user {} may not read all of {}.", account, name.to_string()),
         .fix = fmt::format("Run GRANT SELECT ON {} TO {};", quote_table(name),
                            quote_account(account))},
        error.code());
  }
}

bool prints_old_json(Connection& connection) {
  return connection.version() < 80000 &&
         connection.query_one("SELECT JSON_ARRAY(1e0)").text(0) == "[1]";
}

// MariaDB enforces a long unique key through a hidden column that holds its hash.
void read_keys(Connection& connection, const std::string& condition, bool hashes_are_hidden,
               TableDefinition& table) {
  struct Index {
    ColumnNames columns;
    bool is_nullable = false;
    bool is_hash = false;
  };
  std::map<std::pair<bool, std::string>, Index> indexes;  // The primary key comes first.
  for (const Record& row : connection.query(fmt::format(kUniqueColumns, condition))) {
    Index& index = indexes[{row.text(0) != "PRIMARY", row.text(0)}];
    index.columns.push_back(row.text(1));
    index.is_nullable |= row.integer(2) != 0;
    index.is_hash = row.integer(3) != 0;
  }
  for (const auto& [name, index] : indexes) {
    table.hidden_columns += index.is_hash && hashes_are_hidden;
    if (table.key.empty() && !index.is_nullable && !index.is_hash) table.key = index.columns;
  }
}

}  // namespace

ColumnNames TableDefinition::column_names() const {
  ColumnNames names;
  for (const Column& column : columns) names.push_back(column.name);
  return names;
}

// The server quotes every name in an expression. One that shows only within a string does no harm.
ColumnNames TableDefinition::with_sources(ColumnNames names) const {
  for (std::size_t at = 0; at < names.size(); ++at) {
    const auto generated = expressions.find(names[at]);
    if (generated == expressions.end()) continue;
    const std::string expression = to_lower(generated->second);
    for (const Column& column : columns) {
      if (expression.find(to_lower(quote_name(column.name))) != std::string::npos &&
          std::ranges::count(names, column.name) == 0)
        names.push_back(column.name);
    }
  }
  return names;
}

std::string quote_table(const TableName& name) {
  return quote_name(name.schema) + "." + quote_name(name.table);
}

std::string quote_account(const std::string& account) {
  const std::size_t at = account.rfind('@');
  return quote_text(account.substr(0, at)) + "@" + quote_text(account.substr(at + 1));
}

std::string current_account(Connection& connection) {
  return connection.query_one("SELECT CURRENT_USER()").text(0);
}

std::vector<TableName> list_tables(Connection& connection) {
  std::vector<TableName> names;
  for (const Record& row : connection.query(kTables)) names.push_back({row.text(0), row.text(1)});
  std::ranges::sort(names, {},
                    [](const TableName& name) { return std::tie(name.schema, name.table); });
  return names;
}

// The server checks the privilege before it looks for the table, and DROP leaves grants in place.
void require_not_hidden(Connection& connection, const TableName& name) {
  try {
    connection.query("SELECT 1 FROM " + quote_table(name) + " LIMIT 0");
  } catch (const ServerError& error) {
    const unsigned code = error.code();
    if (code == ER_NO_SUCH_TABLE || code == ER_BAD_DB_ERROR) return;
    if (code != ER_TABLEACCESS_DENIED_ERROR && code != ER_DBACCESS_DENIED_ERROR) throw;
    const std::string account = current_account(connection);
    throw Error(
        {.cause = fmt::format("The user {} may no longer read {}, whose rows the job holds.",
                              account, name.to_string()),
         .fix = fmt::format("Run GRANT SELECT ON {} TO {}; or take the table out of the "
                            "script's pattern and run `millrace rebuild JOB.sql`.",
                            quote_table(name), quote_account(account))});
  }
}

TableDefinition read_definition(Connection& connection, const TableName& name) {
  // MariaDB shows the rules of foreign keys nowhere else to a user who may only read.
  const std::string sql = show_create(connection, name);
  const std::string_view options =
      std::string_view(sql).substr(std::min(sql.find("\n) "), sql.size()));
  TableDefinition table{.foreign_keys = parse_foreign_keys(sql, name.schema)};
  if (options.find(" WITH SYSTEM VERSIONING") != options.npos) {
    table.obstacle = "it is system-versioned, so the log holds its history too";
  }
  for (const std::string engine : {"MyISAM", "MRG_MyISAM", "Aria", "MEMORY", "CSV", "ARCHIVE"}) {
    table.has_snapshots &= !options.starts_with("\n) ENGINE=" + engine);
  }
  const std::string condition = fmt::format("table_schema = {} AND table_name = {}",
                                            quote_text(name.schema), quote_text(name.table));
  for (const Record& row : connection.query(fmt::format(kColumns, condition))) {
    table.columns.push_back({row.text(0), row.text(1), row.text(2), row.integer(3) != 0});
    if (row.text(1) == "json" && prints_old_json(connection))
      table.columns.back().type_name = kOldJson;
    if (!row.text(4).empty()) table.expressions[row.text(0)] = row.text(4);
    if (row.text(1).ends_with(") /* mariadb-5.3 */")) {
      table.obstacle =
          "it holds times in the format of MariaDB 5.3, which ALTER TABLE ... FORCE "
          "would convert";
    }
  }
  read_keys(connection, condition,
            connection.is_mariadb() && !options.starts_with("\n) ENGINE=MEMORY"), table);
  return table;
}

std::vector<ForeignKey> parse_foreign_keys(std::string_view sql, const std::string& database) {
  std::vector<ForeignKey> keys;
  for (SqlTokens in(sql); !in.done();) {
    if (!in.accept("CONSTRAINT")) {
      in.take();
      continue;
    }
    ForeignKey key{.name = in.take()};
    if (!in.accept("FOREIGN") || !in.accept("KEY")) continue;
    key.columns = in.take_list();
    in.accept("REFERENCES");
    key.parent = in.take_table(database);
    key.parent_columns = in.take_list();
    while (in.accept("ON")) {
      ForeignKey::Action& action = in.is("DELETE") ? key.on_delete : key.on_update;
      in.take();
      action = read_action(in);
    }
    keys.push_back(std::move(key));
  }
  return keys;
}

}  // namespace millrace::mysql
