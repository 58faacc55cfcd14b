#pragma once

#include <cstdint>
#include <string>

#include "connectors/database/silence_watch.h"

// The server's side of a connection, as other connections see it.
namespace millrace::postgres {

class Connection;

struct Backend {
  std::uint32_t pid = 0;
  std::int64_t server_started = 0;  // Tells servers behind one address apart.
  bool on_standby = false;
};

Backend identify_backend(Connection& own);

// Whether `backend` has a reason to be silent. One that is `streaming` the log has been asked for a
// reply, so waiting for more log is none.
Session ask_about_backend(Connection& other, const Backend& backend, bool streaming);

// A proxy may keep the server's end of a lost connection open, and with it locks, a snapshot or a
// slot. These end such sessions, if the server lets them.
void end_backend(Connection& other, const Backend& backend);
void end_backends_of(Connection& other, const std::string& application);

}  // namespace millrace::postgres
