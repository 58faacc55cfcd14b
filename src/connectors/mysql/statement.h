#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/database/names.h"

// What the statements in the binary log do to tables. Only those forms are understood that let a
// job go on without reading a table again; any other comes out as Change, which is always safe.
namespace millrace::mysql {

struct ColumnEdit {
  std::string old_name;              // Empty if the column is added.
  std::string new_name;              // Empty if it is dropped.
  std::optional<std::string> after;  // Where it goes, if that is said. Empty for the first place.
  bool optional = false;             // IF EXISTS, or IF NOT EXISTS.
};

struct Statement {
  enum class Kind {
    Other,  // Changes no table.
    Truncate,
    EditColumns,      // An ALTER TABLE that keeps the rows, and changes only what `edits` lists.
    CreateIfMissing,  // Changes nothing if the table exists.
    Create,           // Tables of these names may come or go.
    Change,           // Any rows or columns of these tables may change.
    Write,            // Rows of these tables may change.
    DropDatabase,     // The only name has no table.
  };

  Kind kind = Kind::Other;
  std::vector<TableName> tables;
  std::vector<ColumnEdit> edits;
  bool only_inserts = false;  // Of a Write, which then cannot cascade.
};

Statement parse_statement(std::string_view sql, const std::string& default_database);

// The names of a table's columns after `edits`. Empty if they do not fit these columns, or if they
// touch one of `in_use`.
std::optional<std::vector<std::string>> edit_columns(std::vector<std::string> columns,
                                                     std::span<const ColumnEdit> edits,
                                                     std::span<const std::string> in_use);

}  // namespace millrace::mysql
