#include "job/monitor/monitor.h"

#include <algorithm>
#include <array>

#include "engine/dead_letters.h"
#include "job/delivery/outbox.h"
#include "job/delivery/rejections.h"

namespace millrace {
namespace {

constexpr std::chrono::seconds kViewerMemory(5);

HistoryPoint summarize(const JobSample& sample) {
  HistoryPoint point{.time = sample.time,
                     .changes_read = sample.counts.changes_read,
                     .writes_delivered = sample.counts.writes_delivered,
                     .share_loaded = sample.counts.share_loaded};
  for (const SourceLag& lag : sample.live.lags)
    point.source_lag = std::max(point.source_lag, lag.time);
  for (const JobSample::Sink& sink : sample.sinks)
    point.sink_lag = std::max(point.sink_lag, sink.lag);
  return point;
}

// `list` takes a visitor, and has no way of its own to stop early.
void take_first(std::vector<std::string>& letters, std::size_t count, const auto& list) {
  struct Enough {};
  try {
    list([&](std::string_view letter) {
      if (count-- == 0) throw Enough();
      letters.emplace_back(letter);
    });
  } catch (const Enough&) {
    // The rest is for `dead-letters list`.
  }
}

}  // namespace

bool JobSample::has_outage() const {
  return !std::ranges::all_of(live.source_outages, &std::string::empty) ||
         !std::ranges::all_of(live.sink_outages, &std::string::empty);
}

std::string_view to_string(JobSample::Phase phase) {
  constexpr std::array kNames = {"starting", "loading", "writing", "catching_up", "following"};
  return kNames[static_cast<std::size_t>(phase)];
}

JobSample JobMonitor::latest() const {
  const std::lock_guard lock(samples_mutex_);
  return latest_;
}

std::vector<HistoryPoint> JobMonitor::history_after(
    std::chrono::system_clock::time_point time) const {
  const std::lock_guard lock(samples_mutex_);
  return {std::ranges::upper_bound(history_, time, {}, &HistoryPoint::time), history_.end()};
}

StateSizes JobMonitor::state_sizes(const JobSample& sample) const {
  StateSizes sizes{std::vector<std::uint64_t>(sample.nodes.size()),
                   std::vector<std::uint64_t>(sample.sinks.size())};
  const std::lock_guard lock(store_mutex_);
  if (store_ == nullptr) return sizes;
  const std::map<std::string, std::uint64_t> tables = store_->table_sizes();
  const auto total_under = [&](const std::string& prefix) {
    std::uint64_t bytes = 0;
    for (auto at = tables.lower_bound(prefix); at != tables.end() && at->first.starts_with(prefix);
         ++at)
      bytes += at->second;
    return bytes;
  };
  for (std::size_t node = 0; node < sizes.nodes.size(); ++node)
    sizes.nodes[node] = total_under(sample.nodes[node].state_name);
  for (std::size_t sink = 0; sink < sizes.sinks.size(); ++sink)
    sizes.sinks[sink] = total_under(Outbox::name(sink, ""));
  sizes.total = total_under("");
  return sizes;
}

std::vector<std::string> JobMonitor::dead_letters(std::size_t count_max) const {
  std::vector<std::string> letters;
  const std::lock_guard lock(store_mutex_);
  if (store_ == nullptr) return letters;
  take_first(letters, count_max, [&](const auto& visit) { DeadLetters::list(*store_, visit); });
  for (const PlannedSink& sink : plan_.sinks) {
    take_first(letters, count_max, [&](const auto& visit) {
      Rejections::list(*store_, Outbox::name(sink.table.id, ""), visit);
    });
  }
  return letters;
}

void JobMonitor::publish(JobSample sample) {
  const std::lock_guard lock(samples_mutex_);
  // The history stays in order when the clock is set back.
  while (!history_.empty() && history_.back().time >= sample.time) history_.pop_back();
  history_.push_back(summarize(sample));
  if (history_.size() > kHistoryPointsMax) history_.pop_front();
  latest_ = std::move(sample);
}

void JobMonitor::set_store(const Store* store) {
  const std::lock_guard lock(store_mutex_);
  store_ = store;
}

bool JobMonitor::has_viewer() const { return Steady::now() - last_viewed_.load() < kViewerMemory; }

}  // namespace millrace
