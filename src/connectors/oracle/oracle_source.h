#pragma once

#include <vector>

#include "connectors/registry.h"

// 'oracle-cdc': a flashback snapshot, then LogMiner.
//
// Why every commit arrives once, whole and in order:
//
// - A position holds `done`, through which all commits were delivered, and `low`, which is below
//   the start of every transaction that commits later. Mining resumes at `low`, so it sees those
//   transactions whole, and drops commits through `done`. Oracle's open transactions give the
//   first `low`, and the snapshot's SCN the first `done` (choose_hand_over).
// - A round of mining ends below the last redo that each open thread has written. It needs an
//   unbroken run of logs from each thread, and is thrown away if one of them was overwritten while
//   it was read. It counts as far as the last SCN that was actually returned (Miner).
// - An open transaction may hold its redo in a private strand, which reaches the log later, with
//   its original SCNs. So a round starts again from the last SCN below which nothing can be hidden:
//   one before the current logs, as a switch empties the strands, or before every transaction that
//   Oracle listed as open. `low` never passes it (Reader::follow_redo, RedoStream::rewind).
// - Changes wait, on disk if need be, for their commit. Undo records cancel what they revert.
//   Commits may share an SCN, so positions lie only where it rises (RedoStream).
// - A load that leaves no redo marks its data file, and the tables are read again (UnloggedWrites).
// - Redo that is missing or cannot be understood stops the job before any later position.
namespace millrace {

// One source, and so one mining session, for each database.
Sources make_oracle_sources(const std::vector<const TableSpec*>& tables,
                            const ConnectorContext& context);

}  // namespace millrace
