#include "cli/shell/shell.h"

#include <fmt/core.h>

#include <cstdio>
#include <utility>

#include "base/text.h"
#include "cli/exit_status.h"
#include "cli/memory_limit.h"
#include "cli/script_file.h"
#include "cli/shell/completion.h"
#include "cli/shell/session.h"
#include "sql/script_limits.h"

namespace millrace::shell {
namespace {

using Statement = StatementBuffer::Statement;

constexpr const char* kPrompt = "millrace> ";
constexpr const char* kContinuation = "      ... ";

// With as many empty lines before it as make errors name the right line.
std::shared_ptr<const ScriptFile> as_file(const std::string& path, const Statement& statement) {
  return std::make_shared<const ScriptFile>(
      ScriptFile{path, std::string(statement.lines_before, '\n') + statement.text});
}

// People type these without a semicolon.
bool is_bare_command(std::string_view line) {
  const std::string word = to_upper(trim(line));
  return word == "QUIT" || word == "EXIT" || word == "HELP" || word == "CLEAR";
}

class Shell {
 public:
  explicit Shell(const Arguments& arguments)
      : workspace_{arguments.state_directory.empty() ? kDefaultStateFolder
                                                     : arguments.state_directory,
                   memory_limit(arguments.memory), arguments.verbose},
        jobs_(workspace_, console_),
        session_(parse_settings(arguments.settings), workspace_, console_, jobs_) {}

  int run(const std::vector<std::string>& init_scripts) {
    if (console_.interactive())
      tell("millrace " MILLRACE_VERSION ". Statements end with a semicolon; HELP lists them.");
    tell(jobs_.describe_stopped());
    const bool ready = attempt([&] {
      for (const std::string& path : init_scripts) run_init_script(*read_script(path));
    });
    if (ready && console_.interactive()) {
      converse();
    } else if (ready) {
      attempt([&] { read_piped(); });
    }
    const bool had_jobs = jobs_.any_started();
    jobs_.stop_all();
    if (had_jobs || console_.interactive()) tell(jobs_.describe_stopped());
    if (ready && console_.interactive()) return kExitSuccess;
    if (status_ == kExitSuccess && std::ferror(stdout) != 0) return kExitFailure;
    return status_ != kExitSuccess ? status_ : jobs_.failure_status();
  }

 private:
  bool going_on() const { return !quit_ && !console_.leaving(); }

  // Reports a failure, and returns whether there was none.
  template <typename Action>
  bool attempt(Action action) {
    try {
      action();
      return true;
    } catch (const Stopped&) {
      tell("Cancelled.");
      status_ = kExitFailure;
    } catch (const std::exception& failure) {
      tell(fmt::format("error: {}", failure.what()));
      status_ = exit_status_for(failure);
    }
    return false;
  }

  void execute(const std::string& source, const Statement& statement) {
    if (going_on()) attempt([&] { quit_ = !session_.run(as_file(source, statement)); });
  }

  void run_init_script(const ScriptFile& file) {
    StatementBuffer buffer;
    std::vector<Statement> statements = buffer.add(file.text);
    if (buffer.unfinished()) statements.push_back(buffer.take());
    for (const Statement& statement : statements) {
      if (!going_on() || !session_.run(as_file(file.path, statement))) return;
    }
  }

  void converse() {
    StatementHistory history;
    const auto complete = [&](std::string_view line) {
      return complete_sql(buffer_, line, session_.tables(), jobs_.names());
    };
    LineEditor editor(console_, history, {complete, [&] { return jobs_.take_news(); }});
    std::string entry;
    for (std::string line; going_on();) {
      const auto outcome = editor.read(buffer_.unfinished() ? kContinuation : kPrompt, line);
      if (outcome == LineEditor::Outcome::End) return;
      if (outcome == LineEditor::Outcome::Cancelled) {
        buffer_ = {};
        entry.clear();
        continue;
      }
      entry += line;
      std::vector<Statement> statements = take_statements(line);
      if (!buffer_.unfinished()) history.add(std::string(trim(std::exchange(entry, {}))));
      for (Statement& statement : statements) execute("input", {std::move(statement.text)});
    }
  }

  std::vector<Statement> take_statements(std::string_view line) {
    if (buffer_.unfinished() || !is_bare_command(line)) return buffer_.add(line);
    return buffer_.add(fmt::format("{};\n", trim(line)));
  }

  void read_piped() {
    std::string& unread = console_.unread;
    for (std::size_t searched = 0; going_on() && !(console_.input_ended() && unread.empty());) {
      const std::size_t end = unread.find('\n', searched);
      if (end == std::string::npos && !console_.input_ended()) {
        if (buffer_.text().size() + unread.size() > sql::kScriptBytesMax)
          throw script_error({}, "A statement exceeds the limit of 16 MiB.");
        searched = unread.size();
        console_.wait({std::chrono::milliseconds(250), true});
        tell(jobs_.take_news());
        continue;
      }
      const std::string line = unread.substr(0, end == std::string::npos ? end : end + 1);
      unread.erase(0, line.size());
      searched = 0;
      for (const Statement& statement : take_statements(line)) execute("stdin", statement);
    }
    if (buffer_.unfinished()) execute("stdin", buffer_.take());
    if (!console_.leaving()) jobs_.wait_for_all(quit_);
  }

  Console console_;
  const Workspace workspace_;
  Jobs jobs_;
  Session session_;
  StatementBuffer buffer_;
  bool quit_ = false;
  int status_ = kExitSuccess;
};

}  // namespace

int run_shell(const Arguments& arguments) { return Shell(arguments).run(arguments.init_scripts); }

}  // namespace millrace::shell
