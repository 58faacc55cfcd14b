#include "state/cache_budget.h"

#include <gtest/gtest.h>

namespace millrace {
namespace {

class CacheBudgetTest : public testing::Test {
 protected:
  CacheBudgetTest() {
    budget_.watch([this] {
      ++looks_;
      return excess_;
    });
  }

  // As a cache does between two evictions.
  void refill() {
    budget_.review(budget_.bytes() / 8 * 7 - 100);
    budget_.review(budget_.bytes());
  }

  CacheBudget budget_{3200};
  std::ptrdiff_t excess_ = 0;
  int looks_ = 0;
};

TEST_F(CacheBudgetTest, GivesWayToAnExcessDownToAQuarter) {
  refill();
  EXPECT_EQ(budget_.bytes(), 3200U);
  excess_ = 500;
  refill();
  EXPECT_EQ(budget_.bytes(), 2700U);
  for (int round = 0; round < 10; ++round) refill();
  EXPECT_EQ(budget_.bytes(), 800U);
}

TEST_F(CacheBudgetTest, GrowsBackButNotBeyondItsShare) {
  excess_ = 5000;
  refill();
  excess_ = -400;
  refill();
  EXPECT_EQ(budget_.bytes(), 1000U);
  for (int round = 0; round < 20; ++round) refill();
  EXPECT_EQ(budget_.bytes(), 3200U);
}

TEST_F(CacheBudgetTest, ShrinksACacheThatIsNotFull) {
  excess_ = 400;
  budget_.review(1400);
  EXPECT_EQ(budget_.bytes(), 1200U);
}

TEST_F(CacheBudgetTest, LooksOnlyAfterAStepOfGrowth) {
  for (std::size_t cached = 0; cached <= 1000; ++cached) budget_.review(cached);
  EXPECT_EQ(looks_, 10);
}

TEST_F(CacheBudgetTest, ConcedesWhatCannotBeEvicted) {
  excess_ = 5000;
  budget_.review(1500);
  budget_.concede(1500);
  budget_.review(1550);
  EXPECT_EQ(budget_.bytes(), 1600U);
}

}  // namespace
}  // namespace millrace
