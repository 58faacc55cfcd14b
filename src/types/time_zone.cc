#include <absl/time/time.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "types/temporal.h"

namespace millrace {
namespace {

// "+08:00", "UTC+8", "GMT-0330".
std::optional<int> parse_fixed_offset(std::string_view name) {
  for (const std::string_view prefix : {"GMT", "UTC", "UT"}) {
    if (!name.starts_with(prefix)) continue;
    name.remove_prefix(prefix.size());
    if (name.empty()) return 0;
    break;
  }
  if (name != "Z" && !name.starts_with('+') && !name.starts_with('-')) return std::nullopt;
  const auto parsed = parse_timestamp("1970-01-01 00:00" + std::string(name));
  return parsed ? parsed->offset_seconds : std::nullopt;
}

// Abseil opens any path that it is given, and a name may come from data.
bool is_region_name(std::string_view name) {
  return !name.empty() && name[0] >= 'A' && name[0] <= 'Z' &&
         name.find_first_of(std::string_view(".:\0", 3)) == std::string_view::npos;
}

std::string local_zone_name() {
  if (const char* name = std::getenv("TZ")) return name + (name[0] == ':');
  std::error_code ignored;
  const std::string target = std::filesystem::read_symlink("/etc/localtime", ignored);
  constexpr std::string_view kFolder = "zoneinfo/";
  const std::size_t at = target.rfind(kFolder);
  return at == std::string::npos ? "" : target.substr(at + kFolder.size());
}

// Besides POSIX's spellings, the machine's own file, which a machine on UTC need not have.
bool may_mean_utc(std::string_view name) {
  return name.empty() || name == "UTC0" || name == "GMT0" || name == "/etc/localtime";
}

std::int64_t whole_seconds(Int128 nanos) {
  return static_cast<std::int64_t>(floor_divide(nanos, kNanosPerSecond));
}

}  // namespace

struct TimeZone::Rules {
  std::string name;
  absl::TimeZone zone;
};

std::optional<TimeZone> TimeZone::find(std::string_view name) {
  TimeZone found;
  if (name == "UTC" || name == "Etc/UTC") return found;
  Rules rules{std::string(name)};
  if (const std::optional<int> offset = parse_fixed_offset(name)) {
    rules.zone = absl::FixedTimeZone(*offset);
  } else if (!is_region_name(name) || !absl::LoadTimeZone(rules.name, &rules.zone)) {
    return std::nullopt;
  }
  found.rules_ = std::make_shared<const Rules>(std::move(rules));
  return found;
}

TimeZone TimeZone::local() {
  if (std::optional<TimeZone> named = find(local_zone_name())) return *named;
  TimeZone unnamed;
  const absl::TimeZone zone = absl::LocalTimeZone();
  if (zone != absl::UTCTimeZone()) {
    unnamed.rules_ = std::make_shared<const Rules>(Rules{zone.name(), zone});
  } else if (const std::string name = local_zone_name(); std::getenv("TZ") && !may_mean_utc(name)) {
    // Abseil gives UTC for whatever it cannot load.
    throw script_error(
        {}, "The environment variable TZ is '" + name + "', which is not a known time zone.",
        "Set it to a name like Asia/Tokyo or UTC; POSIX rules like JST-9 are not read. Or put "
        "SET 'table.local-time-zone' = 'Asia/Tokyo'; at the top of the script.");
  }
  return unnamed;
}

std::string TimeZone::name() const { return rules_ ? rules_->name : "UTC"; }

Int128 TimeZone::to_wall_clock(Int128 instant) const {
  if (!rules_) return instant;
  const int offset = rules_->zone.At(absl::FromUnixSeconds(whole_seconds(instant))).offset;
  return instant + Int128{offset} * kNanosPerSecond;
}

Int128 TimeZone::to_instant(Int128 wall_clock) const {
  if (!rules_) return wall_clock;
  const std::int64_t seconds = whole_seconds(wall_clock);
  // `pre` applies the offset from before a transition, which is java.time's choice in both cases.
  const absl::Time instant = rules_->zone.At(absl::CivilSecond(1970) + seconds).pre;
  return wall_clock + (Int128{absl::ToUnixSeconds(instant)} - seconds) * kNanosPerSecond;
}

}  // namespace millrace
