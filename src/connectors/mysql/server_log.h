#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "connectors/findings.h"
#include "connectors/mysql/connection.h"
#include "connectors/mysql/log_position.h"
#include "types/temporal.h"

// Questions about a server's binary log.
namespace millrace::mysql {

// Runs SHOW `what` for a list of quoted names. Leaves out those that this server does not know, and
// gives the others in lower case.
std::map<std::string, std::string> show_values(Connection& connection, std::string_view what,
                                               std::string_view names);

// Tells servers apart, since each names its files alike.
std::string identify_server(Connection& connection);
// Throws Retry::Later if the address has come to lead to another server.
void require_server(Connection& connection, const std::string& identity);

// Notes each setting and privilege that is missing for following the log.
void inspect_logging(Connection& connection, Findings& findings);

// Throws if the server leaves the changes of any of these databases out of its log.
void require_logged(Connection& connection, const std::set<std::string>& databases);

bool folds_names(Connection& connection);  // Whether it ignores the case of tables' names.
// Whether it logs the rows that foreign keys change, as MySQL does from 9.6.
bool logs_cascades(Connection& connection);
bool has_gtids(Connection& connection);
FileOffset start_of_log(Connection& connection);
// Every transaction that anyone can see comes before it. Not all of those need be visible yet.
FileOffset end_of_log(Connection& connection);

// Starts a transaction that reads the tables as they are now.
void begin_snapshot(Connection& connection);
// In MariaDB, the place in the log that the connection's snapshot shows.
FileOffset place_of_snapshot(Connection& connection);

// A recent position such that all before it is visible, and that is no earlier than `read` or
// `last_commit`, which a reader of the log has reached. Empty if MySQL, without GTIDs, is too busy
// to tell.
std::optional<LogPosition> visible_position(Connection& connection, const GtidSet& read,
                                            const FileOffset& last_commit, const StopSignal& stop);

// Adds MariaDB's GTIDs to a position that has only a place.
void add_mariadb_gtids(Connection& connection, LogPosition& position);

// Throws if MySQL lacks transactions that `position` has, or has purged some that it lacks.
void require_gtids(Connection& connection, const LogPosition& position);

// The zone in which the server shows a TIMESTAMP. If it only says that it uses its machine's, then
// `guess`, provided that has agreed in every season of the past year.
std::optional<TimeZone> find_server_zone(Connection& connection, const TimeZone& guess);
bool agrees_with_server(Connection& connection, const TimeZone& zone);

}  // namespace millrace::mysql
