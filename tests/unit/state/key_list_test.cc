#include "state/key_list.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <string>

namespace millrace {
namespace {

// The first is empty, and the others have every length that is compared in its own way.
std::string key_number(std::size_t number) {
  return number == 0 ? "" : std::string(number % 40, 'k') + std::to_string(number);
}

TEST(KeyList, KeepsEachKeyOnceInTheOrderOfFirstUse) {
  constexpr std::size_t kKeys = 5000;
  KeyList<std::int64_t> list;
  const auto* first = &list.find_or_add(key_number(0));
  for (std::size_t number = 0; number < kKeys; ++number)
    list.find_or_add(key_number(number)).number += static_cast<std::int64_t>(number);
  const std::size_t size_bytes = list.size_bytes();
  for (std::size_t number = kKeys; number-- > 0;) list.find_or_add(key_number(number)).number -= 7;

  EXPECT_EQ(list.size_bytes(), size_bytes);
  ASSERT_EQ(list.entries().size(), kKeys);
  EXPECT_EQ(list.entries().front(), first);
  for (std::size_t number = 0; number < kKeys; ++number) {
    EXPECT_EQ(list.entries()[number]->key(), key_number(number));
    EXPECT_EQ(list.entries()[number]->number, static_cast<std::int64_t>(number) - 7);
  }
}

TEST(KeyList, CountsItsKeysUntilItIsCleared) {
  const std::string key(100'000, 'k');
  KeyList<std::uint32_t> list;
  list.find_or_add(key).number = 3;
  EXPECT_GT(list.size_bytes(), key.size());

  list.clear();
  EXPECT_EQ(list.size_bytes(), 0);
  EXPECT_TRUE(list.entries().empty());
  EXPECT_EQ(list.find_or_add(key).number, 0);
}

}  // namespace
}  // namespace millrace
