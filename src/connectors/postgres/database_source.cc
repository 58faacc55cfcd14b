#include "connectors/postgres/database_source.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "connectors/database/remedies.h"

namespace millrace::postgres {
namespace {

using namespace std::chrono_literals;
using Stage = Memory::Stage;

constexpr int kLoadAttemptsMax = 3;
constexpr auto kLockCheckInterval = 200ms;

// While other tables write, the slot moves this often, at the price of one commit.
constexpr auto kIdleReportInterval = 5s;
constexpr Lsn kIdleReportBytes = 16 << 20;

// A large catalog is examined less often, so that this takes a small share of the time.
constexpr auto kCatalogIntervalMin = 2s;
constexpr auto kCatalogIntervalMax = 30s;
constexpr int kCatalogRestFactor = 20;

bool has_heap(const Relation& relation, Oid oid) {
  return std::ranges::count(relation.heaps, oid, &Heap::oid) > 0;
}

}  // namespace

DatabaseSource::DatabaseSource(std::vector<TableOptions> tables, const ConnectorContext& context)
    : options_(std::move(tables)),
      context_(context),
      gives_whole_tables_(std::ranges::all_of(options_, &TableOptions::is_reloadable)),
      first_lsns_(options_.size()) {}

std::string DatabaseSource::name() const {
  std::vector<std::string> parts = {"PostgreSQL " + server().database};
  for (const TableOptions& table : options_) parts.push_back(table.pattern.written().to_string());
  return join(parts, ", ");
}

std::vector<SourceTable> DatabaseSource::tables() const {
  std::vector<SourceTable> tables;
  for (const TableOptions& table : options_) {
    tables.push_back(memory_.tables.empty()
                         ? SourceTable{.identity = table.append_only ? RowIdentity::AppendOnly
                                                                     : RowIdentity::Key}
                         : memory_.tables[tables.size()].facts);
    tables.back().id = table.spec->id;
  }
  return tables;
}

// Also has the log decoded afresh, by what the catalog now says.
void DatabaseSource::schedule_reload(const StaleTables& stale) {
  for (const auto& [place, reason] : stale) {
    const TableOptions& table = options_[place];
    if (to_load_.contains(place)) continue;
    if (captured_->is_whole(place)) {
      log::info("Reading table \"{}\" again: {}.", table.spec->name, reason);
      to_load_.insert(place);
    } else {
      log::warning("Table \"{}\" holds only what the log shows, and the log does not show that {}.",
                   table.spec->name, reason);
    }
  }
  if (captured_->take_spoilt_log()) {
    for (std::size_t place = 0; place < options_.size(); ++place) to_load_.insert(place);
    skip_log_before_load_ = true;
  }
  log_.reset();
  has_news_ = true;
  phase_ = to_load_.empty() && !skip_log_before_load_ ? Phase::Following : Phase::Exporting;
}

void DatabaseSource::poll(SourceBatch& out, std::chrono::milliseconds timeout) {
  switch (phase_) {
    case Phase::Exporting:
      return export_snapshot(out);
    case Phase::ClaimingSlot:
      if (durable_ != exported_->lsn()) return void(context_.stop.sleep_for(2ms));
      exported_->create_slot(*control_, memory_.slot);
      needs_slot_ = false;
      return start_copying(out);
    case Phase::Copying:
      return copy(out, timeout);
    case Phase::Following:
      return follow(out, timeout);
    case Phase::Finished:
      report_position(out);
      out.finished = true;
  }
}

// The sessions of a snapshot bear a name by which the next attempt finds those that linger. One
// that only takes a snapshot may share its id with a running job, so it takes no part in that.
ServerOptions DatabaseSource::snapshot_server() const {
  ServerOptions named = server();
  named.application += context_.snapshot_only ? " snapshot"
                                              : fmt::format(" snapshot {}/{}", context_.job_id,
                                                            options_.front().spec->id);
  return named;
}

void DatabaseSource::export_snapshot(SourceBatch& out) {
  for (const std::size_t place : to_load_) require_readable((*captured_->bound())[place]);
  if (!context_.snapshot_only) end_backends_of(*control_, snapshot_server().application);
  exported_.emplace(snapshot_server(), context_.stop, *control_, follows_log());
  if (!needs_slot_) return start_copying(out);
  // Stored before the slot exists, so that after a crash we know the slot for ours.
  out.position = give_position(exported_->lsn(), encode_memory(memory_));
  phase_ = Phase::ClaimingSlot;
}

void DatabaseSource::start_copying(SourceBatch& out) {
  snapshot_.emplace(captured_->bound(), to_load_, exported_->name(), snapshot_server(),
                    context_.plan.time_zone, context_.stop);
  const Lsn snapshot_lsn = exported_->lsn();
  exported_.reset();

  const std::vector<TableMemory> before = memory_.tables;
  const StaleTables stale = captured_->refresh();
  if (!stale.empty() || std::ranges::any_of(to_load_, [&](std::size_t place) {
        return before[place].relations != memory_.tables[place].relations;
      })) {
    snapshot_.reset();
    if (++failed_loads_ < kLoadAttemptsMax) return schedule_reload(stale);
    throw Error({.cause = "The tables keep being altered or truncated as the snapshot starts.",
                 .retry = Retry::Later});
  }
  failed_loads_ = 0;
  if (std::exchange(skip_log_before_load_, false)) lsn_ = snapshot_lsn;
  for (const std::size_t place : to_load_) first_lsns_[place] = snapshot_lsn;
  mark_snapshot(out, Event::Kind::SnapshotBegin);
  snapshot_->start();
  phase_ = Phase::Copying;
}

void DatabaseSource::copy(SourceBatch& out, std::chrono::milliseconds timeout) {
  yield_to_blocked_ddl();
  if (snapshot_->next(out, std::min(timeout, kLockCheckInterval))) return;
  snapshot_.reset();
  mark_snapshot(out, Event::Kind::SnapshotEnd);
  out.progress = 1;
  to_load_.clear();
  memory_.stage = Stage::Loaded;
  if (!follows_log()) {
    // A partition attached during the copy may have been read in part.
    if (const StaleTables stale = captured_->refresh(); !stale.empty()) schedule_reload(stale);
  }
  if (to_load_.empty()) phase_ = follows_log() ? Phase::Following : Phase::Finished;
  next_catalog_check_ = {};
}

void DatabaseSource::mark_snapshot(SourceBatch& out, Event::Kind kind) const {
  for (const std::size_t place : to_load_) {
    if (options_[place].append_only) continue;
    out.events.push_back(
        {.kind = kind, .table = static_cast<std::uint32_t>(options_[place].spec->id)});
  }
}

void DatabaseSource::yield_to_blocked_ddl() {
  if (Clock::now() < next_lock_check_) return;
  next_lock_check_ = Clock::now() + kLockCheckInterval;
  const std::int64_t pid = snapshot_->find_blocked_process(*control_);
  if (pid == 0) return;
  snapshot_.reset();
  throw Error(
      {.cause = fmt::format("The snapshot was abandoned, because PostgreSQL process {} needs "
                            "to alter or lock one of its tables.",
                            pid),
       .retry = Retry::Later});
}

void DatabaseSource::start_following() {
  // The server would silently start at the slot's position if that is later. Checked again once we
  // hold the slot, when nobody else can move it.
  require_no_gap(find_released_slot(*control_, memory_.slot, context_.stop), memory_.slot, lsn_);
  log_.emplace(server(), context_.stop, memory_, lsn_,
               ChangeDecoder(captured_->bound(), first_lsns_, context_.plan.time_zone));
  const std::optional<Slot> slot = find_slot(*control_, memory_.slot);
  require_no_gap(slot, memory_.slot, lsn_);
  // It was stored while no connection was there to be told.
  if (durable_ > slot->confirmed) log_->confirm(durable_);
  encoded_memory_.clear();
}

void DatabaseSource::follow(SourceBatch& out, std::chrono::milliseconds timeout) {
  if (!log_) start_following();
  const Lsn loaded_at = std::ranges::max(first_lsns_);
  const Lsn verdict_at = captured_->verdict_position();
  if (reported_ < end_at_open_) end_at_open_ = std::max(end_at_open_, verdict_at);
  const Lsn goal = std::max({loaded_at, end_at_open_, verdict_at});
  log_->read(out, timeout, /*awaited=*/reported_ < goal ? goal : 0);
  lsn_ = log_->position();
  has_news_ |= !out.events.empty();
  if (log_->decoder().in_transaction()) return;

  const bool due = is_position_due() && lsn_ >= loaded_at;
  if (Clock::now() >= next_catalog_check_ || (verdict_at != 0 && lsn_ >= verdict_at) ||
      (due && log_->decoder().suspicions().any())) {
    if (const StaleTables stale = examine_catalog(); !stale.empty()) return schedule_reload(stale);
  }
  // Catching up waits for a verdict that has only now been put off.
  if (due && captured_->verdict_position() <= verdict_at) report_position(out);
}

bool DatabaseSource::is_position_due() {
  const bool urgent = log_->take_urgency();
  if (has_news_ || (reported_ < end_at_open_ && lsn_ >= end_at_open_)) return true;
  return lsn_ > reported_ &&
         (urgent || lsn_ - reported_ >= kIdleReportBytes || Clock::now() >= next_idle_report_);
}

StaleTables DatabaseSource::examine_catalog() {
  const Suspicions suspicions = std::exchange(log_->decoder().suspicions(), {});
  const auto start = Clock::now();
  captured_->note_log(lsn_, suspicions.truncated);
  StaleTables stale = captured_->refresh();
  encoded_memory_.clear();
  next_catalog_check_ =
      Clock::now() + std::clamp<Clock::duration>((Clock::now() - start) * kCatalogRestFactor,
                                                 kCatalogIntervalMin, kCatalogIntervalMax);
  for (const auto& [place, reason] : suspicions.undecodable) {
    if (!captured_->is_whole(place)) {
      throw unrepaired_error(options_[place].spec->name, options_[place].append_only, reason);
    }
    stale.emplace(place, reason);
  }
  const auto note_lost_rows = [&](std::size_t place, const std::string& reason) {
    if (options_[place].mirrors_only_log() && !captured_->is_whole(place))
      throw unrepaired_error(options_[place].spec->name, /*append_only=*/false, reason);
    stale.emplace(place, reason);
  };
  for (const auto& [place, reason] : suspicions.partly_truncated) note_lost_rows(place, reason);
  for (std::size_t place = 0; place < options_.size(); ++place) {
    for (const BoundRelation& bound : (*captured_->bound())[place].relations) {
      const auto seen = suspicions.partitions.find(bound.relation.oid);
      if (seen != suspicions.partitions.end() && !std::ranges::all_of(seen->second, [&](Oid oid) {
            return has_heap(bound.relation, oid);
          })) {
        note_lost_rows(place, fmt::format("a partition of {} has come and gone",
                                          bound.relation.name.to_string()));
      }
    }
  }
  return stale;
}

void DatabaseSource::report_position(SourceBatch& out) {
  if (encoded_memory_.empty()) encoded_memory_ = encode_memory(memory_);
  out.position = give_position(lsn_, encoded_memory_);
  out.caught_up = lsn_ >= end_at_open_;
  reported_ = lsn_;
  has_news_ = false;
  next_idle_report_ = Clock::now() + kIdleReportInterval;
}

Position DatabaseSource::give_position(Lsn lsn, const std::string& memory) {
  first_given_ = std::min(first_given_, lsn);
  last_given_ = std::max(last_given_, lsn);
  return make_position(lsn, memory);
}

void DatabaseSource::keep_alive() {
  if (log_) log_->keep_alive();
  if (snapshot_) yield_to_blocked_ddl();
}

void DatabaseSource::acknowledge(const Position& position) {
  const Lsn lsn = lsn_of(position);
  if (lsn < first_given_ || lsn > last_given_) return;
  durable_ = lsn;
  if (log_) log_->confirm(durable_);
}

SourceLag DatabaseSource::lag() {
  if (!follows_log()) return {};
  SourceLag lag = measure_slot(*control_, memory_.slot, lsn_);
  if (log_) lag.time = lag.bytes == 0 ? 0ms : log_->delay();
  return lag;
}

}  // namespace millrace::postgres
