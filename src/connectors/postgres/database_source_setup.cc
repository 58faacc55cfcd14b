// How a DatabaseSource is inspected, opened and dropped. database_source.cc has the reading.
#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "connectors/database/cdc_options.h"
#include "connectors/postgres/database_source.h"
#include "connectors/postgres/slot_ownership.h"

namespace millrace::postgres {
namespace {

using Stage = Memory::Stage;

constexpr int kVersionMin = 13;

}  // namespace

// Returns whether the tables are loaded, so that reading goes on from `position`.
bool DatabaseSource::recall(const std::optional<Position>& position) {
  if (context_.snapshot_only) {
    for (TableOptions& table : options_) table.startup = StartupMode::Snapshot;
  }
  if (position) {
    memory_ = memory_of(*position);
    MILLRACE_ASSERT(memory_.tables.size() == options_.size());
    lsn_ = lsn_of(*position);
  }
  return memory_.stage == Stage::Loaded && !context_.resnapshot;
}

void DatabaseSource::connect() {
  control_.emplace(server(), context_.stop);
  control_->require_version(kVersionMin);
  captured_.emplace(*control_, options_, context_, memory_);
}

std::set<std::size_t> DatabaseSource::tables_to_load() const {
  std::set<std::size_t> places;
  for (std::size_t place = 0; place < options_.size(); ++place) {
    const TableOptions& table = options_[place];
    if (memory_.stage == Stage::FirstLoad ? table.loads_existing_rows() : !table.append_only) {
      places.insert(place);
    }
  }
  return places;
}

// Flink needs a slot for each table. Of their names we keep the one in use, else take the first.
std::string DatabaseSource::preferred_slot() const {
  if (std::ranges::count(options_, memory_.slot, &TableOptions::slot) > 0) return memory_.slot;
  return std::ranges::min_element(options_, {}, &TableOptions::slot)->slot;
}

// Names the slot for a fresh load. Returns our position if it refers to that slot, else 0.
Lsn DatabaseSource::choose_slot(const LogIdentity& log) {
  const std::string old = std::exchange(memory_.slot, preferred_slot());
  return memory_.slot == old && log.system_id == memory_.system_id ? lsn_ : 0;
}

bool DatabaseSource::may_take_over_slot(Lsn own_lsn) const {
  return own_lsn != 0 && memory_.stage != Stage::FirstLoad && context_.resnapshot;
}

bool DatabaseSource::starts_from_slot() const {
  return memory_.stage == Stage::FirstLoad &&
         options_.front().startup == StartupMode::CommittedOffset;
}

void DatabaseSource::inspect(const std::optional<Position>& position, Findings& findings) {
  const bool resuming = recall(position);
  if (resuming && !follows_log()) return;
  connect();
  if (follows_log()) {
    LogIdentity log{.system_id = memory_.system_id};
    findings.attempt([&] { require_logical_decoding(*control_, server()); });
    findings.attempt([&] {
      log = identify_log(server(), context_.stop);
      if (resuming) require_same_log(log, memory_, lsn_);
    });
    findings.attempt([&] { inspect_slot(resuming, log); });
    if (resuming && preferred_slot() != memory_.slot) {
      findings.warn(fmt::format("The job keeps its replication slot {}.", memory_.slot),
                    fmt::format("--resnapshot would move it to {}.", preferred_slot()));
    }
  }
  captured_->inspect(resuming, resuming ? std::set<std::size_t>() : tables_to_load(), findings);
}

void DatabaseSource::inspect_slot(bool resuming, const LogIdentity& log) {
  if (resuming) {
    // While the job runs, its slot moves on from the position that we were given.
    const std::optional<Slot> slot = find_slot(*control_, memory_.slot);
    if (!slot || slot->active_pid == 0) require_no_gap(slot, memory_.slot, lsn_);
    return;
  }
  const Lsn own_lsn = choose_slot(log);
  if (starts_from_slot()) return void(committed_offset(*control_, context_.stop, memory_.slot));
  const std::optional<Slot> slot = find_slot(*control_, memory_.slot);
  require_slot_name(slot, memory_, own_lsn, may_take_over_slot(own_lsn));
  require_free_slots(*control_, slot ? 1 : 2);
}

void DatabaseSource::open(const std::optional<Position>& position) {
  const bool resuming = recall(position);
  has_news_ = true;
  if (resuming && !follows_log()) {
    phase_ = Phase::Finished;
    return;
  }
  connect();
  LogIdentity log;
  if (follows_log()) {
    require_logical_decoding(*control_, server());
    log = identify_log(server(), context_.stop);
  }
  if (resuming) return resume(log);
  start_over(log);
}

void DatabaseSource::resume(const LogIdentity& log) {
  require_same_log(log, memory_, lsn_);
  require_no_gap(find_slot(*control_, memory_.slot), memory_.slot, lsn_);
  first_given_ = last_given_ = lsn_;
  end_at_open_ = position_after_all_commits(*control_);
  schedule_reload(captured_->refresh());
}

void DatabaseSource::start_over(const LogIdentity& log) {
  const Memory old = memory_;
  const bool from_slot = starts_from_slot();
  const Lsn own_lsn = choose_slot(log);
  if (follows_log() && !from_slot) {
    needs_slot_ =
        needs_new_slot(*control_, context_.stop, memory_, own_lsn, may_take_over_slot(own_lsn));
    memory_.owns_slot |= needs_slot_;
  }
  if (from_slot) {
    lsn_ = committed_offset(*control_, context_.stop, memory_.slot);
    end_at_open_ = position_after_all_commits(*control_);
    memory_.owns_slot = false;
  }
  to_load_ = tables_to_load();
  captured_->start_over(to_load_);
  if (follows_log() && memory_.slot != old.slot && log.system_id == old.system_id) {
    drop_own_slot(*control_, context_.stop, old, lsn_);
  }
  if (!follows_log() && !old.system_id.empty() &&
      identify_log(server(), context_.stop).system_id == old.system_id) {
    drop_own_slot(*control_, context_.stop, old, lsn_);
  }
  memory_.system_id = log.system_id;
  memory_.timeline = log.timeline;
  if (old.stage != Stage::FirstLoad) {
    memory_.stage = Stage::Reload;
    for (const TableOptions& table : options_) {
      if (table.append_only) warn_of_skipped_appends(table.spec->name);
    }
  }
  if (from_slot) memory_.stage = Stage::Loaded;
  skip_log_before_load_ = !from_slot;
  phase_ = from_slot ? Phase::Following : Phase::Exporting;
}

void DatabaseSource::drop(const std::optional<Position>& position) {
  // The script may have stopped following the log since the slot was made.
  if (!follows_log() && (!position || memory_of(*position).system_id.empty())) return;
  try {
    control_.emplace(server(), context_.stop);
  } catch (const ServerError& error) {
    if (error.sqlstate() != "3D000") throw;
    return log::warning("The database {} does not exist, so it has nothing to drop.",
                        server().database);
  }
  if (position) {
    const Memory memory = memory_of(*position);
    if (identify_log(server(), context_.stop).system_id == memory.system_id) {
      drop_own_slot(*control_, context_.stop, memory, lsn_of(*position));
      // Another copy of this state, which has the same job id, is reading it.
      if (const auto slot = find_slot(*control_, memory.slot);
          slot && memory.owns_slot && slot->active_pid != 0) {
        return log::warning("The publication stays, as the slot {} is in use.", memory.slot);
      }
    }
  } else {
    // Without a position no slot is known to be the job's, but one of a lost state may be there.
    memory_.slot = preferred_slot();
    drop_own_slot(*control_, context_.stop, memory_, 0);
  }
  drop_own_publications(*control_, context_.job_id);
}

}  // namespace millrace::postgres
