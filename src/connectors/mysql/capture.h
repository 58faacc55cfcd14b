#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <vector>

#include "connectors/connector_context.h"
#include "connectors/database/batch_queue.h"
#include "connectors/mysql/change_decoder.h"
#include "connectors/mysql/log_stream.h"

namespace millrace::mysql {

// Reads the tables of one MySQL or MariaDB server, and then its binary log.
//
// Why no change is lost or repeated. The server sends whole transactions in commit order, from the
// GTIDs or the offset that it is asked for, or refuses because they are purged, which stops the
// job. Positions are reported only between transactions.
//
// A table is loaded between two positions: L, before which every transaction is visible when the
// first row is read, and H, the end of the log after the last row. Ranges of keys are read at any
// moments in between. The table then takes the log from L, whose whole rows overwrite or delete by
// key. A key that the log mentions ends as its last change left it; any other had the same row all
// the time. So at H the table is exact, and no position is reported before H. Rows without keys
// cannot be overwritten, so such tables are read as of exactly L.
//
// The log names neither columns nor all types. Each position therefore carries the tables' layouts,
// which follow the ALTER TABLE statements in the log. Whatever else may change rows or layouts
// (other DDL, a change logged as a statement or in part, DDL between L and the reading of the
// catalog) has the table loaded again before the next position. So do the cascades of foreign keys,
// which the log does not show. DDL that was never logged, and changes that a replica applied
// without logging them, are found by asking the server from time to time.
//
// A cascade between L and H spoils the load, and with steady cascades no load would ever be
// published. So the next one reads all the tables concerned at one moment, which shrinks the span
// to an instant, or to nothing if the server can tell that moment's place (Reading).
class Capture {
 public:
  // `options` must outlive it.
  Capture(const std::vector<TableOptions>& options, const ConnectorContext& context,
          const std::optional<Position>& position);

  // One of these comes first. Both watch the context's stop signal.
  void inspect(Findings& findings);
  void open();

  std::vector<SourceTable> tables() const;

  // After open(), on a thread of its own. Returns when there is no more to read.
  void run(BatchQueue& queue, const StopSignal& stop);

  // Any thread may ask.
  std::optional<std::chrono::milliseconds> lag() const;

 private:
  using Clock = std::chrono::steady_clock;
  using Tables = std::vector<CapturedTable*>;

  enum class Reading {
    InRanges,     // Keeps no transaction open.
    AtOneMoment,  // Somewhere between L and H, which follow each other at once.
    AtOnePlace,   // L is H. MySQL needs a brief lock for it.
  };

  // The catalog as it was when the log ended at `end`.
  struct CatalogCheck {
    std::vector<std::optional<TableLayout>> layouts;
    FileOffset end;
  };

  const TableOptions& first() const { return *memory_.tables.front().options; }
  const FileOffset& place() const { return memory_.log.position.place; }
  bool is_finished() const { return resuming_ && !first().follows_log(); }

  void connect();
  TableLayout examine(const CapturedTable& table);
  void bind(CapturedTable& table);
  void choose_zone(CapturedTable& table);
  std::optional<LogPosition> fixed_start();
  void require_readable_log(const LogPosition& start);
  std::uint32_t replica_id() const;

  void start_over();
  void load(const Tables& tables, Reading reading, bool starts_log);
  std::optional<LogPosition> recent_position();
  void require_unaltered(const Tables* only);
  void mark_snapshot(const Tables& tables, Event::Kind kind);
  void start_log(const LogPosition& start);

  [[noreturn]] void follow();
  void between_transactions();
  void repair_tables();
  void reload_outdated();
  void settle_layout(CapturedTable& table);
  void go_on_without_loading(CapturedTable& table);
  void check_catalog();
  void check_replica();
  void report();

  const ConnectorContext& context_;
  Memory memory_;
  const bool has_position_;
  bool resuming_ = false;
  const StopSignal* stop_;
  BatchQueue* queue_ = nullptr;
  std::optional<Connection> control_;
  std::optional<LogStream> stream_;
  std::optional<ChangeDecoder> decoder_;

  SourceBatch batch_;
  std::string encoded_tables_;  // Empty when out of date.
  FileOffset exact_from_;       // The H of the latest load.
  FileOffset end_at_open_;
  Tables reloaded_;   // Those that were outdated at some time since the last position.
  int attempts_ = 0;  // To read them at one moment.
  bool caught_up_ = false;
  bool has_news_ = true;  // Something has happened that the next position must cover.
  FileOffset reported_;
  std::optional<CatalogCheck> catalog_check_;
  Clock::time_point report_by_ = Clock::time_point::max();
  Clock::time_point next_idle_report_;
  Clock::time_point next_catalog_check_;
  Clock::time_point rested_at_;
  std::atomic<std::int64_t> change_time_ms_ = -1;  // 0 while idle.
};

}  // namespace millrace::mysql
