#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>

#include "base/backoff.h"
#include "base/error.h"
#include "base/stop_signal.h"

namespace millrace {

// Paces and reports the attempts to get back to a server.
class Outage {
 public:
  // A job that runs once gives up after two minutes, so that cron hears of it.
  Outage(std::string subject, const StopSignal& stop, bool gives_up);

  // Waits before the next attempt, or throws `error` if there is to be
  // none. Throws Stopped if a stop is requested meanwhile.
  void wait_after(const Error& error);

  // The server has done some work again.
  void end();

  // The cause of the outage, or empty if there is none. Any thread may ask.
  std::string cause() const;

 private:
  using TimePoint = std::chrono::steady_clock::time_point;

  void set_cause(std::string cause);

  const std::string subject_;
  const StopSignal& stop_;
  const bool gives_up_;
  Backoff backoff_{std::chrono::milliseconds(100), std::chrono::seconds(5)};
  std::optional<TimePoint> since_;
  TimePoint next_report_;
  mutable std::mutex mutex_;
  std::string cause_;
};

}  // namespace millrace
