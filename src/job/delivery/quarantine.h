#pragma once

#include <absl/container/flat_hash_map.h>

#include <chrono>
#include <string>
#include <vector>

#include "job/delivery/id_table.h"

namespace millrace {

using WallTime = std::chrono::system_clock::time_point;
using SteadyTime = std::chrono::steady_clock::time_point;

// The wall clock may be stepped, and the steady one starts afresh with the machine.
struct Moment {
  WallTime wall;
  SteadyTime steady;
};

// The ids for which an old request may still land. That does harm only if a newer write has gone
// before it, so the quarantine keeps the newest later write of each id, and has it sent again a few
// times over the next two minutes.
class Quarantine {
 public:
  Quarantine(Store& store, const std::string& name, Moment now);

  void add(WriteSet& writes, std::string_view id, Moment now);
  // Takes on those of the other's terms that began later than its own.
  void adopt(WriteSet& writes, const Quarantine& other, Moment now);
  // Call it for every write that goes out.
  void observe(WriteSet& writes, const Write& write);

  std::vector<std::string> due(Moment now) const;
  const IdTable& later_writes() const { return later_writes_; }
  // A repeat that is under way at a crash may itself land late. Make this durable before sending.
  void begin_repeat(WriteSet& writes, const std::vector<std::string>& ids, Moment now) const;
  // Schedules the next repeat of each id, or lets it go.
  void mark_repeated(WriteSet& writes, const std::vector<std::string>& ids, Moment now);

 private:
  struct Term {
    SteadyTime since;
    SteadyTime due;
  };

  void store(WriteSet& writes, std::string_view id, SteadyTime since, Moment now) const;

  IdTable suspects_;
  IdTable later_writes_;
  absl::flat_hash_map<std::string, Term> terms_;
  SteadyTime next_due_;  // No term ends earlier.
};

}  // namespace millrace
