#include "connectors/mysql/capture.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "connectors/database/cdc_options.h"
#include "connectors/database/reading.h"
#include "connectors/database/remedies.h"
#include "connectors/mysql/server_log.h"
#include "connectors/mysql/snapshot.h"

namespace millrace::mysql {
namespace {

using namespace std::chrono_literals;

// How long a finished transaction waits for others to share its batch.
constexpr auto kGatherTimeMax = 20ms;
// While only other tables change, the position moves this often, at the price of one commit.
constexpr auto kIdleReportInterval = 5s;

// Reading outdated tables again, and examining the catalog, take a bounded share of the time.
constexpr auto kRestMin = 200ms;
constexpr auto kCatalogIntervalMin = 10s;
constexpr int kCatalogRestFactor = 100;

// Readings at one moment that cascades may spoil, before MySQL's writers are held off for one.
constexpr int kAttemptsWithoutLock = 5;

}  // namespace

void Capture::run(BatchQueue& queue, const StopSignal& stop) {
  queue_ = &queue;
  stop_ = &stop;
  if (control_) control_->watch(stop);
  if (!resuming_) {
    start_over();
  } else if (first().follows_log()) {
    start_log(memory_.log.position);
  }
  if (first().follows_log()) follow();
  batch_.finished = caught_up_ = true;
  report();
}

void Capture::start_over() {
  const std::optional<LogPosition> start = fixed_start();
  memory_.log = {};
  memory_.skip_before_ms = start ? first().start_time_ms : 0;
  Tables loaded;
  for (CapturedTable& table : memory_.tables) {
    const TableOptions& options = *table.options;
    if (has_position_ ? !options.append_only : options.loads_existing_rows())
      loaded.push_back(&table);
    table.is_empty = !has_position_ && !options.loads_existing_rows();
    if (has_position_ && options.append_only) warn_of_skipped_appends(table.name());
  }
  if (start) {
    memory_.log.position = *start;
    start_log(*start);
  } else {
    load(loaded, Reading::InRanges, /*starts_log=*/first().follows_log());
  }
  resuming_ = true;
}

std::optional<LogPosition> Capture::recent_position() {
  return visible_position(*control_, memory_.log.position.gtids,
                          decoder_ ? decoder_->parser().last_commit() : FileOffset(), *stop_);
}

void Capture::load(const Tables& tables, Reading reading, bool starts_log) {
  std::optional<LogPosition> from = first().follows_log() ? recent_position() : std::nullopt;
  // After `from`, so that the log shows any DDL that the layouts miss.
  for (CapturedTable& table : memory_.tables) {
    if (starts_log || std::ranges::count(tables, &table) > 0) bind(table);
  }
  std::optional<Snapshot> snapshot;
  if (!tables.empty()) snapshot.emplace(tables, memory_.server, context_.plan.time_zone, *stop_);
  const bool all_keyed = std::ranges::all_of(tables, [](const CapturedTable* table) {
    return table->layout.facts.identity == RowIdentity::Key;
  });
  std::optional<FileOffset> until;
  if (!first().follows_log()) {
    if (snapshot) snapshot->freeze(*control_);
  } else if (snapshot && (!from || !all_keyed || reading == Reading::AtOnePlace)) {
    from = snapshot->freeze_at_position(*control_);
    if (reading != Reading::InRanges) until = from->place;
    require_unaltered(starts_log ? nullptr : &tables);
  } else if (reading == Reading::AtOneMoment) {
    snapshot->freeze(
        *control_, [&] { from = recent_position().value_or(*from); },
        [&] { until = end_of_log(*control_); });
    require_unaltered(&tables);
  } else if (!from) {
    from = {.place = end_of_log(*control_)};
  }
  if (starts_log) {
    // Before the copy, since the server does not purge a file that it is sending.
    start_log(memory_.log.position = *from);
    if (control_->is_mariadb()) add_mariadb_gtids(*control_, memory_.log.position);
  }
  if (!snapshot) return;
  mark_snapshot(tables, Event::Kind::SnapshotBegin);
  snapshot->copy(*queue_);
  batch_.progress = 1;
  mark_snapshot(tables, Event::Kind::SnapshotEnd);
  if (!from) return;
  for (CapturedTable* table : tables) table->loaded_from = *from;
  if (!until) until = end_of_log(*control_);
  if (until->reaches(exact_from_)) exact_from_ = *until;
  report_by_ = Clock::time_point::max();
  if (starts_log) return;
  for (CapturedTable* table : tables) settle_layout(*table);
}

// A frozen snapshot's position is later than the layouts, so the log would not show DDL in between.
void Capture::require_unaltered(const Tables* only) {
  for (CapturedTable& table : memory_.tables) {
    if (only && std::ranges::count(*only, &table) == 0) continue;
    if (table.is_defined_as(examine(table))) continue;
    throw Error(
        {.cause = fmt::format("Table \"{}\" was altered as its snapshot began.", table.name()),
         .retry = Retry::Later});
  }
}

void Capture::mark_snapshot(const Tables& tables, Event::Kind kind) {
  for (const CapturedTable* table : tables) {
    if (table->options->append_only) continue;
    batch_.events.push_back(
        {.kind = kind, .table = static_cast<std::uint32_t>(table->layout.facts.id)});
  }
  queue_->push(batch_);
}

void Capture::start_log(const LogPosition& start) {
  stream_.emplace(first().server, memory_.server, start, replica_id(), *stop_);
  decoder_.emplace(memory_, context_.plan.time_zone, stream_->has_checksums(), batch_, [this] {
    has_news_ = true;
    queue_->push(batch_);
  });
  if (has_gtids(*control_)) decoder_->parser().adopt_gtids();
}

void Capture::follow() {
  LogParser& parser = decoder_->parser();
  // Until the server has named its file, the place is not where this connection stands.
  parser.parse(stream_->next([] {}));
  const std::function<void()> on_pause = [&] {
    if (!parser.in_transaction() && report_by_ != Clock::time_point::max()) report();
  };
  while (!stop_->requested()) {
    parser.parse(stream_->next(on_pause));
    if (!parser.in_transaction()) between_transactions();
  }
  throw Stopped();
}

void Capture::between_transactions() {
  const LogParser& parser = decoder_->parser();
  change_time_ms_.store(parser.idle() ? 0 : parser.time_ms(), std::memory_order_relaxed);
  if (decoder_->take_news()) {
    encoded_tables_.clear();
    catalog_check_.reset();
    has_news_ = true;
  }
  const auto now = Clock::now();
  if (catalog_check_ ? place().reaches(catalog_check_->end) : now >= next_catalog_check_)
    check_catalog();
  repair_tables();
  if (!place().reaches(exact_from_)) {
    report_by_ = Clock::time_point::max();
    return;
  }
  const bool catches_up = !caught_up_ && place().reaches(end_at_open_);
  caught_up_ |= catches_up;
  // Once the position is in a new file, the old one may be purged.
  const bool has_moved =
      place() != reported_ && (now >= next_idle_report_ || place().file != reported_.file);
  if (!catches_up && !has_moved && !has_news_ && batch_.events.empty()) return;
  report_by_ = std::min(report_by_, now + kGatherTimeMax);
  // After a reload, the very next transaction may cascade again.
  if (catches_up || !reloaded_.empty() || now >= report_by_ || is_half_full(batch_)) report();
}

// Leaves no table broken, and none outdated unless the next position has to wait anyway.
void Capture::repair_tables() {
  Tables broken;
  bool is_outdated = false;
  for (CapturedTable& table : memory_.tables) {
    settle_layout(table);
    if (table.broken.empty() && table.outdated.empty()) continue;
    if (!table.options->is_reloadable()) {
      go_on_without_loading(table);
    } else if (!table.broken.empty()) {
      log::info("Reading table \"{}\" again: {}.", table.name(), table.broken);
      broken.push_back(&table);
    } else {
      is_outdated = true;
    }
  }
  if (!broken.empty()) load(broken, Reading::InRanges, /*starts_log=*/false);
  // Not before the log has shown all the tables that the previous load has to wait for.
  if (is_outdated && place().reaches(exact_from_)) reload_outdated();
}

void Capture::reload_outdated() {
  // A cascade that comes during the rest would probably come during the reading too.
  const auto rest = std::chrono::ceil<std::chrono::milliseconds>(rested_at_ - Clock::now());
  const bool rests = reloaded_.empty() && rest > 0ms;
  if (rests && !stop_->sleep_for(rest)) throw Stopped();
  bool recurs = rests;
  Tables due;
  for (CapturedTable& table : memory_.tables) {
    if (table.outdated.empty()) continue;
    log::debug("Reading table \"{}\" again: {}.", table.name(), table.outdated);
    due.push_back(&table);
    std::ranges::count(reloaded_, &table) > 0 ? void(recurs = true) : reloaded_.push_back(&table);
  }
  const auto began = Clock::now();
  if (!recurs) {
    load(due, Reading::InRanges, /*starts_log=*/false);
  } else if (control_->is_mariadb()) {
    load(reloaded_, Reading::AtOnePlace, /*starts_log=*/false);
  } else if (++attempts_ <= kAttemptsWithoutLock) {
    load(reloaded_, Reading::AtOneMoment, /*starts_log=*/false);
  } else {
    warn_once(
        fmt::format("Cascades change table \"{}\" so often that its snapshots need a brief lock.",
                    due.front()->name()));
    load(reloaded_, Reading::AtOnePlace, /*starts_log=*/false);
  }
  rested_at_ = Clock::now() + std::max<Clock::duration>(Clock::now() - began, kRestMin);
}

void Capture::settle_layout(CapturedTable& table) {
  if (!table.layout_is_ahead || !place().reaches(table.defined_at)) return;
  table.layout_is_ahead = false;
  encoded_tables_.clear();
}

void Capture::go_on_without_loading(CapturedTable& table) {
  const std::string& reason = table.broken.empty() ? table.outdated : table.broken;
  if (table.lost_rows) throw unrepaired_error(table.name(), table.options->append_only, reason);
  // In a replay of the past, the present catalog is all that there is to go by.
  const bool is_replay = table.layout_is_ahead;
  warn_once(fmt::format("Table \"{}\" holds only what the log shows, which may not be all: {}.",
                        table.name(), reason));
  if (!table.broken.empty() && !is_replay) bind(table);
  table.broken.clear();
  table.outdated.clear();
}

// Takes two steps, since the catalog can be compared only once the log has come as far.
void Capture::check_catalog() {
  if (const std::optional<CatalogCheck> check = std::exchange(catalog_check_, std::nullopt)) {
    for (std::size_t at = 0; at < memory_.tables.size(); ++at) {
      CapturedTable& table = memory_.tables[at];
      const std::optional<TableLayout>& layout = check->layouts[at];
      if (layout && table.is_defined_as(*layout)) continue;
      if (!table.broken.empty()) continue;
      table.broken = "its definition has changed";
      table.lost_rows = table.mirrors_rows();
    }
    return;
  }
  const auto began = Clock::now();
  if (decoder_) check_replica();  // Otherwise open() has.
  CatalogCheck check;
  for (const CapturedTable& table : memory_.tables) {
    try {
      check.layouts.emplace_back(examine(table));
    } catch (const ServerError& error) {
      if (error.details().retry == Retry::Later) throw;
      check.layouts.emplace_back();
    } catch (const Error&) {
      check.layouts.emplace_back();  // It is reported when the log gets there.
    }
  }
  check.end = end_of_log(*control_);
  catalog_check_ = std::move(check);
  next_catalog_check_ =
      Clock::now() +
      std::max<Clock::duration>((Clock::now() - began) * kCatalogRestFactor, kCatalogIntervalMin);
}

void Capture::check_replica() {
  const Replica replica = examine_replica(*control_);
  const std::optional<Replica> before = std::exchange(memory_.replica, replica);
  if (!before || !replica.may_have_hidden_changes_since(*before)) return;
  for (CapturedTable& table : memory_.tables) {
    table.broken = "the server has been a replica that does not log what it receives";
    table.lost_rows = true;
  }
}

void Capture::report() {
  if (encoded_tables_.empty()) encoded_tables_ = encode_tables(memory_.tables);
  batch_.position = make_position(memory_, encoded_tables_);
  batch_.caught_up = caught_up_;
  queue_->push(batch_);
  reported_ = place();
  reloaded_.clear();
  attempts_ = 0;
  has_news_ = false;
  report_by_ = Clock::time_point::max();
  next_idle_report_ = Clock::now() + kIdleReportInterval;
}

std::optional<std::chrono::milliseconds> Capture::lag() const {
  const std::int64_t time_ms = change_time_ms_.load(std::memory_order_relaxed);
  if (time_ms <= 0) return time_ms == 0 ? std::optional(0ms) : std::nullopt;
  const std::int64_t now_ms = std::chrono::system_clock::now().time_since_epoch() / 1ms;
  return std::max<std::int64_t>(now_ms - time_ms, 0) * 1ms;
}

}  // namespace millrace::mysql
