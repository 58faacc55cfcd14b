#pragma once

#include <filesystem>
#include <optional>

#include "job/job.h"
#include "state/store.h"

namespace millrace {

// Throws unless the directory holds a job's state.
void require_state(const JobOptions& options);

// A job's state as of its last commit, to read, whether or not the job runs.
class StateSnapshot {
 public:
  explicit StateSnapshot(const JobOptions& options);
  ~StateSnapshot();

  Store& store() { return *store_; }
  // A directory that Store can open.
  const std::filesystem::path& path() const { return path_; }

  // Otherwise it is the state directory itself, which must not change while it is read.
  bool is_copy() const { return is_copy_; }

 private:
  std::filesystem::path path_;
  bool is_copy_ = false;
  std::optional<Store> store_;
};

}  // namespace millrace
