#include "connectors/oracle/catalog.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"

namespace millrace::oracle {
namespace {

// ALL_TAB_COLS, unlike ALL_TAB_COLUMNS, has the hidden columns, which the redo may mention.
std::vector<OracleColumn> read_columns(Connection& connection, const Binds& table) {
  Rows rows = connection.query(
      "SELECT COLUMN_NAME, DATA_TYPE, DATA_LENGTH, DATA_SCALE, VIRTUAL_COLUMN, HIDDEN_COLUMN, "
      "DATA_PRECISION "
      "FROM ALL_TAB_COLS WHERE OWNER = :1 AND TABLE_NAME = :2 ORDER BY INTERNAL_COLUMN_ID",
      table);
  std::vector<OracleColumn> columns;
  while (rows.next()) {
    columns.push_back({
        .name = std::string(rows.text(0)),
        .data_type = std::string(rows.text(1)),
        .kind = column_kind(rows.text(1)),
        .length_bytes = rows.number(2),
        .scale = static_cast<int>(parse_integer(rows.text(3)).value_or(OracleColumn::kAnyScale)),
        .precision = static_cast<int>(rows.number(6)),
        .is_virtual = rows.text(4) == "YES",
        .is_hidden = rows.text(5) == "YES",
    });
  }
  return columns;
}

std::vector<std::size_t> read_primary_key(Connection& connection, const Binds& table,
                                          const std::vector<OracleColumn>& columns) {
  Rows rows = connection.query(
      "SELECT K.COLUMN_NAME FROM ALL_CONSTRAINTS C JOIN ALL_CONS_COLUMNS K "
      "ON K.OWNER = C.OWNER AND K.CONSTRAINT_NAME = C.CONSTRAINT_NAME "
      "WHERE C.OWNER = :1 AND C.TABLE_NAME = :2 AND C.CONSTRAINT_TYPE = 'P' "
      "AND C.STATUS = 'ENABLED' AND C.VALIDATED = 'VALIDATED' AND C.DEFERRABLE = 'NOT DEFERRABLE' "
      "ORDER BY K.POSITION",
      table);
  std::vector<std::size_t> key;
  while (rows.next()) {
    const auto column = std::ranges::find(columns, rows.text(0), &OracleColumn::name);
    // The redo has no values for a virtual column.
    if (column == columns.end() || column->is_virtual) return {};
    key.push_back(column - columns.begin());
  }
  return key;
}

std::vector<std::string> read_tablespaces(Connection& connection, const Binds& table) {
  Rows rows = connection.query(
      "SELECT DISTINCT TABLESPACE_NAME FROM ("
      "SELECT OWNER, TABLE_NAME, TABLESPACE_NAME FROM ALL_TABLES UNION ALL "
      "SELECT OWNER, TABLE_NAME, DEF_TABLESPACE_NAME FROM ALL_PART_TABLES UNION ALL "
      "SELECT TABLE_OWNER, TABLE_NAME, TABLESPACE_NAME FROM ALL_TAB_PARTITIONS UNION ALL "
      "SELECT TABLE_OWNER, TABLE_NAME, TABLESPACE_NAME FROM ALL_TAB_SUBPARTITIONS UNION ALL "
      "SELECT TABLE_OWNER, TABLE_NAME, TABLESPACE_NAME FROM ALL_INDEXES "
      "WHERE INDEX_TYPE = 'IOT - TOP') WHERE OWNER = :1 AND TABLE_NAME = :2",
      table);
  std::vector<std::string> names;
  while (rows.next()) names.emplace_back(rows.text(0));
  return names;
}

}  // namespace

Scn current_scn(Connection& connection) {
  return connection.query_row("SELECT CURRENT_SCN FROM V$DATABASE").number(0);
}

DatabaseFacts read_database_facts(Connection& connection) {
  const Rows row = connection.query_row(
      "SELECT DBID, RESETLOGS_CHANGE#, LOG_MODE, SUPPLEMENTAL_LOG_DATA_MIN, "
      "SUPPLEMENTAL_LOG_DATA_ALL, FORCE_LOGGING, CDB, SYS_CONTEXT('USERENV', 'CON_NAME') "
      "FROM V$DATABASE");
  return {
      .id = row.number(0),
      .resetlogs_scn = row.number(1),
      .archives = row.text(2) != "NOARCHIVELOG",
      .logs_minimal = row.text(3) != "NO",
      .logs_all_columns = row.text(4) == "YES",
      .forces_logging = row.text(5) == "YES",  // The modes for standbys do not.
      .container = std::string(row.text(6) == "YES" ? row.text(7) : ""),
  };
}

bool tracks_unlogged_writes(Connection& connection) {
  return !connection
              .query(
                  "SELECT 1 FROM V$PARAMETER WHERE NAME = 'db_unrecoverable_scn_tracking' "
                  "AND UPPER(VALUE) = 'FALSE'")
              .next();
}

std::map<std::string, Scn> list_unlogged_writes(Connection& connection, Scn after) {
  Rows rows = connection.query(
      "SELECT S.NAME, MAX(F.UNRECOVERABLE_CHANGE#) FROM V$DATAFILE F JOIN V$TABLESPACE S "
      "ON S.TS# = F.TS# AND S.CON_ID = F.CON_ID WHERE F.UNRECOVERABLE_CHANGE# > :1 GROUP BY S.NAME",
      {after});
  std::map<std::string, Scn> writes;
  while (rows.next()) writes.emplace(rows.text(0), rows.number(1));
  return writes;
}

std::vector<TableName> list_tables(Connection& connection) {
  Rows rows = connection.query(
      "SELECT OWNER, TABLE_NAME FROM ALL_TABLES WHERE TEMPORARY = 'N' AND NESTED = 'NO' "
      "AND SECONDARY = 'N' AND DROPPED = 'NO' AND (IOT_TYPE IS NULL OR IOT_TYPE = 'IOT')",
      {}, 1000);
  std::vector<TableName> names;
  while (rows.next()) names.push_back({std::string(rows.text(0)), std::string(rows.text(1))});
  std::ranges::sort(names, {}, [](const TableName& n) { return std::tie(n.schema, n.table); });
  return names;
}

OracleTable describe_table(Connection& connection, const TableName& name) {
  const Binds binds = {name.schema, name.table};
  Rows row = connection.query(
      "SELECT O.OBJECT_ID, T.IOT_TYPE, "
      "(SELECT COUNT(*) FROM ALL_LOG_GROUPS G WHERE G.OWNER = T.OWNER "
      "AND G.TABLE_NAME = T.TABLE_NAME AND G.LOG_GROUP_TYPE = 'ALL COLUMN LOGGING'), "
      "(SELECT COUNT(*) FROM ALL_PART_TABLES P WHERE P.OWNER = T.OWNER "
      "AND P.TABLE_NAME = T.TABLE_NAME AND P.PARTITIONING_TYPE = 'REFERENCE') "
      "FROM ALL_TABLES T JOIN ALL_OBJECTS O "
      "ON O.OWNER = T.OWNER AND O.OBJECT_NAME = T.TABLE_NAME AND O.OBJECT_TYPE = 'TABLE' "
      "WHERE T.OWNER = :1 AND T.TABLE_NAME = :2",
      binds);
  if (!row.next()) {
    throw Error({.cause = "The table " + name.to_string() + " has just been dropped or renamed.",
                 .retry = Retry::Later});
  }
  OracleTable table{
      .name = name,
      .object_id = row.number(0),
      .index_organized = row.value(1).has_value(),
      .partitioned_by_reference = row.number(3) > 0,
      .logs_all_columns = row.number(2) > 0,
      .columns = read_columns(connection, binds),
      .tablespaces = read_tablespaces(connection, binds),
  };
  table.primary_key = read_primary_key(connection, binds, table.columns);
  return table;
}

}  // namespace millrace::oracle
