#include "state/store.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <random>
#include <thread>

#include "state/change_pages.h"
#include "state/row_changes.h"
#include "state/state.h"
#include "support/temporary_directory.h"

namespace millrace {
namespace {

class StoreTest : public testing::Test {
 protected:
  static WriteSet notes(const std::string& name, const std::string& value, int count = 1) {
    WriteSet writes;
    for (int number = 0; number < count; ++number)
      Store::set_note(writes, name + std::to_string(number), value);
    return writes;
  }

  void reopen() { store_.emplace(directory_.path(), 8 << 20); }

  TemporaryDirectory directory_;
  std::optional<Store> store_{std::in_place, directory_.path(), 8 << 20};
};

// Enough to be written as a sorted file.
constexpr int kMany = 20000;

TEST_F(StoreTest, SpillsSurviveOnlyWithTheirCommit) {
  WriteSet first = notes("n", "committed");
  WriteSet spilled = notes("n", "spilled", kMany);
  WriteSet aside = notes("aside", "kept");
  store_->commit(first);
  store_->spill(spilled);
  store_->write_aside(aside, Store::Sync::No);
  EXPECT_EQ(store_->note("n0"), "spilled");
  EXPECT_EQ(Store(directory_.path(), 1 << 20, Store::Access::ReadOnly).note("n0"), "committed");

  reopen();
  EXPECT_EQ(store_->note("n0"), "committed");
  EXPECT_EQ(store_->note("n1"), std::nullopt);
  EXPECT_EQ(store_->note("aside0"), "kept");

  store_->spill(spilled);
  store_->commit(first);
  reopen();
  EXPECT_EQ(store_->note("n0"), "committed");
  EXPECT_EQ(store_->note("n19999"), "spilled");
}

TEST_F(StoreTest, TidyingFilesOnlyAWorthwhileAmount) {
  const auto has_file = [&] {
    return std::ranges::any_of(
        std::filesystem::directory_iterator(directory_.path() / "db"),
        [](const auto& entry) { return entry.path().extension() == ".sst"; });
  };
  WriteSet little = notes("little", "kept");
  store_->commit(little);
  store_->tidy();
  WriteSet much = notes("much", std::string(1000, 'x'), 400);
  store_->write_aside(much, Store::Sync::No);
  EXPECT_FALSE(has_file());

  store_->tidy();
  for (int wait = 0; wait < 3000 && !has_file(); ++wait)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_TRUE(has_file());
  reopen();
  EXPECT_EQ(store_->note("little0"), "kept");
  EXPECT_EQ(store_->note("much399"), std::string(1000, 'x'));
}

TEST_F(StoreTest, SmallWritesDoNotOvertakeLargeOnes) {
  std::vector<int> durable;
  State state(*store_, 1 << 30, std::launch::async);
  for (int commit = 0; commit < 12; ++commit) {
    const int count = commit % 2 == 0 ? kMany : 1;
    for (int number = 0; number < count; ++number)
      Store::set_note(state.blind_writes(), "n" + std::to_string(number), std::to_string(commit));
    state.commit([&, commit] {
      EXPECT_EQ(store_->note("n0"), std::to_string(commit));
      durable.push_back(commit);
    });
  }
  state.wait();
  std::vector<int> in_order(12);
  std::iota(in_order.begin(), in_order.end(), 0);
  EXPECT_EQ(durable, in_order);
  EXPECT_EQ(store_->note("n1"), "10");
}

TEST_F(StoreTest, WriteThatNeverGetsItsTurnLeavesNothing) {
  WriteSet writes = notes("n", "lost", kMany);
  EXPECT_THROW(store_->commit(writes, [] { throw std::runtime_error("The one before failed."); }),
               std::runtime_error);
  reopen();
  EXPECT_EQ(store_->note("n0"), std::nullopt);
  for (const auto& entry : std::filesystem::directory_iterator(directory_.path()))
    EXPECT_NE(entry.path().extension(), ".sst");
}

TEST(RowChanges, LatestOverwriteWinsInAnyOrder) {
  std::array<ByteBuffer, 4> lists;
  append_row_change(lists[0], "from before an upgrade", 1);
  append_overwrite(lists[1], "first", 0);
  append_overwrite(lists[2], "second", 255);
  append_overwrite(lists[3], "last", 256);
  std::array<std::size_t, 4> order{0, 1, 2, 3};
  do {
    std::string sum;
    for (const std::size_t list : order) {
      ByteBuffer next;
      add_row_changes(next, sum, lists[list].view());
      sum = next.view();
    }
    EXPECT_EQ(added_row(sum), "last");
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(StoreTest, RowChangesNetOutAcrossSmallLargeAndPagedCommits) {
  const std::string prefix = key_prefix(store_->table("changes"), 1);
  std::mt19937 random(1);
  // Each id starts with a row that is not stored, so that it may come back to it.
  std::map<std::string, int> rows;
  for (int commit = 0; commit < 24; ++commit) {
    WriteSet writes = notes("padding", "", commit % 5 == 0 ? kMany : 0);
    const auto action = commit % 3 == 0 ? WriteSet::Action::Merge : WriteSet::Action::MergePaged;
    for (int count = 0; count < 1500; ++count) {
      const std::string id = count == 0 ? "" : std::to_string(random() % 3000);
      const int removed = std::exchange(rows[id], static_cast<int>(random() % 3));
      for (const auto& [row, weight] : {std::pair(rows[id], 1), std::pair(removed, -1)}) {
        ByteBuffer change;
        append_row_change(change, std::to_string(row), weight);
        writes.add(action, prefix + id, change.view());
      }
    }
    store_->commit(writes);
  }
  std::erase_if(rows, [](const auto& row) { return row.second == 0; });

  std::optional<ChangeCursor> cursor(std::in_place, *store_, prefix, ChangeCursor::Place{});
  for (const auto& [id, row] : rows) {
    ASSERT_TRUE(cursor->next());
    if (random() % 20 == 0) {
      cursor.emplace(*store_, prefix, cursor->place());
      ASSERT_TRUE(cursor->next());
    }
    ASSERT_EQ(cursor->id(), id);
    ASSERT_EQ(added_row(cursor->changes()), std::to_string(row));
  }
  EXPECT_FALSE(cursor->next());
}

TEST(WriteSets, SortKeysThatShareLongStartsAndKeepTheLastWrite) {
  std::mt19937 random(1);
  WriteSet writes;
  std::map<std::string, std::string> expected;
  for (int round = 0; round < 2; ++round) {
    for (int count = 0; count < 30000; ++count) {
      std::string key(random() % 4 * 15, 'k');
      for (auto left = random() % 6; left > 0; --left) key += static_cast<char>(random() % 4 * 85);
      writes.add(WriteSet::Action::Put, key, expected[key] = std::to_string(random()));
    }
    std::vector<std::pair<const std::string, std::string>> visited;
    writes.for_each_sorted([&](WriteSet::Action, std::string_view key, std::string_view value) {
      visited.emplace_back(key, value);
    });
    EXPECT_TRUE(std::ranges::equal(visited, expected));
  }
}

TEST_F(StoreTest, TablesKeepTheirIds) {
  const TableId first = store_->table("first");
  reopen();
  EXPECT_NE(store_->table("second"), first);
  EXPECT_EQ(store_->table("first"), first);
}

}  // namespace
}  // namespace millrace
