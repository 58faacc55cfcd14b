#include "job/run/source_thread.h"

#include <fmt/core.h>
#include <pthread.h>

#include "base/log.h"
#include "connectors/registry.h"

namespace millrace {
namespace {

constexpr std::chrono::milliseconds kPollTimeout(200);
constexpr std::size_t kQueuedBatchesMax = 64;
constexpr std::size_t kQueuedBytesMax = 8 << 20;
constexpr std::size_t kSpareBatchesMax = 2;

std::size_t size_bytes(const SourceBatch& batch) {
  return batch.bytes.size() + batch.events.size() * sizeof(Event);
}

}  // namespace

void require_same_keys(const SourceTable& known, const SourceTable& now, const Plan& plan) {
  if (known.identity == now.identity && (!known.unique_key || known.unique_key == now.unique_key))
    return;
  throw Error(
      {.cause = fmt::format("The key of table \"{}\" has changed upstream since the job started.",
                            plan.sources[known.id].name),
       .fix = "Restore the key. Or start again: run `millrace drop`, then run the job into an "
              "empty index."});
}

SourceThread::SourceThread(Setup setup) : setup_(std::move(setup)), thread_([this] { run(); }) {}

SourceThread::~SourceThread() {
  doorbell_.ring();
  thread_.join();
  try {
    if (source_) send_acknowledgement();
  } catch (const Stopped&) {
    // The next run acknowledges it.
  } catch (const std::exception& error) {
    log::debug("The last position was not acknowledged. {}", error.what());
  }
}

void SourceThread::run() {
  pthread_setname_np(pthread_self(), "source");
  try {
    while (!setup_.context.stop.requested()) {
      try {
        open();
        read();
      } catch (const Error& error) {
        source_.reset();
        if (setup_.known_tables.empty() && !tables_) throw;
        if (in_transaction_ && error.details().retry == Retry::Later)
          throw TransactionInterrupted{error};
        outage_.wait_after(error);
      }
    }
  } catch (const Stopped&) {
    // Not a failure.
  } catch (...) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
    setup_.engine.ring();
  }
}

void SourceThread::open() {
  source_.reset();
  std::unique_lock lock(mutex_);
  opened_ticket_ = last_ticket_;
  done_ = false;
  setup_.context.resnapshot |= std::exchange(resnapshot_wanted_, false);
  lock.unlock();
  source_ = std::move(make_sources(setup_.context)[setup_.number]);
  source_->open(setup_.position);
  if (!setup_.position && !source_->gives_whole_tables()) partial_ = true;
  const std::vector<SourceTable> tables = source_->tables();
  for (std::size_t at = 0; at < tables.size(); ++at) {
    if (!setup_.known_tables.empty()) {
      require_same_keys(setup_.known_tables[tables[at].id], tables[at], setup_.context.plan);
    } else if (tables_) {
      require_same_keys((*tables_)[at], tables[at], setup_.context.plan);
    }
  }
  lock.lock();
  if (!tables_) tables_ = tables;
  // An acknowledgement may have been lost with the connection, or with the process before.
  if (!to_acknowledge_) to_acknowledge_ = durable_;
  setup_.engine.ring();
}

void SourceThread::read() {
  std::unique_ptr<SourceBatch> batch;
  while (!setup_.context.stop.requested() && !should_reopen()) {
    send_acknowledgement();
    report_lag();
    if (done_ || !has_room()) {
      source_->keep_alive();
      doorbell_.wait_for(kPollTimeout);
      continue;
    }
    if (!batch) batch = empty_batch();
    source_->poll(*batch, kPollTimeout);
    outage_.end();
    if (batch->position) {
      setup_.position = batch->position;
      in_transaction_ = false;
      done_ = ends_source(*batch, setup_.context);
      if (batch->caught_up || batch->finished) setup_.context.resnapshot = false;
    } else if (!batch->events.empty()) {
      in_transaction_ = true;
    } else {
      continue;
    }
    const std::lock_guard lock(mutex_);
    queued_bytes_ += size_bytes(*batch);
    queue_.push_back({std::move(batch), opened_ticket_});
    batch = nullptr;
    setup_.engine.ring();
  }
}

bool SourceThread::should_reopen() {
  const std::lock_guard lock(mutex_);
  return opened_ticket_ != last_ticket_ && !in_transaction_ && (!done_ || resnapshot_wanted_);
}

std::uint64_t SourceThread::reopen(bool resnapshot) {
  const std::lock_guard lock(mutex_);
  resnapshot_wanted_ |= resnapshot;
  return ++last_ticket_;
}

std::shared_future<SourceLag> SourceThread::measure_lag() {
  const std::lock_guard lock(mutex_);
  doorbell_.ring();
  // One measurement serves all who wait for it.
  if (!lag_request_) lag_ = lag_request_.emplace().get_future();
  return lag_;
}

void SourceThread::report_lag() {
  std::unique_lock lock(mutex_);
  if (!lag_request_) return;
  lock.unlock();
  const SourceLag lag = source_->lag();
  lock.lock();
  std::exchange(lag_request_, std::nullopt)->set_value(lag);
  setup_.engine.ring();
}

bool SourceThread::has_room() {
  const std::lock_guard lock(mutex_);
  return queue_.size() < kQueuedBatchesMax &&
         queued_bytes_ < std::min(kQueuedBytesMax, setup_.context.memory_bytes / 2);
}

std::unique_ptr<SourceBatch> SourceThread::empty_batch() {
  auto batch = std::make_unique<SourceBatch>();
  const std::lock_guard lock(mutex_);
  if (spare_.empty()) return batch;
  static_cast<EventList&>(*batch) = std::move(spare_.back());
  spare_.pop_back();
  batch->events.clear();
  batch->bytes.clear();
  return batch;
}

void SourceThread::send_acknowledgement() {
  std::unique_lock lock(mutex_);
  const std::optional<Position> position = std::exchange(to_acknowledge_, std::nullopt);
  lock.unlock();
  if (position) source_->acknowledge(*position);
}

std::optional<std::vector<SourceTable>> SourceThread::tables() {
  const std::lock_guard lock(mutex_);
  if (!tables_ && failure_) std::rethrow_exception(failure_);
  return tables_;
}

std::unique_ptr<SourceBatch> SourceThread::take() {
  const std::lock_guard lock(mutex_);
  if (queue_.empty()) {
    if (failure_) std::rethrow_exception(failure_);
    return nullptr;
  }
  std::unique_ptr<SourceBatch> batch = std::move(queue_.front().batch);
  if (batch->caught_up || batch->finished) caught_up_ticket_ = queue_.front().ticket;
  queue_.pop_front();
  queued_bytes_ -= size_bytes(*batch);
  doorbell_.ring();
  return batch;
}

void SourceThread::recycle(std::unique_ptr<SourceBatch> batch) {
  const std::lock_guard lock(mutex_);
  if (spare_.size() < kSpareBatchesMax) spare_.push_back(std::move(*batch));
}

void SourceThread::acknowledge(const Position& position) {
  const std::lock_guard lock(mutex_);
  to_acknowledge_ = durable_ = position;
  doorbell_.ring();
}

}  // namespace millrace
