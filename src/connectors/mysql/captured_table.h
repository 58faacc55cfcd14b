#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "connectors/database/columns.h"
#include "connectors/mysql/cascades.h"
#include "connectors/mysql/log_position.h"
#include "connectors/mysql/options.h"
#include "connectors/source.h"

namespace millrace::mysql {

// One of the server's tables that a script's table reads.
struct Relation {
  TableName name;
  ColumnNames columns;  // All of them, in the order of the log.
  std::size_t hidden_columns = 0;
  std::vector<Column> fetched;   // Those that the job reads, and those of the key.
  std::vector<std::size_t> key;  // Places in `fetched`. Empty unless rows are identified by key.
  ColumnNames sources;           // The other columns that fetched ones are generated from.

  ColumnNames fetched_names() const;
  ColumnNames deciding_names() const;  // Those, and their sources.
  bool operator==(const Relation&) const = default;
};

// How the server supplies a script's table, at some point of the log.
struct TableLayout {
  SourceTable facts;
  std::vector<Relation> relations;
  std::vector<Ancestor> ancestors;
};

struct CapturedTable {
  const TableOptions* options = nullptr;
  TableLayout layout;
  std::string server_zone;  // Empty if it is neither needed nor given.
  // Why its rows must be read again before the next position, for a cause that may recur often.
  std::string outdated;
  // The layout comes from the catalog at a time that the log has not reached yet.
  bool layout_is_ahead = false;

  // The rest is not stored.
  std::string broken;                 // Likewise, but its layout is in doubt too.
  bool lost_rows = false;             // It broke in a way that only reading it again can make good.
  bool is_empty = false;              // It is known to have given no row yet.
  bool read_by_later_layout = false;  // It has given rows while its layout was ahead.
  LogPosition loaded_from;            // It ignores the log up to here, which its snapshot holds.
  FileOffset defined_at;              // The layout has the effect of no statement after this.

  const std::string& name() const { return options->spec->name; }
  // Whether it may have given rows that a change which the log does not show would leave wrong.
  bool mirrors_rows() const { return !is_empty && !options->append_only; }
  bool is_defined_as(const TableLayout& other) const {
    return layout.relations == other.relations && layout.ancestors == other.ancestors;
  }
  // Whether the table of this name is among those that its options mean.
  bool would_read(const TableName& table) const;
};

// Matches the script's table against the present catalog. Throws, naming the fix, if its rows
// cannot be followed, or if the `promised` facts that the job's state rests on no longer hold.
TableLayout bind_table(Connection& connection, const TableOptions& options,
                       const std::optional<SourceTable>& promised);

// Throws if a column that `old` read has gone.
void require_same_columns(const TableOptions& options, const TableLayout& old,
                          const TableLayout& present);

std::vector<TableColumns> list_columns(const TableLayout& layout);

// Warns of what is allowed but seldom meant, or costly.
void inspect_layout(const TableOptions& options, const TableLayout& layout, Findings& findings);

bool needs_server_zone(const TableOptions& options, const TableLayout& layout);

}  // namespace millrace::mysql
