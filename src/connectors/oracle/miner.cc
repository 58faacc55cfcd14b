#include "connectors/oracle/miner.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/backoff.h"
#include "base/log.h"
#include "connectors/oracle/contents.h"
#include "connectors/oracle/errors.h"

namespace millrace::oracle {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// LogMiner's memory in the server only grows until the session ends.
constexpr auto kConnectionLifetime = 15min;

// The redo's last SCN cannot be mined until something follows it. An empty transaction does, and
// needs no table.
constexpr std::string_view kHeartbeat =
    "DECLARE ID VARCHAR2(200); BEGIN ID := DBMS_TRANSACTION.LOCAL_TRANSACTION_ID(TRUE); "
    "COMMIT WRITE IMMEDIATE WAIT; END;";

// The end of a current log.
constexpr Scn kStillWritten = std::numeric_limits<Scn>::max();

// A round that may succeed if it is tried again.
struct Unsettled {
  std::string cause;
};

Error missing_redo(std::string cause) {
  return Error({.cause = std::move(cause),
                .fix = "Restore the archived logs with RMAN, and run the job again. If they are "
                       "lost: " +
                       std::string(kResnapshotFix)});
}

std::vector<RedoThread> list_threads(Connection& connection) {
  Rows rows = connection.query(
      "SELECT THREAD#, STATUS, ENABLE_CHANGE#, LAST_REDO_CHANGE#, CHECKPOINT_CHANGE# FROM "
      "V$THREAD");
  std::vector<RedoThread> threads;
  while (rows.next()) {
    const bool open = rows.text(1) == "OPEN";
    threads.push_back({rows.number(0), open, rows.number(2), rows.number(open ? 3 : 4)});
  }
  return threads;
}

LogFile read_log_file(const Rows& rows, LogFile::Place place) {
  return {.thread = rows.number(0),
          .sequence = rows.number(1),
          .first = rows.number(2),
          .next = rows.value(3) ? rows.number(3) : kStillWritten,
          .place = place,
          .name = std::string(rows.text(4))};
}

std::vector<LogFile> list_online_logs(Connection& connection) {
  Rows rows = connection.query(
      "SELECT L.THREAD#, L.SEQUENCE#, L.FIRST_CHANGE#, "
      "CASE WHEN L.STATUS <> 'CURRENT' THEN L.NEXT_CHANGE# END, MIN(F.MEMBER), L.GROUP# "
      "FROM V$LOG L JOIN V$LOGFILE F ON F.GROUP# = L.GROUP# "
      "WHERE L.STATUS IN ('CURRENT', 'ACTIVE', 'INACTIVE') "
      "AND (F.STATUS IS NULL OR F.STATUS = 'STALE') "
      "GROUP BY L.THREAD#, L.SEQUENCE#, L.FIRST_CHANGE#, L.NEXT_CHANGE#, L.STATUS, L.GROUP#");
  std::vector<LogFile> files;
  while (rows.next()) {
    files.push_back(read_log_file(rows, LogFile::Place::Online));
    files.back().group = rows.number(5);
  }
  return files;
}

// Online ones first: a log is archived before its group is reused, so none can slip between the
// two queries.
std::vector<LogFile> list_logs(Connection& connection, Scn low) {
  std::vector<LogFile> files = list_online_logs(connection);
  Rows rows = connection.query(
      "SELECT A.THREAD#, A.SEQUENCE#, A.FIRST_CHANGE#, A.NEXT_CHANGE#, A.NAME, A.STATUS "
      "FROM V$ARCHIVED_LOG A JOIN V$DATABASE D "
      "ON D.RESETLOGS_CHANGE# = A.RESETLOGS_CHANGE# AND D.RESETLOGS_TIME = A.RESETLOGS_TIME "
      "WHERE A.NEXT_CHANGE# > :1 AND A.STANDBY_DEST = 'NO' ORDER BY A.DEST_ID",
      {low}, 1000);
  while (rows.next()) {
    const bool available = rows.value(4) && rows.text(5) == "A";
    files.push_back(
        read_log_file(rows, available ? LogFile::Place::Archived : LogFile::Place::Deleted));
  }
  return files;
}

std::string describe_gap(const LogGap& gap, Scn current) {
  return fmt::format(
      "The redo of Oracle's thread {} from SCN {} on is needed, but {}. The database is at SCN {}.",
      gap.thread, gap.from, gap.deleted ? "its archived log has been deleted" : "no log holds it",
      current);
}

}  // namespace

void end_mining(Connection& connection) {
  try {
    connection.execute("BEGIN SYS.DBMS_LOGMNR.END_LOGMNR; END;");
  } catch (const OracleError& error) {
    if (error.trouble() != Trouble::NotMining) throw;
  }
}

void check_logs(Connection& root, Scn low, Findings& findings) {
  const Scn current = current_scn(root);
  const std::vector<RedoThread> threads = list_threads(root);
  const Scn written = written_through(threads, current);
  if (written <= low) return;
  const auto gap = choose_logs(threads, list_logs(root, low), {low, written, written}).gap;
  // A log that was not deleted may still be on its way to the archive.
  if (gap)
    (gap->deleted ? findings.errors : findings.warnings)
        .push_back(missing_redo(describe_gap(*gap, current)));
}

Miner::Miner(Client& client, MinerSettings settings, ServerClock& clock)
    : client_(client), settings_(std::move(settings)), clock_(clock), records_(settings_.scratch) {}

Miner::Round Miner::mine(const Capture& capture, Scn low, Scn after, Scn cursor) {
  constexpr int kAttemptsMin = 4;  // A single long round may use up all the patience.
  const Clock::time_point deadline = Clock::now() + settings_.patience;
  Backoff backoff(20ms, 5s);
  for (int attempt = 1;; ++attempt) {
    std::string cause;
    try {
      return try_mining(capture, low, after, cursor);
    } catch (const Unsettled& unsettled) {
      cause = unsettled.cause;
    } catch (const OracleError& error) {
      if (error.trouble() != Trouble::Logs && error.trouble() != Trouble::Internal) throw;
      if (error.trouble() == Trouble::Internal) connection_.reset();
      cause = error.details().cause;
    }
    if (attempt >= kAttemptsMin && Clock::now() > deadline) throw missing_redo(cause);
    log::debug("Mining again: {}", cause);
    files_.clear();
    if (!client_.stop().sleep_for(backoff.next())) throw Stopped();
  }
}

Miner::Round Miner::try_mining(const Capture& capture, Scn low, Scn after, Scn cursor) {
  records_.clear();
  if (!connection_ || Clock::now() > connected_at_ + kConnectionLifetime) reconnect();
  connection_->execute(kHeartbeat);
  // Read before the threads, so that one which opens meanwhile writes only above it.
  const Scn current = current_scn(*connection_);
  const std::vector<RedoThread> threads = list_threads(*connection_);
  const Scn written = written_through(threads, current);
  if (written <= cursor) return {.after = cursor, .cursor = cursor, .end = written};

  const LogChoice choice =
      choose_logs(threads, list_logs(*connection_, low), {low, cursor, written});
  if (choice.gap && choice.gap->deleted) throw missing_redo(describe_gap(*choice.gap, current));
  if (choice.gap) throw Unsettled{describe_gap(*choice.gap, current)};
  use_logs(choice.files);
  connection_->execute(
      "BEGIN SYS.DBMS_LOGMNR.START_LOGMNR(STARTSCN => :1, ENDSCN => :2, OPTIONS => "
      "SYS.DBMS_LOGMNR.DICT_FROM_ONLINE_CATALOG + SYS.DBMS_LOGMNR.NO_ROWID_IN_STMT); END;",
      {low, choice.end});
  Round round{.after = after, .cursor = after, .end = choice.end, .behind = choice.end < written};
  fetch(capture, round);
  require_not_overwritten();
  // Near the end of the redo, only what was returned proves how far LogMiner could see. Logs that
  // have long been closed are whole.
  if (round.behind) round.cursor = round.end;
  if (round.cursor <= cursor) {
    records_.clear();
    return {.after = cursor, .cursor = cursor, .end = round.end, .behind = round.behind};
  }
  round.sealed = round.cursor;
  for (const LogFile& file : files_) {
    if (file.next == kStillWritten) round.sealed = std::min(round.sealed, file.first - 1);
  }
  return round;
}

void Miner::reconnect() {
  files_.clear();
  connection_.emplace(client_, settings_.root);
  connected_at_ = Clock::now();
}

// Files are compared by sequence too, since online logs reuse their names.
void Miner::use_logs(const std::vector<LogFile>& files) {
  if (files == files_) return;
  end_mining(*connection_);
  for (const LogFile& file : files) {
    connection_->execute(
        "BEGIN SYS.DBMS_LOGMNR.ADD_LOGFILE(LOGFILENAME => :1, OPTIONS => SYS.DBMS_LOGMNR.ADDFILE); "
        "END;",
        {file.name});
  }
  files_ = files;
}

void Miner::fetch(const Capture& capture, Round& round) {
  Contents contents(*connection_, capture, settings_.container, round.after, round.end, clock_);
  while (const std::optional<RedoRecord> record = contents.next()) {
    round.ascending &= record->scn >= round.cursor;
    round.cursor = std::max(round.cursor, record->scn);
    round.unix_seconds = std::max(round.unix_seconds, record->unix_seconds);
    records_.append(*record);
    if (records_.resident_bytes() > settings_.memory_bytes / 2) records_.spill();
  }
  if (contents.was_cut_short()) throw Unsettled{"LogMiner stopped in the middle of a statement."};
}

void Miner::require_not_overwritten() {
  const std::vector<LogFile> online = list_online_logs(*connection_);
  for (const LogFile& file : files_) {
    const auto same = [&](const LogFile& now) {
      return now.group == file.group && now.sequence == file.sequence;
    };
    if (file.place == LogFile::Place::Online && std::ranges::none_of(online, same)) {
      throw Unsettled{fmt::format("The log {} was overwritten while it was read.", file.name)};
    }
  }
}

}  // namespace millrace::oracle
