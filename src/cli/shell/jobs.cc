#include "cli/shell/jobs.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <future>

#include "base/text.h"
#include "cli/exit_status.h"
#include "job/connectors.h"
#include "job/control/live_status.h"
#include "job/control/requests.h"
#include "job/stored/job_record.h"
#include "job/stored/state_directory.h"
#include "job/stored/state_snapshot.h"
#include "plan/planner.h"
#include "plan/settings.h"

namespace millrace::shell {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kNameBytesMax = 100;
constexpr std::chrono::seconds kStatusPatience(3);
constexpr std::string_view kRename = "SET 'pipeline.name' = 'another'; before the INSERT";

// A name that is safe as a file's, and in a command line.
std::string base_name(const Plan& plan) {
  std::vector<std::string> tables;
  for (const PlannedSink& sink : plan.sinks) tables.push_back(sink.table.name);
  const std::string chosen(trim(OptionReader(plan.settings).text("pipeline.name", "")));
  std::string name = abbreviate(chosen.empty() ? join(tables, "-") : chosen, kNameBytesMax);
  for (char& c : name) {
    const bool plain = (c & 0x80) != 0 || std::isalnum(c) != 0 || (c == '-' && &c != name.data());
    if (!plain) c = '_';
  }
  return name;
}

// Empty unless the job answers soon.
std::optional<LiveStatus> ask_status(const fs::path& state) {
  StopSignal stop;
  auto answer = std::async(std::launch::async,
                           [&] { return ask_running_job(state, control::kStatus, {}, &stop); });
  if (answer.wait_for(kStatusPatience) != std::future_status::ready) stop.request();
  try {
    if (const auto packed = answer.get()) return LiveStatus::unpack(*packed);
  } catch (const Stopped&) {
    // It is busy.
  } catch (const Error&) {
    // It is ending, which its exit status will tell.
  }
  return std::nullopt;
}

bool has_finished(const JobOptions& options) {
  try {
    return JobRecord(StateSnapshot(options).store()).phase() == JobRecord::Phase::Ended;
  } catch (const Error&) {
    return false;
  }
}

std::string first_outage(const LiveStatus& status) {
  for (const auto* outages : {&status.source_outages, &status.sink_outages}) {
    for (const std::string& outage : *outages) {
      if (!outage.empty()) return outage;
    }
  }
  return "";
}

bool holds_state_of(const JobOptions& options, const Plan& plan) {
  StateSnapshot state(options);
  return JobRecord(state.store()).matches(Connectors(plan).fingerprint());
}

}  // namespace

void Jobs::start(const Plan& plan, const JobScript& script) {
  const bool bounded = Connectors(plan).only_rereads() || planning::is_batch(plan.settings);
  tell(take_news());
  const std::string name = choose_name(plan);
  require_own(name);
  const bool resumes = Store::exists(workspace_.state(name));
  check(name, plan);
  save_script(workspace_.script(name), script);

  Process::Setup setup = workspace_.setup("run", name, script.secrets);
  const bool prints = std::ranges::any_of(
      plan.sinks, [](const PlannedSink& sink) { return sink.table.connector == "print"; });
  if (!console_.interactive()) {
    setup.output = STDOUT_FILENO;
  } else if (prints) {
    setup.output_file = workspace_.output(name);
    tell(fmt::format("It prints to {}.", setup.output_file.string()));
  }
  jobs_[name] = {std::make_unique<Process>(setup), explain(plan), bounded};
  tell(fmt::format("{} job '{}'. Its log is {}.", resumes ? "Resuming" : "Starting", name,
                   workspace_.log(name).string()));
  await_start(name, OptionReader(plan.settings).flag("table.dml-sync", false));
}

// Several INSERTs may fill one table, each as a job of its own.
std::string Jobs::choose_name(const Plan& plan) {
  const std::string base = base_name(plan);
  for (const std::string& name : workspace_.saved_jobs()) {
    const auto known = jobs_.find(name);
    const bool stopped = known == jobs_.end() || known->second.process->exit_status();
    const bool numbered =
        name.starts_with(base + "-") && parse_integer(name.substr(base.size() + 1));
    if (stopped && numbered && holds_state_of(workspace_.options(name), plan)) return name;
  }
  for (int number = 1;; ++number) {
    std::string name = number == 1 ? base : fmt::format("{}-{}", base, number);
    const auto earlier = jobs_.find(name);
    if (earlier == jobs_.end() || earlier->second.process->exit_status()) return name;
    if (earlier->second.plan != explain(plan)) continue;
    if (!plan.sources.empty()) {
      throw script_error({}, fmt::format("Job '{}' is already running this statement.", name),
                         fmt::format("To start it again, STOP JOB '{}'; first. If this is another "
                                     "job, {}.",
                                     name, kRename));
    }
  }
}

void Jobs::require_own(const std::string& name) const {
  const fs::path script = workspace_.script(name);
  if (!is_saved_script(script) && (fs::exists(script) || fs::exists(workspace_.state(name)))) {
    throw script_error({},
                       fmt::format("{} belongs to a job that the shell did not start.",
                                   workspace_.state(name).string()),
                       fmt::format("Give this one a name of its own: {}.", kRename));
  }
  if (StateDirectory::is_in_use(workspace_.state(name))) {
    throw Error({.cause = fmt::format("Job '{}' is running in another process.", name),
                 .fix = "Stop it there first."});
  }
}

void Jobs::check(const std::string& name, const Plan& plan) {
  try {
    check_before_start(plan, workspace_.options(name), console_);
  } catch (const Error& error) {
    ErrorDetails details = error.details();
    if (details.fix.find("millrace rebuild JOB.sql") == std::string::npos) throw;
    details.fix = fmt::format(
        "To keep the index right, put the query that you want in {1} and run `{2}`.\n"
        "Or DROP JOB '{0}'; and start afresh, which leaves the old documents. For a second job, "
        "{3}.",
        name, workspace_.script(name).string(), workspace_.command_line("rebuild", name), kRename);
    throw Error(std::move(details));
  }
}

void Jobs::await_start(const std::string& name, bool until_end) {
  Process& process = *jobs_.at(name).process;
  while (!process.exit_status() && (until_end || !ask_status(workspace_.state(name)))) {
    if (console_.wait({}) == Console::Event::Interrupt) break;
  }
  tell(take_news());
}

void Jobs::require_known(const std::string& name) const {
  const std::vector<std::string> known = names();
  if (std::ranges::count(known, name) > 0) return;
  const std::string near = suggest(name, known);
  throw script_error({}, fmt::format("There is no job '{}'.", abbreviate(name)),
                     near.empty() ? "SHOW JOBS; lists them." : near);
}

void Jobs::stop(const std::string& name) {
  require_known(name);
  if (!runs(name)) {
    require_own(name);
    return tell(fmt::format("Job '{}' is not running.", name));
  }
  stop_and_wait(*jobs_.at(name).process);
  tell(take_news());
  if (!console_.interactive()) return;
  tell(fmt::format(
      "The same INSERT resumes it. Meanwhile its replication slot, if it has one, makes the\n"
      "database keep its log; DROP JOB '{}'; removes the slot and the state.",
      name));
}

void Jobs::drop(const std::string& name, const Variables& secrets) {
  require_known(name);
  if (runs(name)) stop_and_wait(*jobs_.at(name).process);
  tell(take_news());
  require_own(name);
  Process process(workspace_.setup("drop", name, secrets));
  while (!process.exit_status()) {
    if (console_.wait({}) == Console::Event::Interrupt) process.stop();
  }
  tell(process.take_messages(Process::Messages::All));
  if (!workspace_.forget(name)) {
    throw Error({.cause = fmt::format("Job '{}' was not dropped.", name),
                 .fix = "If a password is missing, declare the job's tables again, or set that "
                        "variable before starting the shell."});
  }
  jobs_.erase(name);
}

void Jobs::stop_and_wait(Process& process) {
  if (!process.was_stopped()) process.stop();
  while (!process.exit_status()) {
    // A closing terminal sends several signals, none of which means haste.
    const bool leaving = console_.leaving();
    if (console_.wait({}) == Console::Event::Interrupt && !leaving && !console_.leaving())
      process.stop();
  }
}

bool Jobs::runs(const std::string& name) {
  const auto job = jobs_.find(name);
  return job != jobs_.end() && !job->second.process->exit_status();
}

std::vector<std::string> Jobs::names() const {
  std::vector<std::string> all = workspace_.saved_jobs();
  for (const auto& [name, job] : jobs_) {
    if (std::ranges::count(all, name) == 0) all.push_back(name);
  }
  return all;
}

std::string Jobs::status_of(const std::string& name) {
  if (runs(name)) return "RUNNING";
  if (StateDirectory::is_in_use(workspace_.state(name))) return "RUNNING ELSEWHERE";
  if (const auto job = jobs_.find(name); job != jobs_.end()) {
    const int status = *job->second.process->exit_status();
    if (status != kExitSuccess && status != kExitDeadLetters) return "FAILED";
  }
  return has_finished(workspace_.options(name)) ? "FINISHED" : "STOPPED";
}

TextTable Jobs::list() {
  TextTable table{{"job", "status", "changes read", "writes delivered", "waiting for"},
                  {},
                  {false, false, true, true, false}};
  for (const std::string& name : names()) {
    const std::optional<LiveStatus> live = ask_status(workspace_.state(name));
    table.rows.push_back({name, status_of(name), live ? std::to_string(live->changes_read) : "",
                          live ? std::to_string(live->writes_delivered) : "",
                          live ? first_outage(*live) : ""});
  }
  return table;
}

std::string Jobs::describe_end(const std::string& name, Process& process) const {
  const int status = *process.exit_status();
  if (status == kExitDeadLetters) return "has finished, but dead letters remain";
  if (status != kExitSuccess) return fmt::format("has failed, with exit status {}", status);
  return has_finished(workspace_.options(name)) ? "has finished" : "has stopped";
}

std::string Jobs::take_news() {
  std::string news;
  for (auto& [name, job] : jobs_) {
    if (job.end_reported) continue;
    const std::optional<int> status = job.process->exit_status();
    if (const std::string messages = job.process->take_messages(); !messages.empty())
      news += fmt::format("Job '{}': {}", name, messages);
    if (!status) continue;
    job.end_reported = true;
    if (*status != kExitSuccess)
      failure_status_ = *status > kExitDeadLetters ? kExitFailure : *status;
    news += fmt::format("Job '{}' {}.\n", name, describe_end(name, *job.process));
  }
  return news;
}

std::string Jobs::describe_stopped() {
  std::string text;
  for (const std::string& name : workspace_.saved_jobs()) {
    if (const std::string status = status_of(name); status != "STOPPED" && status != "FAILED")
      continue;
    text += fmt::format(
        "Job '{0}' is not running. Its replication slot, if it has one, makes the database keep "
        "its log.\n"
        "  Resume it with the same INSERT, or: {1}\n"
        "  Remove it with DROP JOB '{0}'; or: {2}\n",
        name, workspace_.command_line("run", name), workspace_.command_line("drop", name));
  }
  return text;
}

void Jobs::wait_for_all(bool only_bounded) {
  const auto any_runs = [&] {
    return std::ranges::any_of(jobs_, [&](const auto& job) {
      return runs(job.first) && (job.second.bounded || !only_bounded);
    });
  };
  while (any_runs() && console_.wait({std::chrono::milliseconds(50)}) != Console::Event::Interrupt)
    tell(take_news());
}

void Jobs::stop_all() {
  for (auto& [name, job] : jobs_) job.process->stop();
  for (auto& [name, job] : jobs_) stop_and_wait(*job.process);
  tell(take_news());
}

}  // namespace millrace::shell
