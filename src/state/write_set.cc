#include "state/write_set.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <numeric>
#include <span>

#include "state/disk_key.h"
#include "state/prefetch.h"
#include "state/row_changes.h"

namespace millrace {
namespace {

constexpr std::size_t kBucketedItemsMin = 24;
constexpr std::size_t kCachedItemsMax = 2048;
constexpr int kBucketBitsMax = 10;
constexpr std::size_t kPrefetchedBytesMax = 255;
constexpr std::ptrdiff_t kPrefetchedItemsMax = 256;

bool merges(WriteSet::Action action) { return action >= WriteSet::Action::Merge; }

}  // namespace

// A radix sort of one table's writes at a time, on sixteen bytes of each key.
class WriteSet::Sorter {
 public:
  Sorter(std::string_view records, Visitor visit) : records_(records), visit_(visit) {}

  void run() {
    std::vector<Table> tables = find_tables();
    std::ranges::sort(tables, {}, &Table::id);
    for (const Table& table : tables) {
      items_.clear();
      items_.reserve(table.count);
      for (const auto& [begin, end] : table.stretches) {
        for (std::size_t offset = begin; offset < end; offset = after(record(offset))) {
          prefetch_beyond(offset);
          items_.push_back(make_item(offset, table.shared.size()));
        }
      }
      unfetched_ = items_.data();
      visit_sorted(items_, table.shared.size());
    }
  }

 private:
  struct Table {
    std::uint64_t id;
    std::string_view shared;  // What all its keys start with.
    std::size_t count = 0;
    std::vector<std::pair<std::size_t, std::size_t>> stretches;
  };

  // Items that are sorted together agree in their keys' first `depth` bytes.
  struct Item {
    std::uint64_t first;  // The sixteen bytes after those.
    std::uint64_t second;
    std::size_t place;  // The record's offset, and in the last byte how much of it to prefetch.

    std::size_t offset() const { return place >> 8; }
    bool is_long() const { return (place & kPrefetchedBytesMax) == kPrefetchedBytesMax; }
  };
  using Items = std::span<Item>;
  __extension__ using Int128Bits = unsigned __int128;

  static Int128Bits words(const Item& item) { return Int128Bits{item.first} << 64 | item.second; }

  Record record(std::size_t offset) const {
    const auto header = load_raw<Header>(records_.data() + offset);
    const char* key = records_.data() + offset + sizeof header;
    return {header.action, {key, header.key_size}, {key + header.key_size, header.value_size}};
  }
  std::size_t after(const Record& record) const { return record.value.end() - records_.begin(); }

  // For a walk over all records, in which each tells where the next begins. Neighbours are alike.
  void prefetch_beyond(std::size_t offset) const {
    const std::size_t size = after(record(offset)) - offset;
    const char* ahead = records_.data() + offset + std::max<std::size_t>(size * 8, 2048);
    for (std::size_t at = 0; at <= std::min<std::size_t>(size, 512); at += 64)
      prefetch_line(ahead + at);
  }

  Item make_item(std::size_t offset, std::size_t depth) const {
    const Record made = record(offset);
    return {word_at(made.key, depth), word_at(made.key, depth + 8),
            offset << 8 | std::min(after(made) - offset - 1, kPrefetchedBytesMax)};
  }

  std::vector<Table> find_tables() const {
    std::vector<Table> tables;
    Table* table = nullptr;
    for (std::size_t offset = 0; offset < records_.size();) {
      prefetch_beyond(offset);
      const Record next = record(offset);
      const std::uint64_t id = leading_bytes(next.key) >> kKeyBucketBits;
      if (table == nullptr || table->id != id) {
        const auto known = std::ranges::find(tables, id, &Table::id);
        table = known != tables.end() ? &*known : &tables.emplace_back(Table{id, next.key});
        table->stretches.emplace_back(offset, offset);
      }
      if (table->shared.size() > sizeof(TableId) || next.key.size() < sizeof(TableId))
        table->shared = table->shared.substr(0, shared_size(table->shared, next.key));
      ++table->count;
      table->stretches.back().second = offset = after(next);
    }
    return tables;
  }

  static std::size_t shared_size(std::string_view a, std::string_view b) {
    if (b.starts_with(a)) return a.size();
    return std::ranges::mismatch(a, b).in1 - a.begin();
  }

  // Finishes one part at a time, so that its records are fetched from memory only once.
  void visit_sorted(Items items, std::size_t depth) {
    const auto visit_part = [&](Items part, bool /*small*/) { visit_sorted(part, depth); };
    if (items.size() > kCachedItemsMax && spread(items, 1, visit_part)) return;
    while (unfetched_ < items.data() + items.size()) prefetch_next();
    sort(items, depth);
    visit_net(items);
  }

  // Runs ahead of the visits, since a burst of prefetches would stall.
  void prefetch_next() {
    if (unfetched_ == items_.data() + items_.size()) return;
    const char* start = records_.data() + unfetched_->offset();
    prefetch_line(start);
    for (std::size_t at = unfetched_->place & kPrefetchedBytesMax; at > 0;
         at -= std::min<std::size_t>(at, 64))
      prefetch_line(start + at);
    ++unfetched_;
  }

  // One pass, by the first bits in which the items differ. Returns false if there are none. Buckets
  // of fewer than `apart_min` items are given with their like neighbours, and marked as small.
  bool spread(Items items, std::size_t apart_min,
              absl::FunctionRef<void(Items, bool small)> visit_bucket) {
    std::uint64_t first_differences = 0;
    std::uint64_t second_differences = 0;
    for (const Item& item : items) {
      first_differences |= item.first ^ items.front().first;
      second_differences |= item.second ^ items.front().second;
    }
    if ((first_differences | second_differences) == 0) return false;

    const auto word = first_differences != 0 ? &Item::first : &Item::second;
    const int skipped =
        std::countl_zero(first_differences != 0 ? first_differences : second_differences);
    const int bits = std::min(static_cast<int>(std::bit_width(items.size())), kBucketBitsMax);
    const auto bucket = [&](const Item& item) { return item.*word << skipped >> (64 - bits); };
    std::vector<std::uint32_t> ends(std::size_t{1} << bits);
    for (const Item& item : items) ++ends[bucket(item)];
    std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), 0U);
    spare_.assign(items.begin(), items.end());
    for (const Item& item : spare_) items[ends[bucket(item)]++] = item;

    std::size_t begin = 0;
    std::size_t small_begin = 0;
    for (const std::size_t end : ends) {
      if (end - begin >= apart_min) {
        if (small_begin < begin)
          visit_bucket(items.subspan(small_begin, begin - small_begin), true);
        visit_bucket(items.subspan(begin, end - begin), false);
        small_begin = end;
      }
      begin = end;
    }
    if (small_begin < begin) visit_bucket(items.subspan(small_begin), true);
    return true;
  }

  // Stable, so that the writes of one key stay in their order.
  void sort(Items items, std::size_t depth) {
    if (items.size() < kBucketedItemsMin || std::ranges::is_sorted(items, {}, words))
      return sort_by_insertion(items, depth);
    spread(items, kBucketedItemsMin, [&](Items bucket, bool small) {
      small ? sort_by_insertion(bucket, depth) : sort(bucket, depth);
    });
  }

  // For items that are all near their places.
  void sort_by_insertion(Items items, std::size_t depth) {
    for (std::size_t next = 1; next < items.size(); ++next) {
      const Item moved = items[next];
      std::size_t at = next;
      for (; at > 0 && words(moved) < words(items[at - 1]); --at) items[at] = items[at - 1];
      items[at] = moved;
    }
    for (std::size_t begin = 0, end = 1; begin < items.size(); begin = end++) {
      while (end < items.size() && words(items[end]) == words(items[begin])) ++end;
      if (end - begin > 1) sort_deeper(items.subspan(begin, end - begin), depth);
    }
  }

  // For items whose words are all the same. It skips what the keys share, so that long keys do not
  // recurse deeply.
  void sort_deeper(Items items, std::size_t depth) {
    const std::string_view first = record(items.front().offset()).key;
    bool all_equal = true;
    for (depth += 16;; depth += 16) {
      bool any_longer = false;
      bool differ = false;
      for (Item& item : items) {
        const std::size_t size = record(item.offset()).key.size();
        item = make_item(item.offset(), depth);
        any_longer |= size > depth + 16;
        all_equal &= size == first.size();
        differ |= item.first != items.front().first || item.second != items.front().second;
      }
      if (differ && depth < kRadixDepthMax) return sort(items, depth);
      if (!differ && any_longer) continue;
      if (!differ && all_equal) return;
      break;
    }
    std::ranges::stable_sort(items, {},
                             [&](const Item& item) { return record(item.offset()).key; });
  }

  void visit_net(Items items) {
    for (std::size_t at = 0; at < items.size();) {
      for (int step = 0; step < 2 && unfetched_ - &items[at] < kPrefetchedItemsMax; ++step)
        prefetch_next();
      if (at + 1 < items.size() && items[at + 1].is_long())
        prefetch_bytes(record(items[at + 1].offset()).value);
      Record net = record(items[at].offset());
      for (++at;
           at < items.size() && items[at].first == items[at - 1].first &&
           items[at].second == items[at - 1].second && record(items[at].offset()).key == net.key;
           ++at) {
        const std::string_view older = net.value;
        net = record(items[at].offset());
        if (!merges(net.action)) continue;
        next_sum_.clear();
        add_row_changes(next_sum_, older, net.value);
        std::swap(sum_, next_sum_);
        net.value = sum_.view();
      }
      if (!merges(net.action) || !net.value.empty()) visit_(net.action, net.key, net.value);
    }
  }

  static constexpr std::size_t kRadixDepthMax = 128;

  const std::string_view records_;
  const Visitor visit_;
  std::vector<Item> items_;
  const Item* unfetched_ = nullptr;
  std::vector<Item> spare_;
  ByteBuffer sum_;
  ByteBuffer next_sum_;
};

std::uint64_t WriteSet::next_serial() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

void WriteSet::for_each_sorted(Visitor visit) const { Sorter(records_.view(), visit).run(); }

void WriteSet::clear() {
  records_.clear();
  size_ = 0;
  serial_ = next_serial();
  ranges_.clear();
}

}  // namespace millrace
