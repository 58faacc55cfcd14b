#pragma once

#include <limits>
#include <optional>
#include <set>
#include <vector>

#include "connectors/connector_context.h"
#include "connectors/postgres/captured_tables.h"
#include "connectors/postgres/log_reader.h"
#include "connectors/postgres/slot.h"
#include "connectors/postgres/snapshot_reader.h"
#include "connectors/source.h"

namespace millrace::postgres {

// The tables of one PostgreSQL database.
//
// Why no change is lost or repeated. A position is an LSN: all transactions that committed before
// it have been delivered whole, and no others. The server sends transactions in commit order,
// from any LSN that the slot has not passed, and the slot moves only to positions that the job
// has stored. A slot found beyond our position is a hole, and stops the job.
//
// Tables are loaded through a temporary slot, whose snapshot holds exactly the transactions that
// committed before some LSN X. The tables just loaded then ignore the log before X, the others go
// on from where they were, and no position is reported before X. So at each position all tables
// show the same commit. The first load is the case in which every table is loaded.
//
// A snapshot misses the rows of a table that is truncated, rewritten or detached before the reader
// locks it. So the catalog is read before the snapshot is taken and again under the locks, and
// must not differ.
//
// Some changes never reach the log (see CapturedTables). Each position records how the catalog
// looked, and that is compared with the present at the start, every few seconds, and before
// reporting changes that follow DDL. Tables that differ are loaded again.
class DatabaseSource : public Source {
 public:
  DatabaseSource(std::vector<TableOptions> tables, const ConnectorContext& context);

  std::string name() const override;
  std::vector<SourceTable> tables() const override;
  void inspect(const std::optional<Position>& position, Findings& findings) override;
  bool gives_whole_tables() const override { return gives_whole_tables_; }
  void open(const std::optional<Position>& position) override;
  void poll(SourceBatch& out, std::chrono::milliseconds timeout) override;
  void keep_alive() override;
  SourceLag lag() override;
  void acknowledge(const Position& position) override;
  void drop(const std::optional<Position>& position) override;

 private:
  enum class Phase { Exporting, ClaimingSlot, Copying, Following, Finished };

  const ServerOptions& server() const { return options_.front().server; }
  bool follows_log() const { return options_.front().follows_log(); }
  std::string preferred_slot() const;

  bool recall(const std::optional<Position>& position);
  void connect();
  std::set<std::size_t> tables_to_load() const;
  Lsn choose_slot(const LogIdentity& log);
  bool may_take_over_slot(Lsn own_lsn) const;
  bool starts_from_slot() const;
  void inspect_slot(bool resuming, const LogIdentity& log);
  void resume(const LogIdentity& log);
  void start_over(const LogIdentity& log);
  void schedule_reload(const StaleTables& stale);

  ServerOptions snapshot_server() const;
  void export_snapshot(SourceBatch& out);
  void start_copying(SourceBatch& out);
  void copy(SourceBatch& out, std::chrono::milliseconds timeout);
  void mark_snapshot(SourceBatch& out, Event::Kind kind) const;
  void yield_to_blocked_ddl();

  void start_following();
  void follow(SourceBatch& out, std::chrono::milliseconds timeout);
  bool is_position_due();
  StaleTables examine_catalog();
  void report_position(SourceBatch& out);
  Position give_position(Lsn lsn, const std::string& memory);

  std::vector<TableOptions> options_;
  const ConnectorContext& context_;
  const bool gives_whole_tables_;

  Memory memory_;
  std::string encoded_memory_;  // Empty when out of date.
  std::optional<Connection> control_;
  std::optional<CapturedTables> captured_;
  Phase phase_ = Phase::Exporting;

  Lsn lsn_ = 0;                  // Where reading the log goes on.
  Lsn durable_ = 0;              // The latest position that the job has stored.
  Lsn reported_ = 0;             // The latest that it has been given.
  Lsn end_at_open_ = 0;          // We have caught up once we pass this.
  std::vector<Lsn> first_lsns_;  // By table: the X of its latest load.
  bool has_news_ = false;        // Something has happened that the next position must cover.

  // The positions that this object has given or resumed at. Others may belong to a log that has
  // since been replaced or rolled back, so they are not confirmed.
  Lsn first_given_ = std::numeric_limits<Lsn>::max();
  Lsn last_given_ = 0;

  std::set<std::size_t> to_load_;
  bool skip_log_before_load_ = false;
  bool needs_slot_ = false;
  int failed_loads_ = 0;
  std::optional<ExportedSnapshot> exported_;
  std::optional<SnapshotReader> snapshot_;
  std::optional<LogReader> log_;

  Clock::time_point next_idle_report_;
  Clock::time_point next_catalog_check_;
  Clock::time_point next_lock_check_;
};

}  // namespace millrace::postgres
