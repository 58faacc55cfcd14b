#include "state/grouped_table.h"

#include <array>
#include <bit>

#include "base/hash.h"
#include "state/hash_index.h"
#include "state/member_set.h"
#include "types/row.h"

namespace millrace {
namespace {

// A scan brings a group into memory if it is no larger than this, and otherwise reads around it.
constexpr std::size_t kLoadedBytesMax = 64 << 10;
// How many of a group's slots are prefetched.
constexpr std::size_t kScannedAhead = 4;
constexpr std::size_t kEvictedAhead = 96;

using Member = MemberSet::Member;
using Probe = MemberSet::Probe;
using Spot = MemberSet::Spot;

// Its name follows it in memory.
struct Group {
  static Group* make(std::string_view name, std::uint64_t hash, bool whole) {
    auto* group = new (::operator new(sizeof(Group) + name.size()))
        Group{.hash = hash, .name_size = static_cast<std::uint32_t>(name.size()), .whole = whole};
    name.copy(reinterpret_cast<char*>(group + 1), name.size());
    return group;
  }

  static void destroy(Group* group) {
    group->~Group();
    ::operator delete(group);
  }

  std::string_view key() const { return {reinterpret_cast<const char*>(this + 1), name_size}; }

  MemberSet members;
  std::uint64_t hash = 0;
  std::uint32_t name_size = 0;
  bool whole = false;  // Memory holds all members; otherwise it overlays the store.
  bool too_large = false;
  bool scanned = false;       // Since it was last aged.
  bool has_removals = false;  // Of members that it no longer holds, but the store still does.
};

TableValue value_at(const Spot& spot) {
  return spot.entry == nullptr ? std::nullopt : (*spot.entry)->lookup();
}

}  // namespace

// On disk: the prefix with the group's hash, the group as a packed field, then the member.
class GroupedTable::Cache final : public CachedTable {
 public:
  using Slot = HashIndex<Group>::Slot;

  Cache(State& state, std::string_view name)
      : CachedTable(state, name), entries_(state, 5 * sizeof(Member) / 2) {}

  ~Cache() {
    if (!state_.abandoned()) slots_.for_each([&](Group* group) { destroy(group); });
  }

  TableValue find(const TableKey& name, std::string_view member) {
    Group* group = find_group(name, !complete());
    return group == nullptr ? std::nullopt : value_at(fetch(*group, Probe(member)));
  }

  void set(const TableKey& name, std::string_view member, const TableValue& value) {
    Group* group = find_group(name, value || !complete());
    if (group == nullptr) return;
    const Probe probe(member);
    write(*group, group->members.locate(probe), probe, value);
  }

  void update(const TableKey& name, std::string_view member, ValueChange change) {
    Group* group = find_group(name, !complete());
    if (group == nullptr) return set(name, member, change(std::nullopt));
    const Probe probe(member);
    const Spot spot = fetch(*group, probe);
    const TableValue old = value_at(spot);
    if (const TableValue value = change(old); !is_same_view(value, old))
      write(*group, spot, probe, value);
  }

  bool scan(const TableKey& name, std::string_view from, const Visitor& visit) {
    Group* group = find_group(name, !complete());
    if (group == nullptr) return true;
    if (!group->whole && !group->too_large) load(*group);
    group->scanned = group->whole;
    if (!group->whole) return scan_over_store(*group, from, visit);
    return group->members.for_each_from(Probe(from), [&](const Member& member) {
      return visit(member.key(), member.entry->value());
    });
  }

  void prefetch(std::span<const TableKey> names, std::span<const std::string_view> members) {
    for (const TableKey& name : names) slots_.prefetch(name.hash);
    for (std::size_t at = 0; !complete() && at < names.size(); ++at) {
      prefetch_stored(names[at].hash);
      if (!members.empty()) prefetch_stored(member_hash(names[at].hash, members[at]));
    }
    struct Use {
      const Group* group;
      std::uint64_t leading;
    };
    std::array<Use, kPrefetchedKeys> room;
    std::size_t found = 0;
    for (std::size_t at = 0; at < names.size(); ++at) {
      room[found] = {slots_.peek(names[at].hash), members.empty() ? 0 : leading_bytes(members[at])};
      found += room[found].group != nullptr;
    }
    const auto uses = std::span(room).first(found);
    for (const Use& use : uses) {
      prefetch_line(use.group);
      prefetch_line(use.group->key().data() + 8);
    }
    for (const auto& [group, leading] : uses) group->members.prefetch_slot(leading);
    for (const auto& [group, leading] : uses) {
      members.empty() ? group->members.prefetch_entries(kScannedAhead)
                      : group->members.prefetch_entry(leading);
    }
  }

  void for_each(
      absl::FunctionRef<void(std::string_view, std::string_view, std::string_view)> visit) {
    if (complete() && slots_.empty()) return;
    state_.spill_and_wait();
    for (Cursor cursor = state_.store().scan_table(id_); cursor.valid(); cursor.next()) {
      RowReader key(cursor.key().substr(kKeyPrefixSize));
      const std::string_view group = key.next().bytes();
      visit(group, key.rest(), cursor.value());
      state_.relieve();
    }
  }

  void collect(WriteSet& writes) override {
    entries_.collect(writes, [&](const CacheEntries::Change& change) -> ByteBuffer& {
      return append_disk_prefix(writes.begin_key(), *static_cast<Group*>(change.owner));
    });
    for (Group* group : with_removals_) {
      group->has_removals = false;
      // Otherwise the empty group hides stored members whose removal is still being written.
      if (!complete() || !group->members.empty()) continue;
      slots_.erase(slots_.find(group->hash, group->key()));
      destroy(group);
    }
    with_removals_.clear();
  }

  // A group that is only written to keeps just the members that are in use.
  void evict(std::size_t slice, bool age) override {
    const auto prepare = [](const Group& later, const Group& soon) {
      if (!later.scanned) later.members.prefetch_slots(kEvictedAhead);
      if (!soon.scanned) soon.members.prefetch_entries(kEvictedAhead);
    };
    slots_.erase_in_slice(slice, prepare, [&](std::uint64_t hash, Group* group) {
      const bool scanned = group->scanned;
      if (age) group->scanned = false;
      if (scanned || group->has_removals) return false;
      group->members.erase_if([&](const Member& member) {
        if (!member.entry->gives_way(age)) return false;
        if (member.entry->present) {
          group->whole = false;
          note_evicted(hash);
          note_evicted(member_hash(hash, member.key()));
        }
        entries_.release(member.entry);
        return true;
      });
      if (!group->members.empty()) return false;
      destroy(group);
      return true;
    });
  }

 private:
  static std::ptrdiff_t footprint(const Group& group) {
    return static_cast<std::ptrdiff_t>(sizeof(Group) + 3 * sizeof(Slot) + group.name_size);
  }

  static std::uint64_t member_hash(std::uint64_t group_hash, std::string_view member) {
    return group_hash ^ std::rotl(hash64(member), 1);
  }

  bool may_hold_more(const Group& group, std::string_view member) const {
    return !group.whole && may_be_stored(member_hash(group.hash, member));
  }

  Group* find_group(const TableKey& name, bool create) {
    if (const Slot* found = slots_.find(name.hash, name.bytes)) return found->held;
    return create ? add_group(name) : nullptr;
  }

  Group* add_group(const TableKey& name) {
    Group* group = Group::make(name.bytes, name.hash, !may_be_stored(name.hash));
    slots_.insert(name.hash, group);
    state_.account(footprint(*group));
    return group;
  }

  // The spot has no entry if the member is known to be absent.
  Spot fetch(Group& group, const Probe& probe) {
    const Spot spot = group.members.locate(probe);
    if (spot.entry != nullptr) (*spot.entry)->used = true;
    if (spot.entry != nullptr || !may_hold_more(group, probe.bytes)) return spot;
    disk_prefix(group).append(probe.bytes);
    TableValue value;
    if (state_.store().get(disk_key_.view(), disk_value_)) value = disk_value_;
    group.members.insert(spot, probe, entries_.make(probe.bytes, value));
    return group.members.locate(probe);
  }

  void write(Group& group, const Spot& spot, const Probe& probe, const TableValue& value) {
    if (spot.entry == nullptr) {
      if (const bool stored = may_hold_more(group, probe.bytes); value || stored)
        group.members.insert(spot, probe,
                             entries_.make_changed(probe.bytes, value, stored, &group));
      return;
    }
    entries_.change(*spot.entry, value, &group);
    if (value || !group.whole) return;
    entries_.release(*spot.entry);
    group.members.erase(spot, probe);
    note_removal(group);
  }

  void note_removal(Group& group) {
    if (!std::exchange(group.has_removals, true)) with_removals_.push_back(&group);
  }

  void destroy(Group* group) {
    group->members.for_each_from(Probe({}), [&](const Member& member) {
      entries_.release(member.entry);
      return true;
    });
    state_.account(-footprint(*group));
    Group::destroy(group);
  }

  ByteBuffer& append_disk_prefix(ByteBuffer& out, const Group& group) const {
    append_key_prefix(out, id_, group.hash);
    append_bytes(out, group.key());
    return out;
  }

  ByteBuffer& disk_prefix(const Group& group) {
    disk_key_.clear();
    return append_disk_prefix(disk_key_, group);
  }

  void load(Group& group) {
    const std::string_view prefix = disk_prefix(group).view();
    std::size_t loaded_bytes = 0;
    for (Cursor cursor = state_.store().scan(prefix); cursor.valid(); cursor.next()) {
      loaded_bytes += cursor.key().size() + cursor.value().size();
      if (loaded_bytes > kLoadedBytesMax) {
        group.too_large = true;
        return;
      }
      const Probe probe(cursor.key().substr(prefix.size()));
      if (const Spot spot = group.members.locate(probe); spot.entry == nullptr)
        group.members.insert(spot, probe, entries_.make(probe.bytes, cursor.value()));
    }
    group.members.erase_if([&](const Member& member) {
      if (member.entry->present) return false;
      if (member.entry->change_number != 0) note_removal(group);
      entries_.release(member.entry);
      return true;
    });
    group.whole = true;
  }

  bool scan_over_store(Group& group, std::string_view from, const Visitor& visit) {
    const std::string_view prefix = disk_prefix(group).view();
    Cursor cursor = state_.store().scan(prefix, from);
    const auto visit_stored_before = [&](std::optional<std::string_view> end) {
      for (; cursor.valid(); cursor.next()) {
        const std::string_view stored = cursor.key().substr(prefix.size());
        if (end && stored > *end) break;
        if (stored != end && !visit(stored, cursor.value())) return false;
      }
      return true;
    };
    return group.members.for_each_from(Probe(from), [&](const Member& cached) {
      return visit_stored_before(cached.key()) &&
             (!cached.entry->present || visit(cached.key(), cached.entry->value()));
    }) && visit_stored_before(std::nullopt);
  }

  CacheEntries entries_;
  HashIndex<Group> slots_;
  std::vector<Group*> with_removals_;
  ByteBuffer disk_key_;
  std::string disk_value_;
};

GroupedTable::GroupedTable(State& state, std::string_view name)
    : cache_(std::make_unique<Cache>(state, name)) {}

GroupedTable::~GroupedTable() = default;

std::optional<std::string_view> GroupedTable::find(std::string_view group,
                                                   std::string_view member) {
  return cache_->find(group, member);
}

void GroupedTable::put(std::string_view group, std::string_view member, std::string_view value) {
  cache_->set(group, member, value);
}

void GroupedTable::erase(std::string_view group, std::string_view member) {
  cache_->set(group, member, std::nullopt);
}

void GroupedTable::update(const TableKey& group, std::string_view member, ValueChange change) {
  cache_->update(group, member, change);
}

std::int64_t GroupedTable::add(std::string_view group, std::string_view member,
                               std::int64_t difference) {
  update(group, member, adding(difference));
  return difference;
}

bool GroupedTable::scan(const TableKey& group, std::string_view from, const Visitor& visit) {
  return cache_->scan(group, from, visit);
}

void GroupedTable::prefetch(std::span<const TableKey> groups,
                            std::span<const std::string_view> members) const {
  cache_->prefetch(groups, members);
}

void GroupedTable::for_each(
    absl::FunctionRef<void(std::string_view, std::string_view, std::string_view)> visit) {
  cache_->for_each(visit);
}

}  // namespace millrace
