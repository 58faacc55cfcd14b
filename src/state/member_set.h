#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <algorithm>
#include <memory>

#include "state/cache_entry.h"

namespace millrace {

// The cached members of one group, in order.
//
// They lie in a sorted array with gaps, each at or soon after the home that its leading bytes give
// it. Members that are hashes, as a join's are, are so found in one line of memory, which can be
// prefetched however large the group. Others crowd together, and once many do, they move to a tree.
class MemberSet {
 public:
  struct Probe {
    explicit Probe(std::string_view member) : leading(leading_bytes(member)), bytes(member) {}
    std::string_view key() const { return bytes; }

    std::uint64_t leading;
    std::string_view bytes;
  };

  struct Member {
    std::string_view key() const { return entry->key(); }

    std::uint64_t leading = UINT64_MAX;   // Settles most comparisons without touching the entry.
    mutable CacheEntry* entry = nullptr;  // Null in a gap.
  };

  // Where a member is or would be. It lasts until the set changes.
  struct Spot {
    CacheEntry** entry = nullptr;  // Null if the member is absent.
    std::size_t index = 0;
  };

  bool empty() const { return size_ == 0; }

  Spot locate(const Probe& probe) const {
    if (tree_) {
      const auto found = tree_->find(probe);
      return {found == tree_->end() ? nullptr : &found->entry};
    }
    const std::size_t index = lower_bound(probe);
    if (index == slots_.size()) return {nullptr, index};
    const Member& slot = slots_[index];
    const bool found = slot.leading == probe.leading && slot.entry != nullptr &&
                       same_bytes(slot.key(), probe.bytes);
    return {found ? &slot.entry : nullptr, index};
  }

  // `spot` is what locate() gave for the member.
  void insert(const Spot& spot, const Probe& probe, CacheEntry* entry);
  void erase(const Spot& spot, const Probe& probe);

  void erase_if(absl::FunctionRef<bool(const Member&)> condition);

  // Stops when `visit` returns false. Returns whether it reached the end.
  bool for_each_from(const Probe& from, auto&& visit) const {
    if (tree_) return std::all_of(tree_->lower_bound(from), tree_->end(), visit);
    return std::all_of(slots_.begin() + (from.bytes.empty() ? 0 : lower_bound(from)), slots_.end(),
                       [&](const Member& slot) { return slot.entry == nullptr || visit(slot); });
  }

  void prefetch_slot(std::uint64_t leading) const {
    const Member* slot = slots_.data() + home(leading);
    prefetch_line(slot);
    prefetch_line(slot + kDenseMax - 1);
  }

  // That of the member with these leading bytes, if it is near its home.
  void prefetch_entry(std::uint64_t leading) const {
    if (slots_.empty()) return;
    const CacheEntry* found = nullptr;
    for (std::size_t step = 0; step < kDenseMax; ++step) {
      const Member& slot = slots_[std::min(home(leading) + step, slots_.size() - 1)];
      found = slot.leading == leading ? slot.entry : found;
    }
    if (found != nullptr) found->prefetch();
  }

  // Both cover the first `count` slots.
  void prefetch_slots(std::size_t count) const {
    for (std::size_t at = 0; at < std::min(count, slots_.size()); at += kDenseMax)
      prefetch_line(&slots_[at]);
  }
  void prefetch_entries(std::size_t count) const {
    for (std::size_t at = 0; at < std::min(count, slots_.size()); ++at) {
      if (slots_[at].entry != nullptr) slots_[at].entry->prefetch();
    }
  }

 private:
  // Up to here there are no gaps. These fill one line of memory.
  static constexpr std::size_t kDenseMax = 4;

  struct Less {
    using is_transparent = void;
    bool operator()(const auto& a, const auto& b) const {
      return a.leading != b.leading ? a.leading < b.leading : a.key() < b.key();
    }
  };
  using Tree = absl::btree_set<Member, Less>;
  using Slots = absl::InlinedVector<Member, 1>;

  std::size_t home(std::uint64_t leading) const { return (leading >> 32) * homes_ >> 32; }

  // From a member's home on, lesser members come first, and no gap lies among them.
  std::size_t lower_bound(const Probe& probe) const {
    const auto precedes = [&](const Member& slot) {
      return slot.leading != probe.leading
                 ? slot.leading < probe.leading
                 : slot.entry != nullptr && sorts_before(slot.key(), probe.bytes);
    };
    const Member* at = slots_.data() + home(probe.leading);
    const Member* end = slots_.data() + slots_.size();
    for (const Member* near = at + std::min<std::ptrdiff_t>(2 * kDenseMax, end - at); at != near;
         ++at) {
      if (!precedes(*at)) return at - slots_.data();
    }
    return std::partition_point(at, end, precedes) - slots_.data();
  }

  Slots take_slots();
  void spread(std::size_t homes);
  void move_to_tree();

  Slots slots_;  // At least homes_.
  std::uint32_t homes_ = 0;
  std::uint32_t size_ = 0;
  std::unique_ptr<Tree> tree_;
};

}  // namespace millrace
