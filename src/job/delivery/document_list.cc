#include "job/delivery/document_list.h"

#include "job/delivery/outbox.h"
#include "state/row_changes.h"

namespace millrace {

DocumentList DocumentList::delivered(Store& store, std::size_t sink) {
  return {store, key_prefix(store.table(Outbox::name(sink, "delivered documents")), 0)};
}

void DocumentList::record(WriteSet& writes, const Write& write) const {
  ByteBuffer& key = writes.begin_key();
  key.append(prefix_);
  key.append(write.id);
  if (write.removal) return writes.finish(WriteSet::Action::Erase);
  thread_local ByteBuffer changes;
  changes.clear();
  append_row_change(changes, write.row, 1);
  append_first_of_page(writes.begin_value(), changes.view());
  writes.finish_value(WriteSet::Action::Put);
}

std::optional<std::string> DocumentList::find(std::string_view id) const {
  std::string page;
  if (!store_.get(std::string(prefix_).append(id), page)) return std::nullopt;
  return std::optional<std::string>(added_row(field_at(page, 1).bytes()));
}

}  // namespace millrace
