#include "connectors/kafka/assignment.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "connectors/kafka/consumer_group.h"
#include "connectors/kafka/divergence.h"

namespace millrace {
namespace {

using Kind = OffsetRule::Kind;

constexpr std::chrono::seconds kMetadataLag(1);
constexpr std::string_view kRemedy =
    "Fill the topic again (with Debezium, by a new snapshot), then run `millrace rebuild JOB.sql` "
    "to go on from its earliest message.";
constexpr std::string_view kStartElsewhere =
    "Start from an offset that the topic has, as with 'scan.startup.mode' = 'earliest-offset'.";

}  // namespace

void Assignment::require_named_topics(const std::map<std::string, TopicInfo>& found) {
  std::vector<std::string> missing = options_.topics;
  std::erase_if(missing, [&](const std::string& name) { return found.contains(name); });
  if (missing.empty()) return;
  std::string fix(kRemedy);
  if (!position_.topic_ids.contains(missing[0])) {
    fix = trim(suggest(missing[0], client_.list_topics()) +
               " If a producer has yet to create it, start that first.");
  }
  throw Error({.cause = fmt::format("Kafka at {} has no topic {}.", options_.client.brokers,
                                    join(missing, ", nor ")),
               .fix = fix,
               .retry = Retry::Later});
}

std::map<std::string, TopicInfo> Assignment::find_topics(bool discover) {
  std::set<std::string> names(options_.topics.begin(), options_.topics.end());
  for (const auto& [name, id] : position_.topic_ids) names.insert(name);
  if (discover && options_.pattern.is_set()) {
    for (const std::string& name : client_.list_topics()) {
      if (options_.includes(name) && !name.starts_with("__")) names.insert(name);
    }
  }
  std::map<std::string, TopicInfo> found = client_.describe_topics({names.begin(), names.end()});
  require_named_topics(found);
  const auto is_found = [&](const auto& known) { return found.contains(known.first); };
  if (!std::ranges::all_of(position_.topic_ids, is_found)) {
    // Brokers learn of a new topic one after another.
    if (!client_.stop().sleep_for(kMetadataLag)) throw Stopped();
    found = client_.describe_topics({names.begin(), names.end()});
    require_named_topics(found);
  }
  for (const auto& [name, id] : std::map(position_.topic_ids)) {
    const auto topic = found.find(name);
    if (topic == found.end()) {
      report_deletion(name);
      restart_topic(name, {});
      position_.topic_ids.erase(name);
    } else if (!id.empty() && !topic->second.id.empty() && topic->second.id != id) {
      report_hole(
          fmt::format("The topic {} is not the one that the job was reading: it has been "
                      "recreated, or this is another cluster.",
                      name));
      restart_topic(name, topic->second);
    }
  }
  return found;
}

std::vector<PartitionName> Assignment::add_partitions(
    const std::map<std::string, TopicInfo>& topics) {
  std::vector<PartitionName> added;
  for (const auto& [topic, info] : topics) {
    position_.topic_ids[topic] = info.id;
    for (int partition = 0; partition < info.partitions; ++partition) {
      const PartitionName name{topic, partition};
      const PartitionState state{.index = static_cast<std::uint32_t>(position_.partitions.size())};
      if (position_.partitions.try_emplace(name, state).second) added.push_back(name);
    }
  }
  return added;
}

// Leaves out the partitions of which the rule says nothing.
Offsets Assignment::resolve(const OffsetRule& rule, const std::vector<PartitionName>& partitions) {
  Offsets offsets;
  if (rule.kind == Kind::Earliest)
    return client_.find_offsets(partitions, RD_KAFKA_OFFSET_SPEC_EARLIEST);
  if (rule.kind == Kind::Latest || rule.kind == Kind::Timestamp) {
    // The end comes first, so that a message sent between the two requests is not passed over.
    offsets = client_.find_offsets(partitions, RD_KAFKA_OFFSET_SPEC_LATEST);
  }
  if (rule.kind == Kind::Timestamp) {
    for (const auto& [name, offset] : client_.find_offsets(partitions, rule.timestamp_ms))
      offsets[name] = offset;
  }
  if (rule.kind == Kind::Group && options_.client.group) {
    ConsumerGroup group(options_.client, *options_.client.group, client_.stop());
    for (const auto& [name, committed] : group.offsets(partitions))
      offsets[name] = committed.offset;
  }
  for (const auto& [partition, offset] : rule.offsets) {
    const PartitionName name{options_.topics.front(), partition};
    if (!position_.partitions.contains(name)) {
      throw Error({.cause = fmt::format("The specific offsets name {}, which does not exist.",
                                        name.describe())});
    }
    offsets[name] = offset;
  }
  return offsets;
}

Offsets Assignment::resolve_start(const std::vector<PartitionName>& partitions) {
  Offsets offsets = resolve(options_.start, partitions);
  Offsets earliest =
      options_.start.kind == Kind::Earliest ? offsets : resolve({Kind::Earliest}, partitions);
  const std::string& reset = options_.client.offset_reset;
  const Offsets committed = options_.start.kind == Kind::Group ? offsets : Offsets();
  if (options_.start.kind == Kind::Specific) {
    offsets.merge(resolve({Kind::Group}, partitions));
    offsets.insert(earliest.begin(), earliest.end());
  } else if (options_.start.kind == Kind::Group && reset != "none") {
    const Offsets latest = resolve({Kind::Latest}, partitions);
    std::erase_if(offsets, [&](const auto& entry) {
      return entry.second < earliest[entry.first] || entry.second > latest.at(entry.first);
    });
    offsets.merge(Offsets(reset == "latest" ? latest : earliest));
  }
  for (const PartitionName& name : partitions) {
    if (offsets.contains(name)) continue;
    throw Error(
        {.cause = fmt::format("The group {} has no offset for {}.",
                              options_.client.group.value_or(""), name.describe()),
         .fix = "Set 'scan.startup.mode' = 'earliest-offset', or 'properties.auto.offset.reset'."});
  }
  const bool wants_all = options_.start.kind == Kind::Earliest ||
                         (options_.start.kind == Kind::Group && reset != "latest");
  for (const auto& [name, offset] : offsets) {
    if (offset == 0) continue;
    const bool by_group = committed.contains(name) && committed.at(name) == offset;
    const Skipped otherwise = wants_all ? Skipped::Expired : Skipped::ByOption;
    skipped_ = std::max(skipped_, by_group ? Skipped::ByGroup : otherwise);
  }
  return offsets;
}

void Assignment::start() {
  const std::vector<PartitionName> added = add_partitions(find_topics(true));
  for (const auto& [name, offset] : resolve_start(added)) position_.partitions[name].next = offset;
  if (options_.stop.kind != Kind::None) {
    const Offsets stops = resolve(options_.stop, added);
    for (auto& [name, state] : position_.partitions) {
      if (!stops.contains(name)) {
        throw Error(
            {.cause = fmt::format("The bounded mode gives no offset for {}.", name.describe()),
             .fix = "Give every partition one, or set 'scan.bounded.mode' = 'latest-offset'."});
      }
      state.stop = stops.at(name);
    }
  }
  starting_ = true;
  check_offsets();
  starting_ = false;
}

void Assignment::inspect_start(Findings& findings) const {
  using enum Skipped;
  if (skipped_ == Nothing) return;
  const std::string cause = fmt::format(
      "Reading starts after the beginning of {}, so the table lacks the rows that have not "
      "changed since.",
      options_.describe());
  if (skipped_ == Expired) {
    if (options_.format.allows_incomplete_log) return;
    findings.errors.emplace_back(ErrorDetails{
        .cause = cause + " Its first messages are gone.",
        .fix = fmt::format("Add a new snapshot of the table to the topic, unless it still holds a "
                           "whole one, and set its cleanup.policy to compact. Then, or to do "
                           "without those rows, set {}.",
                           kAllowIncompleteLog)});
  } else if (skipped_ == ByGroup && options_.start_is_default) {
    findings.errors.emplace_back(ErrorDetails{
        .cause =
            fmt::format("{} The group {} has offsets there, and by default they are the start.",
                        cause, options_.client.group.value_or("")),
        .fix = "Set 'scan.startup.mode' = 'earliest-offset' to read all rows, or "
               "'group-offsets' to do without the earlier ones."});
  } else {
    findings.warn(cause, "'scan.startup.mode' = 'earliest-offset' reads them all.");
  }
}

void Assignment::resume(bool past_holes) {
  past_holes_ = past_holes;
  refresh(true);
  check_offsets();
  past_holes_ = false;
}

void Assignment::refresh(bool discover) {
  discover = discover && options_.stop.kind == Kind::None;
  const std::map<std::string, TopicInfo> topics = find_topics(discover);
  if (discover) add_partitions(topics);
}

void Assignment::check_offsets(const std::vector<PartitionName>& names) {
  const Offsets earliest = resolve({Kind::Earliest}, names);
  const Offsets ends =
      client_.find_offsets(names, RD_KAFKA_OFFSET_SPEC_LATEST, Isolation::Uncommitted);
  std::map<PartitionName, PartitionState> in_range;
  for (const PartitionName& name : names) {
    const PartitionState& state = position_.partitions.at(name);
    if (state.next >= state.stop || !earliest.contains(name) || !ends.contains(name)) continue;
    const std::int64_t first = earliest.at(name);
    if (state.next < first) {
      pass_hole(name, fmt::format("has expired: the earliest is now {}", first), first);
    } else if (std::max(state.next, state.last_read.end) > ends.at(name)) {
      pass_hole(
          name,
          fmt::format("ends at {}: the offset is wrong, or Kafka has lost messages", ends.at(name)),
          first);
    } else if (state.last_read.leader_epoch >= 0 && state.last_read.end >= first) {
      in_range[name] = state;
    }
  }
  for (const PartitionName& name : find_diverged(client_, in_range)) {
    pass_hole(name,
              "has lost messages that the job had read, and has others in their place, as after "
              "an unclean leader election",
              earliest.at(name));
  }
}

void Assignment::pass_hole(const PartitionName& name, std::string_view why, std::int64_t earliest) {
  PartitionState& state = position_.partitions.at(name);
  report_hole(
      fmt::format("The job needs offset {} of {}, which {}.", state.next, name.describe(), why));
  state.next = earliest;
  state.last_read = {};
}

void Assignment::report_hole(std::string cause) const {
  if (!past_holes_) {
    throw Error(
        {.cause = std::move(cause), .fix = std::string(starting_ ? kStartElsewhere : kRemedy)});
  }
  log::warning(
      "{} Going on from the earliest message. The lost changes cannot be known, so rows that they "
      "deleted stay.",
      cause);
}

void Assignment::report_deletion(const std::string& topic) const {
  const std::string cause = fmt::format(
      "The topic {} has been deleted, with any messages that the job had not read.", topic);
  if (past_holes_) return log::warning("{} Going on without it. Its rows stay.", cause);
  throw Error(
      {.cause = cause,
       .fix = "To go on without it and keep its rows, run the job once with --resnapshot."});
}

void Assignment::restart_topic(const std::string& topic, const TopicInfo& info) {
  position_.topic_ids[topic] = info.id;
  std::erase_if(position_.partitions, [&](const auto& partition) {
    return partition.first.topic == topic && partition.first.partition >= info.partitions;
  });
  std::uint32_t index = 0;
  for (auto& [name, state] : position_.partitions) {
    if (name.topic == topic) state = {.stop = state.stop};
    state.index = index++;
  }
}

}  // namespace millrace
