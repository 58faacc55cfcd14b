#include "connectors/search/assumptions.h"

#include <algorithm>

namespace millrace::search {
namespace {

// A refused creation costs about as much as this many successful ones save.
constexpr int kCostOfRefusal = 9;
constexpr int kOddsMax = 1000;

}  // namespace

std::optional<Stamp> Assumptions::make(Receipts& receipts, const Write& write,
                                       std::size_t position) const {
  if (!permitted_) return std::nullopt;
  const std::string_view receipt = receipts.find(write.id);
  if (write.removal) {
    if (!receipt.empty()) receipts.keep(position, write.id, {});
    return std::nullopt;
  }
  if (!receipt.empty()) return Stamp{field_at(receipt, 0).int64(), field_at(receipt, 1).int64()};
  return odds_of_absence_ >= 0 ? std::optional(Stamp{}) : std::nullopt;
}

void Assumptions::note_applied(Receipts& receipts, const WriteList& writes,
                               const AppliedAction& applied) {
  const std::size_t index = applied.index;
  const Write write = writes.write(index);
  if (write.removal || !permitted_) return;
  const bool replaced = writes.assumed(index).value_or(Stamp{}).exists();
  if (!replaced) weigh(applied.created);
  if (!replaced && !applied.created) return;
  thread_local ByteBuffer receipt;
  receipt.clear();
  if (applied.stamp.exists()) {
    append_int64(receipt, applied.stamp.sequence_number);
    append_int64(receipt, applied.stamp.primary_term);
  }
  receipts.keep(writes.position(index), write.id, receipt.view());
}

void Assumptions::note_failed(Receipts& receipts, const WriteList& writes,
                              const FailedAction& failure) {
  // A role may allow updates alone.
  if (failure.status == 403) permitted_ = false;
  if (failure.status != 409 || !writes.assumed(failure.index)->exists()) return;
  receipts.keep(writes.position(failure.index), writes.write(failure.index).id, {});
}

void Assumptions::weigh(bool was_absent) {
  odds_of_absence_ =
      std::clamp(odds_of_absence_ + (was_absent ? 1 : -kCostOfRefusal), -kOddsMax, kOddsMax);
}

}  // namespace millrace::search
