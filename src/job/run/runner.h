#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "job/delivery/letter_copier.h"
#include "job/run/control_desk.h"
#include "job/run/monitor_feed.h"
#include "job/run/running_job.h"

namespace millrace {

// Runs a job on threads: one per source, one per sink, one that commits, and the caller's for the
// engine. It decides when an epoch ends: as soon as input pauses, or else when it is large or old.
class Runner {
 public:
  Runner(OpenedJob& job, const StopSignal& stop, Progress& progress, JobCounts& counts);
  ~Runner();

  // Call one of these three, once. Each returns whether the job came to its end, rather than being
  // stopped. They throw TransactionInterrupted if the job must start over, and Stopped if it is
  // stopped while a lookup is waited for.

  // Reads and delivers until the sources end.
  bool run();
  // The same in silence, but it goes on serving requests until it is stopped.
  bool serve();
  // Reads until the sources end, and delivers nothing. A new job starts by feeding in the stored
  // rows of `stored_tables`.
  bool compute(const std::vector<SourceTable>& stored_tables);

 private:
  using Steady = std::chrono::steady_clock;

  bool delivers() const { return !job_.sink_threads.empty(); }
  bool start_delivering();
  bool start_reading();
  void replay_stored_rows(const std::vector<SourceTable>& stored_tables);
  bool follow(const std::function<void()>& report);
  bool step();
  void attend();
  void report_progress();
  bool finish_delivering();
  void wind_down();
  void conclude(bool all_delivered);
  bool apply_next_batch();
  bool epoch_is_over(bool input_waiting);
  bool is_quiet() const;
  void commit();
  bool idle();
  void deliver_what_is_complete();
  void notice_dead_letters();
  void mark_ended();
  void check_sinks() const;
  void update_counts();
  bool wait_until(const std::function<bool()>& condition);

  RunningJob job_;
  ControlDesk desk_{job_};
  MonitorFeed monitor_feed_{job_};
  const Plan& plan_;
  const StopSignal& stop_;
  Progress& progress_;
  const std::uint64_t writes_before_;
  const bool new_job_;

  std::vector<SourceTable> tables_;  // Indexed like Plan::sources.
  std::optional<LetterCopier> letter_copier_;
  std::uint64_t letters_committed_ = 0;
  std::size_t next_inlet_ = 0;
  bool backlog_ = false;
  Steady::time_point last_batch_;
  Steady::time_point last_commit_ = Steady::now();
};

// Reads the sources up to the present, and delivers nothing. A new job is left with its whole
// result in the first generation of each outbox. Throws Stopped if it is stopped.
void compute_result(OpenedJob& job, const StopSignal& stop,
                    const std::vector<SourceTable>& stored_tables);

}  // namespace millrace
