#include "job/delivery/outbox_reader.h"

#include "state/row_changes.h"

namespace millrace {
namespace {

constexpr std::size_t kWritesPerMark = 1024;

// Every read pays for the range deletions in RocksDB's memtable, so they must stay few.
constexpr std::size_t kSingleErasuresMax = 2048;

}  // namespace

OutboxReader::OutboxReader(const Store& store, std::string prefix, SinkKind kind,
                           const std::string& bookmark)
    : store_(store), prefix_(std::move(prefix)), marks_(1) {
  ChangeCursor::Place& from = marks_.front().place;
  if (RowReader fields(bookmark); !fields.done()) {
    from = {std::string(fields.next().bytes()), std::string(fields.next().bytes())};
    skipped_ = fields.next().int64();
  }
  if (kind == SinkKind::Documents) {
    documents_.emplace(store, prefix_, from);
  } else {
    changelog_.emplace(store.scan(prefix_, from.page, Store::Reuse::Unlikely));
  }
  while (count_ < skipped_ && next()) {
  }
}

std::optional<Write> OutboxReader::next() {
  const std::optional<Write> write = documents_ ? next_document() : next_change();
  count_ += write.has_value();
  return write;
}

bool OutboxReader::mark_is_due() const { return count_ >= marks_.back().count + kWritesPerMark; }

std::optional<Write> OutboxReader::next_document() {
  if (!documents_->next()) return std::nullopt;
  if (mark_is_due()) marks_.push_back({count_, documents_->place()});
  const std::optional<Row> row = added_row(documents_->changes());
  return Write{.id = documents_->id(), .row = row.value_or(""), .removal = !row};
}

std::optional<Write> OutboxReader::next_change() {
  if (copies_left_ == 0) {
    if (changes_.done()) {
      Cursor& cursor = *changelog_;
      if (std::exchange(started_, true) && cursor.valid()) cursor.next();
      if (!cursor.valid()) return std::nullopt;
      if (mark_is_due())
        marks_.push_back({count_, {.page = std::string(cursor.key().substr(prefix_.size()))}});
      changes_ = RowReader(cursor.value());
    }
    copies_left_ = changes_.next().int64();
    row_ = changes_.next().bytes();
  }
  const bool removal = copies_left_ < 0;
  copies_left_ += removal ? 1 : -1;
  return Write{.row = row_, .removal = removal};
}

std::string OutboxReader::bookmark(std::size_t count) {
  count += skipped_;
  while (marks_.size() > 1 && marks_[1].count <= count) marks_.pop_front();
  ByteBuffer out;
  append_bytes(out, marks_.front().place.page);
  append_bytes(out, marks_.front().place.id);
  append_integer(out, count - marks_.front().count);
  return std::string(out.view());
}

void OutboxReader::erase(WriteSet& writes) const {
  std::vector<std::string> keys;
  for (Cursor cursor = store_.scan(prefix_); cursor.valid(); cursor.next()) {
    if (keys.size() == kSingleErasuresMax)
      return writes.erase_range(prefix_, after_prefix(prefix_));
    keys.emplace_back(cursor.key());
  }
  for (const std::string& key : keys) writes.add(WriteSet::Action::Erase, key);
}

}  // namespace millrace
