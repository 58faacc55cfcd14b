#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace millrace {

// "1 row", "1,200 rows".
std::string counted(std::uint64_t number, std::string_view noun);

// What a job has done since this process started it.
struct JobCounts {
  std::uint64_t changes_read = 0;
  std::uint64_t writes_delivered = 0;
  std::uint64_t dead_letters = 0;  // All that stand, whenever they arose.
  std::uint64_t late_rows = 0;
  bool caught_up = false;  // As of a commit.
  bool loading = false;
  bool delivering = false;
  std::optional<double> share_loaded;

  bool operator==(const JobCounts&) const = default;
};

// Tells the operator how the job is going: on a terminal in one line that is kept up to date,
// elsewhere in a log line now and then.
class Progress {
 public:
  using Clock = std::chrono::steady_clock;

  // Whether it is time for report().
  bool due() const { return Clock::now() >= next_report_; }
  void report(const JobCounts& counts);
  void report_end(std::string_view verb, const JobCounts& counts) const;

  // The line to report, with rates since the last report.
  std::string describe(const JobCounts& counts, Clock::time_point now);

 private:
  const Clock::time_point started_ = Clock::now();
  Clock::time_point next_report_ = started_ + std::chrono::milliseconds(500);
  Clock::time_point last_report_ = started_;
  Clock::time_point last_logged_ = started_;
  JobCounts last_;
  std::optional<JobCounts> logged_;
  // The first estimate of the load's progress, since a resumed load does not start at nothing.
  std::optional<std::pair<Clock::time_point, double>> first_share_;
};

}  // namespace millrace
