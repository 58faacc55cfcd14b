#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "connectors/oracle/capture.h"
#include "connectors/oracle/log_files.h"
#include "connectors/oracle/record_log.h"
#include "connectors/oracle/server_clock.h"

namespace millrace::oracle {

// Does nothing if the session is not mining.
void end_mining(Connection& connection);

// Notes a gap in the logs from `low` on.
void check_logs(Connection& root, Scn low, Findings& findings);

struct MinerSettings {
  std::string root;       // The container to switch to after connecting, if any.
  std::string container;  // The one that holds the tables; empty unless there are containers.
  std::chrono::milliseconds patience;  // With logs that are missing.
  std::filesystem::path scratch;
  std::size_t memory_bytes;
};

// Fetches the redo in rounds. A round is held back until it is known to be sound, because an
// online log can be overwritten while it is read.
class Miner {
 public:
  struct Round {
    Scn after = 0;                  // The records are those above this SCN.
    Scn cursor = 0;                 // They hold every commit through this one.
    Scn sealed = 0;                 // No more redo can appear through this one.
    Scn end = 0;                    // How far the round looked.
    std::int64_t unix_seconds = 0;  // Of the latest record.
    bool behind = false;            // More logs are waiting.
    bool ascending = true;          // No record has a lower SCN than the one before.
  };

  // It keeps `clock` up to date.
  Miner(Client& client, MinerSettings settings, ServerClock& clock);

  // Replaces records() with those above `after`, or with none if there is nothing beyond `cursor`.
  // `low` is below every open transaction's start.
  Round mine(const Capture& capture, Scn low, Scn after, Scn cursor);
  const RecordLog& records() const { return records_; }

 private:
  Round try_mining(const Capture& capture, Scn low, Scn after, Scn cursor);
  void reconnect();
  void use_logs(const std::vector<LogFile>& files);
  void fetch(const Capture& capture, Round& round);
  void require_not_overwritten();

  Client& client_;
  const MinerSettings settings_;
  ServerClock& clock_;
  std::optional<Connection> connection_;
  std::chrono::steady_clock::time_point connected_at_;
  std::vector<LogFile> files_;  // Those of the mining session; empty if it must be set up afresh.
  RecordLog records_;
};

}  // namespace millrace::oracle
