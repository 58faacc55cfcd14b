#pragma once

#include <string>
#include <vector>

namespace millrace {

// How a job reads one source, which decides what its stored rows hold.
struct SourceLayout {
  std::string name;
  std::string server;  // The connector and, for a database, its name.
  std::string tables;  // Their declarations.
  std::string used;    // For each column of those, '1' if the job reads it, else '0'.
  bool keyed = false;  // Whether every table declares a key.

  // Whether rows stored under this layout can stand for those read under `wanted`. Without a key,
  // rows are found by all their values, so none may be left over.
  bool serves(const SourceLayout& wanted) const {
    if (name != wanted.name || tables != wanted.tables) return false;
    for (std::size_t column = 0; column < used.size(); ++column) {
      if (keyed ? used[column] < wanted.used[column] : used[column] != wanted.used[column])
        return false;
    }
    return true;
  }
};

}  // namespace millrace
