#include "job/stored/zone_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "plan/planner.h"

namespace millrace {
namespace {

// A digest of the zone's offsets and of the seconds at which they change, from 1800 to 2100.
std::string digest_rules(const TimeZone& zone) {
  constexpr std::int64_t kDay = 86400;
  constexpr std::int64_t kYear = 365 * kDay;
  const auto offset_at = [&](std::int64_t second) {
    const Int128 instant = Int128{second} * kNanosPerSecond;
    return static_cast<std::int64_t>(zone.to_wall_clock(instant) - instant);
  };
  std::string rules;
  for (std::int64_t at = -170 * kYear; at < 130 * kYear; ++at) {
    const std::int64_t offset = offset_at(at);
    rules += fmt::format("{} {};", at, offset);
    for (std::int64_t step = kDay; step > 0; step /= 2) {
      while (at < 130 * kYear && offset_at(at + step) == offset) at += step;
    }
  }
  return digest(rules).hex();
}

std::string name_in(const std::string& note) { return note.substr(0, note.find('\n')); }

bool holds(const Type& type, TypeId id) {
  return type.id == id ||
         std::ranges::any_of(type.fields, [&](const Field& part) { return holds(part.type, id); });
}

// Metadata gives or takes an instant, which a TIMESTAMP or a string shows on the wall clock.
bool is_wall_clock_metadata(const ColumnSpec& column) {
  const std::string key = to_lower(column.metadata_key);
  if (column.type.is_string()) return key.ends_with("timestamp") || key.ends_with("time");
  return !key.empty() && column.type.id == TypeId::Timestamp;
}

bool is_written_by_zone(const TableSpec& table) {
  const Option* index = table.options.find("index");
  const bool has_dated_index = table.connector.starts_with("elasticsearch") && index != nullptr &&
                               index->value.find('|') != std::string::npos;
  return std::ranges::any_of(table.columns, [&](const ColumnSpec& column) {
    if (has_dated_index && column.type.id == TypeId::TimestampLtz)
      return index->value.find(column.name) != std::string::npos;
    return is_wall_clock_metadata(column) ||
           (table.connector == "jdbc" && column.type.is_timestamp());
  });
}

bool has_local_window(const PlanNode& node, std::set<const PlanNode*>& visited) {
  if (!visited.insert(&node).second) return false;
  const auto* window = std::get_if<LogicalWindow>(&node.operation);
  if (window != nullptr && node.inputs[0]->schema[window->time].type.id == TypeId::TimestampLtz)
    return true;
  return std::ranges::any_of(
      node.inputs, [&](const PlanNodePtr& input) { return has_local_window(*input, visited); });
}

// What the zone can change, for a message. Empty if nothing.
std::string find_zone_use(const Plan& plan) {
  for (const TableSpec& table : plan.sources) {
    if (is_read_by_zone(table)) return fmt::format("the times read from table \"{}\"", table.name);
  }
  std::set<const PlanNode*> visited;
  for (const PlannedSink& sink : plan.sinks) {
    if (has_local_window(*sink.input, visited)) return "the bounds of its windows";
    if (is_written_by_zone(sink.table))
      return fmt::format("what is written to table \"{}\"", sink.table.name);
  }
  const std::string mark = fmt::format(" AT '{}'", plan.time_zone.name());
  return explain(plan).find(mark) == std::string::npos ? "" : "the values of its expressions";
}

}  // namespace

// A zone that cannot be looked up by name, such as a copied /etc/localtime, is known by its rules.
std::string zone_note(const TimeZone& zone) {
  return TimeZone::find(zone.name()) ? zone.name() : zone.name() + "\n" + digest_rules(zone);
}

bool is_other_zone(const std::string& note, const TimeZone& zone) {
  if (note.empty() || note == zone_note(zone)) return false;
  const std::optional<TimeZone> noted = TimeZone::find(name_in(note));
  return digest_rules(zone) != (noted ? digest_rules(*noted) : note.substr(note.find('\n') + 1));
}

bool is_read_by_zone(const TableSpec& table) {
  const bool is_jdbc = table.connector == "jdbc";
  // MySQL's own columns follow the server's zone.
  const bool converts =
      is_jdbc || table.connector == "postgres-cdc" || table.connector == "oracle-cdc";
  return std::ranges::any_of(table.columns, [&](const ColumnSpec& column) {
    if (!column.used) return false;
    if (!column.metadata_key.empty()) return is_wall_clock_metadata(column);
    return (converts && holds(column.type, TypeId::TimestampLtz)) ||
           (is_jdbc && (column.type.id == TypeId::Timestamp || column.type.id == TypeId::Date));
  });
}

std::optional<Error> zone_refusal(const std::string& note, const Plan& plan) {
  if (!is_other_zone(note, plan.time_zone)) return std::nullopt;
  const std::string use = find_zone_use(plan);
  if (use.empty()) return std::nullopt;
  const std::string old = name_in(note);
  return Error(
      {.cause = fmt::format("The job's state was built in the time zone {}, but the job now has "
                            "{}, whose other rules can change {}.",
                            old, plan.time_zone.name(), use),
       .fix = fmt::format("Put SET 'table.local-time-zone' = '{}'; at the top of the script, or "
                          "run `millrace rebuild JOB.sql` to bring the index to the new zone.",
                          old == note ? old : "NAME OF THE OLD ZONE"),
       .blame = Blame::Script});
}

}  // namespace millrace
