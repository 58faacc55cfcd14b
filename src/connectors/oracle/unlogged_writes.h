#pragma once

#include <chrono>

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

  // Call it after a round is mined, and before it is applied. If there has been a load, waits until
  // a snapshot would hold it, and throws SnapshotNeeded. Unless it is `urgent`, it does nothing
  // where asking would take more than a tenth of the time.
  void check(bool urgent);

 private:
  void wait_for_commit(Scn written);

  Connection& connection_;
  const Capture& capture_;
  const Scn covered_;
  const StopSignal& stop_;
  std::chrono::steady_clock::time_point next_check_;
};

}  // namespace millrace::oracle
