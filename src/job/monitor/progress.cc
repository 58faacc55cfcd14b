#include "job/monitor/progress.h"

#include "base/log.h"

namespace millrace {
namespace {

using std::chrono::seconds;

std::string with_commas(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

double to_seconds(std::chrono::steady_clock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

std::string roughly(double duration_s) {
  if (duration_s < 100) return fmt::format("{:.0f} s", duration_s);
  if (duration_s < 6000) return fmt::format("{:.0f} min", duration_s / 60);
  return fmt::format("{:.1f} h", duration_s / 3600);
}

std::string totals(const JobCounts& counts) {
  std::string text = fmt::format("{} read, {} delivered", counted(counts.changes_read, "change"),
                                 counted(counts.writes_delivered, "write"));
  if (counts.late_rows > 0) text += ", " + counted(counts.late_rows, "late row");
  if (counts.dead_letters > 0) text += ", " + counted(counts.dead_letters, "dead letter");
  return text;
}

}  // namespace

std::string counted(std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

void Progress::report(const JobCounts& counts) {
  const Clock::time_point now = Clock::now();
  const std::string line = describe(counts, now);
  last_ = counts;
  last_report_ = now;
  next_report_ = now + seconds(1);
  if (log::show_status(line)) return;
  const seconds quiet_time(counts.loading || counts.delivering ? 10 : 60);
  const bool new_phase = !logged_ || logged_->loading != counts.loading ||
                         logged_->caught_up != counts.caught_up ||
                         logged_->dead_letters != counts.dead_letters;
  if (logged_ == counts || now - last_logged_ < (new_phase ? seconds(0) : quiet_time)) return;
  log::info("{}", line);
  logged_ = counts;
  last_logged_ = now;
}

std::string Progress::describe(const JobCounts& counts, Clock::time_point now) {
  const auto rate = [&](std::uint64_t JobCounts::*count) {
    return with_commas(static_cast<std::uint64_t>(
        static_cast<double>(counts.*count - last_.*count) / to_seconds(now - last_report_)));
  };
  if (!counts.loading) {
    if (!counts.delivering)
      return (counts.caught_up ? "Up to date: " : "Catching up: ") + totals(counts);
    // Until it has written for a whole interval, a rate would look like a stall.
    if (last_.loading || !last_.delivering) return "Writing: " + totals(counts);
    return fmt::format("Writing: {}, {} a second", totals(counts),
                       rate(&JobCounts::writes_delivered));
  }
  std::string line =
      fmt::format("Loading: {} read, {} a second", counted(counts.changes_read, "row"),
                  rate(&JobCounts::changes_read));
  if (!counts.share_loaded) return line;
  const double share = *counts.share_loaded;
  line += fmt::format(", {:.0f}%", share * 100);
  if (!first_share_) first_share_ = {now, share};
  const auto [since, first] = *first_share_;
  if (share > first)
    line += fmt::format(", about {} left",
                        roughly(to_seconds(now - since) * (1 - share) / (share - first)));
  return line;
}

void Progress::report_end(std::string_view verb, const JobCounts& counts) const {
  log::show_status("");
  log::info("{} after {:.1f} s: {}.", verb, to_seconds(Clock::now() - started_), totals(counts));
}

}  // namespace millrace
