#include "job/commands/status.h"

#include <fmt/core.h>

#include "base/text.h"
#include "job/commands/dead_letter_commands.h"
#include "job/connectors.h"
#include "job/control/live_status.h"
#include "job/control/requests.h"
#include "job/delivery/outbox.h"
#include "job/delivery/outbox_reader.h"
#include "job/stored/state_directory.h"
#include "job/stored/state_snapshot.h"
#include "types/json_writer.h"

namespace millrace {
namespace {

constexpr SourceLag kUnknownLag;

// The same facts as JSON and as text.
class Report {
 public:
  void add(std::string_view name, std::optional<std::uint64_t> figure) {
    const std::string digits = figure ? std::to_string(*figure) : "";
    add_member(name, figure ? digits : "null", digits);
  }

  void add(std::string_view name, const std::string& text) {
    ByteBuffer quoted;
    write_json_string(quoted, text);
    add_member(name, text.empty() ? "null" : quoted.view(), text);
  }

  void add(std::string_view name, const std::vector<Report>& parts) {
    std::vector<std::string> objects;
    lines_.push_back(fmt::format("{}:", name));
    for (const Report& part : parts) {
      objects.push_back(part.json());
      for (const std::string& line : part.lines_)
        lines_.push_back((&line == part.lines_.data() ? "  - " : "    ") + line);
    }
    add_member(name, "[" + join(objects, ",") + "]", "");
  }

  std::string json() const { return "{" + join(members_, ",") + "}"; }
  std::string text() const { return join(lines_, "\n"); }

 private:
  void add_member(std::string_view name, std::string_view json, std::string_view text) {
    members_.push_back(fmt::format("\"{}\":{}", name, json));
    std::string label(name);
    std::ranges::replace(label, '_', ' ');
    if (!text.empty()) lines_.push_back(fmt::format("{}: {}", label, text));
  }

  std::vector<std::string> members_;
  std::vector<std::string> lines_;
};

std::string describe_phase(JobRecord::Phase phase) {
  if (phase == JobRecord::Phase::Ended) return "finished";
  return phase == JobRecord::Phase::Following ? "following" : "loading";
}

std::uint64_t count_pending_writes(Store& store, std::size_t sink, SinkKind kind) {
  if (!store.find_table(Outbox::name(sink, "outbox"))) return 0;
  const Outbox outbox(store, sink);
  std::uint64_t count = 0;
  for (std::uint64_t generation = outbox.delivered() + 1; generation <= outbox.newest_generation();
       ++generation) {
    const bool begun = generation == outbox.delivered() + 1;
    OutboxReader reader(store, outbox.prefix(generation), kind,
                        begun ? store.note(outbox.name("bookmark")).value_or("") : "");
    while (reader.next()) ++count;
  }
  return count;
}

std::vector<Report> report_sources(const Connectors& connectors, const LiveStatus& live) {
  std::vector<Report> reports(connectors.sources.size());
  for (std::size_t source = 0; source < reports.size(); ++source) {
    const bool known = source < live.lags.size();
    const SourceLag& lag = known ? live.lags[source] : kUnknownLag;
    reports[source].add("name", connectors.sources[source]->name());
    reports[source].add("outage", known ? live.source_outages[source] : "");
    reports[source].add("lag_ms",
                        lag.time ? std::optional<std::uint64_t>(lag.time->count()) : std::nullopt);
    reports[source].add("lag_bytes", lag.bytes);
    reports[source].add("lag_messages", lag.messages);
    reports[source].add("log_retained_bytes", lag.retained_bytes);
  }
  return reports;
}

// The first line of what `run` would refuse with, if it would.
std::string describe_refusal(const Connectors& connectors, const JobRecord& record) {
  const std::optional<Error> refused = connectors.refusal(record);
  if (!refused || connectors.start_afresh(record)) return "";
  const std::string& cause = refused->details().cause;
  const std::size_t details = cause.find(":\n");
  return details == std::string::npos ? cause : cause.substr(0, details) + ".";
}

}  // namespace

JobStatus job_status(const Plan& plan, const JobOptions& options) {
  const Connectors connectors(plan);
  const std::optional<std::string> answer =
      ask_running_job(options.state_directory, control::kStatus);
  const LiveStatus live = answer ? LiveStatus::unpack(*answer) : LiveStatus();
  StateSnapshot snapshot(options);

  std::uint64_t pending_writes = 0;
  std::vector<Report> sinks(connectors.sinks.size());
  for (std::size_t sink = 0; sink < sinks.size(); ++sink) {
    const std::uint64_t pending =
        count_pending_writes(snapshot.store(), sink, connectors.sinks[sink]->kind());
    pending_writes += pending;
    sinks[sink].add("name", connectors.sinks[sink]->name());
    sinks[sink].add("outage", sink < live.sink_outages.size() ? live.sink_outages[sink] : "");
    sinks[sink].add("pending_writes", pending);
  }
  std::uint64_t dead_letters = 0;
  list_dead_letters(plan, snapshot.store(), [&](std::string_view) { ++dead_letters; });

  Report report;
  const auto if_running = [&](std::uint64_t count) {
    return answer ? std::optional(count) : std::nullopt;
  };
  report.add("process", std::string(answer ? "running" : "stopped"));
  const JobRecord record(snapshot.store());
  report.add("phase", describe_phase(record.phase()));
  // A rebuild that is under way has marked the state as interrupted.
  const bool is_rebuilding = !answer && StateDirectory::is_in_use(options.state_directory);
  report.add("cannot_resume", is_rebuilding ? "" : describe_refusal(connectors, record));
  report.add("changes_read", if_running(live.changes_read));
  report.add("writes_delivered", if_running(live.writes_delivered));
  report.add("late_rows", if_running(live.late_rows));
  report.add("pending_writes", pending_writes);
  report.add("dead_letters", dead_letters);
  report.add("sources", report_sources(connectors, live));
  report.add("sinks", sinks);
  return {report.text(), report.json()};
}

}  // namespace millrace
