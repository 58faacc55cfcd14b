#include "engine/bag.h"

#include <string>
#include <utility>

#include "state/state.h"
#include "types/ordering.h"

namespace millrace {
namespace {

// Up to here, rewriting the whole list is cheaper than storing its members one by one.
constexpr std::size_t kListBytesMax = 2048;
constexpr std::uint8_t kLongPayload = 255;

void note_flip(std::vector<Counted>* flips, std::string_view member, Weight before, Weight after) {
  if (flips != nullptr && (before > 0) != (after > 0))
    flips->push_back({member, after > 0 ? 1 : -1});
}

}  // namespace

void append_payload(ByteBuffer& member, std::string_view payload) {
  member.append(payload);
  if (payload.size() >= kLongPayload) member.append_raw(static_cast<std::uint32_t>(payload.size()));
  member.push_back(static_cast<char>(std::min<std::size_t>(payload.size(), kLongPayload)));
}

std::string_view payload_of(std::string_view member) {
  std::size_t size = static_cast<std::uint8_t>(member.back());
  member.remove_suffix(1);
  if (size == kLongPayload) {
    member.remove_suffix(sizeof(std::uint32_t));
    size = load_raw<std::uint32_t>(member.data() + member.size());
  }
  return member.substr(member.size() - size);
}

void append_number_key(ByteBuffer& out, std::int64_t number, bool descending) {
  static const Type type = Type::bigint();
  append_sort_key(out, Value::of_integer(number), type, {.descending = descending});
}

std::span<const Counted> BagChanges::take() {
  sorted_.clear();
  std::size_t begin = 0;
  for (const auto& [end, weight] : ends_) {
    sorted_.push_back({bytes_.view(begin, end - begin), weight});
    begin = end;
  }
  ends_.clear();
  bytes_.clear();
  std::ranges::sort(sorted_, {}, &Counted::bytes);
  std::size_t kept = 0;
  for (const Counted& change : sorted_) {
    if (kept == 0 || sorted_[kept - 1].bytes != change.bytes) {
      sorted_[kept++] = change;
    } else if ((sorted_[kept - 1].count += change.count) == 0) {
      --kept;
    }
  }
  return std::span(sorted_).first(kept);
}

Bag::Bag(const OperatorContext& context, std::string_view name)
    : state_(context.state), table_(context.state, context.table_name(name)) {}

// The field holds the number of members in the table, then the list.
void Bag::load(std::string_view group, FieldView saved) {
  group_ = group;
  RowReader reader(saved.bytes());
  members_in_table_ = reader.done() ? 0 : reader.next().int64();
  list_ = reader.rest();
}

void Bag::save(ByteBuffer& out) const {
  const std::size_t begin = begin_field(out);
  append_int64(out, members_in_table_);
  out.append(list_);
  end_field(out, begin);
}

void Bag::apply(std::span<const Counted> changes, std::vector<Counted>* flips) {
  if (changes.empty()) return;
  if (is_large()) {
    for (const Counted& change : changes) apply_to_table(change, flips);
    return;
  }
  std::swap(merged_, spare_);
  merged_.clear();
  const auto keep = [&](Row run) { merged_.append(run); };
  merge_counted(list_, changes, keep, [&](std::string_view member, Weight before, Weight after) {
    if (after > 0) append_counted(merged_, {member, after});
    note_flip(flips, member, before, after);
  });
  list_ = merged_.view();
  if (list_.size() <= kListBytesMax) return;
  for (RowReader reader(std::exchange(list_, {})); !reader.done();)
    apply_to_table(read_counted(reader), nullptr);
}

void Bag::apply_to_table(const Counted& change, std::vector<Counted>* flips) {
  const Weight after = table_.add(group_, change.bytes, change.count);
  const Weight before = after - change.count;
  if (after < 0) table_.erase(group_, change.bytes);
  members_in_table_ += (after > 0) - (before > 0);
  note_flip(flips, change.bytes, before, after);
}

void Bag::scan(std::string_view from, absl::FunctionRef<bool(const Counted&)> visit) {
  if (is_large()) {
    table_.scan(group_, from, [&](std::string_view member, std::string_view count) {
      return visit({member, load_raw<Weight>(count.data())});
    });
    return;
  }
  for (RowReader reader(list_); !reader.done();) {
    const Counted entry = read_counted(reader);
    if ((from.empty() || entry.bytes >= from) && !visit(entry)) return;
  }
}

void Bag::clear() {
  list_ = {};
  std::string from;
  for (BagChanges removals; is_large(); state_.relieve()) {
    scan(from, [&](const Counted& entry) {
      removals.add({entry.bytes, -entry.count});
      return removals.next_member().size() < Batch::kBytesMax / 4;
    });
    const std::span<const Counted> removed = removals.take();
    apply(removed);
    from = removed.back().bytes;
  }
}

Arrivals::Arrivals(const OperatorContext& context, std::string_view name, bool append_only) {
  if (!append_only) by_row_.emplace(context, name);
}

void Arrivals::load(std::string_view group, RowReader& saved) {
  last_number_ = saved.next().int64();
  if (by_row_) by_row_->load(group, saved.next());
}

void Arrivals::save(ByteBuffer& out) {
  append_int64(out, last_number_);
  if (!by_row_) return;
  by_row_->apply(changes_.take());
  by_row_->save(out);
}

void Arrivals::clear() {
  changes_.take();
  if (by_row_) by_row_->clear();
}

void Arrivals::number(const Counted& change, absl::FunctionRef<void(std::int64_t, Weight)> visit) {
  if (change.count > 0) {
    ++last_number_;
    if (by_row_) note(change.bytes, last_number_, change.count);
    return visit(last_number_, change.count);
  }
  if (!by_row_) return;
  by_row_->apply(changes_.take());
  Weight left = -change.count;
  // No packed row begins with another of the same width, so the prefix finds just this one.
  by_row_->scan(change.bytes, [&](const Counted& entry) {
    if (!entry.bytes.starts_with(change.bytes)) return false;
    const auto number =
        static_cast<std::int64_t>(load_big_endian(&entry.bytes[change.bytes.size()]));
    const Weight taken = std::min(left, entry.count);
    note(change.bytes, number, -taken);
    visit(number, -taken);
    return (left -= taken) > 0;
  });
}

void Arrivals::note(Row row, std::int64_t number, Weight weight) {
  changes_.next_member().append(row);
  changes_.next_member().append_big_endian(number);
  changes_.finish_member(weight);
}

}  // namespace millrace
