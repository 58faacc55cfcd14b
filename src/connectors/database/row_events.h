#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "connectors/database/metadata.h"
#include "engine/event.h"
#include "types/row.h"

namespace millrace {

// Turns the rows of one relation into events: the part of a row encoder that is the same for every
// database. A row comes as cells, and a `ColumnReader` says how to read one declared column from
// them. `Encoder` derives from this, declares the table's columns in order, and has
//   void append_column(ByteBuffer&, ColumnReader&, Cells);
//   Slice add_key(EventList&, Cells);
template <typename Encoder, typename Cell, typename ColumnReader>
class RowEvents {
 public:
  using Cells = std::span<const Cell>;

  // An Upsert, or an Insert if the table has no key.
  void add_new_row(EventList& out, Cells cells, std::string_view row_kind = "+I",
                   std::int64_t commit_time_ms = 0) {
    add_row(out, keyed_ ? Event::Kind::Upsert : Event::Kind::Insert, cells, row_kind,
            commit_time_ms);
    if (keyed_) out.events.back().key = encoder().add_key(out, cells);
  }

  // An event of any kind that has just a row.
  void add_row(EventList& out, Event::Kind kind, Cells cells, std::string_view row_kind,
               std::int64_t commit_time_ms) {
    change_.row_kind = row_kind;
    change_.commit_time_ms = commit_time_ms;
    const std::size_t begin = out.bytes.size();
    for (Output& output : outputs_) {
      if (output.reader) {
        encoder().append_column(out.bytes, *output.reader, cells);
      } else if (output.metadata) {
        output.metadata->append(out.bytes, change_);
      } else {
        append_null(out.bytes);
      }
    }
    out.events.push_back({.kind = kind, .table = table_id_, .row = out.since(begin)});
  }

 protected:
  RowEvents(std::size_t table_id, bool keyed, ChangeMetadata origin)
      : table_id_(static_cast<std::uint32_t>(table_id)), keyed_(keyed), change_(origin) {}

  void declare_read(ColumnReader reader) {
    outputs_.emplace_back().reader.emplace(std::move(reader));
  }

  // For a column that no cell holds: it is metadata, unused or absent.
  void declare_unread(const ColumnSpec& column, const TimeZone& zone) {
    Output& output = outputs_.emplace_back();
    if (column.used && !column.metadata_key.empty()) output.metadata.emplace(column, zone);
  }

 private:
  struct Output {
    std::optional<ColumnReader> reader;
    std::optional<MetadataColumn> metadata;
  };

  Encoder& encoder() { return static_cast<Encoder&>(*this); }

  std::uint32_t table_id_;
  bool keyed_;
  ChangeMetadata change_;
  std::vector<Output> outputs_;
};

}  // namespace millrace
