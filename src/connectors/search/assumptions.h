#pragma once

#include <cstddef>
#include <optional>

#include "connectors/search/replies.h"
#include "connectors/search/write_list.h"
#include "connectors/sink.h"

namespace millrace::search {

// Lets most merges cost what a replacement does, which is about a third of an update.
//
// Merging into a document that has only our fields is the same as replacing it. That is so if we
// created it, and nobody else has written it since. So the stamp of each such write is kept as its
// receipt, and the next one replaces on the condition that the stamp still holds. A document with
// no receipt is created on the condition that it is absent. The server tests both conditions, and
// a write that fails is sent again as a merge, so a wrong assumption costs only time.
class Assumptions {
 public:
  // What to take the stored document for, if anything.
  std::optional<Stamp> make(Receipts& receipts, const Write& write, std::size_t position) const;

  void note_applied(Receipts& receipts, const WriteList& writes, const AppliedAction& applied);
  // For a write with an assumption.
  void note_failed(Receipts& receipts, const WriteList& writes, const FailedAction& failure);

 private:
  void weigh(bool was_absent);

  bool permitted_ = true;
  int odds_of_absence_ = 0;  // Of a document without a receipt, going by the latest.
};

}  // namespace millrace::search
