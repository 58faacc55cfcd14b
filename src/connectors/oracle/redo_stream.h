#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>

#include "connectors/oracle/capture.h"
#include "connectors/oracle/checkpoint.h"
#include "connectors/oracle/key_arrivals.h"
#include "connectors/oracle/open_transactions.h"
#include "connectors/oracle/redo_parser.h"

namespace millrace::oracle {

// Thrown when the redo is sound, but reading the tables again is the only exact way forward.
// Events delivered since the last position may be those of half a transaction.
struct SnapshotNeeded {
  std::string reason;
};

// Turns mined records into the events of committed transactions, and positions between them.
class RedoStream {
 public:
  struct Callbacks {
    std::function<void(SourceBatch&)> deliver;  // Leaves the batch empty.
    // After DDL: updates the Capture in place, or throws if its facts have changed.
    std::function<void()> reload_catalog;
    // See find_by_key().
    std::function<bool(const CapturedTable&, const RowValues& key, Scn, RowValues& row)> reread;
  };

  // Mining starts after `start.low`.
  RedoStream(const Capture& capture, Checkpoint start, Callbacks callbacks,
             const std::filesystem::path& scratch, std::size_t memory_bytes);

  // It is stored with each position.
  ServerClock& clock() { return checkpoint_.clock; }

  // Prepares for records above `after` to come again, with any that have reached the log since.
  void rewind(Scn after);
  // All records after cursor(), or the SCN rewound to, through `through`. Unless their SCNs are
  // `ascending`, no position lies among them.
  void apply(const RecordLog& records, Scn through, bool ascending);
  // Notes that the rounds so far have held every record through `scn`, with none still to appear.
  void seal(Scn scn) { sealed_ = std::max(sealed_, scn); }
  // Delivers what is pending, with the position at cursor().
  void report(bool caught_up = false);

  Scn cursor() const { return cursor_; }
  Scn sealed() const { return sealed_; }
  Scn low() const;
  const RedoHeader* oldest_open() const { return open_.oldest(); }
  // Whether there have been events since the last position.
  bool has_unreported() const { return partly_delivered_ || !batch_.events.empty(); }

 private:
  void apply(const RedoRecord& record);
  void hold(const RedoRecord& record);
  void apply_ddl(const RedoRecord& record);
  void commit(const Transaction& transaction, Scn scn);
  void emit_change(const RedoRecord& record, bool track_inserts);
  void emit_keyed_update(const CapturedTable& table, const RedoRecord& record,
                         const RowChange& change);
  void emit_reread(const RedoRecord& record, Scn scn);
  const RowChange& parse(const RedoRecord& record);
  ChangeMetadata metadata(const RedoRecord& record, std::string_view row_kind) const;
  void deliver_if_full();

  const Capture& capture_;
  Checkpoint checkpoint_;
  Callbacks callbacks_;
  Scn cursor_;
  Scn sealed_;
  Scn repeats_after_ = 0;  // Records in this range may have been applied before.
  Scn repeats_through_ = 0;
  OpenTransactions open_;
  KeyArrivals arrivals_;
  RedoParser parser_;
  SourceBatch batch_;
  bool partly_delivered_ = false;
  RowValues reread_row_;
  ByteBuffer reread_key_;  // The latest in this transaction.
};

}  // namespace millrace::oracle
