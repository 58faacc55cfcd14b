#include "state/state.h"

#include <algorithm>

#include "state/hash_index.h"

namespace millrace {

CachedTable::CachedTable(State& state, std::string_view name)
    : state_(state),
      id_(state.store().table(name)),
      inherited_(state.store().scan_table(id_).valid()) {
  if (inherited_) mark_incomplete();
  state_.tables_.push_back(this);
}

CachedTable::~CachedTable() { std::erase(state_.tables_, this); }

void CachedTable::mark_incomplete() {
  if (std::exchange(complete_, false)) state_.store().expect_reads();
}

bool CachedTable::may_be_stored(std::uint64_t hash) const {
  return !complete_ && (inherited_ || state_.evicted_.may_hold(id_, hash));
}

void CachedTable::prefetch_stored(std::uint64_t hash) const { state_.evicted_.prefetch(id_, hash); }

void CachedTable::note_evicted(std::uint64_t hash) {
  mark_incomplete();
  if (inherited_) return;
  state_.cached_bytes_ -= state_.evicted_.size_bytes();
  state_.evicted_.add(id_, hash);
  state_.cached_bytes_ += state_.evicted_.size_bytes();
}

State::State(Store& store, std::size_t memory_bytes, std::launch writer)
    : store_(store),
      writer_(writer),
      cached_bytes_max_(memory_bytes / 3 * 2),
      change_bytes_limit_(std::min<std::size_t>(memory_bytes / 8, 512 << 20)),
      evicted_(std::min<std::size_t>(memory_bytes / 12, 1 << 30)) {
  // With room for the batch that crosses the limit.
  for (WriteSet* writes : {&collecting_, &in_flight_})
    writes->reserve(change_bytes_while_writing() / 4 * 5);
}

// A write that fits the processor's cache is the cheapest to sort, but a large state must not end
// up in very many files.
std::size_t State::change_bytes_max() const {
  return std::min(change_bytes_limit_, std::max<std::size_t>(32 << 20, cached_bytes_ / 8));
}

// Rather than wait for the write before, changes go on growing for a while.
std::size_t State::change_bytes_while_writing() const {
  return std::min(change_bytes_limit_, change_bytes_max() * 3);
}

std::size_t State::change_bytes_due() const {
  return writing_ ? change_bytes_while_writing() : change_bytes_max();
}

bool State::wants_commit() const { return change_bytes() > change_bytes_due() / 4 * 3; }

void State::start_write(void (Store::*write)(WriteSet&), std::function<void()> then) {
  for (CachedTable* table : tables_) table->collect(collecting_);
  dirty_bytes_ = 0;
  written_bytes_ += collecting_.size_bytes();
  // By now most of the disk holds old versions.
  if (written_bytes_ / 4 > cached_bytes_ + change_bytes_max()) store_.expect_reads();
  wait();
  std::swap(collecting_, in_flight_);
  collecting_.clear();
  writing_ = true;
  write_ = std::async(writer_, [this, write, then = std::move(then)] {
    try {
      (store_.*write)(in_flight_);
    } catch (...) {
      writing_ = false;
      throw;
    }
    writing_ = false;
    if (then) then();
  });
}

void State::commit(std::function<void()> on_durable) {
  start_write(&Store::commit, std::move(on_durable));
  spilled_ = false;
}

bool State::writing() {
  if (writing_) return true;
  wait();
  return false;
}

void State::wait() {
  try {
    if (write_.valid()) write_.get();
  } catch (...) {
    failure_ = std::current_exception();
  }
  rethrow_failure();
}

void State::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

void State::spill() {
  if (change_bytes() == 0) return;
  start_write(&Store::spill, nullptr);
  spilled_ = true;
}

void State::spill_and_wait() {
  spill();
  wait();
}

void State::relieve() {
  if (cached_bytes_ > cached_bytes_max_ && !evict()) {
    spill_and_wait();
    evict();
  }
  // Only the first spill of a commit has a price, the copy to go back to.
  const bool holds_out = expects_commit_ && !spilled_;
  if (change_bytes() > (holds_out ? change_bytes_limit_ : change_bytes_due())) spill();
}

bool State::evict() {
  wait();
  // A slice may need a visit to start the ageing, one to age, and one to drop.
  for (std::size_t visits = 0; visits < 3 * kEvictionSlices; ++visits) {
    const std::size_t before = cached_bytes_;
    for (CachedTable* table : tables_) table->evict(next_slice_, ages_);
    evicted_.flush();
    // Rows that are written and never read must not push out the few that are read all the time.
    ages_ = cached_bytes_ + cached_bytes_max_ / kEvictionSlices / 3 > before;
    next_slice_ = (next_slice_ + 1) % kEvictionSlices;
    if (cached_bytes_ <= cached_bytes_max_ / 8 * 7) return true;
  }
  return false;
}

}  // namespace millrace
