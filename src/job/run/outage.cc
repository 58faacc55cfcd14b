#include "job/run/outage.h"

#include "base/log.h"

namespace millrace {
namespace {

constexpr std::chrono::minutes kPatience(2);
constexpr std::chrono::seconds kReportInterval(30);

}  // namespace

Outage::Outage(std::string subject, const StopSignal& stop, bool gives_up)
    : subject_(std::move(subject)), stop_(stop), gives_up_(gives_up) {}

void Outage::wait_after(const Error& error) {
  if (error.details().retry == Retry::Never) throw error;
  const TimePoint now = std::chrono::steady_clock::now();
  set_cause(error.details().cause);
  if (!since_) next_report_ = since_.emplace(now);
  if (gives_up_ && now - *since_ > kPatience) throw error;
  if (now >= next_report_) {
    log::warning("Waiting for {}. {}", subject_, error.what());
    next_report_ = now + kReportInterval;
  }
  if (!stop_.sleep_for(backoff_.next())) throw Stopped();
}

void Outage::end() {
  if (!since_) return;
  log::info("Reached {} again.", subject_);
  since_.reset();
  backoff_.reset();
  set_cause("");
}

void Outage::set_cause(std::string cause) {
  const std::lock_guard lock(mutex_);
  cause_ = std::move(cause);
}

std::string Outage::cause() const {
  const std::lock_guard lock(mutex_);
  return cause_;
}

}  // namespace millrace
