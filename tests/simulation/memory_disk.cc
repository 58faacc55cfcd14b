// Store's contract on a map, with a crash point on each side of every write and sync.

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>
#include <vector>

#include "disk.h"
#include "state/change_pages.h"
#include "state/store.h"
#include "world.h"

namespace millrace {
namespace {

using simulation::world;

// A write that a crash may yet undo, with the values that it replaced.
struct Undo {
  enum class Fate { Spilled, Unsynced, Synced, Lost };

  Fate fate;
  std::vector<std::pair<std::string, std::optional<std::string>>> replaced;
};

std::map<std::string, std::string, std::less<>> entries;
std::vector<Undo> undo_log;

void write(WriteSet& writes, Undo::Fate fate) {
  Undo& undo = undo_log.emplace_back(Undo{world().crashed ? Undo::Fate::Lost : fate});
  for (const auto& [begin, end] : writes.erased_ranges()) {
    for (auto at = entries.lower_bound(begin); at != entries.end() && at->first < end;) {
      undo.replaced.emplace_back(*at);
      at = entries.erase(at);
    }
  }
  for_each_stored(writes,
                  [&](WriteSet::Action action, std::string_view key, std::string_view value) {
                    const auto [entry, is_new] = entries.try_emplace(std::string(key));
                    ByteBuffer sum;
                    if (action == WriteSet::Action::Merge && !is_new) {
                      add_pages(sum, entry->second, value);
                      value = sum.view();
                    }
                    undo.replaced.emplace_back(
                        key, is_new ? std::nullopt : std::optional(std::move(entry->second)));
                    entry->second = value;
                    if (action == WriteSet::Action::Erase) entries.erase(entry);
                  });
}

void sync(bool commits) {
  world().crash_point("crash before a sync");
  if (world().crashed) return;
  std::erase_if(undo_log,
                [&](const Undo& undo) { return commits || undo.fate != Undo::Fate::Spilled; });
  world().crash_point("crash after a sync");
}

}  // namespace

std::filesystem::path simulation::disk::format() {
  entries.clear();
  undo_log.clear();
  return {};
}

// A log keeps its order, so what survives of the unsynced writes is their beginning.
void simulation::disk::lose_power() {
  int surviving = world().below(static_cast<int>(undo_log.size()) + 1);
  for (Undo& undo : undo_log) {
    const bool survives = surviving-- > 0 && undo.fate == Undo::Fate::Unsynced;
    if (!survives) world().count(undo.fate == Undo::Fate::Spilled ? "spill undone" : "write lost");
    undo.fate = survives ? Undo::Fate::Synced : Undo::Fate::Lost;
  }
}

std::filesystem::path simulation::disk::recover() {
  for (Undo& undo : std::views::reverse(undo_log)) {
    if (undo.fate != Undo::Fate::Lost) continue;
    for (auto& [key, value] : std::views::reverse(undo.replaced)) {
      value ? void(entries[key] = std::move(*value)) : void(entries.erase(key));
    }
  }
  undo_log.clear();
  return {};
}

struct Cursor::Impl {
  Impl(const std::string& begin, const std::string& end)
      : range(entries.lower_bound(begin), entries.lower_bound(end)) {}

  const std::vector<std::pair<std::string, std::string>> range;
  std::size_t at = 0;
};

Cursor::Cursor(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Cursor::Cursor(Cursor&&) noexcept = default;
Cursor::~Cursor() = default;
bool Cursor::valid() const { return impl_->at < impl_->range.size(); }
std::string_view Cursor::key() const { return impl_->range[impl_->at].first; }
std::string_view Cursor::value() const { return impl_->range[impl_->at].second; }
void Cursor::next() { ++impl_->at; }

void Cursor::seek(std::string_view key) {
  const auto is_before = [&](const auto& entry) { return entry.first < key; };
  impl_->at = std::ranges::partition_point(impl_->range, is_before) - impl_->range.begin();
}

struct Store::Impl {};

Store::Store(const std::filesystem::path& /*directory*/, std::size_t /*memory_bytes*/,
             Access /*access*/) {}
Store::~Store() = default;

void Store::expect_reads() {}
std::uint64_t Store::estimate_bytes(TableId /*table*/) const { return 0; }

bool Store::get(std::string_view key, std::string& value) const {
  const auto entry = entries.find(key);
  if (entry != entries.end()) value = entry->second;
  return entry != entries.end();
}

Cursor Store::scan(std::string_view prefix, std::string_view from, Reuse /*reuse*/) const {
  const std::string begin(prefix);
  Cursor cursor(std::make_unique<Cursor::Impl>(begin, after_prefix(begin)));
  cursor.seek(std::string(prefix).append(from));
  return cursor;
}

Cursor Store::scan_table(TableId table) const {
  return Cursor(std::make_unique<Cursor::Impl>(key_prefix(table, 0), key_prefix(table + 1, 0)));
}

void Store::spill(WriteSet& writes, Turn await_turn) {
  await_turn();
  write(writes, Undo::Fate::Spilled);
  world().crash_point("crash after a spill");
}

void Store::commit(WriteSet& writes, Turn await_turn) {
  await_turn();
  world().crash_point("crash before a commit");
  const bool spilled = std::ranges::count(undo_log, Undo::Fate::Spilled, &Undo::fate) > 0;
  write(writes, spilled ? Undo::Fate::Spilled : Undo::Fate::Unsynced);
  sync(/*commits=*/true);
}

void Store::write_aside(WriteSet& writes, Sync wanted) {
  world().crash_point("crash before delivery is recorded");
  write(writes, Undo::Fate::Unsynced);
  if (wanted == Sync::Yes) sync(/*commits=*/false);
}

}  // namespace millrace
