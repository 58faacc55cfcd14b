#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "connectors/database/row_events.h"
#include "connectors/mysql/captured_table.h"
#include "connectors/mysql/value_decoder.h"

namespace millrace::mysql {

// How a declared column is read.
struct ColumnReader {
  std::size_t input;
  bool is_plain_integer;
  bool is_plain_double;
  ValueDecoder decoder;
};

// Packs the rows of one relation. For one thread; its arguments must outlive it.
class RowEncoder : public RowEvents<RowEncoder, Cell, ColumnReader> {
 public:
  // It takes the rows of a snapshot, with a cell for each fetched column, until told otherwise.
  RowEncoder(const CapturedTable& table, const Relation& relation, const TimeZone& job_zone);

  // From now on it takes images of the log, with a cell for each of `columns`. False if those are
  // not the relation's.
  [[nodiscard]] bool read_log(std::span<const LoggedColumn> columns);
  bool is_whole(std::string_view present_columns) const;

  Slice add_key(EventList& out, Cells cells);

  // See ValueReader.
  bool take_doubt();

 private:
  friend RowEvents;

  struct Input {
    ValueReader reader;
    std::size_t cell = 0;
    std::optional<LoggedColumn> logged;

    std::string_view read(std::string_view value) {
      return logged ? reader.from_log(*logged, value) : reader.from_snapshot(value);
    }
  };

  void append_column(ByteBuffer& out, ColumnReader& reader, Cells cells) {
    Input& input = inputs_[reader.input];
    if (const Cell& cell = cells[input.cell]; !cell) {
      append_null(out);
    } else if (reader.is_plain_integer) {
      append_int64(out, input.reader.integer(*cell));
    } else if (reader.is_plain_double) {
      append_real(out, ValueReader::real(*cell));
    } else {
      reader.decoder.append(out, input.read(*cell));
    }
  }

  const Relation& relation_;
  std::string key_prefix_;  // Keeps equal keys of merged tables apart.
  std::vector<Input> inputs_;
};

}  // namespace millrace::mysql
