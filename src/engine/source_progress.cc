#include "engine/source_progress.h"

#include "plan/connector_facts.h"

#include <algorithm>

namespace millrace {

SourceProgress::SourceProgress(OperatorContext context, TimeContext& time, const TableSpec& table,
                               const SourceWatermark* watermark)
    : Operator(std::move(context)),
      time_(time),
      idle_timeout_ms_(OptionReader(table.options)
                           .duration("scan.watermark.idle-timeout",
                                     std::chrono::milliseconds(time.idle_timeout_ms))
                           .count()),
      waits_for_load_(facts_of_connector(table.connector).captures_database),
      saved_(context_.state, context_.table_name("watermarks")) {
  if (watermark != nullptr) evaluator_.emplace(std::vector{watermark->time, watermark->watermark});
  // The table's watermark, then each partition's.
  if (const auto saved = saved_.find("")) {
    RowReader reader(*saved);
    watermark_ = reader.next().int64();
    while (!reader.done()) partitions_.push_back({reader.next().int64()});
  }
  resize(1);
}

void SourceProgress::resize(std::size_t partitions) {
  partitions_.resize(std::max(partitions_.size(), partitions));
  if (last_heard_.size() < partitions_.size()) last_heard_.resize(partitions_.size(), time_.now());
}

void SourceProgress::set_partition(std::uint32_t partition, std::uint32_t partitions) {
  resize(std::max(partition + 1, partitions));
  current_ = partition;
}

void SourceProgress::process(std::size_t /*input*/, const Batch& batch) {
  if (!evaluator_) return forward(batch);
  last_heard_[current_] = time_.now();
  if (std::exchange(partitions_[current_].idle, false)) announce();
  evaluator_->evaluate(batch);
  const Millis highest = ceiling();
  Millis& own = partitions_[current_].watermark;
  Millis announced = watermark_;
  std::size_t passed = 0;
  const auto pass_rows_before = [&](std::size_t end) {
    for (; passed < end; ++passed) out_.add(batch.row(passed), batch.weight(passed));
  };
  for (std::size_t row = 0; row < batch.size(); ++row) {
    const Value& time = evaluator_->result(0)[row];
    const Value& mark = evaluator_->result(1)[row];
    if (!time.is_present()) continue;
    if (announced < watermark_ && to_millis(time.int128()) <= watermark_) {
      pass_rows_before(row);
      announce();
      announced = watermark_;
    }
    if (!mark.is_present() || batch.weight(row) < 0) continue;
    own = std::max(own, to_millis(mark.int128()));
    watermark_ = std::max(watermark_, std::min(own, highest));
  }
  passed == 0 ? forward(batch) : pass_rows_before(batch.size());
  announce();
}

// How far the other partitions let the watermark go.
Millis SourceProgress::ceiling() {
  if (waits_for_load_ && !caught_up_) return kStartOfTime;
  Millis lowest = kEndOfTime;
  for (std::size_t other = 0; other < partitions_.size(); ++other) {
    if (other != current_ && !partitions_[other].idle)
      lowest = std::min(lowest, partitions_[other].watermark);
  }
  return lowest;
}

void SourceProgress::announce() {
  const StreamProgress all = combine_progress(partitions_);
  if (caught_up_ || !waits_for_load_) watermark_ = std::max(watermark_, all.watermark);
  pass_on({.watermark = evaluator_ && !finished_ ? watermark_ : kEndOfTime,
           .idle = all.idle,
           .caught_up = caught_up_,
           .finished = finished_});
}

void SourceProgress::flush() {
  // While there is a backlog, a silent partition may only be waiting for its turn.
  if (idle_timeout_ms_ > 0 && caught_up_) {
    const Millis now = time_.now();
    for (std::size_t at = 0; at < partitions_.size(); ++at)
      partitions_[at].idle = now - last_heard_[at] >= idle_timeout_ms_;
  }
  announce();
  if (!evaluator_) return;
  ByteBuffer value;
  append_int64(value, watermark_);
  for (const StreamProgress& partition : partitions_) append_int64(value, partition.watermark);
  if (saved_.find("") != value.view()) saved_.put("", value.view());
}

}  // namespace millrace
