#include "state/change_pages.h"

#include <algorithm>

#include "state/row_changes.h"

namespace millrace {
namespace {

// NULL reads as empty, and so sorts before the ids that follow it.
std::string_view next_id(const RowReader& page) { return FieldView(page.rest().data()).bytes(); }

std::string_view id_in(std::string_view key) { return key.substr(kKeyPrefixSize); }

}  // namespace

void add_pages(ByteBuffer& out, std::string_view older, std::string_view newer) {
  RowReader a(older);
  RowReader b(newer);
  while (!a.done() && !b.done()) {
    if (const int order = next_id(a).compare(next_id(b)); order != 0) {
      out.append((order < 0 ? a : b).skip(2));
      continue;
    }
    const std::size_t pair = out.size();
    out.append(a.skip(1));
    b.skip(1);
    const std::size_t sum = begin_field(out);
    add_row_changes(out, a.next().bytes(), b.next().bytes());
    out.size() == sum ? out.truncate(pair) : end_field(out, sum);
  }
  out.append(a.rest());
  out.append(b.rest());
}

bool ChangeCursor::Page::advance() {
  if (rest.done()) return false;
  const FieldView field = rest.next();
  id = Id(field.is_null() ? first_id : field.bytes());
  changes = rest.next().bytes();
  return true;
}

ChangeCursor::ChangeCursor(const Store& store, std::string_view prefix, Place from)
    : stored_(store.scan(prefix, from.page, Store::Reuse::Unlikely)),
      more_stored_(stored_.valid()),
      next_stored_id_(more_stored_ ? id_in(stored_.key()) : ""),
      from_id_(std::move(from.id)) {}

bool ChangeCursor::next() {
  do {
    for (Page* page : taken_) page->advance() ? push(page) : spare_.push_back(page);
    taken_.clear();
    open_pages();
    if (open_.empty()) return false;
    take_least();
  } while (changes_.empty());
  return true;
}

// Until no stored page can hold an id as low as the least open one.
void ChangeCursor::open_pages() {
  while (more_stored_ && (open_.empty() || next_stored_id_ <= open_.back()->id)) {
    if (spare_.empty()) spare_.push_back(&pages_.emplace_back());
    Page& page = *spare_.back();
    page.bytes.clear();
    page.bytes.append(next_stored_id_.bytes);
    page.bytes.append(stored_.value());
    page.first_id = page.bytes.view(0, next_stored_id_.bytes.size());
    page.rest = RowReader(page.bytes.view(next_stored_id_.bytes.size()));
    bool any = page.advance();
    while (any && page.id.bytes < from_id_) any = page.advance();
    if (any) {
      push(&page);
      spare_.pop_back();
    }
    stored_.next();
    more_stored_ = stored_.valid();
    if (more_stored_) next_stored_id_ = Id(id_in(stored_.key()));
  }
}

void ChangeCursor::push(Page* page) {
  // A page often holds several ids in a row.
  const auto place = open_.empty() || page->id <= open_.back()->id
                         ? open_.end()
                         : std::ranges::partition_point(
                               open_, [&](const auto& other) { return other->id >= page->id; });
  open_.insert(place, page);
}

void ChangeCursor::take_least() {
  id_ = open_.back()->id;
  changes_ = open_.back()->changes;
  while (true) {
    taken_.push_back(open_.back());
    open_.pop_back();
    if (open_.empty() || open_.back()->id != id_) return;
    next_sum_.clear();
    add_row_changes(next_sum_, changes_, open_.back()->changes);
    std::swap(sum_, next_sum_);
    changes_ = sum_.view();
  }
}

ChangeCursor::Place ChangeCursor::place() const {
  std::string_view page = id();
  for (const auto* pages : {&open_, &taken_}) {
    for (const Page* open : *pages) page = std::min(page, open->first_id);
  }
  return {std::string(page), std::string(id())};
}

}  // namespace millrace
