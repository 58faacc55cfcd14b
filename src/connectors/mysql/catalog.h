#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "connectors/database/names.h"
#include "connectors/mysql/column_type.h"
#include "connectors/mysql/connection.h"

// The tables of a server as they are now.
namespace millrace::mysql {

using ColumnNames = std::vector<std::string>;

struct ForeignKey {
  enum class Action { None, Cascade, Overwrite };  // Overwrite is SET NULL or SET DEFAULT.

  std::string name;
  ColumnNames columns;
  TableName parent;
  ColumnNames parent_columns;
  Action on_delete = Action::None;
  Action on_update = Action::None;
};

struct TableDefinition {
  std::vector<Column> columns;
  std::size_t hidden_columns = 0;  // The log has them after the others.
  ColumnNames key;                 // The primary one, else any that is unique and NOT NULL.
  std::vector<ForeignKey> foreign_keys;
  std::string obstacle;       // Why its log cannot be followed, if it cannot.
  bool has_snapshots = true;  // Whether a transaction sees it as of one commit.
  std::map<std::string, std::string> expressions;  // Of its generated columns.

  ColumnNames column_names() const;
  // `names`, and the columns that any of them is generated from, however indirectly.
  ColumnNames with_sources(ColumnNames names) const;
};

std::string quote_table(const TableName& name);
std::string quote_account(const std::string& account);  // Takes what current_account() gives.

std::string current_account(Connection& connection);  // user@host

// Those that the user may see, in order.
std::vector<TableName> list_tables(Connection& connection);

// The catalog leaves out a table that the user may not read, as if it had been dropped.
void require_not_hidden(Connection& connection, const TableName& name);

// Throws, naming the grant, if the user may not read the whole table.
TableDefinition read_definition(Connection& connection, const TableName& name);

// From the text of SHOW CREATE TABLE.
std::vector<ForeignKey> parse_foreign_keys(std::string_view sql, const std::string& database);

}  // namespace millrace::mysql
