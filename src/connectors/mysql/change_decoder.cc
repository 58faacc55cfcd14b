#include "connectors/mysql/change_decoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/database/reading.h"
#include "types/binary_text.h"

namespace millrace::mysql {
namespace {

using RowKind = RowsEvent::Kind;
using StatementKind = Statement::Kind;

// A table gets a new id each time the server opens it.
constexpr std::size_t kMappedMax = 10'000;

// Errs towards yes: servers may ignore case, and a statement is in its client's character set.
bool may_mean(const TableName& written, const TableName& name) {
  const auto may_equal = [](const std::string& a, const std::string& b) {
    return equals_ignoring_case(a, b) || (!is_valid_utf8(a) && count_code_points(b) < b.size());
  };
  return may_equal(written.schema, name.schema) &&
         (written.table.empty() || may_equal(written.table, name.table));
}

}  // namespace

ChangeDecoder::ChangeDecoder(Memory& memory, TimeZone job_zone, bool has_checksums, EventList& out,
                             std::function<void()> hand_over)
    : memory_(memory),
      job_zone_(std::move(job_zone)),
      out_(out),
      hand_over_(std::move(hand_over)),
      parser_(memory.log, *this, has_checksums),
      touched_by_(memory.tables.size()) {}

void ChangeDecoder::describe(std::string_view table_map) {
  // Only between transactions, since a statement describes all its tables before its first row.
  if (std::exchange(mapped_for_, parser_.transactions()) != parser_.transactions() &&
      mapped_.size() > kMappedMax) {
    mapped_.clear();
  }
  Mapped& known = mapped_[table_id_of(table_map)];
  if (known.description == table_map) return;
  Mapped mapped{std::string(table_map), parse_table_name(table_map)};
  for (CapturedTable& table : memory_.tables) {
    for (const Relation& relation : table.layout.relations) {
      // A server that ignores case logs names in lower case, however its catalog spells them.
      if (memory_.folds_names ? !may_mean(mapped.name, relation.name)
                              : relation.name != mapped.name)
        continue;
      mapped.targets.push_back({&table, RowEncoder(table, relation, job_zone_)});
    }
    for (const Ancestor& ancestor : table.layout.ancestors) {
      if (may_mean(ancestor.name, mapped.name)) mapped.descendants.push_back({&table, &ancestor});
    }
  }
  if (!mapped.targets.empty() || !mapped.descendants.empty())
    mapped.columns = parse_columns(table_map);
  for (Target& target : mapped.targets) target.fits = target.encoder.read_log(mapped.columns);
  known = std::move(mapped);
}

bool ChangeDecoder::follows(std::uint64_t table_id) const {
  const auto found = mapped_.find(table_id);
  return found != mapped_.end() && !found->second.columns.empty();
}

// Whether the present transaction is one that the table must take.
bool ChangeDecoder::is_live(const CapturedTable& table) {
  if (parser_.time_ms() < memory_.skip_before_ms) return false;
  memory_.skip_before_ms = 0;
  if ((!table.broken.empty() || !table.outdated.empty()) && table.options->is_reloadable())
    return false;
  const LogPosition& from = table.loaded_from;
  return from.place.file.empty() ? !from.gtids.contains(parser_.gtid())
                                 : !from.place.reaches(memory_.log.position.place);
}

// Whether the layout may already show what the present transaction does.
bool ChangeDecoder::is_in_layout(const CapturedTable& table) const {
  return table.layout_is_ahead && table.defined_at.reaches(memory_.log.position.place);
}

void ChangeDecoder::mark(std::string& flag, const std::string& reason) {
  if (!flag.empty()) return;
  flag = reason;
  has_news_ = true;
}

void ChangeDecoder::on_rows(const RowsEvent& rows) {
  Mapped& mapped = mapped_.at(rows.table_id);
  if (rows.column_count != mapped.columns.size()) throw_malformed();
  first_image_.resize(mapped.columns.size());
  second_image_.resize(mapped.columns.size());
  for (Target& target : mapped.targets) {
    if (is_live(*target.table)) read_rows(mapped, target, rows);
  }
  for (const auto& [table, ancestor] : mapped.descendants) {
    if (!table->lost_rows && is_live(*table) && may_cascade(mapped, *ancestor, rows))
      note_cascade(*table, *ancestor);
  }
}

void ChangeDecoder::note_cascade(CapturedTable& table, const Ancestor& ancestor) {
  table.lost_rows |= table.mirrors_rows() || table.options->append_only;
  table.outdated.clear();  // This is the graver reason.
  mark(table.outdated, fmt::format("a change of {} may have cascaded through {}",
                                   ancestor.name.to_string(), ancestor.constraint));
}

void ChangeDecoder::read_rows(const Mapped& mapped, Target& target, const RowsEvent& rows) {
  CapturedTable& table = *target.table;
  const bool keyed = table.layout.facts.identity == RowIdentity::Key;
  const char* obstacle = nullptr;
  if (!target.fits) {
    obstacle = "with other columns than the job knows";
  } else if (rows.kind == RowKind::PartialUpdate) {
    obstacle = "with a part of a JSON value (binlog_row_value_options)";
  } else if (!target.encoder.is_whole(rows.first_columns) ||
             !target.encoder.is_whole(rows.second_columns)) {
    obstacle = "with a part of the row (binlog_row_image)";
  }
  if (obstacle) {
    table.lost_rows = true;
    return mark(table.broken,
                fmt::format("the log has a change of {} {}", mapped.name.to_string(), obstacle));
  }
  table.is_empty = false;
  table.read_by_later_layout |= is_in_layout(table);
  touched_by_[&table - memory_.tables.data()] = parser_.transactions() + 1;
  for (ByteReader in(rows.images); !in.done();) {
    split_image(in, mapped.columns, rows.first_columns, first_image_);
    if (rows.kind == RowKind::Update)
      split_image(in, mapped.columns, rows.second_columns, second_image_);
    keyed ? add_keyed(target, rows.kind) : add_images(target, rows.kind);
    if (out_.full()) hand_over_();
  }
  if (target.encoder.take_doubt()) {
    mark(table.outdated,
         "the log uses a label of an ENUM or SET that the catalog may not show whole");
  }
}

void ChangeDecoder::add_keyed(Target& target, RowKind kind) {
  RowEncoder& encoder = target.encoder;
  if (kind == RowKind::Insert)
    return encoder.add_new_row(out_, first_image_, "+I", parser_.time_ms());
  if (kind == RowKind::Delete) {
    return out_.events.push_back(
        {.kind = Event::Kind::Delete,
         .table = static_cast<std::uint32_t>(target.table->layout.facts.id),
         .key = encoder.add_key(out_, first_image_)});
  }
  encoder.add_new_row(out_, second_image_, "+U", parser_.time_ms());
  note_old_key(out_, encoder.add_key(out_, first_image_));
}

void ChangeDecoder::add_images(Target& target, RowKind kind) {
  RowEncoder& encoder = target.encoder;
  if (kind == RowKind::Insert)
    return encoder.add_new_row(out_, first_image_, "+I", parser_.time_ms());
  encoder.add_row(out_,
                  target.table->options->append_only ? Event::Kind::Insert : Event::Kind::Retract,
                  first_image_, kind == RowKind::Update ? "-U" : "-D", parser_.time_ms());
  if (kind == RowKind::Update) encoder.add_new_row(out_, second_image_, "+U", parser_.time_ms());
}

bool ChangeDecoder::may_cascade(const Mapped& mapped, const Ancestor& ancestor,
                                const RowsEvent& rows) {
  if (rows.kind == RowKind::Insert || !rows.checks_foreign_keys) return false;
  if (rows.logs_cascades && memory_.logs_cascades) return false;
  if (rows.kind == RowKind::Delete) return ancestor.deletes_spread;
  for (const std::string& name : ancestor.updates_spread_from) {
    const std::optional<std::size_t> cell = find_name(name, ancestor.columns);
    if (!cell || ancestor.columns.size() != mapped.columns.size() || rows.kind != RowKind::Update)
      return true;
    for (ByteReader in(rows.images); !in.done();) {
      split_image(in, mapped.columns, rows.first_columns, first_image_);
      split_image(in, mapped.columns, rows.second_columns, second_image_);
      if (has_bit(rows.second_columns, *cell) && first_image_[*cell] != second_image_[*cell])
        return true;
    }
  }
  return false;
}

void ChangeDecoder::on_statement(const Statement& statement) {
  for (CapturedTable& table : memory_.tables) {
    if (!is_live(table)) continue;
    for (const TableName& name : statement.tables) apply(table, statement, name);
  }
}

void ChangeDecoder::apply(CapturedTable& table, const Statement& statement, const TableName& name) {
  bool is_known = false;
  for (Relation& relation : table.layout.relations) {
    if (!may_mean(name, relation.name)) continue;
    is_known = true;
    apply_to_relation(table, relation, statement);
  }
  for (Ancestor& ancestor : table.layout.ancestors) {
    if (may_mean(name, ancestor.name)) apply_to_ancestor(table, ancestor, statement);
  }
  const bool creates =
      statement.kind == StatementKind::Create || statement.kind == StatementKind::CreateIfMissing;
  if (creates && !is_known && table.would_read(name)) {
    mark(table.broken, fmt::format("the table {} has appeared", name.to_string()));
  }
}

void ChangeDecoder::apply_to_relation(CapturedTable& table, Relation& relation,
                                      const Statement& statement) {
  const bool is_certain = statement.tables.front() == relation.name;
  if (statement.kind == StatementKind::Write) {
    table.lost_rows = true;
    return mark(
        table.broken,
        fmt::format("the log has a change of {} as a statement, without its rows (binlog_format)",
                    relation.name.to_string()));
  }
  if (statement.kind == StatementKind::Truncate && table.options->append_only) return;
  if (statement.kind == StatementKind::Truncate && is_certain &&
      table.layout.relations.size() == 1) {
    return out_.events.push_back({.kind = Event::Kind::Truncate,
                                  .table = static_cast<std::uint32_t>(table.layout.facts.id)});
  }
  if (!is_in_layout(table) && statement.kind == StatementKind::CreateIfMissing) return;
  if (!is_in_layout(table) && statement.kind == StatementKind::EditColumns && is_certain) {
    ColumnNames in_use = relation.deciding_names();
    for (const ColumnSpec& declared : table.options->spec->columns) {
      if (is_read(declared)) in_use.push_back(declared.name);
    }
    if (auto columns = edit_columns(relation.columns, statement.edits, in_use)) {
      relation.columns = std::move(*columns);
      has_news_ = true;
      return forget_layouts();
    }
  }
  const bool keeps_rows = statement.kind == StatementKind::CreateIfMissing ||
                          (statement.kind == StatementKind::EditColumns && statement.edits.empty());
  const bool was_misread = is_in_layout(table) && table.read_by_later_layout;
  table.lost_rows |= !keeps_rows && (table.mirrors_rows() || was_misread);
  mark(table.broken, fmt::format("a statement has changed {}", relation.name.to_string()));
}

void ChangeDecoder::apply_to_ancestor(CapturedTable& table, Ancestor& ancestor,
                                      const Statement& statement) {
  if (statement.kind == StatementKind::Truncate ||
      statement.kind == StatementKind::CreateIfMissing || statement.only_inserts)
    return;
  if (!is_in_layout(table) && statement.kind == StatementKind::EditColumns) {
    if (auto columns =
            edit_columns(ancestor.columns, statement.edits, ancestor.updates_spread_from)) {
      ancestor.columns = std::move(*columns);
      has_news_ = true;
      return;
    }
  }
  if (statement.kind == StatementKind::Write) return note_cascade(table, ancestor);
  // No row has changed, but a table that is not read again must still learn the new definition.
  mark(table.options->is_reloadable() ? table.outdated : table.broken,
       fmt::format("a statement has changed {}, which {} refers to", ancestor.name.to_string(),
                   ancestor.constraint));
}

void ChangeDecoder::on_partial_rollback() {
  for (std::size_t place = 0; place < touched_by_.size(); ++place) {
    if (touched_by_[place] != parser_.transactions() + 1) continue;
    memory_.tables[place].lost_rows = true;
    mark(memory_.tables[place].broken, "the log has changes that were then rolled back");
  }
}

void ChangeDecoder::on_gap(const std::string& reason) {
  for (CapturedTable& table : memory_.tables) {
    if (!is_live(table)) continue;
    table.lost_rows = true;
    mark(table.broken, reason);
  }
}

}  // namespace millrace::mysql
