#include "cli/shell/live_view.h"

#include <fmt/core.h>

#include <algorithm>

#include "job/monitor/progress.h"

namespace millrace::shell {
namespace {

constexpr std::size_t kFrameLines = 6;  // Heading, three rules, notice and footer.
constexpr std::string_view kOtherScreen = "\x1b[?1049h";
constexpr std::string_view kFormerScreen = "\x1b[?1049l";

}  // namespace

void LiveView::set_notice(std::string notice) {
  notice_ = std::move(notice);
  stale_ = true;
}

std::size_t LiveView::page_size() const {
  return std::max(console_.size().lines, kFrameLines + 1) - kFrameLines;
}

void LiveView::press(std::string_view key) {
  if (key.starts_with("\x1b[") || key.starts_with("\x1bO")) {
    key.remove_prefix(2);
  } else if (key != " ") {
    return;
  }
  const auto back = [](std::size_t& place, std::size_t steps) { place -= std::min(place, steps); };
  if (key == "A") back(first_row_, 1);
  if (key == "B") ++first_row_;
  if (key == "C") first_column_ = std::min(first_column_ + 1, rows_.width() - 1);
  if (key == "D") back(first_column_, 1);
  if (key == "5~") back(first_row_, page_size());
  if (key == "6~" || key == " ") first_row_ += page_size();
  if (key == "H" || key == "1~") first_row_ = 0;
  if (key == "F" || key == "4~") first_row_ = rows_.size();
  stale_ = true;
}

TextTable LiveView::page() {
  first_row_ = std::min(first_row_, rows_.size() - std::min(rows_.size(), page_size()));
  return rows_.page(first_row_, page_size(), first_column_);
}

std::string LiveView::describe_page() const {
  if (rows_.size() <= page_size()) return counted(rows_.size(), "row");
  return fmt::format("{} to {} of {}", first_row_ + 1, first_row_ + page_size(),
                     counted(rows_.size(), "row"));
}

void LiveView::refresh() {
  if (!stale_ || Clock::now() < next_draw_) return;
  const std::size_t width = console_.size().columns;
  std::vector<std::string> lines = draw_table(page(), width);
  lines.push_back(printable(notice_));
  lines.push_back((rows_.has_begun() ? describe_page() : "No rows yet") +
                  ". Live: q or Ctrl-C ends the query, and the arrows scroll.");
  std::string screen = std::string(open_ ? "" : kOtherScreen) + "\x1b[H";
  for (const std::string& line : lines)
    screen += fit(line, width) + (&line == &lines.back() ? "\r" : "\r\n");
  // Clearing from a line below keeps the footer.
  if (lines.size() < console_.size().lines) screen += "\n\x1b[J";
  print_result(screen);
  open_ = true;
  stale_ = false;
  next_draw_ = Clock::now() + std::chrono::milliseconds(100);
}

void LiveView::close() {
  if (open_) print_result(kFormerScreen);
  open_ = false;
}

}  // namespace millrace::shell
