#include "base/bytes.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace millrace {
namespace {

constexpr std::size_t kSizeMax = 26;

// Of every size, and differing from a run of one letter at any one place.
std::vector<std::string> near_twins() {
  std::vector<std::string> texts;
  for (std::size_t size = 0; size <= kSizeMax; ++size) {
    texts.emplace_back(size, 'm');
    for (std::size_t at = 0; at < size; ++at) {
      for (const char odd : {'\0', '\xFF'}) texts.emplace_back(size, 'm')[at] = odd;
    }
  }
  return texts;
}

TEST(Bytes, CompareAsTheStandardLibraryDoes) {
  const std::vector<std::string> texts = near_twins();
  for (const std::string& a : texts) {
    for (const std::string& b : texts) {
      ASSERT_EQ(same_bytes(a, b), a == b);
      ASSERT_EQ(sorts_before(a, b), a < b);
    }
  }
}

TEST(Bytes, ACopyWritesNothingElse) {
  for (const std::string& text : near_twins()) {
    std::string room(text.size() + 16, '.');
    copy_bytes(room.data() + 8, text);
    ASSERT_EQ(room, "........" + text + "........");
  }
}

}  // namespace
}  // namespace millrace
