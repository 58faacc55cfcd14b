#include "web/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/process_memory.h"

namespace millrace::web {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;
using Seconds = std::chrono::duration<double>;
using Phase = JobSample::Phase;

const std::chrono::system_clock::time_point kStartTime = std::chrono::system_clock::now();

class Metrics {
 public:
  // A name that ends in _total is a counter's. A figure that is unknown is left out.
  void add(const std::string& name, const char* help, std::optional<double> value,
           const Labels& labels = {}) {
    if (!value) return;
    auto family = std::ranges::find(families_, name, &prometheus::MetricFamily::name);
    if (family == families_.end()) {
      using prometheus::MetricType;
      const MetricType type = name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge;
      family = families_.insert(family, {name, help, type});
    }
    family->metric.push_back({.label = labels, .counter = {*value}, .gauge = {*value}});
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

void add_process(Metrics& out) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  out.add("process_cpu_seconds_total", "User and system CPU time.",
          static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
              static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
  out.add("process_resident_memory_bytes", "Resident memory.", resident_bytes());
  out.add("process_start_time_seconds", "When the process started.",
          Seconds(kStartTime.time_since_epoch()).count());
}

void add_job(Metrics& out, const JobOutline& outline, const JobSample& sample) {
  out.add("millrace_info", "Always 1. The labels name the script and the release.", 1,
          {{"script", outline.name}, {"version", outline.version}});
  out.add("millrace_ready", "Whether /readyz answers 200.", sample.ready());
  for (const Phase phase :
       {Phase::Starting, Phase::Loading, Phase::Writing, Phase::CatchingUp, Phase::Following}) {
    out.add("millrace_phase", "1 for the phase that the job is in.", phase == sample.phase,
            {{"phase", std::string(to_string(phase))}});
  }
  out.add("millrace_sample_age_seconds", "How long ago the engine last reported.",
          Seconds(std::chrono::system_clock::now() - sample.time).count());
  const JobCounts& counts = sample.counts;
  out.add("millrace_changes_read_total", "Rows and changes read.", counts.changes_read);
  out.add("millrace_writes_delivered_total", "Writes delivered.", counts.writes_delivered);
  // These are stored, and a zero before they are read would look like a change.
  if (sample.phase == Phase::Starting) return;
  out.add("millrace_late_rows_total", "Rows too late for a window or join.", counts.late_rows);
  out.add("millrace_dead_letters", "Dead letters that stand.", counts.dead_letters);
  out.add("millrace_load_progress_ratio", "The share of the first load that has been read.",
          counts.loading ? counts.share_loaded : 1);
}

void add_sources(Metrics& out, const JobOutline& outline, const LiveStatus& live) {
  for (std::size_t at = 0; at < live.lags.size(); ++at) {
    const Labels labels = {{"source", std::to_string(at)}, {"tables", outline.sources[at].tables}};
    const SourceLag& lag = live.lags[at];
    out.add("millrace_source_up", "0 during an outage.", live.source_outages[at].empty(), labels);
    if (lag.time) {
      out.add("millrace_source_lag_seconds", "The age of the last change read, while more wait.",
              Seconds(*lag.time).count(), labels);
    }
    out.add("millrace_source_lag_bytes", "Bytes not read yet.", lag.bytes, labels);
    out.add("millrace_source_lag_messages", "Messages not read yet.", lag.messages, labels);
    out.add("millrace_source_retained_log_bytes", "Log that the database keeps for this job.",
            lag.retained_bytes, labels);
  }
}

void add_sinks(Metrics& out, const JobOutline& outline, const JobSample& sample,
               const StateSizes& sizes) {
  for (std::size_t at = 0; at < sample.sinks.size(); ++at) {
    const Labels labels = {{"sink", std::to_string(at)}, {"table", outline.sinks[at].table}};
    const JobSample::Sink& sink = sample.sinks[at];
    out.add("millrace_sink_up", "0 during an outage.", sample.live.sink_outages[at].empty(),
            labels);
    out.add("millrace_sink_lag_seconds", "How long committed writes have been waiting.",
            Seconds(sink.lag).count(), labels);
    out.add("millrace_sink_writes_total", "Writes delivered.", sink.writes_delivered, labels);
    out.add("millrace_sink_dead_letters", "Refused writes that stand.", sink.writes_rejected,
            labels);
    out.add("millrace_sink_state_bytes", "Stored state, the outbox included.", sizes.sinks[at],
            labels);
  }
}

void add_nodes(Metrics& out, const JobOutline& outline, const JobSample& sample,
               const StateSizes& sizes) {
  for (std::size_t at = 0; at < sample.nodes.size(); ++at) {
    const Labels labels = {{"operator", std::to_string(at)}, {"name", outline.nodes[at].title}};
    out.add("millrace_operator_rows_total", "Additions and removals passed on.",
            sample.nodes[at].rows, labels);
    out.add("millrace_operator_state_bytes", "Stored state.", sizes.nodes[at], labels);
  }
}

}  // namespace

Response report_metrics(const JobOutline& outline, const JobMonitor& monitor) {
  const JobSample sample = monitor.latest();
  const StateSizes sizes = monitor.state_sizes(sample);
  Metrics out;
  add_job(out, outline, sample);
  if (sample.phase != Phase::Starting)
    out.add("millrace_state_bytes", "All stored state.", sizes.total);
  add_sources(out, outline, sample.live);
  add_sinks(out, outline, sample, sizes);
  add_nodes(out, outline, sample, sizes);
  add_process(out);
  return {200, out.text(), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace millrace::web
