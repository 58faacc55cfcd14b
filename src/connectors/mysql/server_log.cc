#include "connectors/mysql/server_log.h"

#include <fmt/core.h>
#include <mysqld_error.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/database/remedies.h"
#include "connectors/mysql/catalog.h"
#include "connectors/mysql/replica.h"

namespace millrace::mysql {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kVisibilityWait = 10s;

GtidSet read_gtids(Connection& connection, const std::string& expression) {
  const Record row = connection.query_one("SELECT " + expression);
  const std::optional<GtidSet> gtids = row.cells[0] ? GtidSet::parse(row.text(0)) : std::nullopt;
  if (gtids) return *gtids;
  throw Error({.cause = fmt::format("The server gives no GTIDs for {}.", expression),
               .retry = Retry::Later});
}

// A transaction is logged, and even sent to replicas, a moment before it is committed.
bool wait_until(const StopSignal& stop, const std::function<bool()>& done) {
  for (const auto deadline = Clock::now() + kVisibilityWait; !done();) {
    if (!stop.sleep_for(1ms)) throw Stopped();
    if (Clock::now() > deadline) return false;
  }
  return true;
}

bool has_executed(Connection& connection, const GtidSet& gtids) {
  return connection
             .query_one(fmt::format("SELECT WAIT_FOR_EXECUTED_GTID_SET({}, 5)",
                                    quote_text(gtids.to_string())))
             .integer(0) == 0;
}

Error slow_commit_error() {
  return Error({.cause = "The server has logged a transaction that it does not finish committing.",
                .retry = Retry::Later});
}

// MariaDB checks a reader's GTIDs itself, except in the domains that its log lacks altogether.
void require_domains(Connection& connection, const LogPosition& position) {
  const GtidSet logged = read_gtids(connection, "@@gtid_binlog_pos");
  for (const std::string& gtid : split_list(position.gtids.to_string(), ',')) {
    const std::int64_t domain = parse_integer(gtid.substr(0, gtid.find('-'))).value_or(0);
    if (logged.contains({.domain = static_cast<std::uint32_t>(domain)})) continue;
    throw hole_error(
        fmt::format("The job is at {}, but the server has only '{}'. Its log has been reset.",
                    position.to_string(), logged.to_string()));
  }
}

Record log_status(Connection& connection) {
  const bool is_renamed = !connection.is_mariadb() && connection.version() >= 80200;
  std::vector<Record> rows =
      connection.query(is_renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS");
  if (rows.empty()) throw hole_error("The server has stopped writing its binary log.");
  return std::move(rows[0]);
}

void require_status_privilege(Connection& connection) {
  try {
    end_of_log(connection);
  } catch (const ServerError& error) {
    if (error.code() != ER_SPECIFIC_ACCESS_DENIED_ERROR) throw;
    const std::string account = current_account(connection);
    throw Error({.cause = fmt::format("The user {} may not examine the binary log.", account),
                 .fix = fmt::format("Run GRANT REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO {};",
                                    quote_account(account))});
  }
}

}  // namespace

std::map<std::string, std::string> show_values(Connection& connection, std::string_view what,
                                               std::string_view names) {
  std::map<std::string, std::string> values;
  for (const Record& row :
       connection.query(fmt::format("SHOW {} WHERE Variable_name IN ({})", what, names))) {
    values[to_lower(row.text(0))] = row.text(1);
  }
  return values;
}

std::string identify_server(Connection& connection) {
  return connection
      .query_one(connection.is_mariadb() ? "SELECT @@server_id" : "SELECT @@server_uuid")
      .text(0);
}

void require_server(Connection& connection, const std::string& identity) {
  if (identify_server(connection) == identity) return;
  throw Error({.cause = fmt::format("Connections to {} lead to different servers.",
                                    connection.server().address()),
               .fix = "Connect to one server directly, not through a load balancer.",
               .retry = Retry::Later});
}

void inspect_logging(Connection& connection, Findings& findings) {
  const std::string address = connection.server().address();
  auto settings =
      show_values(connection, "GLOBAL VARIABLES",
                  "'log_bin', 'binlog_format', 'binlog_row_image', 'binlog_row_value_options', "
                  "'binlog_storage_engine'");
  const auto refuse = [&](const std::string& name, std::string fix) {
    findings.errors.push_back(
        Error({.cause = fmt::format("Cannot read changes from {}: {} is '{}'.", address, name,
                                    settings[name]),
               .fix = std::move(fix)}));
  };
  if (settings["log_bin"] != "ON") {
    return refuse("log_bin",
                  "Add log_bin and server_id to the server's configuration, and restart it.");
  }
  for (const auto& [name, wanted] :
       {std::pair("binlog_format", "ROW"), std::pair("binlog_row_image", "FULL"),
        std::pair("binlog_row_value_options", "")}) {
    if (settings[name] == wanted) continue;
    refuse(name,
           fmt::format("Run SET GLOBAL {} = '{}'; put that in the server's configuration too, and "
                       "have the application reconnect.",
                       name, wanted));
  }
  if (!settings["binlog_storage_engine"].empty()) {
    refuse("binlog_storage_engine",
           "Only a log in plain files can be read. Take that out of the server's configuration, "
           "and restart it.");
  }
  findings.attempt([&] {
    require_status_privilege(connection);
    examine_replica(connection);
  });
}

void require_logged(Connection& connection, const std::set<std::string>& databases) {
  const Record status = log_status(connection);
  // A list of those to log overrides the list of those to leave out.
  const bool lists_logged = !status.text(2).empty();
  const std::string list = status.text(lists_logged ? 2 : 3);
  if (list.empty()) return;
  const bool folds = folds_names(connection);
  const std::vector<std::string> listed = split_list(folds ? to_lower(list) : list, ',');
  for (const std::string& database : databases) {
    const bool is_listed = std::ranges::count(listed, folds ? to_lower(database) : database) > 0;
    if (is_listed == lists_logged) continue;
    const std::string_view setting = lists_logged ? "binlog_do_db" : "binlog_ignore_db";
    throw Error(
        {.cause =
             fmt::format("MySQL at {} does not log the changes of the database {}: {} is '{}'.",
                         connection.server().address(), database, setting, list),
         .fix = fmt::format("Take {} out of the server's configuration and restart it. If the job "
                            "has run before, go on with `millrace run JOB.sql --resnapshot`.",
                            setting)});
  }
}

bool folds_names(Connection& connection) {
  return connection.query_one("SELECT @@lower_case_table_names").integer(0) != 0;
}

bool logs_cascades(Connection& connection) {
  return !connection.is_mariadb() && connection.version() >= 90600 &&
         show_values(connection, "GLOBAL VARIABLES",
                     "'innodb_native_foreign_keys'")["innodb_native_foreign_keys"] != "ON";
}

bool has_gtids(Connection& connection) {
  return connection.is_mariadb() || connection.query_one("SELECT @@gtid_mode").text(0) == "ON";
}

FileOffset start_of_log(Connection& connection) {
  return {connection.query_one("SHOW BINARY LOGS").text(0), kFirstOffset};
}

FileOffset end_of_log(Connection& connection) {
  const Record status = log_status(connection);
  return {status.text(0), static_cast<std::uint64_t>(status.integer(1))};
}

void begin_snapshot(Connection& connection) {
  connection.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
  connection.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
}

FileOffset place_of_snapshot(Connection& connection) {
  auto status =
      show_values(connection, "STATUS", "'Binlog_snapshot_file', 'Binlog_snapshot_position'");
  return {
      status["binlog_snapshot_file"],
      static_cast<std::uint64_t>(parse_integer(status["binlog_snapshot_position"]).value_or(0))};
}

std::optional<LogPosition> visible_position(Connection& connection, const GtidSet& read,
                                            const FileOffset& last_commit, const StopSignal& stop) {
  LogPosition position;
  if (connection.is_mariadb()) {
    const auto shows_last_commit = [&] {
      begin_snapshot(connection);
      position.place = place_of_snapshot(connection);
      connection.execute("COMMIT");
      return position.place.reaches(last_commit);
    };
    if (!wait_until(stop, shows_last_commit)) throw slow_commit_error();
    return position;
  }
  if (has_gtids(connection)) {  // A GTID joins this set only after its commit.
    if (!has_executed(connection, read)) throw slow_commit_error();
    return LogPosition{.gtids = read_gtids(connection, "@@GLOBAL.gtid_executed"), .by_gtid = true};
  }
  // This counts the transactions between logging and commit, so one zero vouches for all before.
  position.place = end_of_log(connection);
  const auto none_is_committing = [&] {
    return connection.query_one("SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
               .integer(1) == 0;
  };
  return wait_until(stop, none_is_committing) ? std::optional(position) : std::nullopt;
}

void add_mariadb_gtids(Connection& connection, LogPosition& position) {
  position.by_gtid = true;
  position.gtids = read_gtids(connection, "@@gtid_binlog_pos");
  if (end_of_log(connection) == position.place) return;
  // This scans the file, so it is the second choice.
  position.gtids =
      read_gtids(connection, fmt::format("BINLOG_GTID_POS({}, {})", quote_text(position.place.file),
                                         position.place.offset));
}

void require_gtids(Connection& connection, const LogPosition& position) {
  if (connection.is_mariadb()) return require_domains(connection, position);
  if (!has_gtids(connection)) {
    throw hole_error(fmt::format("The job is at {}, but the server's gtid_mode is not ON.",
                                 position.to_string()));
  }
  if (!has_executed(connection, position.gtids)) {
    throw hole_error(fmt::format(
        "The job is at {}, but the server has only '{}'. It has been restored or replaced.",
        position.to_string(), read_gtids(connection, "@@GLOBAL.gtid_executed").to_string()));
  }
  const GtidSet lost = read_gtids(connection, fmt::format("GTID_SUBTRACT(@@GLOBAL.gtid_purged, {})",
                                                          quote_text(position.gtids.to_string())));
  if (!lost.is_mysql()) return;
  throw hole_error(
      fmt::format("The job is at {}, but the server has purged '{}' from its binary log.",
                  position.to_string(), lost.to_string()));
}

// One moment is not enough: in winter, London agrees with UTC.
bool agrees_with_server(Connection& connection, const TimeZone& zone) {
  for (int months = 0; months < 12; months += 3) {
    const Record then = connection.query_one(
        fmt::format("SELECT {0}, CONVERT_TZ({0}, '+00:00', @@GLOBAL.time_zone)",
                    fmt::format("NOW() - INTERVAL {} MONTH", months)));
    const auto instant = parse_timestamp(then.text(0));
    const auto shown = parse_timestamp(then.text(1));
    if (!instant || !shown || zone.to_wall_clock(instant->utc()) != shown->utc()) return false;
  }
  return true;
}

std::optional<TimeZone> find_server_zone(Connection& connection, const TimeZone& guess) {
  const Record names = connection.query_one("SELECT @@GLOBAL.time_zone, @@system_time_zone");
  if (names.text(0) != "SYSTEM") return TimeZone::find(names.text(0));
  if (names.text(1) == "UTC") return TimeZone();
  return agrees_with_server(connection, guess) ? std::optional(guess) : std::nullopt;
}

}  // namespace millrace::mysql
