#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "connectors/database/names.h"
#include "connectors/oracle/column.h"
#include "connectors/oracle/connection.h"
#include "connectors/oracle/redo_record.h"

namespace millrace::oracle {

struct DatabaseFacts {
  std::uint64_t id = 0;
  Scn resetlogs_scn = 0;  // Changes when the database is taken back in time.
  bool archives = false;
  bool logs_minimal = false;
  bool logs_all_columns = false;
  bool forces_logging = false;
  std::string container;  // Where the session is; empty unless this is a container database.
};

struct OracleTable {
  TableName name;
  std::uint64_t object_id = 0;
  bool index_organized = false;
  bool partitioned_by_reference = false;
  bool logs_all_columns = false;
  std::vector<OracleColumn> columns;
  std::vector<std::string> tablespaces;  // Those that its rows are in, or will go to.
  // Only one that is enforced after every statement.
  std::vector<std::size_t> primary_key;

  std::vector<std::string> column_names() const {
    std::vector<std::string> names;
    for (const OracleColumn& column : columns) names.push_back(column.name);
    return names;
  }

  std::string quoted_name() const {
    return quote_identifier(name.schema) + "." + quote_identifier(name.table);
  }
};

Scn current_scn(Connection& connection);
DatabaseFacts read_database_facts(Connection& connection);

// Whether the data files note the writes that leave no redo.
bool tracks_unlogged_writes(Connection& connection);
// For each tablespace that has had such a write above `after`, the SCN of its latest.
std::map<std::string, Scn> list_unlogged_writes(Connection& connection, Scn after);

// In order of name.
std::vector<TableName> list_tables(Connection& connection);
OracleTable describe_table(Connection& connection, const TableName& name);

}  // namespace millrace::oracle
