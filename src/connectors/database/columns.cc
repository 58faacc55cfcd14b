#include "connectors/database/columns.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace millrace {
namespace {

bool only_prints(const Plan& plan) {
  return std::ranges::all_of(
      plan.sinks, [](const PlannedSink& sink) { return sink.table.connector == "print"; });
}

}  // namespace

std::optional<std::size_t> find_declared_column(const ColumnSpec& declared, const TableName& table,
                                                std::span<const std::string> columns) {
  const std::optional<std::size_t> place = find_name(declared.name, columns);
  if (place || !declared.not_null) return place;
  const std::string hint = suggest(declared.name, columns);
  throw Error({.cause = fmt::format("The table {} has no column \"{}\", which cannot be NULL.",
                                    table.to_string(), declared.name),
               .fix = hint.empty() ? "Add the column, or correct the script." : hint,
               .location = declared.location});
}

void inspect_absent_columns(const TableSpec& spec, std::span<const TableColumns> tables,
                            const Plan& plan, bool resuming, Findings& findings) {
  for (const ColumnSpec& declared : spec.columns) {
    if (!declared.metadata_key.empty() || (declared.used && declared.not_null)) continue;
    const auto lacks = [&](const TableColumns& table) {
      return !find_name(declared.name, table.columns);
    };
    const auto table = std::ranges::find_if(tables, lacks);
    if (table == tables.end()) continue;
    const std::string absence =
        fmt::format("The table {} has no column \"{}\"", table->name.to_string(), declared.name);
    const std::string hint = suggest(declared.name, table->columns);
    if (!declared.used) {
      findings.warn(absence + ", which the query does not use.", hint);
    } else if (resuming || only_prints(plan) || !std::ranges::all_of(tables, lacks)) {
      findings.warn(absence + ", so it reads as NULL.", hint);
    } else {
      findings.errors.emplace_back(ErrorDetails{
          .cause = absence + ".",
          .fix = fmt::format("{} If NULL is meant, declare it as `{}` AS CAST(NULL AS {}).",
                             hint.empty() ? "Add the column, or correct the script." : hint,
                             declared.name, declared.type.to_string()),
          .location = declared.location});
    }
  }
}

void require_used_columns(const TableSpec& spec, std::span<const TableColumns> tables,
                          const Plan& plan) {
  Findings findings;
  inspect_absent_columns(spec, tables, plan, /*resuming=*/false, findings);
  if (!findings.errors.empty()) throw Error(findings.errors.front());
}

}  // namespace millrace
