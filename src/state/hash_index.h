#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "state/disk_key.h"
#include "state/prefetch.h"

namespace millrace {

constexpr std::size_t kEvictionSlices = 8;

// Finds objects, which it does not own, by their key() and its hash.
//
// Linear probing, because then the hash alone says which line of memory a lookup needs. Abseil's
// table learns that only from a first load, and waiting for the second was a quarter of a join.
template <typename Held>
class HashIndex {
 public:
  struct Slot {
    std::uint64_t hash = 0;
    Held* held = nullptr;
  };

  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }

  // The slot lasts until the index changes.
  Slot* find(std::uint64_t hash, std::string_view key) {
    for (std::size_t at = home(hash); slots_[at].held != nullptr; at = next(at)) {
      if (slots_[at].hash == hash && same_bytes(slots_[at].held->key(), key)) return &slots_[at];
    }
    return nullptr;
  }

  // Requires that the key is absent.
  void insert(std::uint64_t hash, Held* held) {
    if (++size_ > slots_.size() / 3 * 2) resize(slots_.size() * 2);
    place({hash, held});
  }

  // Moves later slots back, so that no probe meets a gap.
  void erase(Slot* slot) {
    std::size_t gap = slot - slots_.data();
    for (std::size_t at = next(gap); slots_[at].held != nullptr; at = next(at)) {
      if (((at - home(slots_[at].hash)) & mask()) < ((at - gap) & mask())) continue;
      slots_[std::exchange(gap, at)] = slots_[at];
    }
    slots_[gap] = {};
    --size_;
  }

  // Keeps the room only if it was needed, so that clearing costs no more than filling did.
  void clear() {
    slots_ = std::vector<Slot>(size_ > slots_.size() / 4 ? slots_.size() : kCapacityMin);
    size_ = 0;
  }

  // Offers each object in one of kEvictionSlices parts. Those are chosen by bits that do not place
  // a slot, because emptying a stretch of slots would crowd the others. `prepare` sees an object
  // that comes later and one that comes soon, to prefetch what `condition` will need.
  void erase_in_slice(std::size_t slice, auto&& prepare, auto&& condition) {
    std::vector<Slot> chosen;
    for (const Slot& slot : slots_) {
      if (slot.held != nullptr && (slot.hash >> 56) % kEvictionSlices == slice)
        chosen.push_back(slot);
    }
    for (std::size_t at = 0; at < chosen.size(); ++at) {
      if (at + 12 < chosen.size()) {
        prefetch_line(chosen[at + 12].held);
        prepare(*chosen[at + 8].held, *chosen[at + 4].held);
        prefetch(chosen[at + 4].hash);
      }
      std::size_t place = home(chosen[at].hash);
      while (slots_[place].held != chosen[at].held) place = next(place);
      if (condition(chosen[at].hash, chosen[at].held)) erase(&slots_[place]);
    }
    if (size_ < slots_.size() / 8 && slots_.size() > kCapacityMin) resize(slots_.size() / 2);
  }

  void for_each(auto&& visit) const {
    for (const Slot& slot : slots_) {
      if (slot.held != nullptr) visit(slot.held);
    }
  }

  void prefetch(std::uint64_t hash) const {
    prefetch_line(&slots_[home(hash)]);
    prefetch_line(&slots_[(home(hash) + 2) & mask()]);
  }

  // Good enough for a prefetch, and never touches the object.
  const Held* peek(std::uint64_t hash) const {
    std::size_t at = home(hash);
    while (slots_[at].held != nullptr && slots_[at].hash != hash) at = next(at);
    return slots_[at].held;
  }

 private:
  static constexpr std::size_t kCapacityMin = 16;

  std::size_t mask() const { return slots_.size() - 1; }
  std::size_t home(std::uint64_t hash) const { return hash & mask(); }
  std::size_t next(std::size_t at) const { return (at + 1) & mask(); }

  void place(const Slot& slot) {
    std::size_t at = home(slot.hash);
    while (slots_[at].held != nullptr) at = next(at);
    slots_[at] = slot;
  }

  void resize(std::size_t capacity) {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(capacity))) {
      if (slot.held != nullptr) place(slot);
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(kCapacityMin);
  std::size_t size_ = 0;
};

}  // namespace millrace
