#include "engine/source_rows.h"

#include <fmt/core.h>

#include "engine/dead_letters.h"
#include "engine/image_rows.h"
#include "engine/shard_filter.h"
#include "state/keyed_table.h"

namespace millrace {
namespace {

bool holds_only_values(Row row) {
  for (RowReader reader(row); !reader.done();) {
    if (const FieldView field = reader.next(); field.is_unchanged() || field.is_fault())
      return false;
  }
  return true;
}

class AppendedRows : public SourceRows {
 public:
  using SourceRows::SourceRows;

 private:
  void apply_one(const EventList& list, const Event& event, const TableKey& /*key*/) override {
    const Row row = list.view(event.row);
    if (event.kind == Event::Kind::Insert && !is_foreign(row)) add(row, 1);
  }
};

// Rows in a KeyedTable. While a table is read again, the keys that come are counted, so that the
// rest can be removed at the end.
class StoredRows : public SourceRows {
 public:
  StoredRows(OperatorContext context, const TableSpec& table, Slice Event::*lookup)
      : SourceRows(std::move(context), table, lookup),
        rows_(context_.state, context_.table_name("rows")),
        seen_(context_.state, context_.table_name("seen")) {}

 protected:
  virtual void apply_to_row(const EventList& list, const Event& event, const TableKey& key) = 0;
  // Removes the copies of a stored row beyond `copies`.
  virtual void keep_only(std::string_view key, std::string_view value, Weight copies) = 0;

  KeyedTable rows_;
  KeyedTable seen_;
  bool rereading_ = false;

 private:
  void prefetch(std::span<const TableKey> keys) final { rows_.prefetch(keys); }

  void apply_one(const EventList& list, const Event& event, const TableKey& key) final {
    if (event.kind == Event::Kind::SnapshotBegin) {
      rereading_ = !rows_.known_empty();
    } else if (event.kind == Event::Kind::SnapshotEnd) {
      if (std::exchange(rereading_, false)) remove_unseen();
    } else if (event.kind == Event::Kind::Truncate) {
      remove_unseen();
    } else {
      apply_to_row(list, event, key);
    }
  }

  void remove_unseen() {
    rows_.for_each([&](std::string_view key, std::string_view value) {
      const Weight seen = seen_.count(key);
      if (seen != 0) seen_.erase(key);
      keep_only(key, value, seen);
      emit_if_full();
    });
  }
};

class KeyedRows : public StoredRows {
 public:
  using StoredRows::StoredRows;

  void replay() override {
    rows_.for_each([&](std::string_view /*key*/, Row row) {
      add(row, 1);
      emit_if_full();
    });
  }

  std::size_t held_rows() const override { return holding_ ? rows_.cached_keys() : 0; }

  void release() override {
    if (!std::exchange(holding_, false)) return;
    while (const std::optional<Row> row = rows_.dequeue()) {
      add(*row, 1);
      emit_if_full();
    }
    emit();
  }

 private:
  void apply_to_row(const EventList& list, const Event& event, const TableKey& key) override {
    if (event.kind == Event::Kind::Delete) return remove(key);
    MILLRACE_ASSERT(event.kind == Event::Kind::Upsert);
    const std::string_view old_key = event.extra.size != 0 ? list.view(event.extra) : key.bytes;
    const Row given = list.view(event.row);
    const bool is_plain = holds_only_values(given);
    const Row row = is_plain ? given : fill_unchanged(given, old_key);
    const bool foreign = shard_ != nullptr && !takes(given, row, old_key);
    if (event.extra.size != 0 && old_key != key.bytes) remove(old_key);
    if (foreign) return remove(key);
    if (rereading_) seen_.add(key, 1);
    if (may_hold_ && !holding_ && rows_.known_empty()) {
      rows_.begin_queue();
      holding_ = true;
    }
    rows_.update(key, [&](const TableValue& old) -> TableValue {
      if (old && same_bytes(*old, row)) return old;
      if (holding_) return row;
      if (old) add(*old, -1);
      is_plain ? add_sound(row, 1) : add(row, 1);
      return row;
    });
  }

  void keep_only(std::string_view key, std::string_view /*value*/, Weight copies) override {
    if (copies == 0) remove(key);
  }

  void remove(const TableKey& key) {
    rows_.update(key, [&](const TableValue& old) {
      if (old && !holding_) add(*old, -1);
      return TableValue();
    });
  }

  // `row` is what fill_unchanged() made of `given`.
  bool takes(Row given, Row row, std::string_view old_key) {
    if (row.data() == given.data() || rows_.find(old_key)) return shard_->owns(row);
    if (!shard_->may_have_arrived(given)) return false;
    shard_->report_incomplete_arrival();
    return true;
  }

  Row fill_unchanged(Row row, std::string_view old_key) {
    bool any = false;
    for (RowReader reader(row); !any && !reader.done();) any = reader.next().is_unchanged();
    if (!any) return row;
    const std::optional<Row> old = rows_.find(old_key);
    RowReader reader(row);
    RowReader old_reader(old.value_or(row));
    filled_.clear();
    for (const Field& column : schema_) {
      const FieldView field = reader.next();
      const FieldView old_field = old_reader.next();
      if (!field.is_unchanged()) {
        filled_.append(field.packed());
      } else if (old) {
        filled_.append(old_field.packed());
      } else {
        append_fault(filled_, fmt::format("The log leaves out the unchanged column \"{}\", and the "
                                          "job has not seen this row before.",
                                          column.name));
      }
    }
    return filled_.view();
  }

  bool holding_ = false;
  ByteBuffer filled_;
};

class CountedRows : public StoredRows {
 public:
  using StoredRows::StoredRows;

  void replay() override {
    rows_.for_each([&](Row row, std::string_view count) {
      if (const auto copies = load_raw<Weight>(count.data()); copies > 0) add(row, copies);
      emit_if_full();
    });
  }

 private:
  void apply_to_row(const EventList& /*list*/, const Event& event, const TableKey& row) override {
    MILLRACE_ASSERT(event.kind == Event::Kind::Insert || event.kind == Event::Kind::Retract);
    if (is_foreign(row.bytes)) return;
    if (!rereading_) return count(row, event.kind == Event::Kind::Insert ? 1 : -1);
    const Weight missing = seen_.add(row, 1) - rows_.count(row);
    if (missing > 0) count(row, missing);
  }

  void keep_only(Row row, std::string_view /*value*/, Weight copies) override {
    const Weight excess = rows_.count(row) - copies;
    if (excess != 0) count(row, -excess);
  }

  void count(const TableKey& row, Weight difference) {
    const Weight after = rows_.add(row, difference);
    const Weight shown = std::max<Weight>(after, 0) - std::max<Weight>(after - difference, 0);
    if (shown != 0) add(row.bytes, shown);
  }
};

}  // namespace

SourceRows::SourceRows(OperatorContext context, const TableSpec& table, Slice Event::*lookup)
    : Operator(std::move(context)), schema_(table.schema()), lookup_(lookup) {}

void SourceRows::apply(const EventList& list, std::span<const Event> events) {
  bool any_letters = context_.dead_letters.count() > 0;
  for (std::size_t at = 0; at < events.size(); ++at) {
    if (const auto coming = due_for_prefetch(events, at); !coming.empty()) {
      keys_.clear();
      for (const Event& event : coming) keys_.emplace_back(list.view(event.*lookup_));
      prefetch(keys_);
    }
    const Event& event = events[at];
    if (event.kind == Event::Kind::Undecodable) {
      keep_undecodable(list.view(event.key), list.view(event.row));
      any_letters = true;
      continue;
    }
    if (any_letters && (event.kind == Event::Kind::Upsert || event.kind == Event::Kind::Delete)) {
      context_.dead_letters.clear(letter_name(list.view(event.key)));
    }
    apply_one(list, event, keys_[at % kPrefetchedKeys]);
    // In one batch, a version would cancel against its own removal.
    keeps_history() ? emit() : emit_if_full();
  }
}

bool SourceRows::is_foreign(Row row) const { return shard_ != nullptr && !shard_->owns(row); }

std::string SourceRows::letter_name(std::string_view key) const {
  return context_.table_name("undecodable/").append(key);
}

void SourceRows::keep_undecodable(std::string_view key, Row details) {
  RowReader reader(details);
  const std::string origin = fmt::format("{}, {}", context_.origin, reader.next().bytes());
  const std::string_view reason = reader.next().bytes();
  const Schema content = {{"message", Type::string()}};
  context_.dead_letters.set(letter_name(key),
                            describe_dead_letter(origin, reason, reader.rest(), content));
}

void SourceRows::add(Row row, Weight weight) {
  for (RowReader reader(row); !reader.done();) {
    if (const FieldView field = reader.next(); field.is_fault()) {
      ++rows_given_;
      return context_.dead_letters.adjust(context_.origin, field.bytes(), row, schema_, weight);
    }
  }
  add_sound(row, weight);
}

void SourceRows::add_sound(Row row, Weight weight) {
  ++rows_given_;
  out_.add(row, weight);
}

std::string source_rows_name(const TableSpec& table) {
  return fmt::format("source/{}/{}", table.id, table.name);
}

std::unique_ptr<SourceRows> make_source_rows(OperatorContext context, const TableSpec& table,
                                             RowIdentity identity) {
  switch (identity) {
    case RowIdentity::AppendOnly:
      return std::make_unique<AppendedRows>(std::move(context), table);
    case RowIdentity::Key:
      return std::make_unique<KeyedRows>(std::move(context), table, &Event::key);
    case RowIdentity::Image:
      return make_image_rows(std::move(context), table);
    case RowIdentity::Multiset:
      break;
  }
  return std::make_unique<CountedRows>(std::move(context), table, &Event::row);
}

}  // namespace millrace
