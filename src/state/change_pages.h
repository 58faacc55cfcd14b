#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"
#include "state/store.h"
#include "types/row.h"

// How lists of row changes (see row_changes.h) are stored. A page is pairs of fields in the order
// of their ids: an id, then its list. It is stored under a key prefix and its first id, for which
// NULL stands in the page. Pages may overlap; an id's changes are the sum over all of them.
namespace millrace {

inline void append_first_of_page(ByteBuffer& out, std::string_view changes) {
  append_null(out);
  append_bytes(out, changes);
}

// Visits `writes` in key order as they are stored: a Merge adds a page.
void for_each_stored(const WriteSet& writes, auto&& visit) {
  using Action = WriteSet::Action;
  constexpr std::size_t kPageBytes = 8 << 10;
  std::string page_key;
  ByteBuffer page;
  const auto end_page = [&] {
    if (!page.empty()) visit(Action::Merge, page_key, page.view());
    page.clear();
  };
  writes.for_each_sorted([&](Action action, std::string_view key, std::string_view value) {
    if (action == Action::MergePaged && !page.empty() && page.size() < kPageBytes &&
        leading_bytes(key) == leading_bytes(page_key)) {
      append_bytes(page, key.substr(kKeyPrefixSize));
      return append_bytes(page, value);
    }
    end_page();
    if (action == Action::Put || action == Action::Erase) return visit(action, key, value);
    page_key = key;
    append_first_of_page(page, value);
  });
  end_page();
}

// Appends the sum of two pages that have one key. It is empty if they cancel.
void add_pages(ByteBuffer& out, std::string_view older, std::string_view newer);

// Walks the net changes under one key prefix, in the order of their ids.
class ChangeCursor {
 public:
  // Where a later cursor can start, to give the same ids as this one from here on.
  struct Place {
    std::string page;
    std::string id;
  };

  ChangeCursor(const Store& store, std::string_view prefix, Place from);

  // Moves to the next id whose changes do not cancel, if there is one. Views last until then.
  bool next();
  std::string_view id() const { return id_.bytes; }
  std::string_view changes() const { return changes_; }
  Place place() const;

 private:
  // Compares as its bytes do, but mostly without reading them.
  struct Id {
    Id() = default;
    explicit Id(std::string_view id) : first(word_at(id, 0)), second(word_at(id, 8)), bytes(id) {}
    auto operator<=>(const Id&) const = default;

    std::uint64_t first = 0;
    std::uint64_t second = 0;
    std::string_view bytes;
  };

  struct Page {
    bool advance();

    ByteBuffer bytes;  // Its key's id, then its pairs.
    std::string_view first_id;
    RowReader rest{{}};
    Id id;
    std::string_view changes;
  };

  void open_pages();
  void push(Page* page);
  void take_least();

  Cursor stored_;
  bool more_stored_;
  Id next_stored_id_;
  std::string from_id_;
  std::deque<Page> pages_;
  std::vector<Page*> open_;   // By falling id.
  std::vector<Page*> taken_;  // Those that hold the current id.
  std::vector<Page*> spare_;
  Id id_;
  std::string_view changes_;
  ByteBuffer sum_;
  ByteBuffer next_sum_;
};

}  // namespace millrace
