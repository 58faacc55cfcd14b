#include "connectors/mysql/row_encoder.h"

#include <algorithm>

#include "base/hash.h"
#include "types/row.h"

namespace millrace::mysql {

RowEncoder::RowEncoder(const CapturedTable& table, const Relation& relation,
                       const TimeZone& job_zone)
    : RowEvents(table.layout.facts.id, /*keyed=*/!relation.key.empty(),
                {relation.name.schema, relation.name.schema, relation.name.table}),
      relation_(relation) {
  if (table.options->pattern.merges(relation.name)) {
    key_prefix_ = digest(quote_table(relation.name)).bytes().substr(0, 8);
  }
  for (const Column& column : relation.fetched) {
    inputs_.push_back({ValueReader(column), inputs_.size()});
  }
  const TimeZone server_zone = TimeZone::find(table.server_zone).value_or(TimeZone());
  const ColumnNames names = relation.fetched_names();
  for (const ColumnSpec& declared : table.options->spec->columns) {
    if (const auto input = is_read(declared) ? find_name(declared.name, names) : std::nullopt) {
      const ColumnType& type = inputs_[*input].reader.type();
      declare_read({*input, ValueDecoder::holds_as_it_is(type, declared.type),
                    type.form == ColumnType::Form::Double && declared.type.id == TypeId::Double,
                    ValueDecoder(relation.fetched[*input], declared, server_zone)});
    } else {
      declare_unread(declared, job_zone);
    }
  }
}

bool RowEncoder::read_log(std::span<const LoggedColumn> columns) {
  if (columns.size() != relation_.columns.size() + relation_.hidden_columns) return false;
  for (std::size_t place = 0; place < inputs_.size(); ++place) {
    Input& input = inputs_[place];
    const auto cell = find_name(relation_.fetched[place].name, relation_.columns);
    if (!cell || !input.reader.type().is_logged_as(columns[*cell])) return false;
    input.cell = *cell;
    input.logged = columns[*cell];
  }
  return true;
}

bool RowEncoder::is_whole(std::string_view present_columns) const {
  return std::ranges::all_of(
      inputs_, [&](const Input& input) { return has_bit(present_columns, input.cell); });
}

// The key is the database's own value, so it tells rows apart whatever types the script declares.
Slice RowEncoder::add_key(EventList& out, Cells cells) {
  const std::size_t begin = out.bytes.size();
  out.bytes.append(key_prefix_);
  for (const std::size_t place : relation_.key) {
    Input& input = inputs_[place];
    if (const Cell& cell = cells[input.cell]; !cell) {
      append_null(out.bytes);
    } else if (input.reader.type().form == ColumnType::Form::Integer) {
      append_int64(out.bytes, input.reader.integer(*cell));
    } else {
      append_bytes(out.bytes, input.read(*cell));
    }
  }
  return out.since(begin);
}

bool RowEncoder::take_doubt() {
  bool doubted = false;
  for (Input& input : inputs_) doubted |= input.reader.take_doubt();
  return doubted;
}

}  // namespace millrace::mysql
