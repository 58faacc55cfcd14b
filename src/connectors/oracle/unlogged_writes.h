#pragma once

#include <chrono>
#include <string>

#include "connectors/oracle/capture.h"

namespace millrace::oracle {

// Watches for direct-path loads that leave no redo: those into NOLOGGING tables, and those that a
// loader makes unrecoverable. Oracle notes only the data file, so a neighbour's load counts too.
class UnloggedWrites {
 public:
  // The references must outlive it. The stored rows hold every such load through `covered`.
  UnloggedWrites(Connection& connection, const Capture& capture, Scn covered,
                 const StopSignal& stop)
      : connection_(connection), capture_(capture), covered_(covered), stop_(stop) {}

  // Call it after a round is mined, and before it is applied. Throws SnapshotNeeded once a
  // snapshot would hold a load. Until then redo may be applied, except with a keyless table, for
  // which it waits. Unless it is `urgent`, it does not look for loads where asking would take more
  // than a tenth of the time.
  void check(bool urgent);

  // Whether the stored rows may lack a load.
  bool is_waiting() const { return written_ != 0; }

 private:
  void find_load();
  bool has_load_ended();

  Connection& connection_;
  const Capture& capture_;
  const Scn covered_;
  const StopSignal& stop_;
  std::chrono::steady_clock::time_point next_check_;
  Scn written_ = 0;  // The first load found, so that later ones cannot put the snapshot off.
  std::string reason_;
  std::chrono::steady_clock::time_point warn_at_;
};

}  // namespace millrace::oracle
