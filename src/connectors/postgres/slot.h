#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "connectors/postgres/connection.h"
#include "connectors/postgres/position.h"

// Replication slots, and the server's log as a whole.
namespace millrace::postgres {

// Throws, naming the fix, unless the server's changes can be read.
void require_logical_decoding(Connection& control, const ServerOptions& server);

struct LogIdentity {
  std::string system_id;
  std::int64_t timeline = 0;
  Lsn end = 0;
};

LogIdentity identify_log(const ServerOptions& server, const StopSignal& stop);

// Throws unless that is the log in which the job stood at `position`.
void require_same_log(const LogIdentity& log, const Memory& memory, Lsn position);

// A position past every commit so far, which the log is sure to reach even if nothing is written.
Lsn position_after_all_commits(Connection& control);

struct Slot {
  bool usable = false;  // It decodes this database with pgoutput, at each commit.
  bool lost = false;    // The server has discarded log that it needs.
  std::int64_t active_pid = 0;
  Lsn confirmed = 0;
};

std::optional<Slot> find_slot(Connection& control, const std::string& name);

// Gives a connection that has just ended time to let go. Throws Retry::Later if the slot stays in
// use.
std::optional<Slot> find_released_slot(Connection& control, const std::string& name,
                                       const StopSignal& stop);

// Throws unless the slot can still supply every change after `position`.
void require_no_gap(const std::optional<Slot>& slot, const std::string& name, Lsn position);

// Throws Retry::Later unless the server has room for `count` more slots.
void require_free_slots(Connection& control, int count);

// In bytes: how far `position` is behind, and how much log the slot retains.
SourceLag measure_slot(Connection& control, const std::string& name, Lsn position);

// The server refuses if the slot is in use.
void drop_slot(Connection& control, const std::string& name);

// A view of the database that other connections can share while this object lives.
class ExportedSnapshot {
 public:
  // With `in_log`, it holds exactly the transactions that committed before lsn(). That takes a
  // temporary slot, and waits for those that are writing, whom `control` is used to name.
  ExportedSnapshot(const ServerOptions& server, const StopSignal& stop, Connection& control,
                   bool in_log);

  const std::string& name() const { return name_; }
  Lsn lsn() const { return lsn_; }

  // Creates a lasting slot that starts at lsn().
  void create_slot(Connection& control, const std::string& slot) const;

 private:
  Connection connection_;
  std::string temporary_slot_;
  std::string name_;
  Lsn lsn_ = 0;
};

}  // namespace millrace::postgres
