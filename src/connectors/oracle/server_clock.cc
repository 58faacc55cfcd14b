#include "connectors/oracle/server_clock.h"

#include <utility>

namespace millrace::oracle {
namespace {

constexpr std::int64_t kSkewMax = 60;  // Between the nodes of a cluster.

}  // namespace

void ServerClock::note_offset(std::int64_t present, Scn scn) {
  if (present == offset) return;
  earlier_offset = std::exchange(offset, present);
  changed_at = latest_scn == 0 ? 0 : scn;
}

std::int64_t ServerClock::to_unix_seconds(Scn scn, std::int64_t reading) {
  if (scn > latest_scn) {
    const std::int64_t shift = offset - earlier_offset;
    const std::int64_t step = reading - std::exchange(latest_reading, reading);
    const bool jumps = shift > 0 ? step > shift - kSkewMax : step < -kSkewMax;
    if (jumps && scn < changed_at) changed_at = scn;
    latest_scn = scn;
  }
  return reading - (scn < changed_at ? earlier_offset : offset);
}

}  // namespace millrace::oracle
