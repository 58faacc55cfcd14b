#include "connectors/postgres/slot_ownership.h"

#include <fmt/core.h>

#include "base/log.h"

namespace millrace::postgres {

bool is_ours(const Slot& slot, const Memory& memory, Lsn lsn) {
  if (!slot.usable || lsn == 0) return false;
  return memory.stage == Memory::Stage::Loaded ? slot.confirmed <= lsn : slot.confirmed == lsn;
}

void require_slot_name(const std::optional<Slot>& slot, const Memory& memory, Lsn lsn,
                       bool take_over) {
  if (slot && !is_ours(*slot, memory, lsn) && !(take_over && slot->usable)) {
    throw Error(
        {.cause = fmt::format("The replication slot {} exists, and this job did not create it. "
                              "Reading it would take changes from its consumer.",
                              memory.slot),
         .fix = fmt::format(
             "If the job ran under another script name or in another directory, name its state "
             "with --state. "
             "Otherwise choose another 'slot.name'. Or, if nothing needs the slot any more, "
             "run SELECT pg_drop_replication_slot({});",
             quote_literal(memory.slot))});
  }
}

bool needs_new_slot(Connection& control, const StopSignal& stop, const Memory& memory, Lsn lsn,
                    bool take_over) {
  require_slot_name(find_slot(control, memory.slot), memory, lsn, take_over);
  const std::optional<Slot> slot = find_released_slot(control, memory.slot, stop);
  if (slot && slot->lost) drop_slot(control, memory.slot);
  return !slot || slot->lost;
}

Lsn committed_offset(Connection& control, const StopSignal& stop, const std::string& name) {
  const std::optional<Slot> slot = find_released_slot(control, name, stop);
  if (slot && slot->usable && !slot->lost) return slot->confirmed;
  throw Error(
      {.cause = fmt::format("'committed-offset' starts where the replication slot {} stands, "
                            "but it {}.",
                            name,
                            !slot        ? "does not exist"
                            : slot->lost ? "was invalidated"
                                         : "is two-phase, or not a pgoutput slot of this database"),
       .fix = "Correct 'slot.name', or choose another 'scan.startup.mode'."});
}

void drop_own_slot(Connection& control, const StopSignal& stop, const Memory& memory, Lsn lsn) {
  const std::optional<Slot> slot = find_slot(control, memory.slot);
  if (!slot) return;
  if (!memory.owns_slot || !is_ours(*slot, memory, lsn)) {
    return log::warning(
        "The replication slot {} stays, as another consumer created or used it, or a state that "
        "was lost. It makes the "
        "server retain its log; if nothing needs it, run SELECT pg_drop_replication_slot({});",
        memory.slot, quote_literal(memory.slot));
  }
  if (find_released_slot(control, memory.slot, stop)) drop_slot(control, memory.slot);
}

}  // namespace millrace::postgres
