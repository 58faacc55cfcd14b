#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/log_format.h"
#include "cli/arguments.h"
#include "cli/exit_status.h"
#include "cli/json_log.h"
#include "cli/memory_limit.h"
#include "cli/script_file.h"
#include "cli/shell/query.h"
#include "cli/shell/shell.h"
#include "cli/signals.h"
#include "job/commands/backup.h"
#include "job/commands/dead_letter_commands.h"
#include "job/commands/inspection.h"
#include "job/commands/status.h"
#include "job/flink/flink_check.h"
#include "job/job.h"
#include "job/monitor/progress.h"
#include "job/repair/rebuild.h"
#include "job/repair/verify.h"
#include "job/stored/default_state.h"
#include "plan/planner.h"
#include "types/json_writer.h"
#include "web/status_server.h"

namespace millrace {
namespace {

std::vector<std::shared_ptr<const ScriptFile>> read_scripts(const Arguments& arguments) {
  std::vector<std::shared_ptr<const ScriptFile>> files;
  for (const std::string& path : arguments.init_scripts) files.push_back(read_script(path));
  files.push_back(read_script(arguments.script));
  return files;
}

bool touches_no_server(const Arguments& arguments) {
  const Command command = arguments.command;
  return command == Command::Status || command == Command::Explain || command == Command::Backup ||
         (command == Command::DeadLetters && arguments.dead_letter_action == "list");
}

// For these, a forgotten --shard would start a second job, or miss the one that there is.
bool needs_own_state(Command command) {
  return command == Command::Run || command == Command::Rebuild || command == Command::Drop ||
         command == Command::Status || command == Command::DeadLetters ||
         command == Command::Backup;
}

PlannedScript plan(const Arguments& arguments) {
  const std::vector<std::shared_ptr<const ScriptFile>> files = read_scripts(arguments);
  if (touches_no_server(arguments)) std::ranges::for_each(files, stand_in_for_passwords);
  PlannedScript script = plan_script(files, parse_settings(arguments.settings));
  if (arguments.shard_given) set_shard(script.plan, Shard::parse(arguments.shard));
  for (const std::string& notice : script.notices) log::info("{}", notice);
  return script;
}

JobOptions job_options(const Arguments& arguments) {
  std::filesystem::path state = arguments.state_directory;
  if (state.empty())
    state = default_state_directory(arguments.script, Shard::parse(arguments.shard));
  const std::size_t memory_bytes = memory_limit(arguments.memory);
  return {.state_directory = state,
          .memory_bytes = memory_bytes,
          .memory_excess = watch_resident_memory(memory_bytes),
          .once = arguments.once,
          .resnapshot = arguments.resnapshot,
          .script = arguments.script};
}

void check_default_state(const Plan& plan, const JobOptions& options, const Arguments& arguments) {
  const Command command = arguments.command;
  if (needs_own_state(command)) refuse_twin_state(arguments.script, shard_of(plan));
  if (command == Command::Explain || arguments.offline) return;
  StateUse use = StateUse::Access;
  if (command == Command::Run || command == Command::Check) use = StateUse::Start;
  if (command == Command::Drop || command == Command::Rebuild) use = StateUse::Discard;
  refuse_namesake_state(plan, options, use);
}

int report_dead_letters(std::uint64_t count, const Arguments& arguments) {
  if (count == 0) return kExitSuccess;
  log::warning("Dead letters remain: {}. See them with `millrace dead-letters {} list`.", count,
               arguments.script);
  return kExitDeadLetters;
}

StatusServerOptions status_server_options(const Arguments& arguments) {
  const char* token = std::getenv("MILLRACE_STATUS_TOKEN");
  return {.address = arguments.listen,
          .allowed_hosts = arguments.allowed_hosts,
          .token = token != nullptr ? token : "",
          .job_name = std::filesystem::path(arguments.script).filename(),
          .version = MILLRACE_VERSION};
}

int run(const PlannedScript& script, JobOptions options, const Arguments& arguments) {
  fmt::print("{}", script.output);
  if (script.plan.sinks.empty()) {
    if (!script.output.empty()) return kExitSuccess;
    throw script_error({}, arguments.script + " has nothing to run.",
                       "Add an INSERT INTO statement.");
  }
  const StopSignal& stop = stop_on_signals();
  options.exits_after = true;
  std::optional<StatusServer> server;
  if (!arguments.listen.empty())
    options.monitor = &server.emplace(script.plan, status_server_options(arguments)).monitor();
  const JobOutcome outcome = run_job(script.plan, options, stop);
  const int status = report_dead_letters(outcome.dead_letters, arguments);
  return outcome.stopped ? kExitSuccess : status;
}

int print_findings(const Findings& findings, const Arguments& arguments) {
  for (const Error& error : findings.errors) fmt::print("error: {}\n\n", error.what());
  for (const Error& warning : findings.warnings) fmt::print("warning: {}\n\n", warning.what());
  fmt::print("{}: {}, {}.\n", arguments.script, counted(findings.errors.size(), "error"),
             counted(findings.warnings.size(), "warning"));
  return findings.errors.empty() ? kExitSuccess : kExitFailure;
}

int check(const Plan& plan, const JobOptions& options, const Arguments& arguments) {
  check_job_offline(plan);
  return print_findings(arguments.offline ? Findings() : check_job(plan, options), arguments);
}

int check_flink(const Arguments& arguments) {
  const FlinkReport report =
      check_for_flink(read_scripts(arguments), parse_settings(arguments.settings));
  for (const std::string& jar : report.jars) fmt::print("needs in Flink's lib/: {}\n", jar);
  if (!report.jars.empty()) fmt::print("\n");
  return print_findings(report.findings, arguments);
}

UnknownDocuments unknown_documents(const Arguments& arguments) {
  if (arguments.unknown_documents.empty()) return UnknownDocuments::Refuse;
  return arguments.unknown_documents == "keep" ? UnknownDocuments::Keep : UnknownDocuments::Delete;
}

int verify(const Plan& plan, const JobOptions& options, const Arguments& arguments) {
  const auto print = [&](std::string_view kind, const TableSpec& table, std::string_view id) {
    // An id may hold anything, even a line break.
    ByteBuffer quoted;
    write_json_string(quoted, id);
    fmt::print("{}\t{}\t{}\n", kind, table.name, quoted.view(1, quoted.size() - 2));
  };
  const std::uint64_t differences = verify_job(
      plan, options, arguments.repair, unknown_documents(arguments), stop_on_signals(), print);
  if (differences > 0 && !arguments.repair) return kExitFailure;
  return report_dead_letters(count_dead_letters(plan, options), arguments);
}

int handle_dead_letters(const Plan& plan, const JobOptions& options, const Arguments& arguments) {
  if (arguments.dead_letter_action == "replay")
    return report_dead_letters(replay_dead_letters(plan, options), arguments);
  if (arguments.dead_letter_action == "drop") {
    const std::uint64_t count = count_dead_letters(plan, options);
    drop_dead_letters(plan, options);
    log::info("Dropped {}.", counted(count, "dead letter"));
  } else {
    list_dead_letters(plan, options, [](std::string_view letter) { fmt::print("{}\n", letter); });
  }
  return kExitSuccess;
}

int init(const InitRequest& request) {
  const InitialScript script = write_initial_script(request, stop_on_signals());
  fmt::print("{}", script.text);
  for (const std::string& name : script.variables)
    log::info("The script reads a password from the environment variable {}.", name);
  return kExitSuccess;
}

int execute(const Arguments& arguments) {
  if (arguments.log_format == "json") log_as_json();
  if (arguments.verbose) log::set_level(log::Level::Debug);
  if (arguments.command == Command::Shell) return shell::run_shell(arguments);
  if (arguments.command == Command::Init) return init(arguments.init);
  if (arguments.flink) return check_flink(arguments);
  const PlannedScript script = plan(arguments);
  const JobOptions options = job_options(arguments);
  tune_allocator(options.memory_bytes);
  if (arguments.state_directory.empty()) check_default_state(script.plan, options, arguments);
  switch (arguments.command) {
    case Command::Run:
      return run(script, options, arguments);
    case Command::Shell:
      break;
    case Command::ShellQuery:
      return shell::serve_query(script.plan, arguments.script, options);
    case Command::Check:
      return check(script.plan, options, arguments);
    case Command::Verify:
      return verify(script.plan, options, arguments);
    case Command::Rebuild:
      return report_dead_letters(rebuild_job(script.plan, options, arguments.new_index,
                                             unknown_documents(arguments), stop_on_signals())
                                     .dead_letters,
                                 arguments);
    case Command::DeadLetters:
      return handle_dead_letters(script.plan, options, arguments);
    case Command::Explain:
      fmt::print("{}", explain(script.plan));
      break;
    case Command::Status: {
      const JobStatus status = job_status(script.plan, options);
      fmt::print("{}\n", arguments.json ? status.json : status.text);
      break;
    }
    case Command::Backup:
      back_up_job(options, arguments.backup_directory);
      log::info("Copied the job's state to {}.", arguments.backup_directory);
      break;
    case Command::Restore:
      if (restore_job(script.plan, options, arguments.backup_directory)) {
        log::info(
            "Restored the job's state. The index may have moved on since the backup: run `millrace "
            "rebuild {}` next.",
            arguments.script);
      } else {
        log::info(
            "Restored the job's state. What was written since the backup will be written again.");
      }
      break;
    case Command::Drop:
      drop_job(script.plan, options);
      break;
    case Command::Init:  // Has no script.
      break;
  }
  return kExitSuccess;
}

}  // namespace
}  // namespace millrace

int main(int count, char** values) {
  using namespace millrace;
  exit_if_memory_is_refused();
  try {
    const std::variant<Arguments, int> parsed = parse_arguments(count, values);
    if (const int* status = std::get_if<int>(&parsed)) return *status;
    const int status = execute(std::get<Arguments>(parsed));
    if (std::fflush(stdout) != 0) throw system_error("Cannot write the output");
    return status;
  } catch (const Stopped&) {
    log::show_status("");
    log::warning("Stopped before the end.");
    return kExitFailure;
  } catch (const std::exception& failure) {
    log::write_last_error(failure.what());
    return exit_status_for(failure);
  }
}
