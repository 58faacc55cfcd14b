#include "job/stored/state_directory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <fstream>

#include "base/error.h"
#include "job/control/control_socket.h"
#include "state/store.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockFile = "millrace.lock";
constexpr const char* kScratch = "scratch";
constexpr const char* kDeletedDocuments = "deleted-documents";
constexpr const char* kScriptNote = "script";
constexpr const char* kScriptDraft = "script.new";
constexpr const char* kChooseAnother = "Name another directory with --state.";

// Links are not followed: one that is pointed at a new version still names the same script.
fs::path spelt_out(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

}  // namespace

StateDirectory::StateDirectory(fs::path path) : path_(std::move(path)) {
  std::error_code failure;
  fs::create_directories(path_, failure);
  if (failure) {
    throw Error({.cause = fmt::format("Cannot create the state directory {}: {}.", path_.string(),
                                      failure.message()),
                 .fix = kChooseAnother});
  }
  if (!fs::exists(path_ / kLockFile)) {
    // A job that is still running would hold the lock of the file that was removed.
    if (Store::exists(path_) && fs::exists(path_ / kScratch)) {
      throw Error(
          {.cause = fmt::format("The lock file {} has been removed.", (path_ / kLockFile).string()),
           .fix = "Make sure that the job is not running, then create it again as an empty file. "
                  "It never needs to be removed."});
    }
    // The job deletes folders in here by name. A fresh volume has only lost+found.
    for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
      const fs::path name = entry.path().filename();
      if (name == "lost+found" || name == kLockFile || name == kDeletedDocuments) continue;
      throw Error(
          {.cause = fmt::format("{} holds files that are not a job's state.", path_.string()),
           .fix = "Name an empty or new directory with --state.",
           .blame = Blame::Script});
    }
  }
  // This fails on a volume that belongs to someone else, so each folder in it is private too.
  fs::permissions(path_, fs::perms::owner_all, failure);
  lock_ = ::open((path_ / kLockFile).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (lock_ < 0)
    throw system_error("Cannot write to the state directory " + path_.string(), kChooseAnother);
  // A process that was just killed, or is_in_use(), may hold it for a moment.
  for (int attempts = 1; ::flock(lock_, LOCK_EX | LOCK_NB) != 0; ++attempts) {
    if (attempts < 20 && ::usleep(10'000) == 0) continue;
    ::close(lock_);
    throw Error({.cause = fmt::format("Another millrace is using the state in {}.", path_.string()),
                 .fix = "Stop it first. Each job needs a state directory of its own."});
  }
}

StateDirectory::~StateDirectory() { ::close(lock_); }

bool StateDirectory::is_in_use(const fs::path& path) {
  const int lock = ::open((path / kLockFile).c_str(), O_RDONLY | O_CLOEXEC);
  if (lock < 0) return false;
  const bool locked = ::flock(lock, LOCK_SH | LOCK_NB) != 0;
  ::close(lock);
  return locked;
}

fs::path StateDirectory::scratch(const fs::path& path) { return path / kScratch; }

fs::path StateDirectory::deleted_documents(const fs::path& path) {
  return path / kDeletedDocuments;
}

void StateDirectory::note_script(const fs::path& script) const {
  if (script.empty() || noted_script(path_) == spelt_out(script)) return;
  std::ofstream draft(path_ / kScriptDraft);
  draft << spelt_out(script).lexically_relative(spelt_out(path_)) << '\n' << std::flush;
  if (!draft) throw system_error("Cannot write to the state directory " + path_.string());
  fs::rename(path_ / kScriptDraft, path_ / kScriptNote);
}

fs::path StateDirectory::noted_script(const fs::path& path) {
  fs::path script;
  std::ifstream(path / kScriptNote) >> script;
  return script.empty() ? script : spelt_out(path / script);
}

fs::path StateDirectory::clear_scratch() const {
  fs::remove_all(path_ / kScratch);
  fs::create_directory(path_ / kScratch);
  fs::permissions(path_ / kScratch, fs::perms::owner_all);
  return path_ / kScratch;
}

void StateDirectory::remove(const fs::path& path) {
  Store::destroy(path);
  for (const char* entry : {kScratch, kScriptNote, kScriptDraft, kControlSocketFile, kLockFile})
    fs::remove_all(path / entry);
  std::error_code not_empty;
  fs::remove(path, not_empty);
}

}  // namespace millrace
