#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "plan/plan.h"

// The job's time zone may come from the machine, and so change without the script. A state notes it
// apart from the fingerprint, since most jobs do not depend on it.
namespace millrace {

// What a state notes of a zone.
std::string zone_note(const TimeZone& zone);

// Whether the zone has other rules than the noted one. An empty note, as in old states, fits any.
bool is_other_zone(const std::string& note, const TimeZone& zone);

// Whether the zone can change the rows that are read from this table. What the database's columns
// are is not known here, so it assumes the worst.
bool is_read_by_zone(const TableSpec& table);

// Why the plan cannot go on from a state with that note, if it cannot.
std::optional<Error> zone_refusal(const std::string& note, const Plan& plan);

}  // namespace millrace
