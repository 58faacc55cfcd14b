#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/operator.h"
#include "state/disk_key.h"
#include "state/grouped_table.h"

namespace millrace {

// Some bytes, and how many copies of them there are, or were added.
struct Counted {
  std::string_view bytes;
  Weight count = 0;
};

// A list of them is stored as pairs of packed fields.
inline void append_counted(ByteBuffer& out, const Counted& entry) {
  append_bytes(out, entry.bytes);
  append_int64(out, entry.count);
}
inline Counted read_counted(RowReader& list) { return {list.next().bytes(), list.next().int64()}; }

// Sort keys cannot be read back, so a member ends with a payload that can.
void append_payload(ByteBuffer& member, std::string_view payload);
std::string_view payload_of(std::string_view member);

// Gathers changes to a Bag.
class BagChanges {
 public:
  // Append the next member here, then finish it.
  ByteBuffer& next_member() { return bytes_; }
  void finish_member(Weight weight) { ends_.emplace_back(bytes_.size(), weight); }
  void add(const Counted& change) {
    bytes_.append(change.bytes);
    finish_member(change.count);
  }

  // The net change to each member, in order, until the next member is begun. Starts a new list.
  std::span<const Counted> take();

 private:
  ByteBuffer bytes_;
  std::vector<std::pair<std::size_t, Weight>> ends_;
  std::vector<Counted> sorted_;
};

// Merges sorted changes into a stored list. `visit` gets each changed member with its count
// before and after, which never falls below zero. `keep` gets each run of the others, as a list.
void merge_counted(Row list, std::span<const Counted> changes, auto&& keep, auto&& visit) {
  RowReader reader(list);
  for (const Counted& change : changes) {
    const char* run = reader.rest().data();
    const std::uint64_t leading = leading_bytes(change.bytes);
    int order = 1;
    for (; !reader.done(); reader.skip(2)) {
      const std::string_view member = FieldView(reader.rest().data()).bytes();
      order = leading_bytes(member) < leading ? -1 : member.compare(change.bytes);
      if (order >= 0) break;
    }
    keep(Row(run, reader.rest().data()));
    const Weight before = order == 0 ? read_counted(reader).count : 0;
    visit(change.bytes, before, std::max<Weight>(before + change.count, 0));
  }
  keep(reader.rest());
}

// A sorted multiset of byte strings for each group, open for one group at a time. A small one is
// part of its group's stored value, so that it costs no entries of its own. A large one moves into
// a table, where a change to one member reads no other.
class Bag {
 public:
  Bag(const OperatorContext& context, std::string_view name);

  // Reads the field that save() wrote, or a NULL for an empty bag. Borrows both arguments' bytes.
  void load(std::string_view group, FieldView saved);
  void save(ByteBuffer& out) const;

  bool is_large() const { return members_in_table_ > 0; }
  bool empty() const { return !is_large() && list_.empty(); }

  // `changes` are sorted and distinct. Appends to `flips`, if given, the members that appeared (+1)
  // or went (-1), borrowing their bytes from `changes` or from the loaded field.
  void apply(std::span<const Counted> changes, std::vector<Counted>* flips = nullptr);

  // Visits the members from `from` on while `visit` returns true. It must not use this bag.
  void scan(std::string_view from, absl::FunctionRef<bool(const Counted&)> visit);

  void clear();

 private:
  void apply_to_table(const Counted& change, std::vector<Counted>* flips);

  State& state_;
  GroupedTable table_;
  std::string_view group_;
  std::int64_t members_in_table_ = 0;
  Row list_;
  ByteBuffer merged_;
  ByteBuffer spare_;
};

// Numbers rows in the order of their arrival, and finds a row's number again when it is removed.
class Arrivals {
 public:
  Arrivals(const OperatorContext& context, std::string_view name, bool append_only);

  void load(std::string_view group, RowReader& saved);
  void save(ByteBuffer& out);
  void clear();

  // Passes each number that the change concerns, with its share of the weight. Of equal rows, the
  // oldest goes first.
  void number(const Counted& change, absl::FunctionRef<void(std::int64_t, Weight)> visit);

 private:
  void note(Row row, std::int64_t number, Weight weight);

  std::optional<Bag> by_row_;  // Row, then number. Rows that never go need no finding.
  BagChanges changes_;
  std::int64_t last_number_ = 0;
};

// Appends bytes that sort as the number does, or the other way round.
void append_number_key(ByteBuffer& out, std::int64_t number, bool descending);

}  // namespace millrace
