#include "state/member_set.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "support/temporary_directory.h"

namespace millrace {
namespace {

// Members are eight bytes of which `varying` are random, and sometimes one more.
struct Spread {
  std::uint64_t fixed;
  std::uint64_t varying;
};

class Members : public testing::TestWithParam<Spread> {
 protected:
  std::string any_member() {
    ByteBuffer bytes;
    bytes.append_big_endian(GetParam().fixed |
                            (std::mt19937_64(random_() % 3000)() & GetParam().varying));
    if (random_() % 4 == 0) bytes.push_back(static_cast<char>(random_() % 3));
    return std::string(bytes.view());
  }

  void set(const std::string& member, bool present) {
    const MemberSet::Probe probe(member);
    const MemberSet::Spot spot = members_.locate(probe);
    ASSERT_EQ(spot.entry != nullptr, model_.contains(member));
    if (present && model_.insert(member).second)
      members_.insert(spot, probe, entries_.make(member, ""));
    if (present || model_.erase(member) == 0) return;
    CacheEntry* entry = *spot.entry;
    members_.erase(spot, probe);
    entries_.release(entry);
  }

  void erase_one_in(unsigned count) {
    members_.erase_if([&](const MemberSet::Member& member) {
      if (random_() % count != 0) return false;
      model_.erase(std::string(member.key()));
      entries_.release(member.entry);
      return true;
    });
  }

  void expect_same_from(const std::string& from) {
    auto expected = model_.lower_bound(from);
    EXPECT_TRUE(members_.for_each_from(MemberSet::Probe(from), [&](const auto& member) {
      return expected != model_.end() && member.key() == *expected++;
    }));
    EXPECT_TRUE(expected == model_.end());
    EXPECT_EQ(members_.empty(), model_.empty());
  }

  const TemporaryDirectory directory_;
  Store store_{directory_.path(), 8 << 20};
  State state_{store_, 8 << 20};
  CacheEntries entries_{state_, 0};
  MemberSet members_;
  std::set<std::string> model_;
  std::mt19937 random_{1};
};

TEST_P(Members, StayInOrderAsTheyGrowAndShrink) {
  for (const int steps : {6, 40, 300, 6000}) {
    for (int step = 0; step < steps; ++step) {
      set(any_member(), random_() % 5 != 0);
      if (random_() % (steps / 6) == 0) expect_same_from(any_member());
    }
    erase_one_in(3);
    for (const std::string& member : std::set(model_)) set(member, random_() % 40 == 0);
    expect_same_from("");
  }
  erase_one_in(1);
  expect_same_from("");
}

INSTANTIATE_TEST_SUITE_P(Spreads, Members,
                         testing::Values(Spread{0, UINT64_MAX}, Spread{0, UINT64_MAX >> 3},
                                         Spread{0, 0xFFFF}, Spread{UINT64_MAX << 6, 63}));

}  // namespace
}  // namespace millrace
