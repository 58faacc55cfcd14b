#include "engine/group_operator.h"

#include <algorithm>

#include "state/state.h"

namespace millrace {
namespace {

// What holding a change takes, besides its row.
constexpr std::size_t kHeldOverhead = 72;
constexpr std::size_t kFetchedRowsMax = 256;

}  // namespace

GroupOperator::GroupOperator(OperatorContext context, TimeContext& time, Grouping grouping)
    : Operator(std::move(context)),
      time_(time),
      window_(grouping.window),
      ttl_ms_(grouping.may_expire && !window_ ? time.state_ttl_ms : 0),
      key_columns_(std::move(grouping.columns)),
      deadline_(window_ && window_->local_time, time.zone),
      groups_(context_.state, context_.table_name("groups")) {
  if (window_ || ttl_ms_ > 0) timers_.emplace(context_);
}

void GroupOperator::process(std::size_t input, const Batch& batch) {
  read_keys(batch);
  for (std::size_t at = 0; at < batch.size(); ++at) {
    held_groups_.prefetch(due_for_prefetch(batch_keys_, at));
    const Row row = batch.row(at);
    const TableKey& key = batch_keys_[at];
    if (window_ && is_late(key.bytes)) {
      time_.count_late(batch.weight(at));
      continue;
    }
    HeldGroup& group = held_groups_.find_or_add(key);
    ++group.number;
    const Row held = same_bytes(row, key.bytes) ? group.key() : held_rows_.copy(row);
    held_changes_.push_back({{held, batch.weight(at), input}, &group});
    held_change_bytes_ += row.size() + kHeldOverhead;
  }
  if (keeps_history()) return flush();
  const State& state = context_.state;
  const std::size_t held_bytes = held_change_bytes_ + held_groups_.size_bytes();
  if (held_bytes < (rewrites_much_ ? state.held_bytes_limit() : state.held_bytes_max())) return;
  reloaded_bytes_ = 0;
  overflowing_ = true;
  apply_held();
  overflowing_ = false;
  rewrites_much_ = reloaded_bytes_ > std::min(held_bytes, state.held_bytes_max()) / 8;
}

// In separate loops, since reading bytes that were just copied stalls.
void GroupOperator::read_keys(const Batch& batch) {
  keys_.clear();
  key_ends_.resize(batch.size());
  for (std::size_t at = 0; at < batch.size(); ++at) {
    key_columns_.append(batch.row(at), keys_);
    key_ends_[at] = keys_.size();
  }
  batch_keys_.clear();
  for (std::size_t begin = 0; const std::size_t end : key_ends_) {
    batch_keys_.emplace_back(keys_.view(begin, end - begin));
    begin = end;
  }
}

void GroupOperator::touch(Row key) { held_groups_.find_or_add(key); }

bool GroupOperator::is_late(Row key) {
  const Millis deadline = deadline_(field_at(key, window_->key));
  if (deadline <= std::max(progress().watermark, timers_->fired_until())) return true;
  first_held_deadline_ = std::min(first_held_deadline_, deadline);
  return false;
}

void GroupOperator::flush() {
  apply_held();
  if (timers_) timers_->save();
}

void GroupOperator::progressed() {
  if (!window_) return Operator::progressed();
  if (first_held_deadline_ <= progress().watermark) apply_held();
  timers_->fire(progress().watermark, [&](Millis timer, Row key) { end_group(timer, key); });
  pass_on(progress());
}

void GroupOperator::apply_held() {
  if (ttl_ms_ > 0) {
    now_ = time_.now();
    timers_->fire(now_, [&](Millis timer, Row key) { end_group(timer, key); });
  }
  const std::span<HeldGroup* const> groups = held_groups_.entries();
  if (groups.empty()) return;
  // A counting sort, which keeps the order within each group.
  std::uint32_t total = 0;
  for (HeldGroup* group : groups) total += std::exchange(group->number, total);
  sorted_.resize(total);
  for (const HeldChange& held : held_changes_) sorted_[held.group->number++] = held.change;

  std::size_t fetched = 0;
  for (std::size_t at = 0, begin = 0; at < groups.size(); begin = groups[at++]->number) {
    const std::size_t end = groups[at]->number;
    if (fetched < end) {
      const std::size_t until =
          std::min({end + kPrefetchedKeys, begin + kFetchedRowsMax, sorted_.size()});
      for (fetched = std::max(fetched, begin); fetched < until; ++fetched)
        prefetch_bytes(sorted_[fetched].row);
    }
    if (const auto coming = due_for_prefetch(groups, at); !coming.empty()) {
      coming_keys_.clear();
      for (const HeldGroup* group : coming) coming_keys_.emplace_back(group->key());
      groups_.prefetch(coming_keys_);
    }
    apply(coming_keys_[at % kPrefetchedKeys], std::span(sorted_).subspan(begin, end - begin));
    relieve();
  }
  held_groups_.clear();
  held_changes_.clear();
  held_rows_.clear();
  held_change_bytes_ = 0;
  first_held_deadline_ = kEndOfTime;
}

void GroupOperator::apply(const TableKey& key, std::span<const Change> changes) {
  Expiry expiry;
  const Group group{key.bytes, load(key, expiry)};
  // These take back rows whose state has expired.
  while (!group.saved && !changes.empty() && changes.front().weight < 0)
    changes = changes.subspan(1);
  next_.clear();
  const Outcome outcome = update(group, changes, next_);
  if (outcome == Outcome::Empty && group.saved) groups_.erase(key);
  if (outcome != Outcome::Changed) return;
  if (ttl_ms_ > 0) {
    expiry.due = now_ + ttl_ms_;
    if (expiry.timer == 0) timers_->add(expiry.timer = expiry.due, group.key);
  } else if (group.saved == next_.view()) {
    return;
  } else if (window_ && !group.saved) {
    timers_->add(deadline_(field_at(group.key, window_->key)), group.key);
  }
  store(key, expiry, next_.view());
}

void GroupOperator::end_group(Millis timer, Row key) {
  Expiry expiry;
  const Group group{key, load(key, expiry)};
  if (!group.saved || (!window_ && timer != expiry.timer)) return;
  if (!window_ && expiry.due > now_) {
    timers_->add(expiry.timer = expiry.due, key);
    store(key, expiry, *group.saved);
  } else {
    close(group);
    groups_.erase(key);
  }
  relieve();
}

std::optional<Row> GroupOperator::find_saved(Row key) {
  Expiry expiry;
  return load(key, expiry);
}

std::optional<Row> GroupOperator::load(const TableKey& key, Expiry& expiry) {
  const auto value = groups_.find(key);
  if (!value) return std::nullopt;
  loaded_.clear();
  loaded_.append(*value);
  reloaded_bytes_ += value->size();
  RowReader reader(loaded_.view());
  expiry = {reader.next().int64(), reader.next().int64()};
  return reader.rest();
}

void GroupOperator::store(const TableKey& key, Expiry expiry, Row saved) {
  value_.clear();
  append_int64(value_, expiry.due);
  append_int64(value_, expiry.timer);
  value_.append(saved);
  groups_.put(key, value_.view());
}

}  // namespace millrace
