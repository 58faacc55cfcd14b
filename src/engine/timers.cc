#include "engine/timers.h"

#include <algorithm>

namespace millrace {
namespace {

constexpr std::size_t kChunkBytes = 16 << 10;
constexpr std::string_view kLastNumber = "last number";
constexpr std::string_view kFiredUntil = "fired until";

}  // namespace

Timers::Timers(const OperatorContext& context)
    : queue_(context.state, context.table_name("timers")),
      counters_(context.state, context.table_name("timer counters")),
      last_number_(counters_.count(kLastNumber)) {
  const auto fired = counters_.find(kFiredUntil);
  fired_until_ = fired ? read_time_key(*fired) : kStartOfTime;
}

void Timers::add(Millis time, std::string_view note) {
  if (time < first_.time) first_ = {time, last_number_};
  append_bytes(unsaved_[time], note);
  unsaved_bytes_ += note.size() + 1;
  if (unsaved_bytes_ >= kChunkBytes) save();
}

void Timers::save() {
  if (unsaved_.empty()) return;
  last_number_ = counters_.add(kLastNumber, 1);
  for (const auto& [time, notes] : unsaved_)
    queue_.put({}, key({time, last_number_}), notes.view());
  unsaved_.clear();
  unsaved_bytes_ = 0;
}

void Timers::fire(Millis now, absl::FunctionRef<void(Millis, std::string_view)> visit) {
  while (first_.time <= now) {
    take_due(now);
    if (due_.empty()) return;
    for (RowReader chunks(due_.view()); !chunks.done();) {
      const std::string_view place = chunks.next().bytes();
      queue_.erase({}, place);
      const Millis time = read_time_key(place);
      fired_until_ = std::max(fired_until_, time);
      for (RowReader notes(chunks.next().bytes()); !notes.done();)
        visit(time, notes.next().bytes());
    }
    key_.clear();
    append_time_key(key_, fired_until_);
    counters_.put(kFiredUntil, key_.view());
  }
}

// Copies some due entries into `due_`, and moves `first_` past them.
void Timers::take_due(Millis now) {
  save();
  due_.clear();
  const std::string_view from = key(first_);
  first_ = {kEndOfTime, 0};
  queue_.scan("", from, [&](std::string_view place, std::string_view notes) {
    if (read_time_key(place) > now || due_.size() >= Batch::kBytesMax) {
      first_ = {read_time_key(place),
                static_cast<std::int64_t>(load_big_endian(&place[kTimeKeySize]))};
      return false;
    }
    append_bytes(due_, place);
    append_bytes(due_, notes);
    return true;
  });
}

std::string_view Timers::key(Place place) {
  key_.clear();
  append_time_key(key_, place.time);
  key_.append_big_endian(place.number);
  return key_.view();
}

}  // namespace millrace
