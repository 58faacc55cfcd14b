#include "connectors/oracle/unlogged_writes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/backoff.h"
#include "connectors/database/cdc_options.h"
#include "connectors/oracle/flashback.h"
#include "connectors/oracle/redo_stream.h"

namespace millrace::oracle {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

void UnloggedWrites::check(bool urgent) {
  const Clock::time_point began = Clock::now();
  if (!urgent && began < next_check_) return;
  for (const auto& [tablespace, scn] : list_unlogged_writes(connection_, covered_)) {
    for (const CapturedTable& table : capture_.tables) {
      if (std::ranges::count(table.tablespaces, tablespace) == 0) continue;
      wait_for_commit(scn);
      throw SnapshotNeeded{fmt::format(
          "the tablespace {}, which holds {}, was written without redo at SCN {}. ALTER TABLESPACE "
          "{} FORCE LOGGING would prevent that",
          tablespace, table.name.to_string(), scn, quote_identifier(tablespace))};
    }
  }
  next_check_ = began + (Clock::now() - began) * 10;
}

// The load's transaction is not known, but it had begun by then.
void UnloggedWrites::wait_for_commit(Scn written) {
  for (Backoff backoff(50ms, 2s); choose_hand_over(connection_, stop_).low < written;) {
    const std::chrono::milliseconds delay = backoff.next();
    if (delay == 2s) {
      warn_once(fmt::format(
          "Waiting for the Oracle transactions that were open at SCN {} to end, since one of them "
          "has written without redo.",
          written));
    }
    if (!stop_.sleep_for(delay)) throw Stopped();
  }
}

}  // namespace millrace::oracle
