#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/json/json_layout.h"
#include "formats/json/json_row_reader.h"

namespace millrace {

// A producer's messages come in a few layouts. Once a parse has shown which scalars of a layout go
// into which rows, later messages need only be compared with it, which takes half the time.
// Whatever does not match is parsed.
class JsonLayouts {
 public:
  static constexpr std::size_t kLayoutsMax = 8;

  // Reads the rows of a message with a known layout into the empty `out`, and gives its number.
  std::optional<std::size_t> repeat(std::string_view json, Changes& out);

  // Else readers report to this while the message is parsed.
  JsonRecording& recording() { return recording_; }
  // Then this gives the number of its layout, if that is now known.
  std::optional<std::size_t> learn(std::string_view json);

  void forget() { known_.clear(); }

 private:
  struct Known {
    JsonLayout layout;
    std::vector<JsonRecording::Row> rows;
    std::vector<std::string_view> scalars;
  };

  bool find(std::string_view json);

  JsonRecording recording_;
  std::vector<Known> known_;
  std::size_t latest_ = 0;
  std::size_t next_replaced_ = 0;
  // Where too few messages match, trying costs more than it saves, and is left off for a while.
  int credit_ = 0;
  int resting_ = 0;
};

// `Envelope` is what a decoder takes from a message besides rows. It must follow from the layout
// and the scalars that the decoder pins.
template <typename Envelope>
class JsonShortcut {
 public:
  // `parse` makes the envelope, given the recording. The result lasts until the next call.
  const Envelope& read(std::string_view json, Changes& out, auto&& parse) {
    if (const auto number = layouts_.repeat(json, out)) return known_[*number];
    parsed_ = parse(layouts_.recording());
    if (const auto number = layouts_.learn(json)) known_[*number] = parsed_;
    return parsed_;
  }

  void forget() { layouts_.forget(); }

 private:
  JsonLayouts layouts_;
  std::array<Envelope, JsonLayouts::kLayoutsMax> known_;
  Envelope parsed_;
};

}  // namespace millrace
