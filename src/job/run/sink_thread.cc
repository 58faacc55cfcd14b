#include "job/run/sink_thread.h"

#include <pthread.h>

namespace millrace {

SinkThread::SinkThread(Outlet& outlet, const ConnectorContext& context, bool new_job,
                       Doorbell& engine)
    : outlet_(outlet),
      context_(context),
      new_job_(new_job),
      engine_(engine),
      outage_(outlet.sink.name(), context.stop, context.once),
      thread_([this] { run(); }) {}

SinkThread::~SinkThread() {
  wake();
  thread_.join();
}

void SinkThread::run() {
  pthread_setname_np(pthread_self(), "sink");
  try {
    while (!finished_ && !context_.stop.requested()) {
      try {
        serve();
      } catch (const Error& error) {
        if (new_job_ && !opened_) throw;
        outage_.wait_after(error);
      }
    }
  } catch (const Stopped&) {
    // Not a failure.
  } catch (...) {
    failure_ = std::current_exception();
    failed_ = true;
  }
  engine_.ring();
}

void SinkThread::serve() {
  outlet_.delivery.open();
  opened_ = true;
  engine_.ring();
  while (!context_.stop.requested()) {
    const bool delivered = outlet_.delivery.step();
    outage_.end();
    run_tasks();
    if (delivered) {
      engine_.ring();
    } else if (finishing_) {
      outlet_.sink.finish();
      finished_ = true;
      return;
    } else if (!doorbell_.wait_for(std::chrono::seconds(1))) {
      outlet_.sink.idle();
    }
  }
}

std::shared_future<void> SinkThread::post(std::function<void(Delivery&)> task) {
  const std::lock_guard lock(tasks_mutex_);
  wake();
  return tasks_.emplace_back(std::move(task)).get_future();
}

void SinkThread::run_tasks() {
  std::unique_lock lock(tasks_mutex_);
  auto tasks = std::exchange(tasks_, {});
  lock.unlock();
  if (tasks.empty()) return;
  for (auto& task : tasks) task(outlet_.delivery);
  engine_.ring();
  // A task that failed may have left the sink half-way through something.
  outlet_.delivery.open();
}

void SinkThread::finish() {
  finishing_ = true;
  wake();
}

void SinkThread::rethrow_failure() const {
  if (failed_) std::rethrow_exception(failure_);
}

}  // namespace millrace
