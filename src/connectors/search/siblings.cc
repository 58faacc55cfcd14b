#include "connectors/search/siblings.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "connectors/search/mapping.h"
#include "connectors/search/search_sink.h"

namespace millrace::search {
namespace {

// The two tables race to map the field, so the order of the arguments must not change its mapping.
std::optional<Type> covering_type(const Type& ours, const Type& theirs) {
  const Type& one = innermost(ours);
  const Type& other = innermost(theirs);
  if (one.is_nested() != other.is_nested()) return std::nullopt;
  if (one.id == TypeId::Row && other.id == TypeId::Row) {
    Type row = one;
    for (Field& field : row.fields) {
      const auto twin = std::ranges::find(other.fields, field.name, &Field::name);
      if (twin == other.fields.end()) continue;
      const std::optional<Type> type = covering_type(field.type, twin->type);
      if (!type) return std::nullopt;
      field.type = *type;
    }
    return row;
  }
  if (one.is_nested()) return one.id == TypeId::Row ? other : one;
  if (one == other) return one;
  if (one.is_integer() && other.is_integer()) return one.id > other.id ? one : other;
  if (one.is_number() && other.is_number())
    return fits_long(one) && fits_long(other) ? Type::bigint() : Type::real();
  if (is_dated(one) && is_dated(other)) return one.is_timestamp() ? one : other;
  return one.id == other.id || (one.is_binary() && other.is_binary()) ? one : Type::string();
}

}  // namespace

std::vector<const TableSpec*> find_siblings(const TableSpec& table, const Plan& plan) {
  std::vector<const TableSpec*> siblings;
  for (const PlannedSink& sink : plan.sinks) {
    const Option* index = sink.table.options.find("index");
    if (sink.table.id != table.id && index && index->value == table.options.find("index")->value) {
      siblings.push_back(&sink.table);
    }
  }
  return siblings;
}

Schema columns_to_map(const TableSpec& table, std::span<const TableSpec* const> siblings) {
  Schema columns = table.schema();
  for (const TableSpec* sibling : siblings) {
    if (!write_same_index(table, *sibling)) continue;
    for (std::size_t at = 0; at < columns.size(); ++at) {
      const ColumnSpec& ours = table.columns[at];
      const auto theirs = std::ranges::find(sibling->columns, ours.name, &ColumnSpec::name);
      if (theirs == sibling->columns.end()) continue;
      if (const std::optional<Type> type = covering_type(columns[at].type, theirs->type)) {
        columns[at].type = *type;
        continue;
      }
      throw script_error(
          ours.location,
          fmt::format(R"(The field "{}" is {} in table "{}" and {} in table "{}". Both write to )"
                      "one index, where a field cannot hold both objects and plain values.",
                      ours.name, ours.type.to_string(), table.name, theirs->type.to_string(),
                      sibling->name),
          "Rename it in one of them.");
    }
  }
  return columns;
}

}  // namespace millrace::search
