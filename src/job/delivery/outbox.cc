#include "job/delivery/outbox.h"

#include <fmt/core.h>

#include <algorithm>

#include "state/row_changes.h"

namespace millrace {
namespace {

// Paged changes do not net out on disk, and their reader holds a page of each write set. So only a
// generation's first sets are paged, and fewer still while the sink is behind.
constexpr std::size_t kPagedSetsMax = 256;
constexpr std::size_t kPagedSetsBehindMax = 4;

}  // namespace

std::string Outbox::Generation::pack() const {
  ByteBuffer out;
  append_integer(out, number);
  append_integer(out, version);
  return std::string(out.view());
}

Outbox::Generation Outbox::Generation::unpack(const std::optional<std::string>& packed) {
  if (!packed) return {};
  return {static_cast<std::uint64_t>(field_at(*packed, 0).int64()),
          static_cast<std::uint64_t>(field_at(*packed, 1).int64())};
}

Outbox::Outbox(Store& store, std::size_t sink)
    : sink_(sink),
      table_(store.table(name("outbox"))),
      sealed_(Generation::unpack(store.note(name("sealed")))),
      has_unsealed_(store.scan(prefix(sealed_.number + 1)).valid()),
      delivered_(Generation::unpack(store.note(name("delivered"))).number) {
  if (const auto sequence = store.note(name("sequence"))) sequence_ = std::stoull(*sequence);
  if (has_unsealed_) write_sets_ = kPagedSetsMax;
  publish(sealed_);
}

std::string Outbox::name(std::size_t sink, std::string_view what) {
  return fmt::format("sink/{}/{}", sink, what);
}

void Outbox::reset(WriteSet& writes, std::size_t sink) {
  for (const char* note : {"sealed", "delivered", "bookmark", "sequence"})
    Store::erase_note(writes, name(sink, note));
}

ByteBuffer& Outbox::begin_key(WriteSet& writes) {
  has_unsealed_ = added_since_commit_ = true;
  ByteBuffer& key = writes.begin_key();
  append_key_prefix(key, table_, sealed_.number + 1);
  return key;
}

ByteBuffer& Outbox::begin_changes(WriteSet& writes, std::string_view id) {
  if (std::exchange(last_write_set_, writes.serial()) != writes.serial()) {
    const bool paged = write_sets_++ < (pending() ? kPagedSetsBehindMax : kPagedSetsMax);
    merge_ = paged ? WriteSet::Action::MergePaged : WriteSet::Action::Merge;
  }
  ++unsealed_changes_;
  begin_key(writes).append(id);
  return writes.begin_value();
}

void Outbox::add_document(WriteSet& writes, std::string_view id, Row row, Weight weight) {
  append_row_change(begin_changes(writes, id), row, weight);
  writes.finish_value(merge_);
}

void Outbox::replace_document(WriteSet& writes, std::string_view id, Row removed, Row added) {
  ByteBuffer& changes = begin_changes(writes, id);
  append_row_change(changes, removed, -1);
  append_row_change(changes, added, 1);
  writes.finish_value(merge_);
}

void Outbox::overwrite_document(WriteSet& writes, std::string_view id, Row row) {
  append_overwrite(begin_changes(writes, id), row, static_cast<std::int64_t>(next_sequence()));
  writes.finish_value(merge_);
}

void Outbox::add_changelog(WriteSet& writes, const Batch& batch) {
  if (batch.empty()) return;
  begin_key(writes).append_big_endian(next_sequence());
  ByteBuffer& value = writes.begin_value();
  for (std::size_t row = 0; row < batch.size(); ++row) {
    append_int64(value, batch.weight(row));
    append_bytes(value, batch.row(row));
  }
  writes.finish_value(WriteSet::Action::Put);
}

std::optional<Outbox::Generation> Outbox::prepare_commit(
    WriteSet& writes, bool may_seal, std::chrono::system_clock::time_point now) {
  if (std::exchange(added_since_commit_, false))
    Store::set_note(writes, name("sequence"), std::to_string(sequence_));
  if (!may_seal || !can_seal()) return std::nullopt;
  const std::uint64_t clock_micros = now.time_since_epoch() / std::chrono::microseconds(1);
  sealed_ = {sealed_.number + 1, std::max(sealed_.version + 1, clock_micros), unsealed_changes_};
  has_unsealed_ = false;
  write_sets_ = unsealed_changes_ = 0;
  Store::set_note(writes, name("sealed"), sealed_.pack());
  return sealed_;
}

void Outbox::publish(const Generation& sealed) {
  published_version_ = sealed.version;
  published_changes_ = sealed.changes;
  published_ = sealed.number;
}

std::optional<Outbox::Generation> Outbox::ready() const {
  // Nothing newer can be published until this one is delivered, so the reads agree.
  const std::uint64_t number = published_;
  if (number == delivered_) return std::nullopt;
  return Generation{number, published_version_, published_changes_};
}

}  // namespace millrace
