#include "job/delivery/shared_documents.h"

namespace millrace {

void SharedDocuments::join(const Member& member, WriteSet& writes, Moment now) {
  for (const Member& earlier : members_) {
    earlier.quarantine->adopt(writes, *member.quarantine, now);
    member.quarantine->adopt(writes, *earlier.quarantine, now);
  }
  members_.push_back(member);
}

void SharedDocuments::suspect(WriteSet& writes, std::string_view id, Moment now) {
  for (const Member& member : members_) member.quarantine->add(writes, id, now);
}

Write SharedDocuments::withdraw(const TableSpec& table, const Write& removal) {
  row_.clear();
  for (std::size_t column = 0; column < table.columns.size(); ++column) append_null(row_);
  const std::size_t size_alone = row_.size();
  for (const Member& member : members_) {
    if (member.table == &table) continue;
    if (const auto row = member.delivered->find(removal.id))
      append_bytes(row_, member.index->body_of(*row));
  }
  return row_.size() == size_alone ? removal : Write{.id = removal.id, .row = row_.view()};
}

}  // namespace millrace
