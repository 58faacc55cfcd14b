#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"
#include "engine/event.h"
#include "types/row.h"

namespace millrace {

// What is wrong with a message, without saying where the message is. Decoders throw it when they
// can make nothing of one.
struct BadMessage {
  std::string cause;
  std::string fix;
  bool stops = false;  // More than one row is at stake, so a dead letter will not do.

  std::string text() const { return fix.empty() ? cause : cause + " " + fix; }
};

// What one message says, in the same terms for every format. A row is a set of numbered cells, each
// a packed field or empty, so that decoders can fill it in whatever order the message has.
class Changes {
 public:
  enum class Op : std::uint8_t { Insert, Update, Delete, Truncate };

  using RowId = std::uint32_t;
  static constexpr RowId kNoRow = UINT32_MAX;
  static constexpr RowId kMetadata = 0;  // Holds the cells that belong to the whole message.

  struct Change {
    Op op = Op::Insert;
    RowId before = kNoRow;
    RowId after = kNoRow;
  };

  struct BadCell {
    RowId row;
    std::size_t cell;
    BadMessage problem;
  };

  explicit Changes(std::size_t cell_count) : width_(cell_count + 1) { clear(); }

  void clear() {
    list.clear();
    table = {};
    bytes.clear();
    bad_cells.clear();
    bad_row.reset();
    reported_.reset();
    used_cells_ = 0;
    add_row();
  }

  RowId add_row() {
    const std::size_t row = std::exchange(used_cells_, used_cells_ + width_);
    if (cells_.size() < used_cells_) cells_.resize(used_cells_);
    std::fill_n(&cells_[row], width_, Slice());
    return static_cast<RowId>(row);
  }

  // Gives the cell the bytes appended since bytes.size() was `begin`.
  void set(RowId row, std::size_t cell, std::size_t begin) {
    cells_[row + cell] = {static_cast<std::uint32_t>(begin),
                          static_cast<std::uint32_t>(bytes.size() - begin)};
    if (reported_) bad_cells.push_back({row, cell, *std::exchange(reported_, std::nullopt)});
  }
  void assign(RowId row, std::size_t cell, std::string_view content) {
    bytes.append(content);
    set(row, cell, bytes.size() - content.size());
  }
  std::string_view get(RowId row, std::size_t cell) const {
    return bytes.view(cells_[row + cell].offset, cells_[row + cell].size);
  }
  void copy(RowId from, RowId to, std::size_t cell);

  // The cell after the last, which holds a row's image if the DecoderSpec asks for one.
  std::size_t image_cell() const { return width_ - 1; }

  // For a value that its column cannot hold. The decoder writes NULL, goes on, and sets the cell.
  void report(BadMessage problem) {
    if (!reported_) reported_ = std::move(problem);
  }

  const BadMessage* first_problem() const {
    if (bad_row) return &*bad_row;
    return bad_cells.empty() ? nullptr : &bad_cells.front().problem;
  }

  std::vector<Change> list;
  std::string_view table;  // In the database, if the message says. See TableNames.
  ByteBuffer bytes;
  std::vector<BadCell> bad_cells;
  std::optional<BadMessage>
      bad_row;  // A fault in no one cell, which ignore-parse-errors reads past.

 private:
  std::size_t width_;
  std::size_t used_cells_ = 0;
  std::vector<Slice> cells_;
  std::optional<BadMessage> reported_;
};

// For the entries of a MAP value that follow `begin`: as in Java, the last value of a key wins.
void drop_repeated_keys(ByteBuffer& out, std::size_t begin);

// Puts in order the fields of a ROW value that were appended in another.
class FieldSorter {
 public:
  void start(std::size_t count, const ByteBuffer& out) {
    places_.assign(count, {});
    begin_ = out.size();
  }

  // Field `index` is what `append` adds to `out`.
  void add(std::size_t index, const ByteBuffer& out, const auto& append) {
    const std::size_t begin = out.size();
    append();
    places_[index] = {begin, out.size() - begin};
  }

  // Rewrites what was appended since start(). Fields that were not added are NULL.
  void finish(ByteBuffer& out) {
    sorted_.clear();
    for (const auto& [offset, size] : places_) {
      size == 0 ? append_null(sorted_) : sorted_.append(out.view(offset, size));
    }
    out.truncate(begin_);
    out.append(sorted_.view());
  }

 private:
  std::vector<std::pair<std::size_t, std::size_t>> places_;
  std::size_t begin_ = 0;
  ByteBuffer sorted_;
};

}  // namespace millrace
