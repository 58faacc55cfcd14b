#include "job/delivery/document_pages.h"

namespace millrace {
namespace {

// One block of the store, so that looking up an id reads no more than it would for a key.
constexpr std::size_t kPageBytes = 4 << 10;

}  // namespace

void PageWriter::add(WriteSet& writes, std::string_view id, Row row) {
  last_pair_ = page_.size();
  append_bytes(page_, id);
  append_bytes(page_, row);
  if (page_.size() >= kPageBytes) end_page(writes);
}

void PageWriter::end_page(WriteSet& writes) {
  if (page_.empty()) return;
  ByteBuffer& key = writes.begin_key();
  key.append(prefix_);
  key.append(field_at(page_.view(last_pair_), 0).bytes());
  writes.finish(WriteSet::Action::Put, page_.view());
  page_.clear();
}

PageCursor::PageCursor(const Store& store, std::string prefix, std::string_view from)
    : prefix_(std::move(prefix)), pages_(store.scan(prefix_, from)), sought_(from) {
  open_page();
  find(from);
}

void PageCursor::open_page() {
  valid_ = pages_.valid();
  if (!valid_) return;
  last_id_ = pages_.key().substr(prefix_.size());
  rest_ = RowReader(pages_.value());
  id_ = rest_.next().bytes();
  row_ = rest_.next().bytes();
}

void PageCursor::next() {
  if (rest_.done()) {
    pages_.next();
    return open_page();
  }
  id_ = rest_.next().bytes();
  row_ = rest_.next().bytes();
}

std::optional<Row> PageCursor::find(std::string_view id) {
  if (id < sought_ || (valid_ && last_id_ < id)) {
    pages_.seek(std::string(prefix_).append(id));
    open_page();
  }
  sought_ = id;
  while (valid_ && id_ < id) next();
  return valid_ && id_ == id ? std::optional(row_) : std::nullopt;
}

}  // namespace millrace
