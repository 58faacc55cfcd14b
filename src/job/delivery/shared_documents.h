#pragma once

#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "connectors/document_store.h"
#include "job/delivery/document_list.h"
#include "job/delivery/quarantine.h"
#include "plan/table_spec.h"

namespace millrace {

// The tables of a job that write to one index, and so may fill the same documents. A document lives
// while any of them has a row for it.
//
// Their deliveries take turns, so each sees what the others have delivered. Whichever handles an id
// last therefore knows whether the document must stay.
class SharedDocuments {
 public:
  struct Member {
    const TableSpec* table;
    const DocumentStore* index;
    const DocumentList* delivered;
    Quarantine* quarantine;
  };

  // All join before any delivers.
  // A repeat that a crash interrupted is known only to its own table's quarantine, so they pool
  // their terms.
  void join(const Member& member, WriteSet& writes, Moment now);

  // The rest needs the turn.
  std::unique_lock<std::recursive_mutex> take_turn() { return std::unique_lock(turn_); }

  // A late request of one table can undo the writes of any.
  void suspect(WriteSet& writes, std::string_view id, Moment now);

  // What `table` sends for a removal. If others have the document, that is a withdrawal (see
  // DocumentStore); it lasts until the next call.
  Write withdraw(const TableSpec& table, const Write& removal);

 private:
  std::vector<Member> members_;
  std::recursive_mutex turn_;
  ByteBuffer row_;
};

}  // namespace millrace
