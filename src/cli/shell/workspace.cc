#include "cli/shell/workspace.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "job/commands/inspection.h"
#include "job/stored/state_directory.h"
#include "state/store.h"

namespace millrace::shell {

namespace fs = std::filesystem;

std::vector<std::string> Workspace::saved_jobs() const {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename();
    if (is_saved_script(script(name)) && entry.is_directory(unreadable)) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

Process::Setup Workspace::setup(const std::string& command, const std::string& name,
                                const Variables& secrets) const {
  Process::Setup made{{command, fs::absolute(script(name)), "--state", fs::absolute(state(name)),
                       "--memory", std::to_string(memory_bytes)},
                      secrets,
                      log(name)};
  if (verbose) made.arguments.emplace_back("--verbose");
  return made;
}

std::string Workspace::command_line(const std::string& command, const std::string& name) const {
  if (folder == kDefaultStateFolder)
    return fmt::format("millrace {} {}", command, script(name).string());
  return fmt::format("millrace {} '{}' --state '{}'", command, script(name).string(),
                     state(name).string());
}

bool Workspace::forget(const std::string& name) const {
  std::error_code absent;
  if (Store::exists(state(name))) return false;
  if (!is_saved_script(script(name))) return true;
  StateDirectory::remove(state(name));
  for (const fs::path& path : {log(name), output(name), script(name)}) fs::remove(path, absent);
  if (folder.filename() == kDefaultStateFolder) fs::remove(folder, absent);
  return true;
}

void check_before_start(const Plan& plan, const JobOptions& options, Console& console) {
  StopSignal stop;
  auto check = std::async(std::launch::async, [&] { return check_job(plan, options, stop); });
  while (check.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
    if (console.wait({.timeout = {}}) == Console::Event::Interrupt) stop.request();
  }
  if (stop.requested()) throw Stopped();
  const std::vector<Error> errors = check.get().errors;
  if (errors.empty()) return;
  for (const Error& error : std::span(errors).first(errors.size() - 1))
    tell(fmt::format("error: {}", error.what()));
  throw errors.back();
}

}  // namespace millrace::shell
