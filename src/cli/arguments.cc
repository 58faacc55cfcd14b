#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "base/text.h"
#include "cli/exit_status.h"
#include "cli/reference/reference.h"
#include "cli/shell/query.h"

namespace millrace {
namespace {

bool is_dead_letter_action(const std::string& word) {
  return word == "list" || word == "replay" || word == "drop";
}

// The action may come before the script or after it.
void settle_dead_letter_action(Arguments& arguments) {
  if (is_dead_letter_action(arguments.script))
    std::swap(arguments.script, arguments.dead_letter_action);
  if (!is_dead_letter_action(arguments.dead_letter_action))
    throw CLI::ValidationError("The action must be list, replay or drop.");
}

CLI::App& add_command(CLI::App& app, Arguments& arguments, Command command, const char* name,
                      const char* summary) {
  return *app.add_subcommand(name, summary)->callback([&arguments, command] {
    arguments.command = command;
  });
}

void add_shared_options(CLI::App& added, Arguments& arguments, const char* state_description) {
  added.add_option("-i,--init", arguments.init_scripts, "A script to run first")
      ->type_name("FILE")
      ->allow_extra_args(false);
  added.add_option("-D", arguments.settings, "A setting, as by SET")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  added.add_option("--state", arguments.state_directory, state_description)->type_name("DIR");
  added
      .add_option("--memory", arguments.memory,
                  "The memory to use, such as 512m [1/4 of the machine, 1/3 of a container]")
      ->type_name("SIZE");
  added.add_flag("-v,--verbose", arguments.verbose, "Log more");
}

CLI::App& add_script_command(CLI::App& app, Arguments& arguments, Command command, const char* name,
                             const char* summary) {
  CLI::App& added = add_command(app, arguments, command, name, summary);
  added.add_option("script,-f,--file", arguments.script, "The job's Flink SQL script")
      ->type_name("FILE")
      ->required();
  add_shared_options(added, arguments, "Where the job keeps its state [millrace-state/JOB]");
  added.add_option("--shard", arguments.shard, "Be shard I, from 0, of N that share the job")
      ->type_name("I/N")
      ->each([&arguments](const std::string&) { arguments.shard_given = true; });
  added
      .add_option("--log-format", arguments.log_format, "json makes each message one line of JSON")
      ->transform(CLI::IsMember({"text", "json"}, CLI::ignore_case));
  return added;
}

void add_shell(CLI::App& app, Arguments& arguments) {
  app.add_option("-f,--file", arguments.script, "Run this script instead, as `run` does")
      ->type_name("FILE");
  add_shared_options(app, arguments, "Where the shell's jobs are kept [millrace-state]");
  CLI::App& query = add_script_command(app, arguments, Command::ShellQuery, shell::kQueryCommand,
                                       "Run one SELECT for the shell");
  query.group("")->add_flag("--once", arguments.once);
}

void settle_shell(const CLI::App& app, Arguments& arguments) {
  if (!app.get_subcommands().empty() && !app.parse_order().empty())
    throw CLI::ValidationError("Put the command first, and its flags after it.");
  if (arguments.command == Command::Shell && !arguments.script.empty())
    arguments.command = Command::Run;
}

void add_reference_commands(CLI::App& app) {
  const auto print = [](const std::string& text) {
    std::cout << text << std::flush;
    throw CLI::Success();
  };
  CLI::App* completion =
      app.add_subcommand("completion", "Print a script that completes these commands");
  CLI::Option* shell = completion->add_option("shell", "The shell that will read it");
  shell->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
  completion->callback([&app, shell, print] {
    print(reference::completion_script(reference::describe(app), shell->as<std::string>()));
  });
  app.add_subcommand("manual", "Print the manual page, in roff")->callback([&app, print] {
    print(reference::manual_page(reference::describe(app)));
  });
}

// Takes the forms of Flink's sql-client.sh. CLI11 wants the words in reverse.
std::vector<std::string> words_to_parse(CLI::App& app, std::vector<std::string> words) {
  std::vector<std::string> commands;
  for (const CLI::App* command : app.get_subcommands({})) commands.push_back(command->get_name());
  if (!words.empty() && words[0] == "embedded") words.erase(words.begin());
  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const auto names_file = [](const std::string& word) {
    return word.starts_with("-f") || word.starts_with("--file");
  };
  if (!words.empty() && !words[0].starts_with('-')) {
    if (std::ranges::count(commands, words[0]) > 0) return {words.rbegin(), words.rend()};
    const std::string near = words[0].ends_with(".sql") ? "Try `millrace run " + words[0] + "`."
                                                        : suggest(words[0], commands);
    throw CLI::ValidationError("There is no such command. " + near);
  }
  if (std::ranges::any_of(words, names_file) &&
      std::ranges::find_first_of(words, commands) == words.end()) {
    words.insert(words.begin(), "run");
  }
  return {words.rbegin(), words.rend()};
}

// CLI11 calls the script by its flag, and suggests nothing for a misspelt flag.
std::string describe_mistake(const CLI::App* app, const CLI::Error& error) {
  const CLI::App* command = app->get_subcommands().empty() ? app : app->get_subcommands().front();
  const std::string name = command == app ? "millrace" : "millrace " + command->get_name();
  std::string text(trim(error.what()));
  if (text == "--file is required") text = "Name the job's script, as in `" + name + " job.sql`.";
  std::vector<std::string> flags;
  for (const CLI::Option* option : command->get_options()) {
    for (const std::string& flag : option->get_lnames()) flags.push_back("--" + flag);
  }
  for (const std::string& word : app->remaining(/*recurse=*/true)) {
    const std::string near =
        word.starts_with("--") ? suggest(word.substr(0, word.find('=')), flags) : "";
    if (!near.empty()) text += "\n" + near;
  }
  return text + "\nRun `" + name + " --help` for more information.\n";
}

void add_init(CLI::App& app, Arguments& arguments) {
  CLI::App& init = add_command(app, arguments, Command::Init, "init",
                               "Print a script that indexes a table with its related rows");
  init.add_option("database", arguments.init.database_url,
                  "postgresql://USER@HOST/DATABASE, or mysql://; the password may be in "
                  "DATABASE_PASSWORD")
      ->type_name("URL")
      ->required();
  init.add_option("search", arguments.init.search_url, "Such as http://localhost:9200")
      ->type_name("URL")
      ->required();
  init.add_option("--table", arguments.init.table, "The table whose rows become documents")
      ->type_name("ROOT")
      ->required();
  init.add_option("--index", arguments.init.index, "The index [the table's name]")
      ->type_name("NAME");
}

}  // namespace

std::variant<Arguments, int> parse_arguments(int count, char** values) {
  Arguments arguments;
  CLI::App app(
      "Keeps a search index equal to a SQL query over live databases.\n"
      "Without a command it is a SQL shell.",
      "millrace");
  app.set_version_flag("--version", "millrace " MILLRACE_VERSION);
  app.require_subcommand(0, 1);
  app.failure_message(describe_mistake);
  add_shell(app, arguments);

  CLI::App& run =
      add_script_command(app, arguments, Command::Run, "run",
                         "Run the script's INSERTs as one job, resuming from its state");
  run.add_flag("--once", arguments.once,
               "Catch up to where the sources are now, deliver, and exit");
  CLI::Option* listen =
      run.add_option("--listen", arguments.listen,
                     "Serve the status page, /metrics, /healthz and /readyz there")
          ->type_name("HOST:PORT");
  run.add_option("--allow-host", arguments.allowed_hosts,
                 "A host name under which the status page may be opened")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->needs(listen);
  run.add_flag("--resnapshot", arguments.resnapshot,
               "Read the databases' tables again and write only what differs");
  CLI::App& check =
      add_script_command(app, arguments, Command::Check, "check",
                         "Check the script and inspect its servers, changing nothing");
  check.add_flag("--offline", arguments.offline, "Touch no server");
  check.add_flag("--flink", arguments.flink,
                 "List instead what would keep it from running on Flink");
  CLI::App& verify = add_script_command(app, arguments, Command::Verify, "verify",
                                        "Compare the index with the query over the sources");
  verify.add_flag("--repair", arguments.repair, "Correct the documents that differ, and the state");
  CLI::App& rebuild =
      add_script_command(app, arguments, Command::Rebuild, "rebuild",
                         "Bring the index to a changed script, or past a hole in the log");
  rebuild.add_flag("--new-index", arguments.new_index,
                   "Fill a new index and swap it in, even if the present one could be corrected");
  rebuild.add_flag("--resnapshot", arguments.resnapshot,
                   "Read the databases' tables again, even if the stored rows would do");
  for (CLI::App* command : {&verify, &rebuild}) {
    command
        ->add_option("--unknown-documents", arguments.unknown_documents,
                     "What to do with those that the job has no record of writing")
        ->transform(CLI::IsMember({"keep", "delete"}, CLI::ignore_case));
  }
  add_init(app, arguments);
  add_script_command(app, arguments, Command::Explain, "explain", "Print the script's plan");
  add_script_command(app, arguments, Command::Drop, "drop",
                     "Remove the job's slot, publication and state, never its index");
  add_script_command(app, arguments, Command::DeadLetters, "dead-letters",
                     "List, replay or drop the rows that could not be indexed")
      .add_option("action", arguments.dead_letter_action, "What to do with them")
      ->type_name("list|replay|drop")
      ->required();
  add_script_command(app, arguments, Command::Status, "status",
                     "Show the job's phase, lag, pending writes and dead letters")
      .add_flag("--json", arguments.json, "As one line of JSON");
  add_script_command(app, arguments, Command::Backup, "backup",
                     "Copy the job's state, also while it runs")
      .add_option("directory", arguments.backup_directory, "A new directory")
      ->type_name("DIR")
      ->required();
  add_script_command(app, arguments, Command::Restore, "restore",
                     "Replace the job's state with a backup")
      .add_option("directory", arguments.backup_directory, "What `backup` wrote")
      ->type_name("DIR")
      ->required();
  add_reference_commands(app);
  reference::add_examples(app);

  try {
    app.parse(words_to_parse(app, {values + 1, values + count}));
    settle_shell(app, arguments);
    if (arguments.command == Command::DeadLetters) settle_dead_letter_action(arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitSuccess : kExitBadScript;
  }
  return arguments;
}

}  // namespace millrace
