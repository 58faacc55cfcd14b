#include "base/process_memory.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <fstream>

#include "support/temporary_directory.h"

namespace millrace {
namespace {

class ControlGroupTest : public testing::Test {
 protected:
  void write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root_.path() / name).parent_path());
    std::ofstream(root_.path() / name) << text << '\n';
  }
  std::size_t limit() const { return control_group_limit(root_.path()); }

  TemporaryDirectory root_;
};

TEST_F(ControlGroupTest, AContainerSeesItsLimitAtTheTop) {
  write("proc/self/cgroup", "0::/");
  write("sys/fs/cgroup/memory.max", "max");
  EXPECT_EQ(limit(), SIZE_MAX);
  write("sys/fs/cgroup/memory.max", "536870912");
  EXPECT_EQ(limit(), 512U << 20);
}

TEST_F(ControlGroupTest, AServiceIsBoundByItsSliceToo) {
  write("proc/self/cgroup", "0::/system.slice/job.service");
  write("sys/fs/cgroup/system.slice/job.service/memory.max", "3000");
  EXPECT_EQ(limit(), 3000U);
  write("sys/fs/cgroup/system.slice/memory.max", "2000");
  EXPECT_EQ(limit(), 2000U);
}

TEST_F(ControlGroupTest, VersionOneNamesAGroupThatAContainerCannotSee) {
  write("proc/self/cgroup", "5:cpu:/docker/abc\n4:memory:/docker/abc\n0::/");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000");
  EXPECT_EQ(limit(), 1000U);
}

}  // namespace
}  // namespace millrace
