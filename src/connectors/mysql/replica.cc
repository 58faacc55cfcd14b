#include "connectors/mysql/replica.h"

#include <fmt/core.h>

#include "base/text.h"
#include "connectors/mysql/server_log.h"

namespace millrace::mysql {
namespace {

struct Appliers {
  bool running = false;
  std::string progress;
};

// SHOW SLAVE STATUS would need a further privilege. The position moves even if the replica does not
// follow its primary by GTID.
Appliers read_mariadb_appliers(Connection& connection) {
  auto status = show_values(connection, "GLOBAL STATUS", "'Slaves_running', 'Slave_running'");
  return {
      parse_integer(status["slaves_running"]).value_or(0) > 0 || status["slave_running"] == "ON",
      connection.query_one("SELECT @@gtid_slave_pos").text(0)};
}

Appliers read_mysql_appliers(Connection& connection) {
  enum Column : std::size_t { kAppliedFile = 9, kApplierRunning = 11, kAppliedOffset = 21 };
  const bool is_renamed = connection.version() >= 80022;
  Appliers appliers;
  for (const Record& channel :
       connection.query(is_renamed ? "SHOW REPLICA STATUS" : "SHOW SLAVE STATUS")) {
    appliers.running |= channel.text(kApplierRunning) == "Yes";
    if (channel.text(kAppliedFile).empty()) continue;
    appliers.progress += channel.text(kAppliedFile) + ":" + channel.text(kAppliedOffset) + " ";
  }
  return appliers;
}

}  // namespace

Replica examine_replica(Connection& connection) {
  auto settings = show_values(connection, "GLOBAL VARIABLES",
                              "'log_replica_updates', 'log_slave_updates', 'wsrep_on'");
  const std::string name =
      settings.contains("log_replica_updates") ? "log_replica_updates" : "log_slave_updates";
  const bool logs_them = settings[name] != "OFF";
  const Appliers appliers =
      connection.is_mariadb() ? read_mariadb_appliers(connection) : read_mysql_appliers(connection);
  if (logs_them || (!appliers.running && settings["wsrep_on"] != "ON"))
    return {logs_them, appliers.progress};
  throw Error(
      {.cause = fmt::format("Cannot read changes from {}: it is a replica, and {} is 'OFF'.",
                            connection.server().address(), name),
       .fix = "A replica logs what it receives only with that setting. Turn it on and "
              "restart the server, or connect to the primary."});
}

}  // namespace millrace::mysql
