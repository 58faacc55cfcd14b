#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "job/control/live_status.h"
#include "job/monitor/plan_graph.h"
#include "job/monitor/progress.h"

namespace millrace {

class Store;

// A running job at one moment. Its lists are empty until the job has started.
struct JobSample {
  enum class Phase {
    Starting,    // Also while it goes back to its last commit.
    Loading,     // Reads the first load, of which nothing is published yet.
    Writing,     // Delivers the first load.
    CatchingUp,  // Reads what changed while it was not running.
    Following
  };

  struct Node {
    std::string state_name;  // The start of its tables' names.
    std::uint64_t rows = 0;  // Additions and removals that it has passed on.
  };

  struct Sink {
    std::uint64_t writes_delivered = 0;
    std::uint64_t writes_rejected = 0;
    std::chrono::milliseconds lag{};  // How long committed writes have been waiting.
  };

  bool has_outage() const;
  bool ready() const { return phase == Phase::Following && !has_outage(); }

  std::chrono::system_clock::time_point time = std::chrono::system_clock::now();
  Phase phase = Phase::Starting;
  JobCounts counts;
  LiveStatus live;
  std::vector<std::optional<double>> shares_loaded;  // Of each source.
  std::vector<Node> nodes;                           // Indexed like PlanGraph::nodes.
  std::vector<Sink> sinks;
};

std::string_view to_string(JobSample::Phase phase);

// What is kept of a sample for charts. A lag is the greatest of its kind.
struct HistoryPoint {
  std::chrono::system_clock::time_point time;
  std::uint64_t changes_read = 0;
  std::uint64_t writes_delivered = 0;
  std::optional<std::chrono::milliseconds> source_lag;
  std::chrono::milliseconds sink_lag{};
  std::optional<double> share_loaded;
};

// Bytes of stored state, as of the last commit or spill.
struct StateSizes {
  std::vector<std::uint64_t> nodes;  // Indexed like JobSample::nodes.
  std::vector<std::uint64_t> sinks;
  std::uint64_t total = 0;
};

// Lets other threads watch a job without ever making its engine wait for them. The job leaves a
// sample here once a second; whatever needs the disk is read by the thread that asks.
class JobMonitor {
 public:
  static constexpr std::size_t kHistoryPointsMax = 15 * 60;

  explicit JobMonitor(const Plan& plan) : plan_(plan), graph_(plan) {}

  const Plan& plan() const { return plan_; }
  const PlanGraph& graph() const { return graph_; }

  // For watchers. Those that read the state throw Error if it is damaged.

  JobSample latest() const;
  std::vector<HistoryPoint> history_after(std::chrono::system_clock::time_point time) const;
  StateSizes state_sizes(const JobSample& sample) const;
  // As `dead-letters list` prints them: at most `count_max` of the engine's, and of each sink's.
  std::vector<std::string> dead_letters(std::size_t count_max) const;
  // Someone is looking, so the sources are asked for their lag more often for a while.
  void note_viewer() { last_viewed_ = Steady::now(); }

  // For the job.

  void publish(JobSample sample);
  // Null before the store closes.
  void set_store(const Store* store);
  bool has_viewer() const;

 private:
  using Steady = std::chrono::steady_clock;

  const Plan& plan_;
  const PlanGraph graph_;
  std::atomic<Steady::time_point> last_viewed_{};

  mutable std::mutex samples_mutex_;
  JobSample latest_;
  std::deque<HistoryPoint> history_;

  mutable std::mutex store_mutex_;
  const Store* store_ = nullptr;
};

}  // namespace millrace
