#include "connectors/mysql/cascades.h"

#include <fmt/core.h>
#include <mysqld_error.h>

#include <algorithm>

namespace millrace::mysql {
namespace {

using Action = ForeignKey::Action;

// A foreign key may name a table that has been dropped.
TableDefinition read_if_visible(Connection& connection, const TableName& name) {
  try {
    return read_definition(connection, name);
  } catch (const ServerError& error) {
    if (error.code() != ER_TABLEACCESS_DENIED_ERROR) throw;
  } catch (const Error&) {
  }
  return {};
}

void follow_keys(Connection& connection, const TableDefinition& table, bool deletes_matter,
                 const ColumnNames& columns, std::vector<Ancestor>& ancestors) {
  for (const ForeignKey& key : table.foreign_keys) {
    const bool overlaps = std::ranges::any_of(
        key.columns, [&](const std::string& name) { return find_name(name, columns).has_value(); });
    const bool deletes_spread = (key.on_delete == Action::Cascade && deletes_matter) ||
                                (key.on_delete == Action::Overwrite && overlaps);
    const bool updates_spread = key.on_update != Action::None && overlaps;
    if (!deletes_spread && !updates_spread) continue;

    auto parent = std::ranges::find(ancestors, key.parent, &Ancestor::name);
    if (parent == ancestors.end()) {
      parent = ancestors.insert(parent, {.name = key.parent, .constraint = key.name});
    }
    const Ancestor before = *parent;
    parent->deletes_spread |= deletes_spread;
    for (const std::string& name : updates_spread ? key.parent_columns : ColumnNames()) {
      if (!find_name(name, parent->updates_spread_from))
        parent->updates_spread_from.push_back(name);
    }
    if (*parent == before) continue;  // Which ends a cycle.
    const TableDefinition definition = read_if_visible(connection, key.parent);
    parent->columns = definition.column_names();
    const Ancestor found = *parent;
    follow_keys(connection, definition, found.deletes_spread, found.updates_spread_from, ancestors);
  }
}

}  // namespace

void find_ancestors(Connection& connection, const TableDefinition& table, const ColumnNames& read,
                    std::vector<Ancestor>& ancestors) {
  follow_keys(connection, table, /*deletes_matter=*/true, read, ancestors);
}

void inspect_ancestor(const TableOptions& options, const Ancestor& ancestor, Findings& findings) {
  const std::string parent = ancestor.name.to_string();
  findings.warn(
      fmt::format("The foreign key {} carries changes of {} on to table \"{}\", and the binary log "
                  "does not show the result. {}",
                  ancestor.constraint, parent, options.spec->name,
                  options.is_reloadable()
                      ? "After such changes, the job waits while it reads that table again."
                      : "After such a change, the job stops."),
      "If they are frequent or the table is large, have the application make the changes itself.");
  if (!ancestor.columns.empty()) return;
  findings.errors.push_back(
      Error({.cause = fmt::format(
                 "The job cannot see {}, so it cannot tell what else cascades through it "
                 "to table \"{}\".",
                 parent, options.spec->name),
             .fix = fmt::format("GRANT SELECT ON {} to the user {}.", quote_table(ancestor.name),
                                options.server.user)}));
}

}  // namespace millrace::mysql
