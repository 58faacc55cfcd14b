#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "connectors/database/batch_queue.h"
#include "connectors/mysql/key_ranges.h"

namespace millrace::mysql {

// Reads tables in ranges of their keys, over several connections. Until it is frozen, each range is
// read as it is at that moment, which keeps no transaction open and no DDL waiting.
class Snapshot {
 public:
  // The tables must outlive it, and keep their layouts.
  Snapshot(std::vector<CapturedTable*> tables, const std::string& server_identity,
           TimeZone job_zone, const StopSignal& stop);

  // Both have all ranges read as of one commit. The first returns its position; in MySQL it holds
  // off writers of these tables for a moment to find that.
  // The second calls `before` and `after` right around that moment.
  LogPosition freeze_at_position(Connection& control);
  void freeze(
      Connection& control, const std::function<void()>& before = [] {},
      const std::function<void()>& after = [] {});

  // Gives all rows to `queue`. Call it once.
  void copy(BatchQueue& queue);

 private:
  struct Part {
    const CapturedTable* table;
    const Relation* relation;
    KeyRanges ranges;
  };

  Connection& connect();
  void begin_at_one_commit();
  std::string query_of_no_rows() const;
  void take_over_tables(Connection& control, const std::string& release);
  void lock_tables(Connection& control);
  void work(Connection& connection, BatchQueue& queue);
  void copy_range(Connection& connection, const Part& part, const std::string& condition,
                  SourceBatch& batch, BatchQueue& queue);
  void hand_over(SourceBatch& batch, BatchQueue& queue);

  std::vector<CapturedTable*> tables_;
  std::string server_identity_;
  TimeZone job_zone_;
  const StopSignal& stop_;
  StopSignal abandon_;
  std::deque<Connection> connections_;
  std::vector<Part> parts_;
  std::int64_t estimated_rows_ = 0;
  std::atomic<std::int64_t> rows_read_ = 0;

  std::mutex mutex_;  // Guards next_part_ and the parts' ranges.
  std::size_t next_part_ = 0;
};

// Notes if the table's snapshot needs a lock that the user may not take. Takes none itself.
void inspect_locking(Connection& connection, const CapturedTable& table, Findings& findings);

}  // namespace millrace::mysql
