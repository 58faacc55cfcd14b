#include "job/delivery/document_pages.h"

#include <algorithm>

namespace millrace {
namespace {

// One block of the store, so that looking up an id reads no more than it would for a key.
constexpr std::size_t kPageBytes = 4 << 10;
// A key of its own costs the store about as much as this many bytes of a page.
constexpr std::size_t kKeyCostBytes = 512;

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

PageEditor::Outcome PageEditor::offer(WriteSet& writes, std::span<const Write> rising) {
  advance_to(pages_, std::string(prefix_).append(rising.front().id));
  if (!pages_.valid()) return {rising.size(), false};
  const std::string_view last_id = pages_.key().substr(prefix_.size());
  rising = {rising.begin(), std::ranges::upper_bound(rising, last_id, sorts_before, &Write::id)};
  if (rising.size() * kKeyCostBytes < pages_.value().size() || pages_.key() == rewritten_key_ ||
      !edit(pages_.value(), rising))
    return {rising.size(), false};
  rewritten_key_ = pages_.key();
  if (edited_.back().removal) writes.add(WriteSet::Action::Erase, rewritten_key_);
  for (const Write& document : edited_) {
    if (!document.removal) writer_.add(writes, document.id, document.row);
  }
  writer_.end_page(writes);
  return {rising.size(), true};
}

bool PageEditor::edit(std::string_view page, std::span<const Write> rising) {
  edited_.clear();
  auto write = rising.begin();
  for (RowReader pairs(page); !pairs.done();) {
    const Write stored{pairs.next().bytes(), pairs.next().bytes()};
    edited_.push_back(write != rising.end() && same_bytes(write->id, stored.id) ? *write++
                                                                                : stored);
  }
  return write == rising.end();
}

PageCursor::PageCursor(const Store& store, std::string prefix, std::string_view from)
    : prefix_(std::move(prefix)), pages_(store.scan(prefix_, from)) {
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
  const bool goes_back = sorts_before(id, sought_.view());
  if (goes_back || (valid_ && sorts_before(last_id_, id))) {
    const std::string key = prefix_ + std::string(id);
    goes_back ? pages_.seek(key) : advance_to(pages_, key);
    open_page();
  }
  sought_.assign(id);
  while (valid_ && sorts_before(id_, id)) next();
  return valid_ && same_bytes(id_, id) ? std::optional(row_) : std::nullopt;
}

}  // namespace millrace
