#pragma once

#include <chrono>
#include <future>
#include <vector>

#include "job/monitor/monitor.h"
#include "job/run/running_job.h"

namespace millrace {

// Keeps JobOptions::monitor up to date, if there is one. It runs on the engine's thread, reads only
// counters, and never waits.
class MonitorFeed {
 public:
  explicit MonitorFeed(RunningJob& job);
  ~MonitorFeed();

  void serve() {
    if (monitor_ != nullptr && job_.pipeline && Steady::now() >= next_sample_) publish();
  }

 private:
  using Steady = std::chrono::steady_clock;

  // Asking a source for its lag may cost a query, so the last answer stands for a while.
  struct LagGauge {
    SourceLag read(SourceThread& source, Steady::duration interval);

    std::shared_future<SourceLag> request;
    Steady::time_point asked;
    SourceLag answer;
  };

  void publish();
  JobSample take_sample();

  RunningJob& job_;
  JobMonitor* const monitor_;
  std::vector<LagGauge> gauges_;
  Steady::time_point next_sample_;
};

}  // namespace millrace
