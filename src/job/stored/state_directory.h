#pragma once

#include <filesystem>

namespace millrace {

// Owns a job's state directory: creates it, private to this user, and keeps other processes out.
class StateDirectory {
 public:
  explicit StateDirectory(std::filesystem::path path);
  StateDirectory(const StateDirectory&) = delete;
  StateDirectory& operator=(const StateDirectory&) = delete;
  ~StateDirectory();

  const std::filesystem::path& path() const { return path_; }

  static bool is_in_use(const std::filesystem::path& path);
  static std::filesystem::path scratch(const std::filesystem::path& path);
  // A folder of copies that may be the only ones, so remove() leaves it.
  static std::filesystem::path deleted_documents(const std::filesystem::path& path);

  // Which script the state belongs to. The path is kept relative to the directory, so that the two
  // can be moved or copied together. An empty path stands for an unknown script, and is not noted.
  void note_script(const std::filesystem::path& script) const;
  static std::filesystem::path noted_script(const std::filesystem::path& path);

  // Returns an empty folder for temporary files.
  std::filesystem::path clear_scratch() const;

  // Removes what the job put there, and the directory too if that is all. Nobody else may be using
  // it.
  static void remove(const std::filesystem::path& path);

 private:
  std::filesystem::path path_;
  int lock_ = -1;
};

}  // namespace millrace
