#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "connectors/database/row_events.h"
#include "connectors/postgres/binding.h"
#include "connectors/postgres/value_decoder.h"

namespace millrace::postgres {

// One value as PostgreSQL sent it.
struct Cell {
  enum class State : std::uint8_t { Null, Text, Unchanged };

  State state = State::Null;
  std::string_view text;
};

using Cells = std::span<const Cell>;

// How a declared column is read.
struct ColumnReader {
  const ColumnSpec* column;
  std::size_t cell;
  ValueDecoder decoder;
};

// Packs the rows of one relation, given a cell for each fetched column. For one thread.
// `table` and `bound` must outlive it.
class RowEncoder : public RowEvents<RowEncoder, Cell, ColumnReader> {
 public:
  RowEncoder(const BoundTable& table, const BoundRelation& bound, const TimeZone& zone);

  bool has_key(Cells cells) const;
  // Requires has_key().
  Slice add_key(EventList& out, Cells cells) const;

 private:
  friend RowEvents;

  static void append_column(ByteBuffer& out, ColumnReader& reader, Cells cells) {
    const Cell& cell = cells[reader.cell];
    if (cell.state != Cell::State::Text) {
      cell.state == Cell::State::Null ? append_null(out) : append_unchanged(out);
    } else if (!reader.decoder.append(out, cell.text)) {
      append_conversion_fault(out, reader.column->name, reader.column->type, cell.text);
    }
  }

  const BoundRelation& bound_;
};

}  // namespace millrace::postgres
