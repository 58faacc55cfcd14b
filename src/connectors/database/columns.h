#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/database/names.h"
#include "connectors/findings.h"
#include "plan/plan.h"

// Matching a script's columns to those of a database's tables.
namespace millrace {

inline bool is_read(const ColumnSpec& column) { return column.used && column.metadata_key.empty(); }

// The place of a script's column among the `columns` of `table`. Empty for one that reads as NULL;
// throws if it cannot.
std::optional<std::size_t> find_declared_column(const ColumnSpec& declared, const TableName& table,
                                                std::span<const std::string> columns);

struct TableColumns {
  TableName name;
  std::vector<std::string> columns;
};

// Notes each nullable column of `spec` that some of the `tables` behind it lack.
//
// One that the query uses and that none of them has is most likely misspelt, and would fill the
// result with NULLs. That is an error, unless the result is only printed or the job is `resuming`
// with those NULLs already. The rest are warnings.
void inspect_absent_columns(const TableSpec& spec, std::span<const TableColumns> tables,
                            const Plan& plan, bool resuming, Findings& findings);

// Before tables are loaded: throws the first of those errors.
void require_used_columns(const TableSpec& spec, std::span<const TableColumns> tables,
                          const Plan& plan);

}  // namespace millrace
