#include "connectors/oracle/preflight.h"

#include <fmt/core.h>

#include "connectors/oracle/errors.h"
#include "connectors/oracle/flashback.h"
#include "connectors/oracle/miner.h"

namespace millrace::oracle {
namespace {

constexpr std::size_t kNameBytesMax = 30;

void add_error(Findings& findings, std::string cause, std::string fix) {
  findings.errors.emplace_back(ErrorDetails{std::move(cause), std::move(fix)});
}

void check_database(const DatabaseFacts& database, Findings& findings) {
  if (!database.archives) {
    add_error(findings, "Oracle does not archive its redo (NOARCHIVELOG).",
              "As SYSDBA, run: SHUTDOWN IMMEDIATE; STARTUP MOUNT; ALTER DATABASE ARCHIVELOG; "
              "ALTER DATABASE OPEN;");
  }
  if (!database.logs_minimal) {
    add_error(findings, "Oracle's minimal supplemental logging is off.",
              "As SYSDBA, in the root container if there is one, run: ALTER DATABASE ADD "
              "SUPPLEMENTAL LOG DATA;");
  }
}

void check_tracking(Connection& root, const DatabaseFacts& database, Findings& findings) {
  if (database.forces_logging || tracks_unlogged_writes(root)) return;
  add_error(findings,
            "Oracle neither logs nor notes unrecoverable loads, so their rows would be missed.",
            "As SYSDBA, run: ALTER DATABASE FORCE LOGGING; or "
            "ALTER SYSTEM SET DB_UNRECOVERABLE_SCN_TRACKING = TRUE;");
}

void check_grants(Connection& root, std::string_view user, Findings& findings) {
  if (root.query("SELECT 1 FROM SESSION_PRIVS WHERE PRIVILEGE = 'LOGMINING'").next()) {
    // Fails without EXECUTE on the package, which is better learnt before a long snapshot.
    return end_mining(root);
  }
  add_error(findings, fmt::format("The user {} lacks the LOGMINING privilege.", user),
            grant_fix(user));
}

void check_name(const OracleTable& table, const std::string& name, Findings& findings) {
  if (name.size() <= kNameBytesMax) return;
  add_error(findings,
            fmt::format("LogMiner skips {}, because the name \"{}\" is longer than {} bytes.",
                        table.name.to_string(), name, kNameBytesMax),
            fmt::format("Rename \"{}\".", name));
}

// Only a warning, as it depends on the version, and unsupported redo stops the job.
void check_type(const OracleTable& table, const OracleColumn& column, Findings& findings) {
  for (const char* type : {"BFILE", "BOOLEAN", "JSON", "VECTOR"}) {
    if (!column.data_type.starts_with(type)) continue;
    findings.warn(fmt::format("{}.{} is {}. LogMiner may not support a table with such a column, "
                              "read or not, and the job then stops at the table's first change.",
                              table.name.to_string(), column.name, type),
                  "Move the column to another table.");
  }
}

void check_table(const DatabaseFacts& database, const CapturedTable& table, Findings& findings) {
  const std::string name = table.name.to_string();
  if (!table.logs_all_columns && !database.logs_all_columns) {
    add_error(findings, fmt::format("The redo of {} does not hold whole rows.", name),
              fmt::format("Run: ALTER TABLE {} ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS;",
                          table.quoted_name()));
  }
  check_name(table, table.name.table, findings);
  for (const OracleColumn& column : table.columns) {
    if (column.is_hidden) continue;
    check_name(table, column.name, findings);
    check_type(table, column, findings);
  }
  if (table.reread && !can_find_by_key(table)) {
    add_error(findings,
              fmt::format("The LOBs of {} cannot be read, because of its key's type.", name),
              "Leave them out of the query, or use a key of NUMBER, VARCHAR2, CHAR, RAW, DATE "
              "or TIMESTAMP columns.");
  }
}

}  // namespace

void check_minable(Connection& root, const DatabaseFacts& database, const Capture& capture,
                   std::string_view user, Findings& findings) {
  check_database(database, findings);
  findings.attempt([&] { check_tracking(root, database, findings); });
  findings.attempt([&] { check_grants(root, user, findings); });
  for (const CapturedTable& table : capture.tables) check_table(database, table, findings);
}

}  // namespace millrace::oracle
