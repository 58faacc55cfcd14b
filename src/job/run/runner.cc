#include "job/run/runner.h"

#include <algorithm>

#include "base/log.h"

namespace millrace {
namespace {

using std::chrono::milliseconds;
using Phase = JobRecord::Phase;

constexpr milliseconds kIdleInterval(200);
// After a full batch more is on its way, and one large commit costs less than many small ones.
constexpr milliseconds kBacklogPause(50);
// While no sink can take more, a commit only lets the sources go on, and takes the index's CPU.
constexpr milliseconds kBusySinksPause(200);
constexpr milliseconds kEpochAgeMax(1000);
constexpr milliseconds kLoadingEpochAgeMax(10'000);
constexpr milliseconds kStopGrace(5000);

// Unlike other failures, it leaves the engine fit to commit what came before.
struct SourceFailure {
  std::exception_ptr cause;
};

}  // namespace

Runner::Runner(OpenedJob& job, const StopSignal& stop, Progress& progress, JobCounts& counts)
    : job_{job, counts},
      plan_(job.connectors.source_context.plan),
      stop_(stop),
      progress_(progress),
      writes_before_(counts.writes_delivered),
      new_job_(job.record().phase() == Phase::New) {
  job_.outlets = make_outlets(job.store(), plan_, job.connectors.sinks);
}

Runner::~Runner() {
  job_.opened.connectors.stop_sources.request();
  // A rebuild goes on to use the sinks.
  if (delivers()) job_.opened.connectors.stop_sinks.request();
}

bool Runner::run() {
  if (!start_delivering()) return false;
  bool ended = follow([this] { report_progress(); });
  if (ended) {
    ended = finish_delivering();
  } else {
    wind_down();
  }
  conclude(ended);
  return ended;
}

bool Runner::serve() {
  if (!start_delivering()) return false;
  while (follow([] {})) {
    attend();
    job_.doorbell.wait_for(kIdleInterval);
  }
  wind_down();
  conclude(job_.between_transactions() && idle());
  return false;
}

bool Runner::compute(const std::vector<SourceTable>& stored_tables) {
  if (!start_reading()) return false;
  if (new_job_) replay_stored_rows(stored_tables);
  const bool ended = follow([this] {
    if (job_.counts.loading) report_progress();
  });
  conclude(ended);
  return ended;
}

bool Runner::start_delivering() {
  const ConnectorContext& context = job_.opened.connectors.sink_context;
  for (const auto& outlet : job_.outlets) {
    job_.sink_threads.push_back(
        std::make_unique<SinkThread>(*outlet, context, new_job_, job_.doorbell));
  }
  // Sinks first, so that a mistake there leaves no replication slot behind.
  if (new_job_ &&
      !wait_until([&] { return std::ranges::all_of(job_.sink_threads, &SinkThread::opened); }))
    return false;
  if (!start_reading()) return false;
  if (auto topic = letter_topic(plan_))
    letter_copier_.emplace(std::move(*topic), context, job_.opened.store());
  return true;
}

bool Runner::start_reading() {
  Connectors& connectors = job_.opened.connectors;
  PipelineSetup setup{
      .plan = plan_,
      .store = job_.opened.store(),
      .outlets = job_.outlets,
      .tables = new_job_ ? std::vector<SourceTable>() : job_.opened.record().tables(),
      .memory_bytes = job_.opened.memory.state,
      .clock = std::chrono::system_clock::now};
  for (std::size_t source = 0; source < connectors.sources.size(); ++source) {
    job_.inlets.push_back({std::make_unique<SourceThread>(
        SourceThread::Setup{source, connectors.sources[source]->name(), connectors.source_context,
                            job_.opened.record().position(source), setup.tables, job_.doorbell})});
    setup.source_tables.emplace_back();
    for (const SourceTable& table : connectors.sources[source]->tables())
      setup.source_tables.back().push_back(table.id);
  }
  if (new_job_) {
    const auto opened = [](const Inlet& inlet) { return inlet.thread->tables().has_value(); };
    if (!wait_until(
            [&] { return std::ranges::count_if(job_.inlets, opened) == std::ssize(job_.inlets); }))
      return false;
    setup.tables.resize(plan_.sources.size());
    for (const Inlet& inlet : job_.inlets) {
      const std::vector<SourceTable> tables = *inlet.thread->tables();
      for (const SourceTable& table : tables) setup.tables[table.id] = table;
      if (inlet.thread->is_partial()) job_.opened.record().set_partial(true);
    }
  }
  job_.lookups.emplace(connectors.source_context, stop_, [this] {
    desk_.serve_onlookers();
    monitor_feed_.serve();
  });
  setup.is_throwaway = job_.opened.options().snapshot_only;
  setup.lookups = job_.lookups->factory();
  job_.pipeline.emplace(setup);
  job_.pipeline->state().watch_memory(job_.opened.options().memory_excess);
  tables_ = setup.tables;
  return true;
}

void Runner::replay_stored_rows(const std::vector<SourceTable>& stored_tables) {
  // Messages that could not be decoded are not read again, so their letters stay.
  std::vector<std::string> kept_letters;
  for (const SourceTable& stored : stored_tables)
    kept_letters.push_back(source_rows_name(plan_.sources[stored.id]) + "/");
  job_.pipeline->dead_letters().drop_all(kept_letters);
  for (const SourceTable& stored : stored_tables) {
    require_same_keys(stored, tables_[stored.id], plan_);
    job_.pipeline->replay(stored.id);
  }
}

// Returns true once the sources have ended and all is done, and false on a stop.
bool Runner::follow(const std::function<void()>& report) {
  try {
    while (!stop_.requested()) {
      const bool applied = step();
      if (!applied && job_.between_transactions() &&
          std::ranges::all_of(job_.inlets, &Inlet::done) && idle())
        return true;
      attend();
      report();
      const bool pause_counts = backlog_ || (last_batch_ > last_commit_ && !is_quiet());
      if (applied || job_.doorbell.wait_for(pause_counts ? kBacklogPause : kIdleInterval)) continue;
      if (job_.between_transactions() && job_.pipeline->drained()) job_.opened.store().tidy();
    }
    return false;
  } catch (const SourceFailure& failure) {
    deliver_what_is_complete();
    // Nothing was published, and the files may well be corrected before the next run.
    if (job_.pipeline->loading() && job_.opened.connectors.only_rereads()) mark_ended();
    std::rethrow_exception(failure.cause);
  }
}

// Returns whether there was a batch to apply.
bool Runner::step() {
  check_sinks();
  const bool applied = apply_next_batch();
  if (job_.between_transactions()) {
    if (letter_copier_) notice_dead_letters();
    if (epoch_is_over(applied)) commit();
  }
  return applied;
}

void Runner::attend() {
  update_counts();
  desk_.serve();
  monitor_feed_.serve();
}

void Runner::report_progress() {
  if (progress_.due()) progress_.report(job_.counts);
}

bool Runner::finish_delivering() {
  if (letter_copier_) letter_copier_->finish();
  for (const auto& thread : job_.sink_threads) thread->finish();
  return wait_until([&] { return std::ranges::all_of(job_.sink_threads, &SinkThread::finished); });
}

void Runner::wind_down() {
  if (!job_.pipeline->drained())
    log::info("Stopping, after up to five seconds for pending writes.");
  deliver_what_is_complete();
}

void Runner::conclude(bool all_delivered) {
  if (all_delivered && std::ranges::all_of(job_.inlets, &Inlet::finished)) mark_ended();
  update_counts();
  if (job_.opened.options().exits_after) job_.pipeline->state().abandon_memory();
}

bool Runner::apply_next_batch() {
  const std::optional<std::size_t> only = job_.pipeline->source_in_transaction();
  for (std::size_t tries = only ? 1 : job_.inlets.size(); tries > 0; --tries) {
    const std::size_t source = only.value_or(next_inlet_++ % job_.inlets.size());
    Inlet& inlet = job_.inlets[source];
    std::unique_ptr<SourceBatch> batch;
    try {
      batch = inlet.thread->take();
    } catch (const std::exception&) {
      throw SourceFailure{std::current_exception()};
    }
    if (!batch) continue;
    job_.pipeline->apply(source, *batch);
    job_.counts.changes_read += std::ranges::count_if(
        batch->events, [](const Event& event) { return event.kind <= Event::Kind::Truncate; });
    inlet.finished = batch->position && batch->finished;
    inlet.done = ends_source(*batch, job_.opened.connectors.source_context);
    if (batch->progress) inlet.share_loaded = batch->progress;
    if (batch->caught_up) inlet.share_loaded = 1;
    backlog_ = batch->full() || (job_.pipeline->loading() && !batch->events.empty());
    last_batch_ = Steady::now();
    inlet.thread->recycle(std::move(batch));
    return true;
  }
  return false;
}

bool Runner::epoch_is_over(bool input_waiting) {
  State& state = job_.pipeline->state();
  const Steady::time_point now = Steady::now();
  const bool is_loading = job_.pipeline->loading();
  if (is_loading && job_.pipeline->caught_up()) return true;
  const bool is_old = now - last_commit_ > (is_loading ? kLoadingEpochAgeMax : kEpochAgeMax);
  // A load spills as memory fills, so that operators can go on holding their input.
  if (is_loading ? is_old : state.wants_commit()) return true;
  if (is_quiet() || std::ranges::all_of(job_.inlets, &Inlet::done)) backlog_ = false;
  if (state.writing() && !state.spilled()) return false;
  if (job_.pipeline->starves_an_index()) return true;
  // Once input has stopped, a commit now spares the sinks the wait for it later.
  if (job_.pipeline->awaits_sinks() && !is_quiet() && now - last_commit_ < kBusySinksPause)
    return false;
  return (!input_waiting && !backlog_) || is_old;
}

bool Runner::is_quiet() const { return Steady::now() - last_batch_ >= kBacklogPause; }

void Runner::commit() {
  last_commit_ = Steady::now();
  job_.pipeline->commit([this](const Pipeline::Positions& positions) {
    for (const auto& thread : job_.sink_threads) thread->wake();
    for (std::size_t source = 0; source < positions.size(); ++source) {
      if (positions[source]) job_.inlets[source].thread->acknowledge(*positions[source]);
    }
    job_.doorbell.ring();
  });
  job_.counts.caught_up |= job_.pipeline->caught_up();
  letters_committed_ = job_.pipeline->dead_letters().arisen();
}

// Whether all that was applied is committed and delivered.
bool Runner::idle() {
  return !job_.pipeline->state().writing() && !job_.pipeline->settle() &&
         (!delivers() || job_.pipeline->drained());
}

// A transaction that is only partly read is left for the next run.
void Runner::deliver_what_is_complete() {
  job_.opened.connectors.stop_sources.request();
  if (!delivers()) return;
  const Steady::time_point deadline = Steady::now() + kStopGrace;
  const auto has_work = [](const auto& outlet) { return outlet->outbox.ready().has_value(); };
  while (true) {
    if (!job_.pipeline->source_in_transaction()) commit();
    job_.pipeline->state().wait();
    const bool can_seal = !job_.pipeline->source_in_transaction() && job_.pipeline->may_publish();
    if (can_seal ? job_.pipeline->drained() : std::ranges::none_of(job_.outlets, has_work)) return;
    if (Steady::now() >= deadline) return;
    check_sinks();
    job_.doorbell.wait_for(kIdleInterval);
  }
}

void Runner::notice_dead_letters() {
  State& state = job_.pipeline->state();
  if (job_.pipeline->loading() || state.writing()) return;
  std::uint64_t arisen = letters_committed_;
  for (const auto& outlet : job_.outlets) arisen += outlet->delivery.rejections_saved();
  letter_copier_->notice(arisen);
}

void Runner::mark_ended() {
  job_.pipeline->state().wait();
  WriteSet writes;
  JobRecord::set_phase(writes, Phase::Ended);
  job_.opened.store().write_aside(writes, Store::Sync::Yes);
}

void Runner::check_sinks() const {
  for (const auto& thread : job_.sink_threads) thread->rethrow_failure();
}

void Runner::update_counts() {
  job_.counts.writes_delivered = writes_before_;
  job_.counts.dead_letters = job_.pipeline->dead_letters().count();
  job_.counts.late_rows = job_.pipeline->late_rows();
  for (const auto& outlet : job_.outlets) {
    job_.counts.writes_delivered += outlet->delivery.writes_delivered();
    job_.counts.dead_letters += outlet->delivery.writes_rejected();
  }
  job_.counts.loading = job_.pipeline->loading();
  job_.counts.delivering = !job_.pipeline->drained();
  // The source that is furthest behind decides when the load ends.
  job_.counts.share_loaded.reset();
  for (const Inlet& inlet : job_.inlets) {
    if (inlet.share_loaded)
      job_.counts.share_loaded =
          std::min(job_.counts.share_loaded.value_or(1), *inlet.share_loaded);
  }
}

bool Runner::wait_until(const std::function<bool()>& condition) {
  while (!stop_.requested()) {
    check_sinks();
    if (condition()) return true;
    desk_.serve();
    job_.doorbell.wait_for(kIdleInterval);
  }
  return false;
}

void compute_result(OpenedJob& job, const StopSignal& stop,
                    const std::vector<SourceTable>& stored_tables) {
  Progress progress;
  JobCounts counts;
  try {
    if (!Runner(job, stop, progress, counts).compute(stored_tables)) throw Stopped();
  } catch (const TransactionInterrupted& interrupted) {
    throw interrupted.cause;
  }
}

}  // namespace millrace
