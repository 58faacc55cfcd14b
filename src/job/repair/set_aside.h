#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string_view>

#include "connectors/files/file.h"

namespace millrace {

// Keeps a copy of each document that is about to be deleted though the job has no record of writing
// it. Nothing tells a ghost that Flink left from a document of another program, so the deletion
// must be one that can be undone. And ghosts are few: beyond a limit, the user has to decide.
class SetAsideDocuments {
 public:
  explicit SetAsideDocuments(const std::filesystem::path& state_directory);

  // `backup` is DocumentStore::backup_of() the document, and is durable when this returns. Throws
  // if there are too many.
  void add(std::string_view index, std::string_view id, std::string_view backup);

  // For when none of them was deleted after all.
  void discard();

 private:
  void create_file(std::string_view index);

  std::filesystem::path folder_;
  std::optional<File> file_;
  std::size_t count_ = 0;
};

}  // namespace millrace
