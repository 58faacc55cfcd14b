// Does on one thread, in a random order, what Runner and its threads do.
#include "simulated_job.h"

#include <algorithm>

#include "connectors/search/search_sink.h"
#include "disk.h"
#include "job/pipeline.h"
#include "plan/planner.h"
#include "promises.h"

namespace millrace::simulation {
namespace {

using namespace std::chrono_literals;

constexpr int kStepsMax = 100'000;

template <typename T>
T pick(std::initializer_list<T> choices) {
  return choices.begin()[world().below(static_cast<int>(choices.size()))];
}

const Plan& random_plan(const Query& query, std::string_view mode) {
  const std::string script = write_script(
      query, fmt::format("'sink.write-mode' = '{}', 'sink.bulk-flush.max-actions' = '{}'", mode,
                         pick({4, 1000})));
  world().trace("{}", script);
  static std::map<std::string, Plan> plans;
  if (const auto known = plans.find(script); known != plans.end()) return known->second;
  const auto file = std::make_shared<ScriptFile>(ScriptFile{"simulated.sql", script});
  return plans.emplace(script, plan_script({file}, {}).plan).first->second;
}

Moment read_simulated_clocks() {
  return {WallTime(world().now + world().wall_offset), SteadyTime(world().now)};
}

// All that a crash takes away.
struct Process {
  Process(const Plan& plan, const std::filesystem::path& directory, std::size_t memory_bytes)
      : store(directory, 8 << 20),
        context{.plan = plan, .stop = stop, .job_id = "simulated", .memory_bytes = 1 << 20} {
    JobRecord(store).claim("simulated", {});
    for (const PlannedSink& sink : plan.sinks)
      sinks.push_back(make_search_sink(sink.table, context));
    opened.resize(sinks.size());
    outlets = make_outlets(store, plan, sinks, read_simulated_clocks);
    PipelineSetup setup{.plan = plan,
                        .store = store,
                        .outlets = outlets,
                        .source_tables = {{}},
                        .memory_bytes = memory_bytes,
                        .clock = [] { return read_simulated_clocks().wall; },
                        .writer = std::launch::deferred};
    for (const TableSpec& table : plan.sources) {
      setup.tables.push_back({table.id, RowIdentity::Key, table.primary_key});
      setup.source_tables[0].push_back(table.id);
    }
    pipeline.emplace(setup);
  }

  Store store;
  StopSignal stop;
  ConnectorContext context;
  std::vector<std::unique_ptr<Sink>> sinks;
  std::vector<bool> opened;
  Outlets outlets;
  std::optional<Pipeline> pipeline;
};

class SimulatedJob {
 public:
  SimulatedJob() {
    SearchServer::current = &server_;
    server_.fault_percent = pick({0, 10, 30});
    server_.writes_whole_documents = !query_.shares_documents;
    server_.refuses_value = !query_.shares_documents && world().chance(50);
    server_.has_other_writer = write_mode_ != "replace";
    server_.on_sent = [this](const Action& action) { promises_.check_sent(action); };
    server_.on_wait = [this] {
      while (world().chance(50) && !world().crashed) step_engine();
    };
    start(disk::format());
  }

  int run() {
    take_steps([&] { return next_batch_ >= history_.batches.size() * 9 / 10; });
    if (crashes_ == 0) world().crash("crash between steps");
    take_steps([&] { return true; });
    read_the_rest_during_an_outage();
    // Crashes also befall the quarantines that are still running.
    plan_crash();
    let_time_pass(130s);
    heal();
    take_steps([&] { return is_idle(); });
    let_time_pass(130s);
    promises_.check_index(dead_letters(), /*final=*/true);
    return history_.changes;
  }

 private:
  void start(const std::filesystem::path& directory) {
    world().crashed = false;
    plan_crash();
    process_.emplace(plan_, directory, memory_bytes_);
    if (world().crashed) return;
    const int position = std::stoi(JobRecord(process_->store).position(0).value_or("0"));
    world().trace("starts at {}", position);
    promises_.check_restart(position);
    next_batch_ = history_.first_batch[position];
  }

  void plan_crash() {
    const bool crashes = !healed_ && crashes_ < crashes_max_;
    world().points_until_crash = crashes ? 1 + world().below(pick({20, 150})) : 0;
  }

  void restart_if_crashed() {
    while (world().crashed) {
      ++crashes_;
      process_.reset();
      server_.advance_to(world().now + world().up_to(pick({1s, 1s, 150s})));
      start(disk::recover());
    }
  }

  void take_steps(const std::function<bool()>& done) {
    for (restart_if_crashed(); !done();) {
      server_.advance_to(world().now + world().up_to(pace_));
      if (!healed_) disturb_surroundings();
      world().chance(70) ? step_engine()
                         : deliver(world().below(static_cast<int>(plan_.sinks.size())));
      end_step();
    }
  }

  void end_step() {
    if (++steps_ > kStepsMax) throw Violation("The job makes no progress");
    world().crash_point("crash between steps");
    restart_if_crashed();
    if (has_delivered_all_it_read()) promises_.check_index(dead_letters(), /*final=*/false);
  }

  void disturb_surroundings() {
    if (world().chance(server_.down ? 8 : 1)) {
      server_.down = !server_.down;
      if (server_.down) world().count("outage");
    }
    if (world().below(300) == 0) {
      world().count("clock stepped");
      world().wall_offset += pick({-3600s, -30s, 30s, 3600s});
    }
  }

  void step_engine() {
    Pipeline& pipeline = *process_->pipeline;
    const int choice = world().below(100);
    if (choice < 55 && next_batch_ < history_.batches.size())
      return pipeline.apply(0, history_.batches[next_batch_++]);
    if (choice < 80) return commit();
    pipeline.state().wait();  // Only now is the commit written.
  }

  void commit() {
    if (process_->pipeline->source_in_transaction()) return;
    process_->pipeline->commit([this](const Pipeline::Positions& positions) {
      if (!positions[0] || world().crashed) return;
      world().trace("acknowledges {}", *positions[0]);
      promises_.note_acknowledged(std::stoi(*positions[0]));
    });
  }

  void deliver(std::size_t sink) {
    Delivery& delivery = process_->outlets[sink]->delivery;
    try {
      if (!process_->opened[sink]) delivery.open();
      process_->opened[sink] = true;
      delivery.step();
    } catch (const Error& error) {
      if (error.details().retry == Retry::Never) throw;
      process_->opened[sink] = false;
    } catch (const Crashed&) {
      // The step ends with a restart.
    }
  }

  void read_the_rest_during_an_outage() {
    world().points_until_crash = 0;
    server_.down = true;
    while (next_batch_ < history_.batches.size()) step_engine();
    commit();
    process_->pipeline->state().wait();
    if (promises_.acknowledged() != history_.end())
      throw Violation("The source is safe: an outage of the index holds back its log");
    server_.down = false;
  }

  void let_time_pass(milliseconds duration) {
    for (const milliseconds end = world().now + duration; world().now < end; end_step()) {
      server_.advance_to(world().now + 10s);
      commit();
      process_->pipeline->state().wait();
      for (std::size_t sink = 0; sink < plan_.sinks.size(); ++sink) deliver(sink);
    }
  }

  void heal() {
    healed_ = true;
    world().points_until_crash = 0;
    server_.fault_percent = 0;
    server_.down = false;
  }

  bool has_delivered_all_it_read() const {
    return next_batch_ == history_.first_batch[promises_.acknowledged()] &&
           process_->pipeline->drained();
  }
  bool is_idle() const {
    return promises_.acknowledged() == history_.end() && has_delivered_all_it_read();
  }
  std::size_t dead_letters() const { return process_->outlets[0]->delivery.writes_rejected(); }

  const Query& query_ = queries()[world().below(static_cast<int>(queries().size()))];
  const std::string_view write_mode_ =
      query_.shares_documents ? "auto" : pick({"replace", "merge", "auto"});
  const Plan& plan_ = random_plan(query_, write_mode_);
  const History history_{plan_, query_};
  // With the least, most transactions spill and most rows are evicted.
  const std::size_t memory_bytes_ = pick({4 << 10, 32 << 10, 256 << 10, 256 << 10});
  const milliseconds pace_ = pick({100ms, 3000ms});
  const int crashes_max_ = 1 + world().below(6);
  SearchServer server_;
  Promises promises_{history_, query_, server_};
  std::optional<Process> process_;
  std::size_t next_batch_ = 0;
  int crashes_ = 0;
  int steps_ = 0;
  bool healed_ = false;
};

}  // namespace

int run_seed(std::uint64_t seed) {
  world().reset(seed);
  return SimulatedJob().run();
}

}  // namespace millrace::simulation
