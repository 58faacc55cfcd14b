#include "connectors/postgres/backend.h"

#include <fmt/core.h>

#include "base/log.h"
#include "connectors/postgres/connection.h"

namespace millrace::postgres {
namespace {

constexpr char kServerStarted[] = "extract(epoch FROM pg_postmaster_start_time())::bigint";

// A process that is idle, or whose output nobody takes, waits for its client. The state is hidden
// from other roles, and unknown without track_activities. A pooler may have passed the process on,
// even to the connection that asks, and may append " - " and the client's address to our name.
constexpr char kActivity[] = R"(
  SELECT {} AS started, pg_is_in_recovery() AS standby,
         bool_or(NOT waits AND (wait_event IS NOT NULL OR state = 'active')) AS working,
         bool_or(NOT waits) AS unclear
  FROM pg_stat_activity, coalesce(wait_event IN ('ClientRead', 'ClientWrite') OR
                                  ($2 AND wait_event LIKE 'WalSender%'), false) waits
  WHERE pid = $1 AND pid <> pg_backend_pid()
    AND split_part(application_name, ' - ', 1) =
        split_part(current_setting('application_name'), ' - ', 1))";

void terminate(Connection& other, const std::string& condition, const std::string& parameter) {
  try {
    other.query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE usename = session_user AND pid <> pg_backend_pid() AND " +
            condition,
        {parameter});
  } catch (const ServerError& error) {
    if (error.sqlstate() != "42501") throw;
    log::debug("Cannot end a lost session. {}", error.what());
  }
}

}  // namespace

Backend identify_backend(Connection& own) {
  const Record record = own.query_one(
      fmt::format("SELECT pg_backend_pid() AS pid, {} AS started, pg_is_in_recovery() AS standby",
                  kServerStarted));
  return {record.oid("pid"), record.integer("started"), record.flag("standby")};
}

Session ask_about_backend(Connection& other, const Backend& backend, bool streaming) {
  const Record record = other.query_one(fmt::format(kActivity, kServerStarted),
                                        {std::to_string(backend.pid), streaming ? "t" : "f"});
  if (record.integer("started") != backend.server_started) {
    // An address may lead to several standbys, but to only one primary at a time.
    return backend.on_standby || record.flag("standby") ? Session::Unknown : Session::Idle;
  }
  if (record.flag("working")) return Session::Working;
  return record.flag("unclear") ? Session::Unknown : Session::Idle;
}

void end_backend(Connection& other, const Backend& backend) {
  // A pooler may have passed the process on to another client.
  terminate(
      other,
      fmt::format("pid = $1 AND application_name = current_setting('application_name') AND {} = {}",
                  kServerStarted, backend.server_started),
      std::to_string(backend.pid));
}

void end_backends_of(Connection& other, const std::string& application) {
  terminate(other, "application_name = $1", application);
}

}  // namespace millrace::postgres
