#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/hash.h"
#include "engine/operator.h"
#include "state/grouped_table.h"

namespace millrace {

// One input of a join: its rows by join key, each with its copies and matches.
//
// Within a key, rows are filed under a hash of the columns that tell them apart, so an update
// rewrites one entry in place. An entry is a list, mostly of one row: nothing depends on those
// columns, or their hash, being unique.
class JoinSide {
 public:
  struct Counts {
    Weight copies = 0;
    Weight matches = 0;
  };
  using Place = std::uint64_t;

  // Without `identity`, it takes the whole row to tell rows apart.
  JoinSide(const OperatorContext& context, std::string_view name,
           const std::optional<std::vector<std::size_t>>& identity)
      : rows_(context.state, context.table_name(name)) {
    if (identity) identity_.emplace(*identity);
    if (identity && identity->size() == 1) lone_identity_ = identity->front();
  }

  Place place_of(Row row) {
    if (!identity_) return hash64(row);
    if (lone_identity_) return hash64(field_at(row, *lone_identity_).packed());
    scratch_.clear();
    identity_->append(row, scratch_);
    return hash64(scratch_.view());
  }

  // Without `places`, for scans.
  void prefetch(std::span<const TableKey> keys, std::span<const Place> places = {}) {
    members_.clear();
    for (const Place& place : places) members_.push_back(bytes_of(place));
    rows_.prefetch(keys, members_);
  }

  // `changes` calls change() for rows of this entry.
  void update(const TableKey& key, const Place& place, auto&& changes) {
    rows_.update(key, bytes_of(place), [&](const TableValue& old) {
      entry_ = old.value_or("");
      changes();
      return entry_.empty() ? TableValue() : entry_;
    });
  }

  // Adds to the row's copies, and replaces its matches.
  void change(Row row, Counts counts) {
    scratch_.clear();
    for (RowReader reader(entry_); !reader.done();) {
      const Row stored = reader.skip(3);
      RowReader fields(stored);
      if (const auto [old_counts, old_row] = read(fields); same_bytes(old_row, row)) {
        counts.copies += old_counts.copies;
      } else {
        scratch_.append(stored);
      }
    }
    MILLRACE_ASSERT(counts.copies >= 0);
    if (counts.copies > 0) {
      append_int64(scratch_, counts.copies);
      append_int64(scratch_, counts.matches);
      append_bytes(scratch_, row);
    }
    std::swap(scratch_, changed_);
    entry_ = changed_.view();
  }

  // Gives `visit` the rows of the entries past `after`, for as long as `wants_more` says so.
  // Returns the last entry that it read, unless it came to the end.
  std::optional<Place> scan(const TableKey& key, const std::optional<Place>& after, auto&& visit,
                            auto&& wants_more) {
    resume_.clear();
    if (after) resume_.assign(bytes_of(*after)).push_back('\0');
    std::optional<Place> last;
    rows_.scan(key, resume_, [&](std::string_view member, std::string_view entry) {
      const auto place = load_raw<Place>(member.data());
      for (RowReader reader(entry); !reader.done();) {
        const auto [counts, row] = read(reader);
        visit(place, row, counts);
      }
      if (!wants_more()) last = place;
      return !last;
    });
    return last;
  }

 private:
  static std::string_view bytes_of(const Place& place) {
    return {reinterpret_cast<const char*>(&place), sizeof place};
  }
  static std::pair<Counts, Row> read(RowReader& reader) {
    const Counts counts{reader.next().int64(), reader.next().int64()};
    return {counts, reader.next().bytes()};
  }

  GroupedTable rows_;
  std::optional<ColumnPicker> identity_;
  std::optional<std::size_t> lone_identity_;  // Saves a copy.
  std::vector<std::string_view> members_;
  std::string_view entry_;
  ByteBuffer changed_;
  ByteBuffer scratch_;
  std::string resume_;
};

}  // namespace millrace
