#pragma once

#include <string>

#include "connectors/mysql/connection.h"

namespace millrace::mysql {

// What a server does with the changes that it receives from others.
struct Replica {
  bool logs_them = true;
  std::string progress;  // Differs once it has applied more. Empty if it never has.

  bool may_have_hidden_changes_since(const Replica& before) const {
    return progress != before.progress && !(logs_them && before.logs_them);
  }
};

// Throws, naming the fix, if the server is receiving changes and leaves them out of its log.
Replica examine_replica(Connection& connection);

}  // namespace millrace::mysql
