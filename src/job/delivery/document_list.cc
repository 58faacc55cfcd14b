#include "job/delivery/document_list.h"

#include "job/delivery/outbox.h"
#include "state/row_changes.h"

namespace millrace {
namespace {

// A cursor is far cheaper for each of many ids, but may first have to pass any number of erased
// keys.
constexpr std::size_t kLookupsBeforeCursor = 1024;

// Reading pages pays only for several writes, and only until some pages in a row have had too few.
constexpr std::size_t kPagedWritesMin = 4;
constexpr int kPagesPassedMax = 4;
// More writes than these will replace most of the pages that they read.
constexpr std::size_t kCachingWritesMax = 1024;
constexpr std::size_t kHeldBytesMax = 256 << 10;

}  // namespace

DocumentList::DocumentList(Store& store, std::string_view table_name)
    : DocumentList(store, store.table(table_name)) {}

DocumentList DocumentList::delivered(Store& store, std::size_t sink) {
  return {store, Outbox::name(sink, "delivered documents")};
}

DocumentList DocumentList::receipts(Store& store, std::size_t sink) {
  return {store, Outbox::name(sink, "receipts")};
}

DocumentList DocumentList::of_generation(const Store& store, std::string prefix) {
  return {store, std::move(prefix), ""};
}

bool DocumentList::empty() const {
  return !store_.scan(entries_).valid() && !store_.scan(pages_).valid();
}

void DocumentList::add(WriteSet& writes, std::string_view id, Row row) const {
  put_entry(writes, id, row, 1);
}

void DocumentList::clear(WriteSet& writes) const {
  writes.erase_range(entries_, after_prefix(pages_));
}

std::optional<std::string> DocumentList::find(std::string_view id) const {
  return std::optional<std::string>(Finder(*this).find(id));
}

void DocumentList::put_entry(WriteSet& writes, std::string_view id, Row row, Weight weight) const {
  ByteBuffer& key = writes.begin_key();
  key.append(entries_);
  key.append(id);
  thread_local ByteBuffer changes;
  changes.clear();
  append_row_change(changes, row, weight);
  append_first_of_page(writes.begin_value(), changes.view());
  writes.finish_value(WriteSet::Action::Put);
}

void DocumentList::erase_entry(WriteSet& writes, std::string_view id) const {
  writes.add(WriteSet::Action::Erase, std::string(entries_).append(id));
}

std::optional<Row> DocumentList::find_in_pages(std::optional<PageCursor>& cursor,
                                               std::string_view id) const {
  if (!cursor) cursor.emplace(store_, pages_, id);
  return cursor->find(id);
}

DocumentList::Reader::Reader(const DocumentList& list)
    : entries_(list.store_, list.entries_, SinkKind::Documents, "") {
  if (!list.pages_.empty()) pages_.emplace(list.store_, list.pages_);
}

std::optional<Write> DocumentList::Reader::next() {
  while (true) {
    if (took_entry_) entry_ = entries_.next();
    if (took_paged_) pages_->next();
    const bool has_paged = pages_ && pages_->valid();
    took_entry_ = entry_ && (!has_paged || entry_->id <= pages_->id());
    took_paged_ = has_paged && (!entry_ || pages_->id() <= entry_->id);
    if (!took_entry_)
      return has_paged ? std::optional(Write{pages_->id(), pages_->row()}) : std::nullopt;
    if (!entry_->removal) return entry_;
  }
}

std::optional<Row> DocumentList::Finder::find(std::string_view id) {
  const std::optional<std::string_view> entry = find_entry(id);
  return entry ? added_row(field_at(*entry, 1).bytes()) : list_.find_in_pages(pages_, id);
}

std::optional<std::string_view> DocumentList::Finder::find_entry(std::string_view id) {
  const auto key = [&] { return std::string_view(key_.assign(list_.entries_).append(id)); };
  if (++lookups_ <= kLookupsBeforeCursor)
    return list_.store_.get(key(), value_) ? std::optional<std::string_view>(value_) : std::nullopt;

  const bool goes_back = sorts_before(id, sought_.view());
  sought_.assign(id);
  if (!entries_ || goes_back || (next_id_ && sorts_before(*next_id_, id))) {
    if (!entries_) entries_.emplace(list_.store_.scan(list_.entries_, id));
    goes_back ? entries_->seek(key()) : advance_to(*entries_, key());
    next_id_.reset();
    if (entries_->valid()) next_id_ = entries_->key().substr(kKeyPrefixSize);
  }
  return next_id_ && same_bytes(*next_id_, id) ? std::optional(entries_->value()) : std::nullopt;
}

DocumentList::Recorder::Recorder(DocumentList list, bool fills)
    : list_(std::move(list)), earlier_(list_) {
  if (fills) filling_.emplace(list_.pages_);
}

void DocumentList::Recorder::record(WriteSet& writes, const Write& write) {
  if (filling_) {
    if (!write.removal) filling_->add(writes, write.id, write.row);
    return;
  }
  held_.push_back({held_bytes_.copy(write.id), held_bytes_.copy(write.row), write.removal});
  held_size_ += write.id.size() + write.row.size();
  if (held_size_ > kHeldBytesMax) flush(writes);
}

void DocumentList::Recorder::flush(WriteSet& writes) {
  if (filling_) return filling_->end_page(writes);
  std::span<const Write> scattered = held_;
  if (held_.size() >= kPagedWritesMin) scattered = record_in_pages(writes, held_);
  for (const Write& write : scattered) record_entry(writes, write);
  held_.clear();
  held_bytes_.clear();
  held_size_ = 0;
}

std::span<const Write> DocumentList::Recorder::record_in_pages(WriteSet& writes,
                                                               std::span<const Write> rising) {
  const bool many = rising.size() > kCachingWritesMax;
  if (!editor_)
    editor_.emplace(list_.store_, list_.pages_,
                    many ? Store::Reuse::Unlikely : Store::Reuse::Likely);
  earlier_.expect(rising.size());
  for (int passed = 0; !rising.empty() && passed < kPagesPassedMax;) {
    const auto [count, applied] = editor_->offer(writes, rising);
    for (const Write& write : rising.first(count)) {
      if (!applied) {
        record_entry(writes, write);
      } else if (earlier_.has_entry(write.id)) {
        list_.erase_entry(writes, write.id);
      }
    }
    passed = applied ? 0 : passed + 1;
    rising = rising.subspan(count);
  }
  return rising;
}

void DocumentList::Recorder::record_entry(WriteSet& writes, const Write& write) {
  if (!write.removal) {
    list_.add(writes, write.id, write.row);
  } else if (list_.find_in_pages(pages_, write.id)) {
    list_.put_entry(writes, write.id, {}, -1);
  } else {
    list_.erase_entry(writes, write.id);
  }
}

}  // namespace millrace
