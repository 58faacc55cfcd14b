#include "connectors/postgres/slot.h"

#include <fmt/core.h>

#include "base/log.h"
#include "connectors/database/cdc_options.h"
#include "connectors/database/remedies.h"

namespace millrace::postgres {
namespace {

using namespace std::chrono_literals;

constexpr auto kReleaseTimeout = 3s;

void name_blockers(Connection& control, Oid pid) {
  for (const Record& blocker :
       control.query("SELECT pid, usename, application_name FROM pg_stat_activity "
                     "WHERE pid = ANY(pg_blocking_pids($1))",
                     {std::to_string(pid)})) {
    warn_once(fmt::format(
        "The snapshot waits for the open transaction of PostgreSQL process {} (user \"{}\", "
        "application \"{}\") to end.",
        blocker.text("pid"), blocker.text("usename"), blocker.text("application_name")));
  }
  for (const Record& prepared : control.query("SELECT gid FROM pg_prepared_xacts")) {
    warn_once(fmt::format("The snapshot waits for the prepared transaction '{}' to end.",
                          prepared.text("gid")));
  }
}

}  // namespace

void require_logical_decoding(Connection& control, const ServerOptions& server) {
  const Record settings = control.query_one(
      "SELECT current_setting('wal_level') AS level, pg_is_in_recovery() AS standby, "
      "current_setting('synchronous_standby_names') ~* '[*]|\\mmillrace\\M' AS waits_for_us");
  const std::string cannot = fmt::format("Cannot read changes from {}", server.address());
  if (settings.text("level") != "logical") {
    throw Error({.cause = fmt::format("{}: wal_level is '{}'.", cannot, settings.text("level")),
                 .fix = "Run ALTER SYSTEM SET wal_level = logical; then restart PostgreSQL."});
  }
  if (settings.flag("standby")) {
    throw Error({.cause = cannot + ": it is a standby.", .fix = "Set 'hostname' to the primary."});
  }
  if (settings.flag("waits_for_us")) {
    throw Error({.cause = cannot + ": synchronous_standby_names would take the job for a standby, "
                                   "and make the application's commits wait for it.",
                 .fix = "List the real standbys by name in synchronous_standby_names."});
  }
}

LogIdentity identify_log(const ServerOptions& server, const StopSignal& stop) {
  const Record record =
      Connection(server, stop, Connection::Mode::Replication).query_one("IDENTIFY_SYSTEM");
  return {record.text("systemid"), record.integer("timeline"), record.lsn("xlogpos")};
}

void require_same_log(const LogIdentity& log, const Memory& memory, Lsn position) {
  if (log.system_id == memory.system_id && log.timeline == memory.timeline && log.end >= position)
    return;
  throw hole_error(
      fmt::format("The job has read up to {} on timeline {} of PostgreSQL system {}, but the "
                  "server is at {} on "
                  "timeline {} of system {}: it was replaced, restored or failed over.",
                  format_lsn(position), memory.timeline, memory.system_id, format_lsn(log.end),
                  log.timeline, log.system_id));
}

// The flush position misses asynchronous commits, and the insert position may lie behind an open
// transaction's records, which nothing flushes. An empty transaction of our own does.
Lsn position_after_all_commits(Connection& control) {
  const Record log = control.query_one(
      "SELECT pg_current_wal_insert_lsn() AS inserted, pg_current_wal_flush_lsn() AS flushed");
  if (log.lsn("flushed") < log.lsn("inserted")) control.query("SELECT txid_current()");
  return log.lsn("inserted");
}

std::optional<Slot> find_slot(Connection& control, const std::string& name) {
  // A two-phase slot sends transactions before they commit, whatever its reader asks for.
  const std::vector<Record> records = control.query(
      "SELECT database = current_database() AND plugin = 'pgoutput' AND "
      "       NOT to_jsonb(s) @> '{\"two_phase\": true}' AS usable, "
      "       active_pid, wal_status = 'lost' AS lost, confirmed_flush_lsn "
      "FROM pg_replication_slots s WHERE slot_name = $1",
      {name});
  if (records.empty()) return std::nullopt;
  return Slot{.usable = records[0].flag("usable"),
              .lost = records[0].flag("lost"),
              .active_pid = records[0].integer("active_pid"),
              .confirmed = records[0].lsn("confirmed_flush_lsn")};
}

std::optional<Slot> find_released_slot(Connection& control, const std::string& name,
                                       const StopSignal& stop) {
  for (const auto deadline = Clock::now() + kReleaseTimeout;;) {
    const std::optional<Slot> slot = find_slot(control, name);
    if (!slot || slot->active_pid == 0) return slot;
    if (Clock::now() >= deadline) {
      throw Error(
          {.cause = fmt::format("The replication slot {} is in use by PostgreSQL process {}.", name,
                                slot->active_pid),
           .fix = "If that serves another consumer, stop it or give it a slot of its own.",
           .retry = Retry::Later});
    }
    if (!stop.sleep_for(20ms)) throw Stopped();
  }
}

void require_no_gap(const std::optional<Slot>& slot, const std::string& name, Lsn position) {
  const std::string start = fmt::format("The job has read up to {}, but the replication slot {}",
                                        format_lsn(position), name);
  if (!slot) throw hole_error(start + " no longer exists.");
  if (slot->lost) {
    throw hole_error(
        fmt::format("{} was invalidated at {}: PostgreSQL has discarded the log that follows.",
                    start, format_lsn(slot->confirmed)),
        " To prevent it, raise max_slot_wal_keep_size, or idle_replication_slot_timeout if it is "
        "set.");
  }
  if (!slot->usable || slot->confirmed > position) {
    throw hole_error(
        fmt::format("{} is at {}: it was recreated, or another consumer has read from it.", start,
                    format_lsn(slot->confirmed)),
        " That takes the slot over, so if another consumer needs it, change 'slot.name' first.");
  }
}

void require_free_slots(Connection& control, int count) {
  const Record slots = control.query_one(
      "SELECT count(*) AS used, current_setting('max_replication_slots') AS most "
      "FROM pg_replication_slots");
  const std::int64_t needed = slots.integer("used") + count;
  if (needed <= slots.integer("most")) return;
  throw Error({.cause = fmt::format("The snapshot needs {} more replication slots, but {} of the "
                                    "server's {} are taken.",
                                    count, slots.text("used"), slots.text("most")),
               .fix = fmt::format("Drop unused ones, or run ALTER SYSTEM SET max_replication_slots "
                                  "= {}; and restart PostgreSQL.",
                                  needed),
               .retry = Retry::Later});
}

SourceLag measure_slot(Connection& control, const std::string& name, Lsn position) {
  const Record log = control.query_one(
      "SELECT pg_current_wal_flush_lsn() AS flushed, "
      "(SELECT restart_lsn FROM pg_replication_slots WHERE slot_name = $1) AS retained",
      {name});
  const Lsn end = log.lsn("flushed");
  const auto bytes_since = [&](Lsn lsn) {
    return lsn == 0 ? std::nullopt : std::optional(end - std::min(lsn, end));
  };
  return {.bytes = bytes_since(position), .retained_bytes = bytes_since(log.lsn("retained"))};
}

void drop_slot(Connection& control, const std::string& name) {
  control.query("SELECT pg_drop_replication_slot($1)", {name});
  log::info("Dropped the replication slot {}.", name);
}

ExportedSnapshot::ExportedSnapshot(const ServerOptions& server, const StopSignal& stop,
                                   Connection& control, bool in_log)
    : connection_(server, stop, in_log ? Connection::Mode::Replication : Connection::Mode::Sql) {
  if (!in_log) {
    name_ = connection_
                .query_one(
                    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
                    "SELECT pg_export_snapshot() AS name")
                .text("name");
    return;
  }
  const Oid pid = connection_.backend_pid();
  temporary_slot_ = fmt::format("millrace_snapshot_{}", pid);
  const std::string command = fmt::format(
      "CREATE_REPLICATION_SLOT {} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT", temporary_slot_);
  const Record created = connection_.query(command, {}, [&] { name_blockers(control, pid); }).at(0);
  name_ = created.text("snapshot_name");
  lsn_ = created.lsn("consistent_point");
}

void ExportedSnapshot::create_slot(Connection& control, const std::string& slot) const {
  control.query("SELECT pg_copy_logical_replication_slot($1, $2, false)", {temporary_slot_, slot});
  log::info("Created the replication slot {}.", slot);
}

}  // namespace millrace::postgres
