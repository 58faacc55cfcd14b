#pragma once

#include <string>
#include <vector>

#include "connectors/findings.h"
#include "connectors/mysql/catalog.h"
#include "connectors/mysql/options.h"

// InnoDB carries out the actions of foreign keys beneath the binary log, which shows only the
// change to the parent.
namespace millrace::mysql {

// A table whose changes can spread, through any number of foreign keys, to one that the job reads.
struct Ancestor {
  TableName name;
  ColumnNames columns;  // Empty if the user may not see it.
  bool deletes_spread = false;
  ColumnNames updates_spread_from;
  std::string constraint;  // One of those that refer to it.

  bool operator==(const Ancestor&) const = default;
};

// Adds those whose changes can delete rows of `table` or change its columns `read`.
void find_ancestors(Connection& connection, const TableDefinition& table, const ColumnNames& read,
                    std::vector<Ancestor>& ancestors);

// Warns of the cost, and notes an error if the user may not see the ancestor.
void inspect_ancestor(const TableOptions& options, const Ancestor& ancestor, Findings& findings);

}  // namespace millrace::mysql
