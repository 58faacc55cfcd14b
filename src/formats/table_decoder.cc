#include "formats/table_decoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "engine/row_image.h"
#include "state/prefetch.h"

namespace millrace {
namespace {

using Op = Changes::Op;
constexpr Changes::RowId kNoRow = Changes::kNoRow;

bool is_missing(std::string_view cell) { return cell.empty() || FieldView(cell.data()).is_null(); }

bool is_unchanged(std::string_view cell) {
  return !cell.empty() && FieldView(cell.data()).is_unchanged();
}

// Another core read a list's memory last, and a store must wait until that one gives it up.
void prefetch_room(const EventList& list) {
  prefetch_for_writing(list.bytes.view().end(), 1024);
  prefetch_for_writing(list.events.data() + list.events.size(), 1024);
}

bool uses_metadata(const TableSpec& table) {
  return std::ranges::any_of(table.columns, [](const ColumnSpec& column) {
    return column.used && !column.metadata_key.empty();
  });
}

bool wants_images(const TableFormat& format) {
  return format.has_message_keys && format.value->is_replayed();
}

RowIdentity choose_identity(const TableSpec& table, const TableFormat& format) {
  if (format.upsert) return RowIdentity::Key;
  if (!format.value->is_changelog()) return RowIdentity::AppendOnly;
  if (!table.primary_key.empty()) return RowIdentity::Key;
  // A removal has metadata of its own, so the row that it removes must be looked up.
  return wants_images(format) || uses_metadata(table) ? RowIdentity::Image : RowIdentity::Multiset;
}

constexpr std::string_view kLogWholeRows =
    "have the database log whole old rows (in PostgreSQL: ALTER TABLE ... REPLICA IDENTITY FULL).";

BadMessage missing_before(Op op) {
  return {fmt::format("The {} does not say which row it changes: \"before\" is null.",
                      op == Op::Update ? "update" : "delete"),
          fmt::format("Declare the table's PRIMARY KEY, or {}", kLogWholeRows), true};
}

BadMessage missing_old_key(const TableSpec& table) {
  std::vector<std::string> names;
  for (const std::size_t column : table.primary_key) names.push_back(table.columns[column].name);
  return {fmt::format("The delete does not say which row it changes: \"before\" lacks the primary "
                      "key ({}).",
                      join(names, ", ")),
          fmt::format("Declare the key as the database has and spells it, or {}", kLogWholeRows),
          true};
}

}  // namespace

TableDecoder::TableDecoder(const TableSpec& table, TableFormat format, const TimeZone& zone)
    : table_(table),
      format_(std::move(format)),
      zone_(zone),
      identity_(choose_identity(table, format_)),
      columns_(table.columns.size()),
      changes_(table.columns.size()),
      key_(table.columns.size()),
      tally_(std::make_shared<FailureTally>()) {
  DecoderSpec spec{.fields = format_.value_fields(table)};
  if (identity_ == RowIdentity::Key) spec.before = DecoderSpec::Before::Key;
  if (identity_ == RowIdentity::Image && wants_images(format_))
    spec.before = DecoderSpec::Before::Image;
  for (FieldSpec& field : spec.fields) {
    if (field.used) columns_[field.cell] = From::Value;
    // Rows that the used columns cannot tell apart may differ in metadata.
    if (identity_ == RowIdentity::Image && uses_metadata(table)) field.used = true;
  }
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    if (!table.columns[column].metadata_key.empty()) bind_metadata(column, spec);
  }
  value_decoder_ = format_.value->make_decoder(spec);
  bind_key();
}

TableDecoder::TableDecoder(const TableDecoder& other)
    : TableDecoder(other.table_, other.format_, other.zone_) {
  tally_ = other.tally_;
}

void TableDecoder::bind_metadata(std::size_t column, DecoderSpec& spec) {
  const ColumnSpec& declared = table_.columns[column];
  const std::string& key = declared.metadata_key;
  Schema of_value = format_.value->metadata();
  for (Field& field : of_value) field.name.insert(0, format_.value_metadata_prefix);
  if (declared.used) columns_[column] = From::Metadata;

  if (auto found = MetadataBinding::find(format_.metadata, key, declared, column, zone_)) {
    if (declared.used) transport_metadata_.push_back(*found);
  } else if ((found = MetadataBinding::find(of_value, key, declared, column, zone_))) {
    if (declared.used) spec.metadata.push_back(*found);
  } else {
    std::vector<std::string> names;
    for (const Field& field : format_.metadata) names.push_back(field.name);
    for (const Field& field : of_value) names.push_back(field.name);
    const std::string hint = suggest(key, names);
    throw script_error(declared.location,
                       fmt::format("Table \"{}\" has no metadata '{}'.", table_.name, key),
                       hint.empty() ? fmt::format("It has: {}.", join(names, ", ")) : hint);
  }
}

void TableDecoder::bind_key() {
  DecoderSpec spec;
  if (format_.key) {
    spec.fields = format_.key_fields(table_);
    key_decoder_ = format_.key->make_decoder(spec);
  } else if (format_.has_message_keys && identity_ == RowIdentity::Key) {
    // Read only for a delete that does not name its row.
    for (const std::size_t column : table_.primary_key) {
      spec.fields.push_back(field_of(table_, column));
    }
    key_decoder_ = format_.value->make_key_decoder(spec);
  }
  for (const FieldSpec& field : spec.fields) {
    if (!field.used) continue;
    From& from = columns_[field.cell];
    from = from == From::Value && !format_.upsert ? From::ValueOrKey : From::Key;
  }
}

std::optional<std::vector<std::size_t>> TableDecoder::unique_key() const {
  if (identity_ != RowIdentity::Key) return std::nullopt;
  return table_.primary_key;
}

bool TableDecoder::needs_metadata(std::size_t index) const {
  return std::ranges::find(transport_metadata_, index, &MetadataBinding::index) !=
         transport_metadata_.end();
}

void TableDecoder::decode(const Message& message, const Origin& origin, EventList& out) {
  if (message.compacted && !make_up_for_compaction(message, out))
    report_unfit_for_compaction(origin);
  const std::size_t event_count = out.events.size();
  prefetch_room(out);
  const bool lenient = format_.value->ignores_parse_errors();
  try {
    read_message(message);
    if (!changes_.list.empty()) note_table(origin);
    const bool flawed = changes_.first_problem() != nullptr;
    const std::optional<Error> failure =
        flawed && !lenient ? place_faults(message, origin) : std::nullopt;
    for (const Changes::Change& change : changes_.list) emit(change, message, out);
    if (flawed && lenient) tolerate(*changes_.first_problem(), origin, "Using NULL for a field of");
    if (failure) return tally_->note_failure(*failure);
    if (!changes_.list.empty()) tally_->note_success();
  } catch (const BadMessage& problem) {
    out.events.resize(event_count);
    emit_loss(message, out);
    if (lenient) return tolerate(problem, origin, "Skipping");
    if (problem.stops) throw unreadable(origin, problem);
    emit_undecodable(message, origin, problem, out);
    tally_->note_failure(unreadable(origin, problem));
  } catch (...) {
    out.events.resize(event_count);
    throw;
  }
}

inline void TableDecoder::note_table(const Origin& origin) {
  logged_tables_.add(changes_.table);
  if (changes_.list.front().op != Op::Truncate) return;
  const std::string place = origin.describe();
  logged_tables_.allow_truncate(place);
  if (truncated_at_.empty()) truncated_at_ = place;
}

void TableDecoder::merge_tables_into(LoggedTables& earlier) {
  // The second table came after any truncate, or decode() would have thrown.
  earlier.add(logged_tables_.first);
  if (!truncated_at_.empty()) earlier.allow_truncate(std::exchange(truncated_at_, {}));
  earlier.add(logged_tables_.second);
}

std::string_view TableDecoder::table_of(std::string_view value) {
  changes_.clear();
  try {
    value_decoder_->decode(isolate(value, padding_), changes_);
  } catch (const BadMessage&) {
    return {};
  }
  return changes_.list.empty() ? std::string_view() : changes_.table;
}

std::string_view TableDecoder::image_key(const Message& message) const {
  const bool has_key = wants_images(format_) && message.key && !message.key->empty();
  return has_key ? format_.value->stable_key(*message.key) : std::string_view();
}

void TableDecoder::read_message(const Message& message) {
  changes_.clear();
  key_.list.clear();
  if (message.value) {
    if (message.value->size() > kMessageBytesMax) {
      throw BadMessage{fmt::format("It exceeds the limit of {} MiB.", kMessageBytesMax >> 20)};
    }
    value_decoder_->decode(message.padded ? *message.value : isolate(*message.value, padding_),
                           changes_);
  } else if (format_.upsert) {
    changes_.list.push_back({.op = Op::Delete});
  } else if (format_.value->reads_tombstones()) {
    changes_.list.push_back({.after = changes_.add_row()});
  }
  if (changes_.list.empty()) return;
  if (format_.key) read_key(message);
  for (const MetadataBinding& column : transport_metadata_) {
    const std::size_t begin = changes_.bytes.size();
    column.append(changes_.bytes, message.metadata[column.index()]);
    changes_.set(Changes::kMetadata, column.cell(), begin);
  }
}

void TableDecoder::read_key(const Message& message) {
  if (!message.key) return;
  key_.clear();
  try {
    key_decoder_->decode(isolate(*message.key, padding_), key_);
  } catch (const BadMessage& problem) {
    key_.list.clear();
    key_.bad_row = problem;
  }
  const BadMessage* problem = key_.first_problem();
  if (problem && !(format_.key && format_.key->ignores_parse_errors())) {
    throw BadMessage{"Its key is at fault. " + problem->cause, problem->fix};
  }
}

void TableDecoder::emit(const Changes::Change& change, const Message& message, EventList& out) {
  if (change.op == Op::Truncate) {
    out.events.push_back(
        {.kind = Event::Kind::Truncate, .table = static_cast<std::uint32_t>(table_.id)});
    return;
  }
  if (change.op != Op::Delete && change.after == kNoRow) {
    throw BadMessage{"It inserts or updates a row, but does not hold the new row."};
  }
  if (identity_ == RowIdentity::Key) return emit_keyed(change, message, out);

  if (change.op != Op::Insert) {
    if (change.before == kNoRow) throw missing_before(change.op);
    emit_row(Event::Kind::Retract, change, message, out);
  }
  if (change.op != Op::Delete) {
    if (identity_ != RowIdentity::AppendOnly) fill_unchanged(change);
    emit_row(Event::Kind::Insert, change, message, out);
  }
}

void TableDecoder::emit_row(Event::Kind kind, const Changes::Change& change, const Message& message,
                            EventList& out) {
  const RowId row = kind == Event::Kind::Insert ? change.after : change.before;
  Event& event = out.events.emplace_back();
  event.kind = kind;
  event.table = static_cast<std::uint32_t>(table_.id);
  event.row = append_row(row, out);
  if (identity_ == RowIdentity::Image) {
    std::string_view key = image_key(message);
    ImageUse use = change.op == Op::Update ? ImageUse::Update : ImageUse::Delete;
    if (kind == Event::Kind::Insert) use = ImageUse::Add;
    if (key.empty()) {
      use = ImageUse::Count;
      physical_.clear();
      for (std::size_t column = 0; column < columns_.size(); ++column) {
        const std::string_view field = changes_.get(row, column);
        field.empty() ? append_null(physical_) : physical_.append(field);
      }
      key = physical_.view();
    }
    event.key = out.add(digest(key).bytes());
    const std::size_t begin = out.bytes.size();
    out.bytes.push_back(static_cast<char>(use));
    if (use != ImageUse::Count) out.bytes.append(changes_.get(row, changes_.image_cell()));
    event.extra = out.since(begin);
  }
}

void TableDecoder::emit_keyed(const Changes::Change& change, const Message& message,
                              EventList& out) {
  // Built in place, since copying fields that were just written stalls. A failure removes it.
  Event& event = out.events.emplace_back();
  event.kind = Event::Kind::Upsert;
  event.table = static_cast<std::uint32_t>(table_.id);
  if (change.op == Op::Delete) {
    event.key = append_key(change.before, out);
    if (event.key.size == 0 && key_decoder_ && !format_.key) {
      read_key(message);
      event.key = append_key(change.before, out);
    }
    if (event.key.size == 0)
      throw format_.upsert ? null_key(change.before) : missing_old_key(table_);
    event.kind = Event::Kind::Delete;
  } else {
    event.key = append_key(change.after, out);
    if (event.key.size == 0) throw null_key(change.after);
    event.row = append_row(change.after, out);
    if (change.op == Op::Update && change.before != kNoRow) {
      const Slice old_key = append_key(change.before, out);
      if (out.view(old_key) != out.view(event.key)) event.extra = old_key;
    }
  }
}

// Without a key there is no stored row to supply what the log left out.
void TableDecoder::fill_unchanged(const Changes::Change& change) {
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    if (!is_unchanged(changes_.get(change.after, column))) continue;
    if (change.before != kNoRow) changes_.copy(change.before, change.after, column);
    if (is_unchanged(changes_.get(change.after, column))) {
      throw BadMessage{
          fmt::format("The field \"{}\" holds Debezium's placeholder for an unchanged value.",
                      table_.columns[column].name),
          "Declare the table's PRIMARY KEY, so that the stored row can supply the value.", true};
    }
  }
}

inline std::string_view TableDecoder::cell(RowId row, std::size_t column) const {
  const From from = columns_[column];
  if (from == From::Nowhere) return {};
  if (from == From::Metadata) return changes_.get(Changes::kMetadata, column);
  const std::string_view value =
      row == kNoRow || from == From::Key ? std::string_view() : changes_.get(row, column);
  if (from == From::Value || !is_missing(value) || key_.list.empty()) return value;
  return key_.get(key_.list.front().after, column);
}

Slice TableDecoder::append_row(RowId row, EventList& out) const {
  const std::size_t begin = out.bytes.size();
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    const std::string_view field = cell(row, column);
    field.empty() ? append_null(out.bytes) : out.bytes.append(field);
  }
  return out.since(begin);
}

Slice TableDecoder::append_key(RowId row, EventList& out) const {
  const std::size_t begin = out.bytes.size();
  for (const std::size_t column : table_.primary_key) {
    const std::string_view field = cell(row, column);
    if (is_missing(field) || is_unchanged(field)) return {};
    out.bytes.append(field);
  }
  return out.since(begin);
}

BadMessage TableDecoder::null_key(RowId row) const {
  const auto column = std::ranges::find_if(table_.primary_key, [&](std::size_t index) {
    return is_missing(cell(row, index)) || is_unchanged(cell(row, index));
  });
  return {fmt::format("The field \"{}\" is null or missing{}, but is part of the primary key.",
                      table_.columns[*column].name, format_.upsert ? " in the message's key" : ""),
          "Check the column's name, including its letter case, and the PRIMARY KEY."};
}

}  // namespace millrace
