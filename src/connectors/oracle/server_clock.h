#pragma once

#include <cstdint>

#include "connectors/oracle/redo_record.h"

namespace millrace::oracle {

// The redo's times are readings of the server's wall clock, and Oracle tells only that clock's
// present offset from UTC. So a change of the offset is placed where the readings jump, or else
// where it was noticed. All times are in seconds.
struct ServerClock {
  std::int64_t offset = 0;
  std::int64_t earlier_offset = 0;  // Of the records below `changed_at`.
  Scn changed_at = 0;
  Scn latest_scn = 0;  // 0 until a record has been seen.
  std::int64_t latest_reading = 0;

  // `scn` must have been read after `present`.
  void note_offset(std::int64_t present, Scn scn);
  // Takes the records in the order of the redo, and any of them again.
  std::int64_t to_unix_seconds(Scn scn, std::int64_t reading);
};

}  // namespace millrace::oracle
