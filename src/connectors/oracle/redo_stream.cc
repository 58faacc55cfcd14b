#include "connectors/oracle/redo_stream.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/oracle/ddl.h"
#include "connectors/oracle/errors.h"
#include "connectors/oracle/flashback.h"

namespace millrace::oracle {
namespace {

using State = RowValues::State;
using Way = KeyArrivals::Way;

// Half of a full batch, so that a stream of small transactions is never cut within one.
constexpr std::size_t kEventsBetweenPositions = 4096;

Error unusable_redo(const CapturedTable& table, Scn scn, std::string_view why) {
  return needs_resnapshot(fmt::format("The redo of {} at SCN {} cannot be used: {}.",
                                      table.name.to_string(), scn, why));
}

// A column that the statement does not mention is unknown, not NULL.
void require_known(const CapturedTable& table, const RowValues& row, std::size_t column, Scn scn) {
  if (row.state(column) != State::Unknown) return;
  throw Error({
      .cause = unusable_redo(table, scn, fmt::format("it lacks \"{}\"", table.columns[column].name))
                   .details()
                   .cause,
      .fix = fmt::format("Make sure of ALTER TABLE {} ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS; {}",
                         table.quoted_name(), kResnapshotFix),
  });
}

void require_key(const CapturedTable& table, const RowValues& row, Scn scn) {
  for (const std::size_t column : table.key) {
    require_known(table, row, column, scn);
    if (row.state(column) == State::Invalid)
      throw unusable_redo(table, scn, "a key is not Unicode");
  }
}

void require_row(const CapturedTable& table, const RowValues& row, Scn scn) {
  require_key(table, row, scn);
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    if (table.columns[column].mined) require_known(table, row, column, scn);
  }
}

bool changes_key(const CapturedTable& table, const RowChange& change) {
  return std::ranges::any_of(table.key, [&](std::size_t column) {
    return change.before.text(column) != change.after.text(column);
  });
}

// Changes beside a LOB often lack the ROWID that their undo names, so where it can, the table
// itself says what a partial rollback left.
bool rereads_after_undo(const CapturedTable& table) {
  return table.has_unread_lobs() && !table.key.empty() && can_find_by_key(table);
}

}  // namespace

RedoStream::RedoStream(const Capture& capture, Checkpoint start, Callbacks callbacks,
                       const std::filesystem::path& scratch, std::size_t memory_bytes)
    : capture_(capture),
      checkpoint_(std::move(start)),
      callbacks_(std::move(callbacks)),
      cursor_(checkpoint_.low),
      sealed_(checkpoint_.low),
      open_(scratch, memory_bytes / 3 * 2),
      arrivals_(memory_bytes / 3) {}

void RedoStream::rewind(Scn after) {
  open_.forget_those_begun_after(after);
  repeats_after_ = after;
  repeats_through_ = cursor_;
}

void RedoStream::apply(const RecordLog& records, Scn through, bool ascending) {
  records.for_each([&](const RedoRecord& record) {
    // Commits can share an SCN, so a position lies only where the SCN rises.
    if (ascending && record.scn > cursor_ + 1) {
      cursor_ = record.scn - 1;
      if (partly_delivered_ || batch_.events.size() >= kEventsBetweenPositions) report();
    }
    apply(record);
  });
  cursor_ = through;
}

void RedoStream::report(bool caught_up) {
  checkpoint_.done = std::max(checkpoint_.done, cursor_);
  checkpoint_.low = low();
  batch_.position = checkpoint_.encode();
  batch_.caught_up = caught_up;
  callbacks_.deliver(batch_);
  partly_delivered_ = false;
}

Scn RedoStream::low() const {
  const RedoHeader* oldest = open_.oldest();
  return std::min({sealed_, cursor_, oldest == nullptr ? cursor_ : oldest->scn - 1});
}

void RedoStream::apply(const RedoRecord& record) {
  const bool repeats = record.scn <= repeats_through_;
  if (repeats && open_.began_by(record.xid, repeats_after_)) return;
  const bool is_new = !repeats && record.scn > checkpoint_.done;
  switch (record.operation) {
    case Operation::Start:
      return open_.start(record);
    case Operation::Commit:
      if (!is_new) return open_.end(record.xid);
      return open_.end(record.xid, [&](const Transaction& ended) { commit(ended, record.scn); });
    case Operation::Rollback:
      return open_.end(record.xid);
    case Operation::ReplicationMarker:  // GoldenGate never ends the transactions of these.
      return open_.end_if_empty(record.xid);
    case Operation::Ddl:
      // Only its commit tells a statement that came late from one that comes again.
      if (record.xid != 0) return open_.add_touch(record);
      if (is_new) apply_ddl(record);
      return;
    case Operation::MissingScn:
      throw needs_resnapshot(fmt::format("LogMiner reports missing redo at SCN {}.", record.scn));
    default:
      if (record.table != RedoHeader::kNoTable) hold(record);
  }
}

void RedoStream::hold(const RedoRecord& record) {
  const CapturedTable& table = capture_.tables[record.table];
  if (table.reread) return open_.add_touch(record);
  if (record.undo && rereads_after_undo(table)) return open_.add_unapplied_undo(record);
  open_.add_change(record);
}

void RedoStream::apply_ddl(const RedoRecord& record) {
  const Ddl ddl(record.sql);
  bool reload = capture_.has_patterns && ddl.names_a_table();
  for (std::size_t place = 0; place < capture_.tables.size(); ++place) {
    const CapturedTable& table = capture_.tables[place];
    const DdlEffect effect = place == record.table ? ddl.effect_on(table.columns) : DdlEffect::None;
    if (effect == DdlEffect::Destroys || ddl.exchanges_with(table.name.table)) {
      throw needs_resnapshot(
          fmt::format("{} was changed at SCN {} in a way that the redo does not spell out: {}",
                      table.name.to_string(), record.scn, abbreviate(trim(record.sql), 200)));
    }
    reload |= effect == DdlEffect::Reshapes;
    if (effect != DdlEffect::Truncates) continue;
    if (table.merged) throw SnapshotNeeded{table.name.to_string() + " was truncated"};
    for (const Projection& projection : table.projections) {
      batch_.events.push_back(
          {Event::Kind::Truncate, static_cast<std::uint32_t>(projection.spec().id)});
    }
  }
  if (reload) callbacks_.reload_catalog();
  if (ddl.truncates_others() ||
      (ddl.removes_partitions() &&
       std::ranges::any_of(capture_.tables, &OracleTable::partitioned_by_reference)))
    throw SnapshotNeeded{"this may have emptied any of them: " + abbreviate(trim(record.sql), 200)};
}

void RedoStream::commit(const Transaction& transaction, Scn scn) {
  if (const auto& undo = transaction.unmatched_undo) {
    throw unusable_redo(capture_.tables[undo->table], undo->scn,
                        "it undoes a change that was never seen");
  }
  arrivals_.clear();
  reread_key_.clear();
  transaction.changes.for_each([&](const RedoRecord& record) {
    // A snapshot holds the commits at its own SCN. Where there is a key, applying them again is
    // harmless, and safe even if one was missed.
    const bool in_snapshot =
        scn == checkpoint_.snapshot && capture_.tables[record.table].key.empty();
    if (record.operation == Operation::Internal || in_snapshot) return;
    if (transaction.has_unapplied_undo && rereads_after_undo(capture_.tables[record.table])) {
      emit_reread(record, scn);
    } else {
      emit_change(record, transaction.has_updates);
    }
    deliver_if_full();
  });
  transaction.touches.for_each([&](const RedoRecord& record) {
    if (record.operation == Operation::Ddl) return apply_ddl(record);
    emit_reread(record, scn);
    deliver_if_full();
  });
}

void RedoStream::emit_change(const RedoRecord& record, bool track_inserts) {
  const CapturedTable& table = capture_.tables[record.table];
  const RowChange& change = parse(record);
  if (change.kind == RowChange::Kind::Insert) {
    require_row(table, change.after, record.scn);
    if (track_inserts && !table.key.empty()) {
      std::ignore = arrivals_.arrive(table, record, change.after, Way::Insert);
    }
    return table.emit_row(batch_, change.after, metadata(record, "+I"));
  }

  const bool update = change.kind == RowChange::Kind::Update;
  if (update && !change.sets_mined_column &&
      std::ranges::none_of(table.projections, &Projection::needs_key)) {
    return;
  }
  if (update) require_row(table, change.after, record.scn);
  if (table.key.empty()) {
    require_row(table, change.before, record.scn);
    table.emit_removal(batch_, change.before, metadata(record, "-D"));
    if (update) table.emit_row(batch_, change.after, metadata(record, "+U"));
    return;
  }
  require_key(table, change.before, record.scn);
  if (update) return emit_keyed_update(table, record, change);
  if (arrivals_.depart(table, record, change.before, Way::Delete)) {
    table.emit_removal(batch_, change.before, {});
  }
}

void RedoStream::emit_keyed_update(const CapturedTable& table, const RedoRecord& record,
                                   const RowChange& change) {
  if (changes_key(table, change)) {
    if (arrivals_.depart(table, record, change.before, Way::KeyChange)) {
      table.emit_removal(batch_, change.before, {});
    }
    if (!arrivals_.arrive(table, record, change.after, Way::KeyChange)) {
      throw SnapshotNeeded{fmt::format("one transaction changed more keys of {} than fit in memory",
                                       table.name.to_string())};
    }
  } else {
    arrivals_.stay(table, record, change.after);
  }
  table.emit_row(batch_, change.after, metadata(record, "+U"));
}

// The table as of the commit says what became of each key, whatever was undone on the way.
void RedoStream::emit_reread(const RedoRecord& record, Scn scn) {
  const CapturedTable& table = capture_.tables[record.table];
  const RowChange& change = parse(record);
  const auto reread = [&](const RowValues& key) {
    require_key(table, key, record.scn);
    ByteBuffer wanted;
    wanted.append_raw(record.table);
    table.append_key(wanted, key);
    // Writing one LOB takes many records.
    if (wanted.view() == reread_key_.view()) return;
    reread_key_ = std::move(wanted);
    if (!callbacks_.reread(table, key, scn, reread_row_))
      return table.emit_removal(batch_, key, {});
    table.emit_row(batch_, reread_row_,
                   metadata(record, change.kind == RowChange::Kind::Insert ? "+I" : "+U"));
  };
  if (change.kind != RowChange::Kind::Insert) reread(change.before);
  if (change.kind == RowChange::Kind::Insert || change.kind == RowChange::Kind::Update) {
    reread(change.after);
  }
}

// Only at the commit, so that redo which is thrown away cannot stop the job.
const RowChange& RedoStream::parse(const RedoRecord& record) {
  const CapturedTable& table = capture_.tables[record.table];
  if (record.unusable) {
    const char* what =
        record.operation == Operation::Unsupported
            ? "LogMiner does not support the change"
            : "LogMiner cannot decode it, probably because the table was altered later";
    throw unusable_redo(table, record.scn,
                        record.sql.empty() ? what : fmt::format("{} ({})", what, record.sql));
  }
  try {
    return parser_.parse(record.sql, table.columns);
  } catch (const BadRedo& problem) {
    throw unusable_redo(table, record.scn, problem.what());
  }
}

ChangeMetadata RedoStream::metadata(const RedoRecord& record, std::string_view row_kind) const {
  const TableName& name = capture_.tables[record.table].name;
  return {capture_.database, name.schema, name.table, row_kind, record.unix_seconds * 1000};
}

void RedoStream::deliver_if_full() {
  if (!batch_.full()) return;
  callbacks_.deliver(batch_);
  partly_delivered_ = true;
}

}  // namespace millrace::oracle
