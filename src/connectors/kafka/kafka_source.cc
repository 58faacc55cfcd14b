// Reads the committed messages of one table's topics.
//
// Why there is no gap and no repeat: partitions are assigned rather than shared with a group, each
// batch's position holds the next offset of every partition, and reading resumes from exactly
// those. The client never resets an offset. An offset means something only in the topic that gave
// it, so the position also holds the topics' ids, and the leader epoch of each partition's last
// message, which tells if its log was cut short and has grown again.
//
// Partitions share no order, which is harmless while each row keeps to one. A truncate concerns
// them all: see TruncateOrder.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "connectors/kafka/assignment.h"
#include "connectors/kafka/compaction.h"
#include "connectors/kafka/fetch_queue.h"
#include "connectors/kafka/group_reporter.h"
#include "connectors/kafka/kafka.h"
#include "connectors/kafka/message_reader.h"
#include "connectors/kafka/truncate_order.h"
#include "plan/shard.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// librdkafka carries on in a recreated topic without a word, so the topics' ids are checked before
// a batch is handed over. Small batches wait for the spacing; full ones share a check.
constexpr std::chrono::milliseconds kCheckSpacing = 20ms;
// Short, since an empty queue may only mean that a backlog's next fetch is under way.
constexpr std::chrono::milliseconds kGatherPause = 2ms;
constexpr std::chrono::milliseconds kBacklogCheckInterval = 200ms;
constexpr std::chrono::milliseconds kIdleCheckInterval = 2s;
// An idle job records this often that it is not away.
constexpr std::chrono::milliseconds kPresenceInterval = 1min;

std::chrono::milliseconds wall_clock() {
  return std::chrono::floor<std::chrono::milliseconds>(
      std::chrono::system_clock::now().time_since_epoch());
}

ClientSettings consumer_defaults(std::size_t memory_bytes) {
  const std::size_t fetch_bytes = std::clamp<std::size_t>(memory_bytes / 4, 2 << 20, 8 << 20);
  return {{"fetch.max.bytes", std::to_string(fetch_bytes)},
          {"max.partition.fetch.bytes", std::to_string(fetch_bytes / 2)},
          {"queued.max.messages.kbytes", std::to_string(fetch_bytes >> 10)},
          // A full queue pauses fetching for this long, and the job empties it in less.
          {"fetch.queue.backoff.ms", "2"},
          // A request that waits on idle partitions keeps the others waiting too.
          {"fetch.wait.max.ms", "100"},
          {"fetch.error.backoff.ms", "100"}};
}

// The client for requests fetches only to check leader epochs, and wants the first answer.
const ClientSettings kRequesterDefaults = {{"fetch.max.bytes", "2097152"},
                                           {"max.partition.fetch.bytes", "65536"},
                                           {"queued.min.messages", "1"},
                                           {"fetch.queue.backoff.ms", "2"},
                                           {"fetch.wait.max.ms", "5"}};

const ClientSettings kConsumerSettings = {
    {"allow.auto.create.topics", "false"}, {"auto.commit.enable", "false"},
    {"auto.offset.reset", "error"},        {"enable.auto.offset.store", "false"},
    {"enable.partition.eof", "true"},      {"isolation.level", "read_committed"}};

class KafkaSource : public Source {
 public:
  KafkaSource(const TableSpec& table, const ConnectorContext& context)
      : table_(table),
        context_(context),
        options_(table),
        reader_(table, options_.format, context.plan.time_zone),
        truncates_(position_, *options_.format.value, reader_.decoder()) {
    const bool uses_group = options_.start.kind == OffsetRule::Kind::Group ||
                            options_.stop.kind == OffsetRule::Kind::Group;
    if (!uses_group || options_.client.group) return;
    throw OptionReader(table.options)
        .error("properties.group.id",
               "The mode 'group-offsets', which is the default, needs 'properties.group.id'.",
               "Add that, or 'scan.startup.mode' = 'earliest-offset'.");
  }

  ~KafkaSource() override {
    for (const auto& [topic, partitions] : fetching_) {
      for (std::size_t at = 0; at < partitions.size(); ++at) {
        if (partitions[at].active) queue_->stop(topic, static_cast<int>(at));
      }
    }
  }

  std::string name() const override { return options_.describe(); }

  std::vector<SourceTable> tables() const override {
    return {{table_.id, reader_.decoder().identity(), reader_.decoder().unique_key()}};
  }

  void inspect(const std::optional<Position>& position, Findings& findings) override {
    if (!findings.attempt([&] { assign(position); })) return;
    if (position_.partitions.empty()) {
      findings.warn(fmt::format("There are no {} yet.", name()),
                    "The pattern must match whole names.");
    }
    if (has_changes()) assignment_->inspect_start(findings);
  }

  bool gives_whole_tables() const override { return whole_; }

  void open(const std::optional<Position>& position) override {
    whole_ = options_.stop.kind == OffsetRule::Kind::None ||
             options_.stop.kind == OffsetRule::Kind::Latest;
    assign(position);
    const bool unbounded = options_.stop.kind == OffsetRule::Kind::None;
    for (auto& [name, state] : position_.partitions) {
      whole_ = whole_ && state.next == 0;
      // A batch run leaves its own end in the position.
      if (unbounded) state.stop = context_.snapshot_only ? state.next : PartitionState::kUnbounded;
    }
    if (unbounded && context_.snapshot_only) options_.stop.kind = OffsetRule::Kind::Latest;
    reader_.decoder().logged_tables() = position_.logged_tables;
    compaction_.emplace(*client_, options_.format.allows_incomplete_log);
    if (position_.caught_up_ms == 0) position_.caught_up_ms = wall_clock().count();
    if (position) away_ = since_caught_up();
    if (position_.proven) reader_.decoder().tally().assume_proven();
    consumer_.emplace(options_.client, consumer_defaults(context_.memory_bytes), kConsumerSettings,
                      context_.stop);
    queue_.emplace(*consumer_);
    checked_at_ = discovered_at_ = Clock::now();
    if (options_.client.group && options_.client.commit_offsets && !context_.snapshot_only) {
      const std::string group = shard_of(context_.plan).own_name(*options_.client.group, '-');
      reporter_.emplace(options_.client, group, context_.stop);
    }
    for (const auto& [name, end] :
         client_->find_offsets(position_.names(), RD_KAFKA_OFFSET_SPEC_LATEST)) {
      PartitionState& state = position_.partitions.at(name);
      if (unbounded && context_.snapshot_only) state.stop = end;
      backlog_.push_back({&state, state.next, std::min(end, state.stop)});
    }
    fetch_new_partitions();
  }

  void poll(SourceBatch& out, std::chrono::milliseconds timeout) override {
    keep_alive();
    bool drained = gather(out, timeout);
    while (drained && !out.events.empty() && Clock::now() < checked_at_ + kCheckSpacing &&
           context_.stop.sleep_for(kGatherPause)) {
      drained = gather(out, 0ms);
    }
    check_topics(!drained ? kBacklogCheckInterval : out.events.empty() ? kIdleCheckInterval : 0ms);
    moved_ |= drained && backlog_.empty() && since_caught_up() > kPresenceInterval;
    if (std::exchange(moved_, false)) report(out);
  }

  void keep_alive() override {
    client_->serve();
    consumer_->serve();
    if (reporter_) reporter_->advance();
  }

  SourceLag lag() override {
    std::uint64_t messages = 0;
    for (const auto& [name, end] :
         client_->find_offsets(position_.names(), RD_KAFKA_OFFSET_SPEC_LATEST)) {
      const PartitionState& state = position_.partitions.at(name);
      messages += std::max<std::int64_t>(std::min(end, state.stop) - state.next, 0);
    }
    if (messages == 0) return {.time = 0ms, .messages = 0};
    if (last_timestamp_ <= 0ms) return {.messages = messages};
    return {.time = std::max(wall_clock() - last_timestamp_, 0ms), .messages = messages};
  }

  void acknowledge(const Position& position) override {
    if (!reporter_) return;
    const KafkaPosition durable = KafkaPosition::parse(position);
    Offsets offsets;
    for (const PartitionName& name : position_.names()) {
      if (durable.partitions.contains(name)) offsets[name] = durable.partitions.at(name).next;
    }
    reporter_->report(std::move(offsets));
  }

 private:
  struct Fetched {
    PartitionState* state = nullptr;
    bool active = false;
    bool has_given_message = false;
    bool has_gap = false;
    bool compacted = false;  // Messages since open() may have been compacted away.
  };

  // What a partition held at open().
  struct Backlog {
    const PartitionState* state;
    std::int64_t begin;
    std::int64_t end;
  };

  bool has_changes() const {
    return options_.format.value->is_changelog() || options_.format.upsert;
  }

  std::chrono::milliseconds since_caught_up() const {
    return wall_clock() - std::chrono::milliseconds(position_.caught_up_ms);
  }

  void assign(const std::optional<Position>& position) {
    client_.emplace(options_.client, kRequesterDefaults, kConsumerSettings, context_.stop);
    assignment_.emplace(*client_, options_, position_);
    if (position) position_ = KafkaPosition::parse(*position);
    position ? assignment_->resume(context_.resnapshot) : assignment_->start();
  }

  void fetch_new_partitions() {
    for (const PartitionName& name : position_.names()) {
      rd_kafka_topic_t* topic = consumer_->topic(name.topic);
      std::vector<Fetched>& partitions = fetching_[topic];
      partitions.resize(std::max<std::size_t>(partitions.size(), name.partition + 1));
      Fetched& fetched = partitions[name.partition];
      fetched.state = &position_.partitions.at(name);
      if (fetched.active || fetched.state->next >= fetched.state->stop) continue;
      consumer_->start_fetching(name, fetched.state->next, queue_->get());
      fetched.active = moved_ = true;
    }
  }

  void stop_fetching(rd_kafka_topic_t* topic, int partition, Fetched& fetched) {
    if (std::exchange(fetched.active, false)) queue_->stop(topic, partition);
  }

  // Returns whether it has taken all that had come.
  bool gather(SourceBatch& out, std::chrono::milliseconds timeout) {
    // Bounded also by count, since messages may give no events.
    for (std::size_t count = 0; count < 65536 && !out.full(); ++count) {
      const KafkaPtr<rd_kafka_message_t> message = queue_->next(moved_ ? 0ms : timeout);
      if (!message) return true;
      take(*message, out);
    }
    return false;
  }

  void check_topics(std::chrono::milliseconds interval) {
    const Clock::time_point now = Clock::now();
    const bool discover =
        options_.discovery_interval > 0s && now - discovered_at_ >= options_.discovery_interval;
    if (!discover && now - checked_at_ < interval) return;
    assignment_->refresh(discover);
    fetch_new_partitions();
    checked_at_ = Clock::now();
    if (discover) discovered_at_ = checked_at_;
  }

  void take(const rd_kafka_message_t& message, SourceBatch& out) {
    const bool at_end = message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR && !at_end) return handle_error(message);
    Fetched& fetched = fetching_.at(message.rkt).at(message.partition);
    PartitionState& state = *fetched.state;
    // Transaction markers and compaction leave offsets without a message, which the end passes.
    const std::int64_t next = std::min(at_end ? message.offset : message.offset + 1, state.stop);
    if (!fetched.active || next <= state.next) return;
    const bool is_wanted = !at_end && message.offset < state.stop;
    if (is_wanted) note_epoch(message, fetched);
    if (message.offset > state.next && !at_end && !fetched.has_gap) note_gap(message, fetched);
    state.next = next;
    moved_ = true;
    if (is_wanted && !truncates_.undoes(message, state)) read(message, fetched, out);
    if (state.next >= state.stop) stop_fetching(message.rkt, message.partition, fetched);
  }

  void read(const rd_kafka_message_t& message, const Fetched& fetched, SourceBatch& out) {
    const std::size_t count = out.events.size();
    reader_.read(message, fetched.compacted, out);
    for (Event& event : std::span(out.events).subspan(count)) {
      event.partition = fetched.state->index;
      event.partitions = static_cast<std::uint32_t>(position_.partitions.size());
    }
    last_timestamp_ = std::chrono::milliseconds(rd_kafka_message_timestamp(&message, nullptr));
    if (out.events.size() > count && out.events.back().kind == Event::Kind::Truncate)
      apply_truncate(message);
  }

  // librdkafka watches the epochs itself, but only once it has fetched a message.
  void note_epoch(const rd_kafka_message_t& message, Fetched& fetched) {
    const LogMark mark{message.offset + 1, rd_kafka_message_leader_epoch(&message)};
    LogMark& last = fetched.state->last_read;
    const bool is_first = !std::exchange(fetched.has_given_message, true);
    if (is_first && last.leader_epoch >= 0 && last.leader_epoch != mark.leader_epoch)
      assignment_->check_offsets({partition_of(message)});
    last = mark;
  }

  void note_gap(const rd_kafka_message_t& message, Fetched& fetched) {
    fetched.has_gap = true;
    if (!has_changes()) return;
    const PartitionName name = partition_of(message);
    fetched.compacted = compaction_->is_compacted(name.topic);
    if (!backlog_.empty()) compaction_->require_tombstones(name, away_, context_.resnapshot);
  }

  void handle_error(const rd_kafka_message_t& message) {
    assignment_->refresh(false);
    assignment_->check_offsets();
    const std::string what = message.rkt == nullptr ? "messages" : partition_of(message).describe();
    throw client_->error("read " + what, message.err, rd_kafka_message_errstr(&message));
  }

  void apply_truncate(const rd_kafka_message_t& message) {
    for (const PartitionName& name : truncates_.apply(message, *client_))
      stop_fetching(message.rkt, name.partition, fetching_.at(message.rkt).at(name.partition));
    fetch_new_partitions();
  }

  void report(SourceBatch& out) {
    double total = 0;
    double left = 0;
    for (const Backlog& backlog : backlog_) {
      total += static_cast<double>(std::max<std::int64_t>(backlog.end - backlog.begin, 0));
      left += static_cast<double>(std::max<std::int64_t>(backlog.end - backlog.state->next, 0));
    }
    if (left == 0) backlog_.clear();
    if (backlog_.empty()) position_.caught_up_ms = wall_clock().count();
    FailureTally& tally = reader_.decoder().tally();
    if (!tally.allows_commit(backlog_.empty())) return;
    position_.proven = tally.is_proven();
    position_.logged_tables = reader_.decoder().logged_tables();
    out.position = position_.serialize();
    out.caught_up = backlog_.empty();
    out.progress = out.caught_up ? 1 : std::max(0.0, 1 - left / std::max(total, 1.0));
    out.finished = options_.stop.kind != OffsetRule::Kind::None &&
                   std::ranges::all_of(position_.partitions, [](const auto& partition) {
                     return partition.second.next >= partition.second.stop;
                   });
  }

  const TableSpec& table_;
  const ConnectorContext& context_;
  KafkaOptions options_;
  MessageReader reader_;
  KafkaPosition position_;
  TruncateOrder truncates_;

  // Apart, because a request waits behind any fetch on its connection.
  std::optional<KafkaClient> client_;
  std::optional<KafkaClient> consumer_;
  std::optional<FetchQueue> queue_;
  std::optional<Assignment> assignment_;
  std::optional<CompactionWatch> compaction_;
  std::optional<GroupReporter> reporter_;
  std::unordered_map<rd_kafka_topic_t*, std::vector<Fetched>> fetching_;
  std::vector<Backlog> backlog_;
  bool moved_ = true;  // The position has changed since it was last reported.
  bool whole_ = false;
  std::chrono::milliseconds last_timestamp_{};
  std::chrono::milliseconds away_{};  // Before open().
  Clock::time_point checked_at_;
  Clock::time_point discovered_at_;
};

}  // namespace

Sources make_kafka_sources(const std::vector<const TableSpec*>& tables,
                           const ConnectorContext& context) {
  Sources sources;
  for (const TableSpec* table : tables)
    sources.push_back(std::make_unique<KafkaSource>(*table, context));
  return sources;
}

}  // namespace millrace
