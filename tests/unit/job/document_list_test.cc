#include "job/delivery/document_list.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "support/temporary_directory.h"

namespace millrace {
namespace {

// Enough for many pages, and for a finder to turn from lookups to its cursor.
constexpr int kIds = 3000;

class DocumentListTest : public testing::TestWithParam<bool> {
 protected:
  // Of many lengths, which are compared in different ways.
  static std::string id_of(int number) {
    return fmt::format("{:05}", number) + std::string(number % 15, '-');
  }

  // Writes or removes about one id in `spacing`.
  void change(int spacing, bool fills, bool adds_ids = true) {
    DocumentList::Recorder recorder(list_, fills);
    WriteSet writes;
    for (int number = 0; number < kIds; ++number) {
      if (random_() % spacing != 0) continue;
      const std::string id = id_of(number);
      if (!adds_ids && !model_.contains(id)) continue;
      const std::string row(random_() % 500 == 0 ? 9000 : random_() % 40,
                            static_cast<char>('a' + random_() % 26));
      const bool removal = random_() % 3 == 0;
      recorder.record(writes, {id, removal ? Row() : row, removal});
      model_.erase(id);
      if (!removal) model_[id] = row;
      if (random_() % 200 == 0) recorder.flush(writes);
      if (random_() % 400 != 0) continue;
      store_.commit(writes);
      writes.clear();
    }
    recorder.flush(writes);
    store_.commit(writes);
  }

  void expect_reads_model() {
    std::vector<std::pair<const std::string, std::string>> read;
    DocumentList::Reader reader(list_);
    while (const std::optional<Write> write = reader.next())
      read.emplace_back(write->id, write->row);
    EXPECT_TRUE(std::ranges::equal(read, model_));
  }

  void expect_finds_model(bool in_order) {
    DocumentList::Finder finder(list_);
    for (int count = 0; count <= kIds; ++count) {
      const std::string id = id_of(in_order ? count : static_cast<int>(random_() % (kIds + 1)));
      const auto wanted = model_.find(id);
      ASSERT_EQ(finder.find(id),
                wanted == model_.end() ? std::nullopt : std::optional<Row>(wanted->second))
          << id;
    }
  }

  std::size_t count_keys() {
    std::size_t count = 0;
    for (Cursor key = store_.scan_table(store_.table("list")); key.valid(); key.next()) ++count;
    return count;
  }

  const TemporaryDirectory directory_;
  Store store_{directory_.path(), 8 << 20};
  const DocumentList list_{store_, "list"};
  std::map<std::string, std::string> model_;
  std::mt19937 random_{7};
};

TEST_P(DocumentListTest, EqualsAMapAfterEveryChange) {
  for (int round = 0; round < 6; ++round) {
    change(1 + round * round, round == 0 && GetParam());
    ASSERT_FALSE(list_.empty());
    expect_reads_model();
    expect_finds_model(true);
    expect_finds_model(false);
  }
}

TEST_P(DocumentListTest, EqualsAMapWhenScatteredAndCrowdedChangesAlternate) {
  change(1, GetParam());
  for (int round = 0; round < 8; ++round) {
    round % 2 == 0 ? change(40, false) : change(2, false, /*adds_ids=*/false);
    expect_reads_model();
    expect_finds_model(true);
  }
}

TEST_F(DocumentListTest, ChangingEveryRowKeepsThemInPages) {
  change(1, true);
  change(1, false, /*adds_ids=*/false);
  expect_reads_model();
  EXPECT_LT(count_keys(), model_.size() / 2);
}

TEST_F(DocumentListTest, LaterRowsLeaveNothingOnceRemovedOneByOne) {
  change(1, false);
  for (const auto& [id, row] : model_) {
    DocumentList::Recorder recorder(list_, false);
    WriteSet writes;
    recorder.record(writes, {id, {}, true});
    recorder.flush(writes);
    store_.write_aside(writes, Store::Sync::No);
  }
  EXPECT_EQ(count_keys(), 0);
}

TEST_P(DocumentListTest, ClearingSparesOtherLists) {
  change(1, GetParam());
  change(2, false);
  const DocumentList other(store_, "other");
  WriteSet writes;
  other.add(writes, "id", "row");
  list_.clear(writes);
  store_.commit(writes);
  EXPECT_TRUE(list_.empty());
  EXPECT_EQ(other.find("id"), "row");
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutPages, DocumentListTest, testing::Bool());

}  // namespace
}  // namespace millrace
