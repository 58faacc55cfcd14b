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
  if (!is_waiting() && (urgent || Clock::now() >= next_check_)) find_load();
  if (!is_waiting()) return;
  // Deleting a row that came unseen would upset the counts of a multiset.
  const bool all_keyed = std::ranges::all_of(capture_.sources, [](const SourceTable& source) {
    return source.identity == RowIdentity::Key;
  });
  for (Backoff backoff(50ms, 2s); !has_load_ended();) {
    if (Clock::now() >= warn_at_) {
      warn_once(fmt::format(
          "Waiting for the Oracle transactions that were open at SCN {} to end, since one of them "
          "has written without redo.",
          written_));
    }
    if (all_keyed) return;
    if (!stop_.sleep_for(backoff.next())) throw Stopped();
  }
  throw SnapshotNeeded{reason_};
}

void UnloggedWrites::find_load() {
  const Clock::time_point began = Clock::now();
  for (const auto& [tablespace, scn] : list_unlogged_writes(connection_, covered_)) {
    for (const CapturedTable& table : capture_.tables) {
      if (std::ranges::count(table.tablespaces, tablespace) == 0) continue;
      written_ = scn;
      warn_at_ = began + 3s;
      reason_ = fmt::format(
          "the tablespace {}, which holds {}, was written without redo at SCN {}. ALTER TABLESPACE "
          "{} FORCE LOGGING would prevent that",
          tablespace, table.name.to_string(), scn, quote_identifier(tablespace));
      return;
    }
  }
  next_check_ = began + (Clock::now() - began) * 10;
}

// The load's transaction is not known, but it had begun by then.
bool UnloggedWrites::has_load_ended() {
  const std::optional<HandOver> now = try_hand_over(connection_);
  return now && now->low >= written_;
}

}  // namespace millrace::oracle
