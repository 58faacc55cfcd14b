#include "connectors/postgres/row_encoder.h"

#include <algorithm>

#include "types/row.h"

namespace millrace::postgres {

RowEncoder::RowEncoder(const BoundTable& table, const BoundRelation& bound, const TimeZone& zone)
    : RowEvents(
          table.facts.id, /*keyed=*/!bound.key.empty(),
          {table.options->server.database, bound.relation.name.schema, bound.relation.name.table}),
      bound_(bound) {
  for (std::size_t place = 0; place < bound.cells.size(); ++place) {
    const ColumnSpec& column = table.options->spec->columns[place];
    if (const std::optional<std::size_t> cell = bound.cells[place]) {
      declare_read({&column, *cell, ValueDecoder(bound.fetched[*cell].type, column.type, zone)});
    } else {
      declare_unread(column, zone);
    }
  }
}

bool RowEncoder::has_key(Cells cells) const {
  return std::ranges::all_of(
      bound_.key, [&](std::size_t cell) { return cells[cell].state == Cell::State::Text; });
}

// The key is the database's own text, so it tells rows apart whatever types the script declares.
Slice RowEncoder::add_key(EventList& out, Cells cells) const {
  const std::size_t begin = out.bytes.size();
  if (bound_.merged) {
    append_null(out.bytes);  // No key of a table that is not merged starts so.
    append_int64(out.bytes, bound_.relation.oid);
  }
  for (const std::size_t cell : bound_.key) append_bytes(out.bytes, cells[cell].text);
  return out.since(begin);
}

}  // namespace millrace::postgres
