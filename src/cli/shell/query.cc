#include "cli/shell/query.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <utility>

#include "base/text.h"
#include "cli/exit_status.h"
#include "cli/shell/live_view.h"
#include "cli/signals.h"
#include "connectors/console/console.h"
#include "job/monitor/progress.h"
#include "plan/settings.h"

namespace millrace::shell {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kMessageBytesMax = 16 << 10;
// The last byte of a paste may come by itself, but not this late.
constexpr std::chrono::milliseconds kPastePause(100);

void remove_options(Options& options, std::string_view prefix) {
  std::erase_if(options.entries,
                [&](const Option& option) { return to_lower(option.key).starts_with(prefix); });
}

// The tables name what belongs to their job: its slot, its place in a consumer group, its identity
// as a replica. A query must not take or move any of those.
Plan isolate(Plan plan, const std::string& name) {
  for (TableSpec& table : plan.sources) {
    Options& options = table.options;
    if (table.connector == "postgres-cdc") {
      remove_options(options, "debezium.slot.name");
      // A publication that the query had created, it would also drop.
      if (!equals_ignoring_case(
              OptionReader(options).text("debezium.publication.autocreate.mode", ""), "disabled"))
        remove_options(options, "debezium.publication.name");
      options.set({"slot.name", name});
      if (equals_ignoring_case(OptionReader(options).text("scan.startup.mode", ""),
                               "committed-offset")) {
        options.set({"scan.startup.mode", "initial"});
      }
    } else if (table.connector == "mysql-cdc") {
      remove_options(options, "server-id");
    } else if (table.connector.ends_with("kafka")) {
      options.set({"properties.commit.offsets.on.checkpoint", "false"});
    }
  }
  remove_options(plan.settings, planning::kLetterTopicSettings);
  plan.sinks[0].table.connector = kShellConnector;
  return plan;
}

struct Pipe {
  Pipe() {
    if (::pipe2(ends, O_CLOEXEC) != 0) throw system_error("Cannot create a pipe");
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    for (int& end : ends) close(end);
  }
  static void close(int& end) {
    if (end >= 0) ::close(std::exchange(end, -1));
  }

  int ends[2] = {-1, -1};
};

// Runs the second process, and shows what it sends.
class Query {
 public:
  Query(Process::Setup setup, ResultRows& rows, Console& console)
      : rows_(rows), console_(console), view_(rows, console) {
    setup.output = pipe_.ends[1];
    process_.emplace(setup);
    Pipe::close(pipe_.ends[1]);
  }

  // Returns false if the person ended it.
  bool follow() {
    while (pipe_.ends[0] >= 0) {
      const std::size_t typed = console_.unread.size();
      switch (
          console_.wait({std::chrono::milliseconds(50), console_.interactive(), pipe_.ends[0]})) {
        case Console::Event::Interrupt:
          return false;
        case Console::Event::Input:
          if (ends_query(typed)) return false;
          break;
        case Console::Event::Other:
          if (rows_.read(receive())) view_.invalidate();
          break;
        case Console::Event::Redraw:
          view_.invalidate();
          break;
        case Console::Event::Timeout:
          take_messages();
      }
      if (console_.interactive()) view_.refresh();
    }
    return true;
  }

  // Waits until the process has cleaned up, and returns its exit status.
  int finish() {
    view_.close();
    if (pipe_.ends[0] >= 0) process_->stop();
    while (!process_->exit_status()) {
      const Console::Event event = console_.wait({.other = pipe_.ends[0]});
      if (event == Console::Event::Other) receive();
      if (event == Console::Event::Interrupt && !console_.leaving())
        tell("Waiting for the query to remove what it has made upstream.");
    }
    take_messages();
    tell(messages_);
    return *process_->exit_status();
  }

  LiveView& view() { return view_; }

 private:
  std::string receive() {
    std::string block(64 << 10, '\0');
    block.resize(std::max<ssize_t>(::read(pipe_.ends[0], block.data(), block.size()), 0));
    if (block.empty()) Pipe::close(pipe_.ends[0]);
    return block;
  }

  // What is pasted, or typed before the table appears, waits for the next prompt.
  bool ends_query(std::size_t typed_before) {
    const std::string keys = console_.unread.substr(typed_before);
    if (keys.empty()) return false;
    const Clock::time_point now = Clock::now();
    const bool quits = equals_ignoring_case(trim(keys), "q");
    const bool is_key = quits || keys[0] == '\x1b' || keys.size() == 1;
    if (!is_key || (typed_before > 0 && now - pasted_at_ < kPastePause)) {
      pasted_at_ = now;
      return false;
    }
    if (!view_.is_open() && (!quits || typed_before > 0)) return false;
    console_.unread.resize(typed_before);
    for (std::size_t begin = 0, end = 0; begin < keys.size(); begin = end) {
      end = std::min(keys.find('\x1b', begin + 1), keys.size());
      view_.press(std::string_view(keys).substr(begin, end - begin));
    }
    return quits;
  }

  void take_messages() {
    const std::string news = process_->take_messages();
    if (news.empty()) return;
    view_.set_notice(news.substr(0, news.find('\n')));
    if (messages_.size() > kMessageBytesMax) messages_ = "(Earlier messages are left out.)\n";
    messages_ += news;
  }

  ResultRows& rows_;
  Console& console_;
  LiveView view_;
  std::optional<Process> process_;
  Pipe pipe_;  // Closes first, so that the process is not left waiting to write.
  std::string messages_;
  Clock::time_point pasted_at_ = Clock::now();
};

}  // namespace

void run_query(const Plan& plan, const sql::Query& query, const JobScript& script,
               const Workspace& workspace, Console& console) {
  check_job_offline(plan);
  const std::string name = fmt::format("millrace_query_{:08x}", std::random_device()());
  JobOptions options = workspace.options(name);
  options.once = options.snapshot_only = !console.interactive();
  check_before_start(isolate(plan, name), options, console);
  ResultRows rows(plan, query);
  save_script(workspace.script(name), script);
  Process::Setup setup = workspace.setup(kQueryCommand, name, script.secrets);
  if (options.once) setup.arguments.emplace_back("--once");

  Query running(std::move(setup), rows, console);
  bool ended = false;
  std::optional<Error> failure;
  try {
    ended = running.follow();
  } catch (const Error& error) {
    failure = error;
  }
  const int status = running.finish();
  if (!workspace.forget(name)) {
    tell(fmt::format("The query may have left a replication slot. DROP JOB '{}'; removes it.",
                     name));
  }
  if (failure) throw *failure;
  if (status != kExitSuccess && status != kExitDeadLetters)
    throw Error({.cause = "The query has failed."});
  if (!ended && !(console.interactive() && rows.has_begun())) throw Stopped();
  print_table(ended ? rows.page(0, rows.size()) : running.view().page(), console);
  if (console.interactive())
    tell(ended ? counted(rows.size(), "row")
               : running.view().describe_page() + ", when you ended it");
  if (status == kExitDeadLetters)
    throw Error({.cause = "The result lacks rows that could not be read or computed."});
}

int serve_query(const Plan& plan, const std::filesystem::path& script, const JobOptions& options) {
  const std::string name = script.stem();
  const Workspace workspace{script.parent_path()};
  if (!is_saved_script(script) || plan.sinks.size() != 1 ||
      options.state_directory != workspace.state(name) ||
      std::filesystem::exists(options.state_directory)) {
    throw script_error({}, "This command is only for the shell's own use.");
  }
  const Plan isolated = isolate(plan, name);
  JobOptions own = options;
  own.snapshot_only = options.once;
  int status = kExitFailure;
  try {
    const bool whole = run_job(isolated, own, stop_on_signals()).dead_letters == 0;
    status = whole ? kExitSuccess : kExitDeadLetters;
  } catch (const Stopped&) {
    status = kExitSuccess;
  } catch (const std::exception& failure) {
    tell(fmt::format("error: {}", failure.what()));
  }
  drop_job(isolated, own);
  workspace.forget(name);
  return status;
}

}  // namespace millrace::shell
