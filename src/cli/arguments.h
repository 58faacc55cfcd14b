#pragma once

#include <string>
#include <variant>
#include <vector>

#include "connectors/init/init.h"

namespace millrace {

enum class Command {
  Shell,
  ShellQuery,
  Run,
  Init,
  Check,
  Explain,
  Status,
  Verify,
  Rebuild,
  DeadLetters,
  Backup,
  Restore,
  Drop
};

struct Arguments {
  Command command = Command::Shell;
  std::string script;
  std::vector<std::string> init_scripts;
  std::vector<std::string> settings;  // key=value
  std::string state_directory;
  std::string memory;
  std::string shard = "0/1";
  std::string dead_letter_action;
  std::string backup_directory;
  InitRequest init;
  std::string listen;
  std::vector<std::string> allowed_hosts;
  std::string log_format = "text";
  std::string unknown_documents;
  bool repair = false;
  bool new_index = false;
  bool json = false;
  bool once = false;
  bool resnapshot = false;
  bool offline = false;
  bool flink = false;
  bool shard_given = false;
  bool verbose = false;
};

// The arguments, or the exit status if help, the version or a complaint has been printed.
std::variant<Arguments, int> parse_arguments(int count, char** values);

}  // namespace millrace
