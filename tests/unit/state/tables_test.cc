// Cached tables against std::map, through commits, spills, evictions and crashes.

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "state/grouped_table.h"
#include "state/keyed_table.h"
#include "state/state.h"
#include "support/temporary_directory.h"

namespace millrace {
namespace {

using Members = std::map<std::string, std::string>;

struct Model {
  Members keyed;
  std::map<std::string, Members> groups;
};

struct Opened {
  Opened(const std::filesystem::path& path, std::size_t memory_bytes)
      : store(path, 8 << 20), state(store, memory_bytes, std::launch::deferred) {}

  Store store;
  State state;
  KeyedTable keyed{state, "keyed"};
  GroupedTable grouped{state, "grouped"};
};

std::optional<std::string_view> look_up(const Members& members, const std::string& key) {
  const auto found = members.find(key);
  return found == members.end() ? std::nullopt : std::optional<std::string_view>(found->second);
}

void expect_same_group(GroupedTable& table, const std::string& group, const std::string& from,
                       const Members& members) {
  auto expected = members.lower_bound(from);
  table.scan(group, from, [&](std::string_view member, std::string_view value) {
    const bool same =
        expected != members.end() && expected->first == member && expected->second == value;
    EXPECT_TRUE(same) << member;
    if (same) ++expected;
    return same;
  });
  EXPECT_TRUE(expected == members.end());
}

void use_at_random(Opened& tables, Model& model, std::mt19937& random) {
  const std::string group(random() % 6, 'g');
  // One group outgrows what a scan will load.
  const std::string key = "member " + std::to_string(random() % (group.empty() ? 400 : 8));
  const std::string value(random() % 3 == 0 ? 0 : random() % 2000, static_cast<char>(random()));
  Members& members = model.groups[group];
  switch (random() % 9) {
    case 0:
    case 1:
      return tables.keyed.put(key, model.keyed[key] = value);
    case 2:
      model.keyed.erase(key);
      return tables.keyed.erase(key);
    case 3:
      ASSERT_EQ(tables.keyed.find(key), look_up(model.keyed, key));
      return;
    case 4:
    case 5:
      return tables.grouped.put(group, key, members[key] = value);
    case 6:
      members.erase(key);
      return tables.grouped.erase(group, key);
    case 7:
      ASSERT_EQ(tables.grouped.find(group, key), look_up(members, key));
      return;
    default:
      return expect_same_group(tables.grouped, group, random() % 2 == 0 ? "" : key, members);
  }
}

class Tables : public testing::TestWithParam<std::size_t> {};

TEST_P(Tables, BehaveLikeMapsThatGoBackToTheLastCommit) {
  const TemporaryDirectory directory;
  std::optional<Opened> tables(std::in_place, directory.path(), GetParam());
  std::mt19937 random(GetParam());
  Model model;
  Model committed;
  for (int step = 0; step < 20000 && !HasFailure(); ++step) {
    use_at_random(*tables, model, random);
    tables->state.relieve();
    if (random() % 200 == 0) tables->state.commit([&committed, model] { committed = model; });
    if (random() % 2000 == 0) {
      tables.emplace(directory.path(), GetParam());
      model = committed;
    }
  }
  Model found;
  tables->keyed.for_each(
      [&](std::string_view key, std::string_view value) { found.keyed[std::string(key)] = value; });
  tables->grouped.for_each(
      [&](std::string_view group, std::string_view member, std::string_view value) {
        found.groups[std::string(group)][std::string(member)] = value;
      });
  std::erase_if(model.groups, [](const auto& group) { return group.second.empty(); });
  EXPECT_TRUE(found.keyed == model.keyed);
  EXPECT_TRUE(found.groups == model.groups);
}

TEST_P(Tables, AQueueGivesWhatIsLeftInTheOrderOfTheLastChange) {
  const TemporaryDirectory directory;
  std::optional<Opened> tables(std::in_place, directory.path(), GetParam());
  std::mt19937 random(GetParam());
  std::vector<std::pair<std::string, std::string>> order;
  tables->keyed.begin_queue();
  for (int step = 0; step < 5000; ++step) {
    const std::string key = std::to_string(random() % 600);
    std::erase_if(order, [&](const auto& entry) { return entry.first == key; });
    if (random() % 4 == 0) {
      tables->keyed.erase(key);
    } else {
      order.emplace_back(key, std::to_string(step) + std::string(random() % 100, 'v'));
      tables->keyed.put(key, order.back().second);
    }
    tables->state.relieve();
    if (step % 700 == 0) tables->state.spill_and_wait();
  }
  // Whoever takes the values fills memory meanwhile.
  for (const auto& [key, value] : order) {
    ASSERT_EQ(tables->keyed.dequeue(), value);
    tables->grouped.put("taken", key, std::string(1000, 't'));
    tables->state.relieve();
  }
  EXPECT_EQ(tables->keyed.dequeue(), std::nullopt);
  for (auto& [key, value] : std::span(order).first(100)) tables->keyed.put(key, value = "later");
  tables->state.commit(nullptr);
  tables->state.wait();

  tables.emplace(directory.path(), GetParam());
  Members found;
  tables->keyed.for_each(
      [&](std::string_view key, std::string_view value) { found[std::string(key)] = value; });
  EXPECT_TRUE(found == Members(order.begin(), order.end()));
}

// The last is enough for several writers.
INSTANTIATE_TEST_SUITE_P(MemoryBytes, Tables,
                         testing::Values(100'000, 400'000, 64'000'000, 1'000'000'000));

}  // namespace
}  // namespace millrace
