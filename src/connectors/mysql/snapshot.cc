#include "connectors/mysql/snapshot.h"

#include <fmt/core.h>
#include <mysqld_error.h>

#include <algorithm>
#include <future>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "connectors/database/cdc_options.h"
#include "connectors/database/reading.h"
#include "connectors/mysql/prepared_scan.h"
#include "connectors/mysql/row_encoder.h"
#include "connectors/mysql/server_log.h"

namespace millrace::mysql {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kRowsPerConnection = 20'000;

// A later attempt sees the table as it has become.
[[noreturn]] void rethrow_as_transient_if_altered(const ServerError& error) {
  const unsigned code = error.code();
  if (code != ER_NO_SUCH_TABLE && code != ER_BAD_FIELD_ERROR) throw error;
  throw Error({.cause = "A table was altered during its snapshot. " + error.details().cause,
               .retry = Retry::Later});
}

// The server checks the privilege before it looks for the table.
bool may_lock(Connection& connection, const std::string& database) {
  try {
    connection.execute("LOCK TABLES " + quote_table({database, "millrace has no table"}) + " READ");
    connection.execute("UNLOCK TABLES");
  } catch (const ServerError& error) {
    if (error.details().retry == Retry::Later) throw;
    return error.code() != ER_DBACCESS_DENIED_ERROR;
  }
  return true;
}

// The tables to lock so that `table` stands still. Before MySQL 8.0 a cascade takes no metadata
// lock on the child, so its ancestors are among them, unless the user may not even see them.
std::vector<TableName> tables_to_lock(const Connection& connection, const CapturedTable& table) {
  constexpr int kCascadesLockSince = 80000;
  std::vector<TableName> names;
  for (const Relation& relation : table.layout.relations) names.push_back(relation.name);
  if (connection.version() >= kCascadesLockSince || table.options->append_only) return names;
  for (const Ancestor& ancestor : table.layout.ancestors) {
    if (!ancestor.columns.empty()) names.push_back(ancestor.name);
  }
  return names;
}

}  // namespace

void inspect_locking(Connection& connection, const CapturedTable& table, Findings& findings) {
  if (connection.is_mariadb() || table.options->startup != StartupMode::Initial ||
      table.layout.facts.identity == RowIdentity::Key)
    return;
  std::set<std::string> databases;
  for (const TableName& name : tables_to_lock(connection, table)) databases.insert(name.schema);
  for (const std::string& database : databases) {
    if (may_lock(connection, database)) continue;
    const std::string account = connection.query_one("SELECT CURRENT_USER()").text(0);
    findings.errors.push_back(
        Error({.cause = fmt::format(
                   "Table \"{}\" is keyless or append-only, so its snapshot needs a brief "
                   "lock, which the user {} may not take.",
                   table.name(), account),
               .fix = fmt::format("Run GRANT LOCK TABLES ON {}.* TO {};", quote_name(database),
                                  quote_account(account))}));
  }
}

Snapshot::Snapshot(std::vector<CapturedTable*> tables, const std::string& server_identity,
                   TimeZone job_zone, const StopSignal& stop)
    : tables_(std::move(tables)),
      server_identity_(server_identity),
      job_zone_(std::move(job_zone)),
      stop_(stop) {
  Connection& first = connect();
  try {
    for (const CapturedTable* table : tables_) {
      for (const Relation& relation : table->layout.relations) {
        parts_.push_back({table, &relation, KeyRanges(first, relation)});
        estimated_rows_ += parts_.back().ranges.estimated_rows();
      }
    }
  } catch (const ServerError& error) {
    rethrow_as_transient_if_altered(error);
  }
  // Small tables first, so that the rows of large ones find their matches at once.
  std::ranges::stable_sort(parts_, {},
                           [](const Part& part) { return part.ranges.estimated_rows(); });
  try {
    while (connections_.size() < snapshot_connections_max() &&
           std::ssize(connections_) * kRowsPerConnection < estimated_rows_) {
      connect();
    }
  } catch (const ServerError& error) {
    const unsigned code = error.code();
    if (code != ER_CON_COUNT_ERROR && code != ER_TOO_MANY_USER_CONNECTIONS &&
        code != ER_USER_LIMIT_REACHED)
      throw;
    log::debug("The snapshot has only {} connections: {}", connections_.size(), error.what());
  }
}

// Text comes in its column's own character set, as it does in the log.
Connection& Snapshot::connect() {
  Connection& connection = connections_.emplace_back(tables_.front()->options->server, stop_);
  require_server(connection, server_identity_);
  connection.execute("SET character_set_results = NULL");
  connection.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
  return connection;
}

// A transaction would read a table that RENAME swaps in after its start, as that table was then. So
// `control` holds off DDL from before the start until the transactions do so themselves.
void Snapshot::freeze(Connection& control, const std::function<void()>& before,
                      const std::function<void()>& after) {
  control.execute("START TRANSACTION READ ONLY");
  try {
    control.query(query_of_no_rows());
  } catch (const ServerError& error) {
    rethrow_as_transient_if_altered(error);
  }
  before();
  begin_at_one_commit();
  after();
  take_over_tables(control, "COMMIT");
}

// It makes DDL on the tables wait for the end of the transaction.
std::string Snapshot::query_of_no_rows() const {
  std::vector<std::string> selects;
  for (const Part& part : parts_)
    selects.push_back(
        fmt::format("SELECT 1 FROM {} WHERE FALSE", quote_table(part.relation->name)));
  return join(selects, " UNION ALL ");
}

// DDL that already waits for `control` comes first, and the server does not see that deadlock.
void Snapshot::take_over_tables(Connection& control, const std::string& release) {
  try {
    for (Connection& connection : connections_) {
      connection.execute("SET lock_wait_timeout = 1");
      connection.query(query_of_no_rows());
    }
  } catch (const ServerError&) {
    control.execute(release);
    throw;
  }
  control.execute(release);
}

void Snapshot::begin_at_one_commit() {
  // MySQL cannot share a snapshot, nor say which one a transaction has.
  const bool tells_place = connections_.front().is_mariadb();
  while (!tells_place && connections_.size() > 1) connections_.pop_back();
  for (Connection& connection : connections_) begin_snapshot(connection);
  if (!tells_place) return;
  // Places only grow, so those that agree with the first come first. Without a log there are none.
  const FileOffset place = place_of_snapshot(connections_.front());
  while (connections_.size() > 1 &&
         (place.file.empty() || place_of_snapshot(connections_.back()) != place)) {
    connections_.pop_back();
  }
}

LogPosition Snapshot::freeze_at_position(Connection& control) {
  if (control.is_mariadb()) {
    freeze(control);
    return {.place = place_of_snapshot(connections_.front())};
  }
  lock_tables(control);
  for (Connection& connection : connections_) begin_snapshot(connection);
  // Transactions on other tables go on, but it does not matter on which side of this they fall.
  LogPosition position =
      has_gtids(control) ? *visible_position(control, {}, {}, stop_) : LogPosition();
  position.place = end_of_log(control);
  take_over_tables(control, "UNLOCK TABLES");
  control.execute("SET wait_timeout = @usual_wait_timeout");
  return position;
}

// New writers queue behind the request, so it is soon given up. Should we freeze or be cut off
// while we hold the lock, the server soon ends the connection.
void Snapshot::lock_tables(Connection& control) {
  std::set<std::string> locks;
  for (const CapturedTable* table : tables_) {
    for (const TableName& name : tables_to_lock(control, *table))
      locks.insert(quote_table(name) + " READ");
  }
  control.execute(
      "SET @usual_wait_timeout = @@wait_timeout, lock_wait_timeout = 1, wait_timeout = 10");
  while (true) {
    try {
      control.execute("LOCK TABLES " + join(std::vector(locks.begin(), locks.end()), ", "));
      return void(control.execute("SET lock_wait_timeout = DEFAULT"));
    } catch (const ServerError& error) {
      if (error.code() == ER_DBACCESS_DENIED_ERROR) {
        throw Error(
            {.cause = "Only a brief lock can match a snapshot to MySQL's log for a table that is "
                      "keyless, append-only or under constant cascades, or on a very busy server "
                      "without GTIDs. " +
                      error.details().cause,
             .fix = "GRANT LOCK TABLES on the database."});
      }
      if (error.code() != ER_LOCK_WAIT_TIMEOUT && error.code() != ER_LOCK_DEADLOCK)
        rethrow_as_transient_if_altered(error);
    }
    warn_once("The snapshot waits for the open transactions on its tables to end.");
    if (!stop_.sleep_for(4s)) throw Stopped();
  }
}

void Snapshot::copy(BatchQueue& queue) {
  std::vector<std::future<void>> workers;
  for (Connection& connection : connections_) {
    connection.watch(abandon_);
    workers.push_back(std::async(std::launch::async, [this, &connection, &queue] {
      try {
        work(connection, queue);
      } catch (...) {
        abandon_.request();
        throw;
      }
    }));
  }
  for (std::future<void>& worker : workers) {
    while (worker.wait_for(100ms) != std::future_status::ready) {
      if (stop_.requested()) abandon_.request();
    }
  }
  for (std::future<void>& worker : workers) {
    try {
      worker.get();
    } catch (const ServerError& error) {
      rethrow_as_transient_if_altered(error);
    } catch (const Stopped&) {
      // Another worker may have the reason.
    }
  }
  if (abandon_.requested()) throw Stopped();
}

void Snapshot::work(Connection& connection, BatchQueue& queue) {
  SourceBatch batch;
  std::unique_lock lock(mutex_);
  while (next_part_ < parts_.size()) {
    if (abandon_.requested()) throw Stopped();
    Part& part = parts_[next_part_];
    if (const std::optional<std::string> condition = part.ranges.next(connection)) {
      lock.unlock();
      copy_range(connection, part, *condition, batch, queue);
      lock.lock();
    } else {
      ++next_part_;
    }
  }
  lock.unlock();
  hand_over(batch, queue);
}

void Snapshot::copy_range(Connection& connection, const Part& part, const std::string& condition,
                          SourceBatch& batch, BatchQueue& queue) {
  PreparedScan scan(connection, part.relation->fetched,
                    quote_table(part.relation->name) + " " + condition);
  RowEncoder encoder(*part.table, *part.relation, job_zone_);
  for (auto row = scan.next_row(); !row.empty(); row = scan.next_row()) {
    encoder.add_new_row(batch, row);
    if (batch.full()) hand_over(batch, queue);
  }
}

void Snapshot::hand_over(SourceBatch& batch, BatchQueue& queue) {
  if (abandon_.requested()) throw Stopped();
  const auto rows = static_cast<double>(rows_read_ += std::ssize(batch.events));
  batch.progress = std::min(rows / static_cast<double>(estimated_rows_ + 1), 0.99);
  queue.push(batch);
}

}  // namespace millrace::mysql
