#include "job/run/monitor_feed.h"

#include <algorithm>

namespace millrace {
namespace {

using namespace std::chrono_literals;
using Phase = JobSample::Phase;

constexpr auto kSampleInterval = 1s;
constexpr auto kUnviewedLagInterval = 5s;
constexpr auto kLagLifetime = 10s;

Phase phase_of(const RunningJob& job) {
  if (job.pipeline->loading()) return Phase::Loading;
  const auto awaits_first_load = [](const auto& outlet) {
    return outlet->outbox.delivered() == 0 && !outlet->outbox.drained();
  };
  if (std::ranges::any_of(job.outlets, awaits_first_load)) return Phase::Writing;
  return job.pipeline->caught_up() ? Phase::Following : Phase::CatchingUp;
}

JobSample::Sink sample_sink(const Outlet& outlet, std::chrono::system_clock::time_point now) {
  JobSample::Sink sink{outlet.delivery.writes_delivered(), outlet.delivery.writes_rejected()};
  // A generation's version is the time of its commit, unless the clock has been set back.
  if (const auto waiting = outlet.outbox.ready()) {
    const auto age = now.time_since_epoch() - std::chrono::microseconds(waiting->version);
    sink.lag = std::max(std::chrono::floor<std::chrono::milliseconds>(age), 0ms);
  }
  return sink;
}

}  // namespace

MonitorFeed::MonitorFeed(RunningJob& job) : job_(job), monitor_(job.opened.options().monitor) {
  if (monitor_ != nullptr) monitor_->set_store(&job.opened.store());
}

MonitorFeed::~MonitorFeed() {
  if (monitor_ == nullptr) return;
  monitor_->publish({.counts = job_.counts});
  monitor_->set_store(nullptr);
}

SourceLag MonitorFeed::LagGauge::read(SourceThread& source, Steady::duration interval) {
  const Steady::time_point now = Steady::now();
  if (request.valid() && request.wait_for(0s) == std::future_status::ready)
    answer = std::exchange(request, {}).get();
  if (request.valid()) {
    if (now - asked > kLagLifetime) answer = {};
  } else if (now - asked >= interval) {
    request = source.measure_lag();
    asked = now;
  }
  return answer;
}

void MonitorFeed::publish() {
  next_sample_ = Steady::now() + kSampleInterval;
  monitor_->publish(take_sample());
}

JobSample MonitorFeed::take_sample() {
  JobSample sample{.phase = phase_of(job_), .counts = job_.counts};
  gauges_.resize(job_.inlets.size());
  const Steady::duration interval = monitor_->has_viewer() ? 0s : kUnviewedLagInterval;
  std::vector<SourceLag> lags;
  for (const Inlet& inlet : job_.inlets) {
    lags.push_back(gauges_[lags.size()].read(*inlet.thread, interval));
    sample.shares_loaded.push_back(inlet.share_loaded);
  }
  sample.live = job_.live_status(std::move(lags));
  for (const PlanGraph::Node& node : monitor_->graph().nodes) {
    const Operator& running = job_.pipeline->dataflow().operator_of(*node.planned);
    sample.nodes.push_back({running.context().table_name(""), running.rows_passed_on()});
  }
  for (const auto& outlet : job_.outlets) sample.sinks.push_back(sample_sink(*outlet, sample.time));
  return sample;
}

}  // namespace millrace
