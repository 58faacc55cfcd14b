#include "connectors/oracle/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "base/backoff.h"
#include "base/log.h"
#include "base/text.h"
#include "connectors/database/cdc_options.h"
#include "connectors/oracle/errors.h"
#include "connectors/oracle/flashback.h"
#include "connectors/oracle/miner.h"
#include "connectors/oracle/preflight.h"
#include "connectors/oracle/redo_stream.h"
#include "connectors/oracle/unlogged_writes.h"

namespace millrace::oracle {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::string_view kRoot = "CDB$ROOT";
constexpr auto kIdlePause = 1s;
constexpr auto kIdleReportInterval = 5s;
constexpr std::int64_t kLongTransactionSeconds = 3600;

std::vector<std::string> describe_identities(const Capture& capture) {
  std::vector<std::string> identities;
  for (const SourceTable& source : capture.sources) {
    identities.emplace_back(source.identity == RowIdentity::Key ? "key" : "rows");
    for (const std::size_t field : source.unique_key.value_or(std::vector<std::size_t>())) {
      identities.back() += fmt::format(" {}", field);
    }
  }
  return identities;
}

// Both lists are sorted.
std::string list_missing(const std::vector<std::string>& these,
                         const std::vector<std::string>& from) {
  std::vector<std::string> missing;
  std::ranges::set_difference(these, from, std::back_inserter(missing));
  return join(missing, "; ");
}

void throw_first_error(const Findings& findings) {
  if (!findings.errors.empty()) throw Error(findings.errors.front());
}

void warn_if_long_open(const RedoHeader* oldest) {
  if (oldest == nullptr || std::time(nullptr) - oldest->unix_seconds < kLongTransactionSeconds)
    return;
  warn_once(fmt::format(
      "Oracle's transaction {:016X} began over an hour ago, and is not yet seen to end. Keep the "
      "archived logs from SCN {} on: they are mined again in each round.",
      oldest->xid, oldest->scn));
}

}  // namespace

Reader::Reader(Client& client, const Settings& settings, const std::vector<DeclaredTable>& declared,
               const ConnectorContext& context, const std::optional<Position>& position)
    : client_(client),
      settings_(settings),
      declared_(declared),
      context_(context),
      resumes_(position.has_value()),
      resnapshot_(context.resnapshot),
      only_snapshot_(context.snapshot_only || settings.startup == Startup::Snapshot),
      checkpoint_(position ? Checkpoint::decode(*position) : Checkpoint()) {}

void Reader::prepare(Findings& findings) {
  connect(findings);
  opened_at_ = current_scn(*tables_);
  const bool continues = resumes_ && !resnapshot_;
  const bool same_database = continues && findings.attempt([&] { require_same_database(); });
  capture_ = find_capture(findings);
  for (const DeclaredTable& table : declared_) {
    inspect_absent_columns(*table.spec, capture_.list_columns(*table.spec), context_.plan,
                           continues, findings);
  }
  if (resumes_ && !capture_.sources.empty()) {
    if (same_database) findings.attempt([&] { require_same_facts(capture_); });
    findings.attempt([&] { require_same_identities(); });
  }
  if (only_snapshot_) return;
  Connection root(client_, to_root_);
  check_minable(root, database_, capture_, settings_.login.username, findings);
  if (same_database) check_logs(root, checkpoint_.low, findings);
  if (resumes_ || resnapshot_ || settings_.startup != Startup::SpecificOffset) return;

  findings.warn(fmt::format("Transactions that were open at SCN {} lose their earlier changes.",
                            settings_.start_scn));
  check_logs(root, settings_.start_scn, findings);
  if (settings_.start_scn > opened_at_) {
    throw Error({.cause = fmt::format("The job is to start at SCN {}, but Oracle is only at {}.",
                                      settings_.start_scn, opened_at_),
                 .fix = "Correct 'scan.startup.specific-offset.scn'."});
  }
}

void Reader::inspect(Findings& findings) {
  prepare(findings);
  if (!takes_first_snapshot()) return;
  try {
    probe_tables(*tables_, capture_, opened_at_);  // For the right to flash back.
  } catch (const OracleError& error) {
    if (error.trouble() != Trouble::RecentDdl) throw;
  }
}

void Reader::open() {
  Findings findings;  // inspect() has given the warnings.
  prepare(findings);
  throw_first_error(findings);
  checkpoint_.database_id = database_.id;
  checkpoint_.resetlogs_scn = database_.resetlogs_scn;
  checkpoint_.facts = capture_.facts();
  checkpoint_.identities = describe_identities(capture_);
  checkpoint_.keyless.clear();
  for (const CapturedTable& table : capture_.tables) {
    if (table.primary_key.empty()) checkpoint_.keyless.push_back(table.name.to_string());
  }
}

void Reader::connect(Findings& findings) {
  tables_.emplace(client_);
  database_ = read_database_facts(*tables_);
  const std::string& arrival = database_.container;
  if (arrival.empty()) {
    if (settings_.pdb.empty()) return;
    return findings.warn(
        "Oracle has no containers, so 'debezium.database.pdb.name' has no effect.");
  }
  container_ = settings_.pdb.empty() ? arrival : settings_.pdb;
  if (arrival != kRoot) to_root_ = kRoot;
  if (arrival == container_) return;
  to_tables_ = container_;
  tables_.emplace(client_, to_tables_);
}

Capture Reader::find_capture(Findings& findings) {
  Capture capture =
      find_tables(*tables_, declared_, context_.plan.time_zone, checkpoint_.keyless, findings);
  capture.database = container_.empty() || container_ == kRoot ? settings_.database : container_;
  return capture;
}

void Reader::require_same_database() const {
  if (database_.id != checkpoint_.database_id) {
    throw needs_resnapshot(fmt::format("This is another Oracle database: its DBID is {}, not {}.",
                                       database_.id, checkpoint_.database_id));
  }
  if (database_.resetlogs_scn != checkpoint_.resetlogs_scn || opened_at_ < checkpoint_.done) {
    throw needs_resnapshot(fmt::format(
        "Oracle has been restored or reset since SCN {} was read: it is at SCN {}, and its last "
        "RESETLOGS was at SCN {}.",
        checkpoint_.done, opened_at_, database_.resetlogs_scn));
  }
}

void Reader::require_same_identities() const {
  const std::vector<std::string> identities = describe_identities(capture_);
  for (std::size_t place = 0; place < identities.size(); ++place) {
    if (identities[place] == checkpoint_.identities.at(place)) continue;
    throw Error({
        .cause =
            fmt::format("The primary key behind \"{}\" is not the one that the job began with.",
                        declared_[place].spec->name),
        .fix = "Restore the key, or run millrace rebuild JOB.sql.",
    });
  }
}

void Reader::require_same_facts(const Capture& capture) const {
  const std::vector<std::string> facts = capture.facts();
  if (facts == checkpoint_.facts) return;
  std::string cause = "The Oracle tables that the job reads have changed.";
  if (const std::string old = list_missing(checkpoint_.facts, facts); !old.empty()) {
    cause += fmt::format(" No longer true: {}.", old);
  }
  if (const std::string now = list_missing(facts, checkpoint_.facts); !now.empty()) {
    cause += fmt::format(" New: {}.", now);
  }
  throw needs_resnapshot(cause);
}

void Reader::reload_catalog() {
  Findings findings;
  Capture capture = find_capture(findings);
  throw_first_error(findings);
  require_same_facts(capture);
  capture_ = std::move(capture);
  require_same_identities();
}

void Reader::run(BatchQueue& queue) {
  bool caught_up = takes_first_snapshot();
  if (caught_up) {
    take_snapshot(queue, resumes_);
  } else if (!resumes_) {
    start_without_snapshot();
  }
  if (caught_up || !resumes_ || only_snapshot_) report_start(queue, caught_up || only_snapshot_);
  if (only_snapshot_) return;

  while (true) {
    try {
      follow_redo(queue, caught_up);
    } catch (const SnapshotNeeded& needed) {
      log::info("Reading the Oracle tables again, because {}.", needed.reason);
    }
    take_snapshot(queue, true);
    caught_up = true;
    report_start(queue, caught_up);
  }
}

void Reader::start_without_snapshot() {
  if (settings_.startup == Startup::LatestOffset) {
    const HandOver start = choose_hand_over(*tables_, client_.stop());
    checkpoint_.done = start.snapshot - 1;
    checkpoint_.unlogged = checkpoint_.low = start.low;
    return;
  }
  checkpoint_.done = checkpoint_.unlogged = checkpoint_.low = settings_.start_scn;
}

void Reader::take_snapshot(BatchQueue& queue, bool replaces_rows) {
  const auto mark = [&](Event::Kind kind) {
    if (!replaces_rows) return;
    SourceBatch batch;
    for (const SourceTable& source : capture_.sources) {
      batch.events.push_back({kind, static_cast<std::uint32_t>(source.id)});
    }
    queue.push(batch);
  };
  choose_snapshot_scn();
  // DDL before the snapshot is passed over in the redo, so this is the last chance to see it.
  reload_catalog();
  log::info("Reading a snapshot of Oracle {} at SCN {}.", capture_.database, checkpoint_.snapshot);
  mark(Event::Kind::SnapshotBegin);
  try {
    read_snapshot(
        {client_, to_tables_, settings_.snapshot_connections, capture_, checkpoint_.snapshot},
        *tables_, queue);
  } catch (const OracleError& error) {
    if (error.trouble() != Trouble::RecentDdl) throw;
    throw Error({.cause = error.details().cause, .retry = Retry::Later});
  }
  mark(Event::Kind::SnapshotEnd);
}

// For some seconds after DDL, Oracle refuses to read the table as of even a later SCN.
void Reader::choose_snapshot_scn() {
  const Clock::time_point deadline = Clock::now() + settings_.patience;
  for (Backoff backoff(100ms, 2s);;) {
    const HandOver start = choose_hand_over(*tables_, client_.stop());
    try {
      probe_tables(*tables_, capture_, start.snapshot);
      checkpoint_.snapshot = start.snapshot;
      checkpoint_.clock = {};
      checkpoint_.done = start.snapshot - 1;
      checkpoint_.unlogged = checkpoint_.low = start.low;
      return;
    } catch (const OracleError& error) {
      if (error.trouble() != Trouble::RecentDdl) throw;
      if (Clock::now() > deadline)
        throw Error({.cause = error.details().cause, .retry = Retry::Later});
    }
    if (!client_.stop().sleep_for(backoff.next())) throw Stopped();
  }
}

void Reader::report_start(BatchQueue& queue, bool caught_up) const {
  SourceBatch batch;
  batch.position = checkpoint_.encode();
  batch.caught_up = caught_up;
  batch.finished = only_snapshot_;
  queue.push(batch);
}

void Reader::follow_redo(BatchQueue& queue, bool caught_up) {
  // A quarter for the round, a half for transactions, and the rest for batches and fetch buffers.
  const std::size_t quarter = context_.memory_bytes / 4;
  RedoStream stream(capture_, checkpoint_,
                    {.deliver = std::bind_front(&BatchQueue::push, &queue),
                     .reload_catalog = std::bind_front(&Reader::reload_catalog, this),
                     .reread = std::bind_front(&Reader::reread, this)},
                    context_.scratch_directory, 2 * quarter);
  Miner miner(client_,
              {to_root_, container_, settings_.patience, context_.scratch_directory, quarter},
              stream.clock());
  UnloggedWrites unlogged(*tables_, capture_, checkpoint_.unlogged, client_.stop());
  Clock::time_point reported_at = Clock::now();
  std::optional<HandOver> listed;  // Holds once mining has reached its SCN.
  for (Backoff pause(50ms, kIdlePause);;) {
    const std::int64_t started = std::time(nullptr);
    if (!listed) listed = try_hand_over(*tables_);
    const Miner::Round round = miner.mine(capture_, stream.low(), stream.sealed(), stream.cursor());
    const bool at_end = !caught_up && round.end >= opened_at_;
    unlogged.check(/*urgent=*/at_end);
    const bool catches_up = at_end && !unlogged.is_waiting();
    stream.rewind(round.after);
    stream.apply(miner.records(), round.cursor, round.ascending);
    stream.seal(round.sealed);
    if (listed && round.cursor >= listed->snapshot) {
      stream.seal(listed->low);
      listed.reset();
    }
    caught_up |= catches_up;
    if (stream.has_unreported()) pause.reset();
    if (stream.has_unreported() || catches_up || Clock::now() > reported_at + kIdleReportInterval) {
      stream.report(caught_up);
      reported_at = Clock::now();
    }
    if (round.behind) {
      if (round.unix_seconds != 0) read_until_unix_seconds_ = round.unix_seconds;
      continue;
    }
    read_until_unix_seconds_ = started;
    warn_if_long_open(stream.oldest_open());
    if (!client_.stop().sleep_for(pause.next())) throw Stopped();
  }
}

std::optional<std::chrono::seconds> Reader::lag() const {
  const std::int64_t until = read_until_unix_seconds_;
  if (until == 0) return std::nullopt;
  const std::chrono::seconds age(std::time(nullptr) - until);
  return age > 2 * kIdlePause ? age : 0s;  // The pause between idle rounds is no lag.
}

bool Reader::reread(const CapturedTable& table, const RowValues& key, Scn scn, RowValues& row) {
  try {
    return find_by_key(*tables_, table, key, scn, row);
  } catch (const OracleError& error) {
    if (error.trouble() != Trouble::UndoExpired && error.trouble() != Trouble::RecentDdl) throw;
    throw SnapshotNeeded{fmt::format("the LOBs of {} can no longer be read as of SCN {}",
                                     table.name.to_string(), scn)};
  }
}

}  // namespace millrace::oracle
