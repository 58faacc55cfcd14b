#pragma once

#include <atomic>
#include <exception>
#include <future>
#include <thread>

#include "connectors/connector_context.h"
#include "job/pipeline.h"
#include "job/run/doorbell.h"
#include "job/run/outage.h"

namespace millrace {

// Runs one sink's delivery, through outages.
class SinkThread {
 public:
  // A new job does not wait for an unreachable server, since its address is more likely wrong.
  SinkThread(Outlet& outlet, const ConnectorContext& context, bool new_job, Doorbell& engine);
  // Requires that the context's stop was requested.
  ~SinkThread();

  // A generation may be ready.
  void wake() { doorbell_.ring(); }
  // Nothing more will come.
  void finish();

  // Runs `task` between two generations, once the sink is open.
  std::shared_future<void> post(std::function<void(Delivery&)> task);

  std::string outage() const { return outage_.cause(); }
  bool opened() const { return opened_; }
  bool finished() const { return finished_; }
  // Throws whatever ended the thread, if anything did.
  void rethrow_failure() const;

 private:
  void run();
  void serve();
  void run_tasks();

  Outlet& outlet_;
  const ConnectorContext& context_;
  const bool new_job_;
  Doorbell& engine_;
  Doorbell doorbell_;
  Outage outage_;
  std::mutex tasks_mutex_;
  std::vector<std::packaged_task<void(Delivery&)>> tasks_;
  std::atomic<bool> opened_ = false;
  std::atomic<bool> finishing_ = false;
  std::atomic<bool> finished_ = false;
  std::exception_ptr failure_;  // Written before `failed_` is set.
  std::atomic<bool> failed_ = false;
  std::thread thread_;
};

}  // namespace millrace
