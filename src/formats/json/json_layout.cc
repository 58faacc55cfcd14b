#include "formats/json/json_layout.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <array>
#include <bit>

#include "base/byte_buffer.h"
#include "types/binary_text.h"

namespace millrace {
namespace {

// The compiler's own vectors, of a size that every x86-64 and Arm server has.
using Block = signed char __attribute__((vector_size(16)));
constexpr std::size_t kBlockSize = sizeof(Block);

// A bit for each byte of a comparison's result.
inline unsigned bits_of(Block flags) {
#ifdef __SSE2__
  return _mm_movemask_epi8(std::bit_cast<__m128i>(flags));
#else
  const auto gather = [](std::uint64_t half) {
    return static_cast<unsigned>((half & 0x8080808080808080) * 0x0002040810204081 >> 56);
  };
  const auto [low, high] = std::bit_cast<std::array<std::uint64_t, 2> >(flags);
  return gather(low) | gather(high) << 8;
#endif
}

// Both may be read a block past their end.
inline bool same_text(const char* a, const char* b, std::size_t size) {
  for (;; a += kBlockSize, b += kBlockSize, size -= kBlockSize) {
    const unsigned different = bits_of(load_raw<Block>(a) == load_raw<Block>(b)) ^ 0xFFFF;
    if (size <= kBlockSize) return (different & ((1U << size) - 1)) == 0;
    if (different != 0) return false;
  }
}

// Gives `end` or more if there is none.
inline const char* find_first(const char* at, const char* end, auto&& is_sought) {
  for (; at < end; at += kBlockSize) {
    if (const unsigned found = bits_of(is_sought(load_raw<Block>(at))); found != 0)
      return at + std::countr_zero(found);
  }
  return at;
}

const char* end_of_unicode_string(const char* start, const char* end) {
  const char* at = find_first(start + 1, end, [](Block text) {
    return (text == '"') | (text == '\\') | ((text >= 0) & (text < ' '));
  });
  return at < end && *at == '"' && is_valid_utf8({start, at}) ? at + 1 : start;
}

// Gives `start` if no scalar starts there. As in simdjson, a number or word is not checked here.
inline const char* end_of_scalar(const char* start, const char* end) {
  if (*start != '"') {
    return find_first(start, end, [](Block text) {
      const Block lower = text | 0x20;
      return ~(((text >= '-') & (text <= '9')) | ((lower >= 'a') & (lower <= 'z')) | (text == '+'));
    });
  }
  // Bytes beyond ASCII are negative.
  const char* at = find_first(
      start + 1, end, [](Block text) { return (text == '"') | (text == '\\') | (text < ' '); });
  return at < end && *at == '"' ? at + 1 : end_of_unicode_string(start, end);
}

bool take_if_at(std::span<const std::string_view>& tokens, const char* at) {
  if (tokens.empty() || tokens.front().data() != at) return false;
  tokens = tokens.subspan(1);
  return true;
}

}  // namespace

std::optional<JsonLayout> JsonLayout::of(std::string_view example,
                                         std::span<const std::string_view> wanted,
                                         std::span<const std::string_view> pinned) {
  JsonLayout layout;
  layout.example_.assign(example).append(kBlockSize, ' ');
  layout.size_ = example.size();
  for (std::size_t at = 0; (at = example.find_first_not_of(" {}[]:,", at)) < example.size();) {
    const char* begin = example.data() + at;
    const auto end = at + static_cast<std::size_t>(end_of_scalar(begin, example.end()) - begin);
    const std::size_t next = example.find_first_not_of(' ', end);
    if (end == at || next >= example.size() || example.find_first_of(":,]}", next) != next)
      return std::nullopt;
    if (example[next] != ':' && !take_if_at(pinned, begin)) {
      const bool is_wanted = take_if_at(wanted, begin);
      layout.holes_.push_back({at, end, is_wanted ? Hole::Use::Wanted : Hole::Use::Steady});
    }
    at = next;
  }
  if (!wanted.empty() || !pinned.empty()) return std::nullopt;
  layout.tighten();
  return layout;
}

void JsonLayout::tighten() {
  unsteady_holes_ = holes_;
  std::erase_if(unsteady_holes_, [](const Hole& hole) { return hole.use == Hole::Use::Steady; });
}

bool JsonLayout::walk(std::span<const Hole> holes, std::string_view json, auto&& visit) const {
  const char* at = json.begin();
  std::size_t passed = 0;
  for (const Hole& hole : holes) {
    const std::size_t size = hole.begin - passed;
    if (size >= static_cast<std::size_t>(json.end() - at) ||
        !same_text(at, &example_[passed], size))
      return false;
    const char* scalar = at + size;
    at = end_of_scalar(scalar, json.end());
    if (at == scalar || at >= json.end()) return false;
    visit(hole, std::string_view(scalar, at));
    passed = hole.end;
  }
  return static_cast<std::size_t>(json.end() - at) == size_ - passed &&
         same_text(at, &example_[passed], size_ - passed);
}

bool JsonLayout::matches(std::string_view json, std::span<std::string_view> wanted) const {
  auto next = wanted.begin();
  return walk(unsteady_holes_, json, [&](const Hole& hole, std::string_view scalar) {
    if (hole.use == Hole::Use::Wanted) *next++ = scalar;
  });
}

bool JsonLayout::matches_loosely(std::string_view json, std::span<std::string_view> wanted) {
  if (!walk(holes_, json, [](const Hole& /*hole*/, std::string_view /*scalar*/) {})) return false;
  auto hole = holes_.begin();
  walk(holes_, json, [&](const Hole& /*hole*/, std::string_view scalar) {
    const bool same = example_.compare(hole->begin, hole->end - hole->begin, scalar) == 0;
    if (hole->use == Hole::Use::Steady && !same) hole->use = Hole::Use::Varies;
    ++hole;
  });
  tighten();
  return matches(json, wanted);
}

}  // namespace millrace
