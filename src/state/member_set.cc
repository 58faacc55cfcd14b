#include "state/member_set.h"

#include <utility>

namespace millrace {
namespace {

// Hashes next to never lie this far from their homes.
constexpr std::size_t kCrowdMax = 400;

// Growing by less keeps a large group's memory near what is accounted for it.
std::size_t homes_for(std::size_t members) { return members < 1024 ? members * 3 : members * 2; }

}  // namespace

void MemberSet::insert(const Spot& spot, const Probe& probe, CacheEntry* entry) {
  ++size_;
  Member moved{probe.leading, entry};
  if (tree_) return void(tree_->insert(moved));
  std::size_t at = spot.index;
  for (; at < slots_.size() && moved.entry != nullptr; ++at) std::swap(moved, slots_[at]);
  if (moved.entry != nullptr) slots_.push_back(moved);
  if (size_ > kDenseMax && size_ > homes_ * std::size_t{7} / 10) return spread(homes_for(size_));
  if (at - home(probe.leading) > kCrowdMax) move_to_tree();
}

void MemberSet::erase(const Spot& spot, const Probe& probe) {
  --size_;
  if (tree_) return void(tree_->erase(tree_->lower_bound(probe)));
  std::size_t at = spot.index;
  for (; at + 1 < slots_.size() && slots_[at + 1].entry != nullptr &&
         home(slots_[at + 1].leading) <= at;
       ++at) {
    slots_[at] = slots_[at + 1];
  }
  slots_[at] = {};
  if (at - spot.index > kCrowdMax) return move_to_tree();
  // Or a scan of what is left of a large group would cross all its gaps.
  if (size_ < homes_ / 6) spread(homes_for(size_));
}

void MemberSet::erase_if(absl::FunctionRef<bool(const Member&)> condition) {
  if (tree_) {
    absl::erase_if(*tree_, condition);
    size_ = tree_->size();
    return;
  }
  const std::size_t before = size_;
  for (Member& slot : slots_) {
    if (slot.entry == nullptr || !condition(slot)) continue;
    slot = {};
    --size_;
  }
  if (size_ != before) spread(size_ * std::size_t{2});
}

MemberSet::Slots MemberSet::take_slots() {
  Slots taken = std::move(slots_);
  slots_.clear();
  return taken;
}

void MemberSet::spread(std::size_t homes) {
  const Slots old = take_slots();
  homes_ = size_ > kDenseMax ? homes : 0;
  // With room for the members that the last homes push past the end.
  slots_.reserve(homes_ == 0 ? size_ : homes_ + homes_ / 16 + kDenseMax);
  slots_.resize(homes_);
  std::size_t next = 0;
  for (const Member& member : old) {
    if (member.entry == nullptr) continue;
    next = std::max(next, home(member.leading));
    if (next == slots_.size()) slots_.emplace_back();
    slots_[next++] = member;
  }
}

void MemberSet::move_to_tree() {
  tree_ = std::make_unique<Tree>();
  for (const Member& member : take_slots()) {
    if (member.entry != nullptr) tree_->insert(tree_->end(), member);
  }
  homes_ = 0;
}

}  // namespace millrace
