#include "job/delivery/sink_writer.h"

#include <fmt/core.h>

#include "base/hash.h"
#include "base/text.h"
#include "engine/dead_letters.h"
#include "engine/latest_rows.h"
#include "state/key_list.h"
#include "state/state.h"
#include "types/number_text.h"

namespace millrace {
namespace {

class SinkWriter : public Operator {
 public:
  explicit SinkWriter(const SinkWriterSetup& setup)
      : Operator(setup.context),
        sink_(setup.sink),
        outbox_(setup.outbox),
        schema_(setup.planned.table.schema()) {
    const std::vector<ColumnSpec>& columns = setup.planned.table.columns;
    for (std::size_t column = 0; column < columns.size(); ++column) {
      if (columns[column].not_null) required_.push_back(column);
    }
    const Option* enforcer = setup.plan.settings.find("table.exec.sink.not-null-enforcer");
    drop_nulls_ = enforcer != nullptr && equals_ignoring_case(enforcer->value, "drop");
  }

 protected:
  bool admit(Row row, Weight weight) {
    RowReader reader(row);
    std::size_t next_column = 0;
    for (const std::size_t column : required_) {
      reader.skip(column - std::exchange(next_column, column + 1));
      if (!reader.next().is_null()) continue;
      if (drop_nulls_) return false;
      const std::string reason = fmt::format(
          "Column \"{}\" is NOT NULL or part of the key, but the query gives NULL. Filter such "
          "rows "
          "out, or give them a value with COALESCE.",
          schema_[column].name);
      context_.dead_letters.adjust(context_.origin, reason, row, schema_, weight);
      return false;
    }
    return true;
  }

  void add_document(std::string_view id, Row row, Weight weight) {
    outbox_.add_document(context_.state.blind_writes(), id, row, weight);
  }

  Sink& sink_;
  Outbox& outbox_;
  const Schema schema_;

 private:
  std::vector<std::size_t> required_;
  bool drop_nulls_ = false;
};

// Changes that undo each other within a commit are left out, as far as memory allows, so that the
// log does not show the engine's intermediate steps.
class ChangelogWriter : public SinkWriter {
 public:
  explicit ChangelogWriter(const SinkWriterSetup& setup)
      : SinkWriter(setup), append_only_(is_append_only(*setup.planned.input, setup.facts)) {}

 private:
  void process(std::size_t /*input*/, const Batch& batch) override {
    if (!append_only_) return hold(batch);
    for (std::size_t row = 0; row < batch.size(); ++row) {
      if (admit(batch.row(row), batch.weight(row))) write(batch.row(row), batch.weight(row));
    }
  }

  void hold(const Batch& batch) {
    rows_.clear();
    for (std::size_t row = 0; row < batch.size(); ++row) rows_.emplace_back(batch.row(row));
    for (std::size_t row = 0; row < batch.size(); ++row) {
      held_.prefetch(due_for_prefetch(rows_, row));
      if (admit(batch.row(row), batch.weight(row)))
        held_.find_or_add(rows_[row]).number += batch.weight(row);
    }
    if (held_.size_bytes() > context_.state.held_bytes_max()) flush();
  }

  // Removals go first, for readers that apply the log by key.
  void flush() override {
    for (const bool removals : {true, false}) {
      for (const auto* held : held_.entries()) {
        if (removals ? held->number < 0 : held->number > 0) write(held->key(), held->number);
      }
    }
    write_entry();
    held_.clear();
  }

  void write(Row row, Weight weight) {
    entry_.add(row, weight);
    if (entry_.full()) write_entry();
  }

  void write_entry() {
    outbox_.add_changelog(context_.state.blind_writes(), entry_);
    entry_.clear();
  }

  const bool append_only_;
  KeyList<Weight> held_;
  std::vector<TableKey> rows_;
  Batch entry_;
};

// Where several live rows may share an id, the document is the newest of them.
class KeyedWriter : public SinkWriter {
 public:
  explicit KeyedWriter(const SinkWriterSetup& setup)
      : SinkWriter(setup),
        append_only_(is_append_only(*setup.planned.input, setup.facts)),
        unique_(is_unique_key(*setup.planned.input, setup.planned.table.primary_key, setup.facts)),
        latest_(context_, append_only_),
        key_picker_(setup.planned.table.primary_key) {
    for (const std::size_t column : setup.planned.table.primary_key)
      key_schema_.push_back(schema_[column]);
  }

 private:
  void process(std::size_t /*input*/, const Batch& batch) override {
    ids_.clear();
    documents_.clear();
    for (std::size_t row = 0; row < batch.size(); ++row) {
      if (!admit(batch.row(row), batch.weight(row))) continue;
      const std::size_t begin = ids_.size();
      sink_.append_id(batch.row(row), ids_);
      documents_.push_back({row, begin, ids_.size() - begin});
    }
    for (std::size_t at = 0; at < documents_.size(); ++at) {
      if (!unique_ && !append_only_) prefetch(at);
      const std::size_t row = documents_[at].row;
      if (starts_update(batch, at)) {
        outbox_.replace_document(context_.state.blind_writes(), id(at++), batch.row(row),
                                 batch.row(row + 1));
      } else {
        write(id(at), batch.row(row), batch.weight(row));
      }
    }
  }

  void prefetch(std::size_t at) {
    keys_.clear();
    for (const Document& coming : due_for_prefetch(documents_, at))
      keys_.emplace_back(ids_.view(coming.id_offset, coming.id_size));
    if (!keys_.empty()) latest_.prefetch(keys_);
  }

  bool starts_update(const Batch& batch, std::size_t at) const {
    const std::size_t row = documents_[at].row;
    return unique_ && batch.weight(row) == -1 && at + 1 < documents_.size() &&
           documents_[at + 1].row == row + 1 && batch.weight(row + 1) == 1 &&
           same_bytes(id(at), id(at + 1)) && sink_.id_ambiguity(id(at)).empty();
  }

  std::string_view id(std::size_t document) const {
    return ids_.view(documents_[document].id_offset, documents_[document].id_size);
  }

  void write(std::string_view id, Row row, Weight weight) {
    const std::string_view advice = sink_.id_ambiguity(id);
    if (unique_ && advice.empty()) return add_document(id, row, weight);
    MILLRACE_ASSERT(weight > 0 || !append_only_);
    if (append_only_ && advice.empty())
      return outbox_.overwrite_document(context_.state.blind_writes(), id, row);
    shown_.clear();
    const bool hides_rows = latest_.apply(id, row, weight, shown_);
    for (std::size_t at = 0; at < shown_.size(); ++at)
      add_document(id, shown_.row(at), shown_.weight(at));
    if (advice.empty()) return;
    if (weight > 0 && shown_.size() == 2) report_collision(id, shown_.row(0), row, advice);
    if (weight < 0 && !hides_rows) context_.dead_letters.clear(context_.table_name(id));
  }

  void report_collision(std::string_view id, Row hidden, Row shown, std::string_view advice) {
    ByteBuffer hidden_key;
    ByteBuffer shown_key;
    key_picker_.append(hidden, hidden_key);
    key_picker_.append(shown, shown_key);
    if (hidden_key.view() == shown_key.view()) return;
    const std::string reason = fmt::format(
        "The keys {} and {} both give the document id {}, so the second hides the first. {}",
        describe_row(hidden_key.view(), key_schema_), describe_row(shown_key.view(), key_schema_),
        id, advice);
    context_.dead_letters.set(context_.table_name(id),
                              describe_dead_letter(context_.origin, reason, hidden, schema_));
  }

  struct Document {
    std::size_t row;
    std::size_t id_offset;
    std::size_t id_size;
  };

  const bool append_only_;
  const bool unique_;
  LatestRows latest_;
  ColumnPicker key_picker_;
  Schema key_schema_;
  ByteBuffer ids_;
  std::vector<Document> documents_;
  std::vector<TableKey> keys_;
  Batch shown_;
};

// Gives each copy of a row a document of its own. Rows that may be removed again get ids made from
// their content, so that the removal finds the document.
class KeylessWriter : public SinkWriter {
 public:
  explicit KeylessWriter(const SinkWriterSetup& setup)
      : SinkWriter(setup), id_start_(fmt::format("{}-{}-", setup.job_id, setup.planned.table.id)) {
    if (!is_append_only(*setup.planned.input, setup.facts))
      copies_.emplace(context_.state, context_.table_name("copies"));
  }

 private:
  void process(std::size_t /*input*/, const Batch& batch) override {
    for (std::size_t at = 0; at < batch.size(); ++at) {
      const Row row = batch.row(at);
      const Weight weight = batch.weight(at);
      if (!admit(row, weight)) continue;
      id_.clear();
      sink_.append_id(row, id_);
      id_.append(id_start_);
      if (!copies_) {
        for (Weight left = weight; left > 0; --left)
          write(static_cast<std::int64_t>(outbox_.next_sequence()), row, 1);
        continue;
      }
      const Digest content = digest(row);
      id_.append(content.hex() + "-");
      const Weight after = copies_->add(content.bytes(), weight);
      const auto [fewer, more] = std::minmax({after, after - weight});
      for (Weight copy = fewer; copy < more; ++copy) write(copy, row, weight > 0 ? 1 : -1);
    }
  }

  void write(std::int64_t number, Row row, Weight weight) {
    const std::size_t start_size = id_.size();
    format_integer(id_, number);
    add_document(id_.view(), row, weight);
    id_.truncate(start_size);
  }

  const std::string id_start_;
  std::optional<KeyedTable> copies_;
  ByteBuffer id_;
};

}  // namespace

bool shares_ids(const Store& store, std::size_t sink) {
  return LatestRows::hides_rows(store, Outbox::name(sink, "writer"));
}

bool ids_depend_on_order(const Store& store, const PlannedSink& sink,
                         std::span<const TableFacts> facts) {
  if (!is_append_only(*sink.input, facts)) return shares_ids(store, sink.table.id);
  return sink.table.primary_key.empty() ||
         !is_unique_key(*sink.input, sink.table.primary_key, facts);
}

std::unique_ptr<Operator> make_sink_writer(const SinkWriterSetup& setup) {
  if (setup.sink.kind() != SinkKind::Documents) return std::make_unique<ChangelogWriter>(setup);
  if (setup.planned.table.primary_key.empty()) return std::make_unique<KeylessWriter>(setup);
  return std::make_unique<KeyedWriter>(setup);
}

}  // namespace millrace
