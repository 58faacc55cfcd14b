#include "job/monitor/progress.h"

#include <gtest/gtest.h>

namespace millrace {
namespace {

TEST(Progress, GivesARateOfWritesOnlyAfterAWholeIntervalOfWriting) {
  const JobCounts writing{.changes_read = 1200, .caught_up = true, .delivering = true};
  const std::string totals = "Writing: 1,200 changes read, 0 writes delivered";
  const auto line_after = [&](const JobCounts& before) {
    Progress progress;
    progress.report(before);
    return progress.describe(writing, Progress::Clock::now() + std::chrono::seconds(1));
  };
  EXPECT_EQ(line_after({.loading = true, .delivering = true}), totals);
  EXPECT_EQ(line_after({.caught_up = true}), totals);
  EXPECT_EQ(line_after(writing), totals + ", 0 a second");
}

}  // namespace
}  // namespace millrace
