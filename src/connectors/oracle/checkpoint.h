#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "connectors/oracle/redo_record.h"
#include "connectors/oracle/server_clock.h"
#include "connectors/source.h"

namespace millrace::oracle {

// The source's position.
struct Checkpoint {
  Scn done = 0;      // Every commit through this SCN has been delivered.
  Scn low = 0;       // Below the start of every transaction that commits after `done`.
  Scn snapshot = 0;  // Of the latest one, or 0.
  Scn unlogged = 0;  // The stored rows hold whatever was written without redo through this SCN.
  ServerClock clock;

  // What must stay the same for the SCNs and the stored rows to keep their meaning.
  std::uint64_t database_id = 0;
  Scn resetlogs_scn = 0;
  std::vector<std::string> facts;       // Capture::facts()
  std::vector<std::string> identities;  // How each declared table's rows are told apart.
  std::vector<std::string> keyless;     // See find_tables().

  Position encode() const;
  static Checkpoint decode(const Position& position);
};

}  // namespace millrace::oracle
