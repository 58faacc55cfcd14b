#include "job/pipeline.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "job/delivery/sink_writer.h"
#include "job/run/resnapshot.h"
#include "plan/connector_facts.h"
#include "plan/lookups.h"

namespace millrace {
namespace {

using Phase = JobRecord::Phase;

// From this many on, failures of nine rows in ten are taken for a mistake in the script.
constexpr std::int64_t kSystematicFailuresMin = 100;

// A commit of fewer costs much more for each.
constexpr std::size_t kWorthwhileChangesMin = 8192;

std::vector<RowIdentity> identities_of(const std::vector<SourceTable>& tables) {
  std::vector<RowIdentity> identities;
  for (const SourceTable& table : tables) identities.push_back(table.identity);
  return identities;
}

std::vector<std::unique_ptr<Operator>> make_writers(const PipelineSetup& setup,
                                                    std::span<const TableFacts> facts, State& state,
                                                    DeadLetters& dead_letters) {
  std::vector<std::unique_ptr<Operator>> writers;
  for (const PlannedSink& planned : setup.plan.sinks) {
    Outlet& outlet = *setup.outlets[planned.table.id];
    writers.push_back(make_sink_writer({
        .context = {state, dead_letters, outlet.outbox.name("writer"),
                    "table " + planned.table.name},
        .plan = setup.plan,
        .planned = planned,
        .facts = facts,
        .sink = outlet.sink,
        .outbox = outlet.outbox,
        .job_id = JobRecord(setup.store).job_id(),
    }));
  }
  return writers;
}

std::vector<Operator*> borrow(const std::vector<std::unique_ptr<Operator>>& operators) {
  std::vector<Operator*> pointers;
  for (const auto& each : operators) pointers.push_back(each.get());
  return pointers;
}

MillisClock in_millis(const Clock& clock) {
  return [clock] {
    return std::chrono::duration_cast<std::chrono::milliseconds>(clock().time_since_epoch())
        .count();
  };
}

}  // namespace

Outlets make_outlets(Store& store, const Plan& plan, std::span<const std::unique_ptr<Sink>> sinks,
                     const Clocks& clocks) {
  Outlets outlets;
  for (const PlannedSink& sink : plan.sinks) {
    auto outlet = std::make_unique<Outlet>(store, *sinks[sink.table.id], sink.table, clocks);
    for (const auto& earlier : outlets) outlet->delivery.share_documents_with(earlier->delivery);
    outlets.push_back(std::move(outlet));
  }
  return outlets;
}

std::vector<TableFacts> facts_of(const std::vector<SourceTable>& tables) {
  std::vector<TableFacts> facts;
  for (const SourceTable& table : tables)
    facts.push_back({table.identity == RowIdentity::AppendOnly, table.unique_key});
  return facts;
}

Pipeline::Pipeline(const PipelineSetup& setup)
    : setup_(setup),
      state_(setup.store, setup.memory_bytes, setup.writer),
      dead_letters_(state_),
      facts_(facts_of(setup.tables)),
      writers_(make_writers(setup, facts_, state_, dead_letters_)),
      dataflow_(setup.plan, identities_of(setup.tables), facts_, borrow(writers_), state_,
                dead_letters_, in_millis(setup.clock), setup.lookups),
      phase_(JobRecord(setup.store).phase()),
      positions_(setup.source_tables.size()),
      caught_up_(setup.source_tables.size()) {
  dataflow_.keep_share(setup.plan,
                       can_resnapshot(setup.plan, setup.tables, JobRecord(setup.store)));
  await_scans();
}

void Pipeline::await_scans() {
  const auto is_scanned = [&](std::size_t id) {
    const TableSpec& table = setup_.plan.sources[id];
    return facts_of_connector(table.connector).scans_at_start && !is_looked_up(table);
  };
  awaited_scans_.clear();
  for (std::size_t source = 0; source < setup_.source_tables.size(); ++source) {
    if (std::ranges::any_of(setup_.source_tables[source], is_scanned))
      awaited_scans_.push_back(source);
  }
  // A lone scan is applied as a whole, and need not hold up the other sources.
  if (awaited_scans_.size() == 1) awaited_scans_.clear();
}

void Pipeline::apply(std::size_t source, const SourceBatch& batch) {
  MILLRACE_ASSERT(in_transaction_.value_or(source) == source);
  state_.expect_commit(batch.position && !loading());
  dataflow_.apply(batch);
  events_ += std::ssize(batch.events);
  if (!batch.position) {
    if (!batch.events.empty()) in_transaction_ = source;
    return;
  }
  in_transaction_.reset();
  positions_[source] = batch.position;
  if (!batch.caught_up && !batch.finished) return;
  caught_up_[source] = true;
  std::erase(awaited_scans_, source);
  for (const std::size_t table : setup_.source_tables[source]) {
    dataflow_.caught_up(table);
    if (batch.finished) dataflow_.end_of_input(table);
  }
}

bool Pipeline::caught_up() const { return std::ranges::all_of(caught_up_, std::identity()); }

bool Pipeline::settle() {
  MILLRACE_ASSERT(!in_transaction_);
  state_.expect_commit(!loading());
  dataflow_.settle();
  if (state_.changed() || std::ranges::any_of(positions_, &std::optional<Position>::has_value))
    return true;
  if (loading()) return caught_up();
  if (!may_publish()) return false;
  return std::ranges::any_of(setup_.outlets,
                             [](const auto& outlet) { return outlet->outbox.can_seal(); });
}

void Pipeline::commit(std::function<void(const Positions&)> on_durable) {
  if (!settle()) return;
  report_dead_letters();
  WriteSet& writes = state_.blind_writes();
  if (phase_ == Phase::New) JobRecord::set_tables(writes, setup_.tables);
  const Phase phase = loading() && !caught_up() ? Phase::Loading : Phase::Following;
  if (std::exchange(phase_, phase) != phase) JobRecord::set_phase(writes, phase);

  Positions positions = std::exchange(positions_, Positions(positions_.size()));
  for (std::size_t source = 0; source < positions.size(); ++source) {
    if (positions[source]) JobRecord::set_position(writes, source, *positions[source]);
  }

  std::vector<std::pair<Outbox*, Outbox::Generation>> sealed;
  for (const auto& outlet : setup_.outlets) {
    if (const auto generation =
            outlet->outbox.prepare_commit(writes, may_publish(), setup_.clock())) {
      sealed.emplace_back(&outlet->outbox, *generation);
    }
  }
  state_.commit([sealed = std::move(sealed), positions = std::move(positions),
                 on_durable = std::move(on_durable)] {
    for (const auto& [outbox, generation] : sealed) outbox->publish(generation);
    on_durable(positions);
  });
}

void Pipeline::report_dead_letters() {
  // Both counts leave out what an earlier process read.
  const auto letters = std::min<std::int64_t>(dead_letters_.count(), dead_letters_.arisen());
  const bool nearly_all = letters >= kSystematicFailuresMin && letters > events_ / 10 * 9;
  // Until every table is loaded, a row may fail only because its partner has not come yet.
  if (loading() && !caught_up()) return;
  const std::vector<std::string> news = dead_letters_.take_news();
  if (loading() && nearly_all && !news.empty()) {
    throw Error({.cause = fmt::format(
                     "{} rows of the first load failed, which is nearly all. For example: {}",
                     letters, abbreviate(news.front(), 2000)),
                 .fix = "Nothing was written. Correct the script or the data, and try again."});
  }
  for (const std::string& letter : news) {
    if (setup_.is_throwaway) {
      log::warning("Left out of the result: {}", abbreviate(letter, 2000));
    } else {
      log_dead_letter(letter);
    }
  }
}

bool Pipeline::awaits_sinks() const {
  return std::ranges::all_of(setup_.outlets,
                             [](const auto& outlet) { return outlet->outbox.ready().has_value(); });
}

bool Pipeline::starves_an_index() const {
  return may_publish() && std::ranges::any_of(setup_.outlets, [](const auto& outlet) {
           return outlet->outbox.can_seal() &&
                  outlet->outbox.unsealed_changes() >= kWorthwhileChangesMin &&
                  outlet->sink.documents() != nullptr;
         });
}

bool Pipeline::drained() const {
  return std::ranges::all_of(setup_.outlets,
                             [](const auto& outlet) { return outlet->outbox.drained(); });
}

}  // namespace millrace
