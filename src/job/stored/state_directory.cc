#include "job/stored/state_directory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"
#include "state/store.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockFile = "millrace.lock";
constexpr const char* kScratch = "scratch";
constexpr const char* kChooseAnother = "Name another directory with --state.";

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
    // The job deletes folders in here by name. A fresh volume has only lost+found.
    for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
      if (entry.path().filename() == "lost+found" || entry.path().filename() == kLockFile) continue;
      throw Error(
          {.cause = fmt::format("{} holds files that are not a job's state.", path_.string()),
           .fix = "Name an empty or new directory with --state.",
           .blame = Blame::Script});
    }
    // A mounted volume may belong to someone else, whose choice then stands.
    fs::permissions(path_, fs::perms::owner_all, failure);
  }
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

fs::path StateDirectory::clear_scratch() const {
  fs::remove_all(path_ / kScratch);
  fs::create_directory(path_ / kScratch);
  return path_ / kScratch;
}

void StateDirectory::remove() const {
  Store::destroy(path_);
  fs::remove_all(path_ / kScratch);
  fs::remove(path_ / "control.sock");
  fs::remove(path_ / kLockFile);
  std::error_code not_empty;
  fs::remove(path_, not_empty);
}

}  // namespace millrace
