#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// The text of a message that was parsed, with holes for its scalars. A message that matches differs
// from it only in those, and so has the same fields in the same places. Strings with escapes match
// no hole, so a string's content is what lies between its quotes.
class JsonLayout {
 public:
  // `wanted` and `pinned` are scalars of `example`, in order. The pinned ones get no hole. Gives
  // nothing if it is not sure to divide the text as a parser does.
  static std::optional<JsonLayout> of(std::string_view example,
                                      std::span<const std::string_view> wanted,
                                      std::span<const std::string_view> pinned);

  // Both take a message with its padding, and fill `wanted` if it matches. The first is
  // quicker, as it has no holes for unwanted values that have never changed; the second notes
  // those that now do.
  bool matches(std::string_view json, std::span<std::string_view> wanted) const;
  bool matches_loosely(std::string_view json, std::span<std::string_view> wanted);

 private:
  struct Hole {
    enum class Use : std::uint8_t { Wanted, Varies, Steady };

    std::size_t begin;  // In the example.
    std::size_t end;
    Use use;
  };

  bool walk(std::span<const Hole> holes, std::string_view json, auto&& visit) const;
  void tighten();

  std::string example_;  // With padding.
  std::size_t size_ = 0;
  std::vector<Hole> holes_;
  std::vector<Hole> unsteady_holes_;
};

}  // namespace millrace
