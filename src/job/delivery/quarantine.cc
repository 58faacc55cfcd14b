#include "job/delivery/quarantine.h"

#include <algorithm>

namespace millrace {
namespace {

using std::chrono::seconds;

constexpr seconds kRepeatsAfter[] = {seconds(5), seconds(30), seconds(120)};

std::int64_t in_seconds(auto time) {
  return std::chrono::ceil<seconds>(time.time_since_epoch()).count();
}

// Whichever clock gives less, since a term that ends early leaves a document wrong.
seconds age_of(std::string_view stored, Moment now) {
  const std::int64_t by_wall = in_seconds(now.wall) - field_at(stored, 0).int64();
  const std::int64_t by_steady = in_seconds(now.steady) - field_at(stored, 1).int64();
  const std::int64_t age = by_steady < 0 ? by_wall : std::min(by_wall, by_steady);
  return seconds(std::max<std::int64_t>(age - 1, 0));
}

}  // namespace

Quarantine::Quarantine(Store& store, const std::string& name, Moment now)
    : suspects_(store, store.table(name + "suspects")),
      later_writes_(store, store.table(name + "later writes")) {
  suspects_.for_each([&](std::string_view id, std::string_view value) {
    const SteadyTime since = now.steady - age_of(value, now);
    terms_[std::string(id)] = {since, since + kRepeatsAfter[0]};
  });
}

void Quarantine::add(WriteSet& writes, std::string_view id, Moment now) {
  terms_[std::string(id)] = {now.steady, now.steady + kRepeatsAfter[0]};
  next_due_ = std::min(next_due_, now.steady + kRepeatsAfter[0]);
  store(writes, id, now.steady, now);
}

void Quarantine::adopt(WriteSet& writes, const Quarantine& other, Moment now) {
  for (const auto& [id, term] : other.terms_) {
    const auto [own, is_new] = terms_.try_emplace(id, term);
    if (!is_new && own->second.since >= term.since) continue;
    own->second = term;
    store(writes, id, term.since, now);
  }
}

void Quarantine::store(WriteSet& writes, std::string_view id, SteadyTime since, Moment now) const {
  ByteBuffer value;
  append_int64(value, in_seconds(now.wall - (now.steady - since)));
  append_int64(value, in_seconds(since));
  suspects_.put(writes, id, value.view());
}

void Quarantine::observe(WriteSet& writes, const Write& write) {
  if (terms_.empty() || !terms_.contains(absl::string_view(write.id.data(), write.id.size())))
    return;
  ByteBuffer value;
  append_write(value, write);
  later_writes_.put(writes, write.id, value.view());
}

std::vector<std::string> Quarantine::due(Moment now) const {
  std::vector<std::string> ids;
  if (now.steady < next_due_) return ids;
  for (const auto& [id, term] : terms_) {
    if (term.due <= now.steady) ids.push_back(id);
  }
  std::ranges::sort(ids);  // An index takes ids faster in order.
  return ids;
}

void Quarantine::begin_repeat(WriteSet& writes, const std::vector<std::string>& ids,
                              Moment now) const {
  for (const std::string& id : ids) store(writes, id, now.steady, now);
}

void Quarantine::mark_repeated(WriteSet& writes, const std::vector<std::string>& ids, Moment now) {
  if (ids.empty()) return;
  for (const std::string& id : ids) {
    Term& term = terms_.at(id);
    const auto* next = std::ranges::find_if(
        kRepeatsAfter, [&](seconds delay) { return term.since + delay > now.steady; });
    if (next != std::end(kRepeatsAfter)) {
      term.due = term.since + *next;
      store(writes, id, term.since, now);
      continue;
    }
    terms_.erase(id);
    suspects_.erase(writes, id);
    later_writes_.erase(writes, id);
  }
  // Terms are looked at no more than once a second.
  next_due_ = now.steady + seconds(1);
}

}  // namespace millrace
