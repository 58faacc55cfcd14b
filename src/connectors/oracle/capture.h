#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "connectors/database/columns.h"
#include "connectors/oracle/catalog.h"
#include "connectors/oracle/projection.h"
#include "connectors/source.h"

namespace millrace::oracle {

struct DeclaredTable {
  const TableSpec* spec;
  TablePattern pattern;
};

// An Oracle table, and what the job reads from it. Threads may share it.
struct CapturedTable : OracleTable {
  std::vector<Projection> projections;
  // Without a key, rows are known by their whole contents.
  std::vector<std::size_t> key;
  // Its rows share a declared table with those of other tables.
  bool merged = false;
  // The job reads LOBs, which the redo gives only in part: changed rows are read again, by key.
  bool reread = false;

  // Decides the key, and which columns are selected and mined, once all projections are added.
  void settle_key();
  // Whether it is read from the redo alone, though some column is logged as LOBs are.
  bool has_unread_lobs() const;

  // Each requires the columns that it uses to be known.
  void append_key(ByteBuffer& out, const RowValues& row) const;
  void emit_row(EventList& out, const RowValues& row, const ChangeMetadata& change) const;
  void emit_removal(EventList& out, const RowValues& row, const ChangeMetadata& change) const;
};

// The script's tables, found in the catalog.
struct Capture {
  static constexpr std::size_t kTablesMax = 1000;  // The longest list that Oracle's IN takes.

  std::string database;               // For metadata.
  std::vector<CapturedTable> tables;  // In order of name.
  std::vector<SourceTable> sources;
  bool has_patterns = false;  // So a new table may belong here.

  // The tables that a table of the script reads.
  std::vector<TableColumns> list_columns(const TableSpec& spec) const;

  // Sentences that must stay true for stored rows to be the same as freshly read ones.
  std::vector<std::string> facts() const;
};

// Tables named in `keyless` stay so even if they have gained a primary key: their stored rows
// are not known by it. If it adds errors to `findings`, the result has no sources.
Capture find_tables(Connection& connection, std::span<const DeclaredTable> declared,
                    const TimeZone& zone, std::span<const std::string> keyless, Findings& findings);

}  // namespace millrace::oracle
