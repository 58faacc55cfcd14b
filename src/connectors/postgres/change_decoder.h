#pragma once

#include <map>
#include <set>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "connectors/postgres/captured_tables.h"
#include "connectors/postgres/row_encoder.h"
#include "connectors/postgres/wire.h"
#include "engine/event.h"

namespace millrace::postgres {

// What the log has hinted at since the catalog was last examined.
struct Suspicions {
  bool described = false;  // A table was described again, as happens after DDL.
  // Tables with a change that could not be turned into events, and was left out.
  StaleTables undecodable;
  StaleTables partly_truncated;
  std::set<Oid> truncated;
  std::map<Oid, std::set<Oid>> partitions;  // Those that had changes, by parent.

  bool any() const {
    return described || !undecodable.empty() || !partly_truncated.empty() || !truncated.empty() ||
           !partitions.empty();
  }
};

// Turns the messages of pgoutput, protocol version 1, into events.
class ChangeDecoder {
 public:
  // Each table ignores the transactions that committed before its entry in `first_lsns`, which its
  // snapshot holds.
  ChangeDecoder(BoundTables tables, const std::vector<Lsn>& first_lsns, const TimeZone& zone);

  void decode(std::string_view message, EventList& out);

  bool in_transaction() const { return in_transaction_; }
  // The end of the last whole transaction.
  Lsn committed() const { return committed_; }
  // Of the latest transaction, since 1970; 0 before the first.
  std::int64_t commit_time_ms() const { return commit_time_ms_; }
  Suspicions& suspicions() { return suspicions_; }

 private:
  // A table of the script that reads some relation.
  struct Target {
    std::size_t place = 0;
    const BoundTable* table = nullptr;
    const BoundRelation* bound = nullptr;
    Lsn first_lsn = 0;
    RowEncoder encoder;
    std::vector<std::size_t> columns;  // Where the log has each fetched column.
    std::string obstacle;              // Why its changes cannot be decoded at present.
  };

  void describe(WireReader& in);
  void change(char operation, WireReader& in, EventList& out);
  void truncate(WireReader& in, EventList& out);
  bool gather_cells(const Target& target, char operation);
  void add_keyed(Target& target, char operation, EventList& out);
  void add_images(Target& target, char operation, EventList& out);
  bool is_live(const Target& target) const { return commit_lsn_ >= target.first_lsn; }

  BoundTables tables_;
  std::unordered_map<Oid, std::vector<Target>> targets_;
  Suspicions suspicions_;

  bool in_transaction_ = false;
  Lsn commit_lsn_ = 0;
  std::int64_t commit_time_ms_ = 0;
  Lsn committed_ = 0;
  Oid just_described_ = 0;

  // The current change: as the log has it, then as the current target fetches it.
  char old_kind_ = 0;
  std::vector<Cell> old_tuple_;
  std::vector<Cell> new_tuple_;
  std::vector<Cell> old_cells_;
  std::vector<Cell> new_cells_;
};

}  // namespace millrace::postgres
