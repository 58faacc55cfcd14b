#include "connectors/kafka/compaction.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "formats/table_format.h"

namespace millrace {

CompactionWatch::Life CompactionWatch::tombstone_life(const std::string& topic) {
  if (const auto known = lives_.find(topic); known != lives_.end()) return known->second;
  ClientSettings settings = client_.topic_settings(topic);
  if (settings.empty()) {
    const std::string cause = fmt::format(
        "The topic {} has a gap in its offsets, and its settings may not be read. If it is "
        "compacted, deletes may be missing.",
        topic);
    constexpr std::string_view kFix = "Grant the job's user DescribeConfigs on it.";
    if (!allows_doubt_) {
      throw Error({.cause = cause,
                   .fix = fmt::format("{} If it is not compacted, you can set {} instead.", kFix,
                                      kAllowIncompleteLog)});
    }
    log::warning("{} {}", cause, kFix);
  }
  Life& life = lives_[topic];
  if (settings["cleanup.policy"].find("compact") != std::string::npos)
    life.emplace(parse_integer(settings["delete.retention.ms"]).value_or(INT64_MAX));
  return life;
}

void CompactionWatch::require_tombstones(const PartitionName& partition,
                                         std::chrono::milliseconds away, bool go_on) {
  const Life life = tombstone_life(partition.topic);
  if (!life || away <= *life) return;
  const std::string cause = fmt::format(
      "Compaction may have removed deletes from {} that the job has not read: it was away for {} "
      "ms, and delete.retention.ms is {}.",
      partition.describe(), away.count(), life->count());
  if (go_on) return log::warning("{} Going on, so the rows that they deleted stay.", cause);
  throw Error({.cause = cause,
               .fix = "Run `millrace drop JOB.sql`, load the job afresh from the earliest offset, "
                      "and run `millrace verify JOB.sql --repair`. Or run it once with "
                      "--resnapshot, which keeps such rows."});
}

}  // namespace millrace
