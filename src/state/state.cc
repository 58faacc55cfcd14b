#include "state/state.h"

#include <algorithm>
#include <thread>

#include "state/hash_index.h"

namespace millrace {
namespace {

// A write that fits the processor's cache is the cheapest to sort.
constexpr std::size_t kWriteBytes = 32 << 20;

// A quarter of the memory is for the changes that are being collected or written. Even on one core,
// a second writer sorts while the first waits for the disk.
std::size_t count_writers(std::size_t memory_bytes) {
  const std::size_t wanted = std::clamp(std::thread::hardware_concurrency() / 2, 2U, 4U);
  return std::clamp<std::size_t>(memory_bytes / 4 / kWriteBytes, 2, wanted + 1) - 1;
}

}  // namespace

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
      writers_(count_writers(memory_bytes)),
      budget_(memory_bytes / 3 * 2),
      change_bytes_limit_(std::min<std::size_t>(memory_bytes / 4 / (writers_ + 1), 512 << 20)),
      evicted_(std::min<std::size_t>(memory_bytes / 12, 1 << 30)),
      spare_(writers_) {
  // With room for the batch that crosses the limit.
  collecting_.reserve(change_bytes_max() / 4 * 5);
  for (WriteSet& writes : spare_) writes.reserve(change_bytes_max() / 4 * 5);
}

// A large state must not end up in very many files.
std::size_t State::change_bytes_max() const {
  return std::min(change_bytes_limit_, std::max(kWriteBytes, cached_bytes_ / 8));
}

bool State::wants_commit() const { return change_bytes() > change_bytes_max() / 4 * 3; }

void State::start_write(void (Store::*write)(WriteSet&, Store::Turn), std::function<void()> then) {
  for (CachedTable* table : tables_) table->collect(collecting_);
  dirty_bytes_ = 0;
  written_bytes_ += collecting_.size_bytes();
  // By now most of the disk holds old versions.
  if (written_bytes_ / 4 > cached_bytes_ + change_bytes_max()) store_.expect_reads();
  wait_for_all_but(unfinished_ == 0 ? 0 : writers_ - 1);
  WriteSet& writes = in_flight_.emplace_back(std::exchange(collecting_, std::move(spare_.back())));
  spare_.pop_back();
  collecting_.clear();
  ++unfinished_;
  auto task = [this, write, &writes, then = std::move(then),
               previous = writes_.empty() ? std::shared_future<void>() : writes_.back()]() mutable {
    // Kept with the task, it would keep all earlier ones too.
    const std::shared_future<void> before = std::move(previous);
    try {
      (store_.*write)(writes, [&] {
        if (before.valid()) before.get();
      });
    } catch (...) {
      --unfinished_;
      throw;
    }
    --unfinished_;
    if (then) then();
  };
  writes_.push_back(std::async(writer_, std::move(task)));
}

void State::commit(std::function<void()> on_durable) {
  start_write(&Store::commit, std::move(on_durable));
  spilled_ = false;
}

bool State::writing() {
  if (unfinished_ > 0) return true;
  wait();
  return false;
}

void State::wait() { wait_for_all_but(0); }

void State::wait_for_all_but(std::size_t count) {
  // After a failure the others fail too, and none may be left running.
  for (; writes_.size() > (failure_ ? 0 : count); writes_.pop_front()) {
    try {
      writes_.front().get();
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
    spare_.push_back(std::move(in_flight_.front()));
    in_flight_.pop_front();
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
  budget_.review(cached_bytes_);
  if (cached_bytes_ > budget_.bytes() && !evict()) {
    spill_and_wait();
    if (!evict()) budget_.concede(cached_bytes_);
  }
  // Only the first spill of a commit has a price, the copy to go back to.
  const bool holds_out = expects_commit_ && !spilled_;
  if (change_bytes() > (holds_out ? change_bytes_limit_ : change_bytes_max())) spill();
}

bool State::evict() {
  wait();
  // A slice may need a visit to start the ageing, one to age, and one to drop.
  for (std::size_t visits = 0; visits < 3 * kEvictionSlices; ++visits) {
    const std::size_t before = cached_bytes_;
    for (CachedTable* table : tables_) table->evict(next_slice_, ages_);
    evicted_.flush();
    // Rows that are written and never read must not push out the few that are read all the time.
    ages_ = cached_bytes_ + budget_.bytes() / kEvictionSlices / 3 > before;
    next_slice_ = (next_slice_ + 1) % kEvictionSlices;
    if (cached_bytes_ <= budget_.bytes() / 8 * 7) return true;
  }
  return false;
}

}  // namespace millrace
