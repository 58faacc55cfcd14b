#include "formats/json/json_shortcut.h"

#include <algorithm>

namespace millrace {
namespace {

constexpr int kMissCost = 8;  // In matches.
constexpr int kCreditMax = 32 * kMissCost;
constexpr int kRestMessages = 8192;
constexpr std::size_t kExampleBytesMax = 64 << 10;

}  // namespace

std::optional<std::size_t> JsonLayouts::repeat(std::string_view json, Changes& out) {
  recording_.stop();
  if (resting_ > 0) {
    --resting_;
    return std::nullopt;
  }
  if (find(json)) {
    credit_ = std::min(credit_ + 1, 0);
    const std::string_view* scalars = known_[latest_].scalars.data();
    for (const auto& [reader, reads] : known_[latest_].rows) reader->repeat(reads, scalars, out);
    return latest_;
  }
  if ((credit_ -= kMissCost) < -kCreditMax) {
    credit_ = 0;
    resting_ = kRestMessages;
  }
  if (json.size() <= kExampleBytesMax) recording_.start();
  return std::nullopt;
}

bool JsonLayouts::find(std::string_view json) {
  const auto find_by = [&](auto matches) {
    for (std::size_t tried = 0; tried < known_.size(); ++tried, ++latest_) {
      if (latest_ >= known_.size()) latest_ = 0;
      if ((known_[latest_].layout.*matches)(json, known_[latest_].scalars)) return true;
    }
    return false;
  };
  return find_by(&JsonLayout::matches) || find_by(&JsonLayout::matches_loosely);
}

std::optional<std::size_t> JsonLayouts::learn(std::string_view json) {
  if (!recording_.active()) return std::nullopt;
  std::optional<JsonLayout> layout = JsonLayout::of(json, recording_.wanted, recording_.pinned);
  if (!layout) return std::nullopt;
  Known learnt{std::move(*layout), std::move(recording_.rows), std::move(recording_.wanted)};
  if (known_.size() < kLayoutsMax) {
    known_.push_back(std::move(learnt));
    return latest_ = known_.size() - 1;
  }
  latest_ = next_replaced_++ % kLayoutsMax;
  known_[latest_] = std::move(learnt);
  return latest_;
}

}  // namespace millrace
