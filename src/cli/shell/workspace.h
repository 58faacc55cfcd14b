#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/shell/console.h"
#include "cli/shell/process.h"
#include "job/stored/default_state.h"

namespace millrace::shell {

// Where the shell's jobs and queries keep their files: NAME.sql, NAME.log and the state in NAME/.
// The script is saved before the state exists and removed after it, so whatever a job has made
// upstream can always be found and dropped.
struct Workspace {
  std::filesystem::path folder;
  std::size_t memory_bytes = 0;  // For each job.
  bool verbose = false;

  std::filesystem::path state(const std::string& name) const { return folder / name; }
  std::filesystem::path script(const std::string& name) const { return folder / (name + ".sql"); }
  std::filesystem::path log(const std::string& name) const { return folder / (name + ".log"); }
  std::filesystem::path output(const std::string& name) const { return folder / (name + ".out"); }
  JobOptions options(const std::string& name) const { return {state(name), memory_bytes}; }

  // Those with a saved script and a state, from any session.
  std::vector<std::string> saved_jobs() const;
  // For `millrace COMMAND` on the job's script.
  Process::Setup setup(const std::string& command, const std::string& name,
                       const Variables& secrets) const;
  // The same for a person to type.
  std::string command_line(const std::string& command, const std::string& name) const;
  // Removes the job's files, if its state is gone. Returns whether it is.
  bool forget(const std::string& name) const;
};

// Inspects the servers before anything is created, so that a wrong password leaves no job behind.
// Throws what it finds, or Stopped after Ctrl-C.
void check_before_start(const Plan& plan, const JobOptions& options, Console& console);

}  // namespace millrace::shell
