#include "job/commands/dead_letter_commands.h"

#include "job/control/requests.h"
#include "job/opened_job.h"
#include "job/pipeline.h"
#include "job/stored/state_snapshot.h"

namespace millrace {
namespace {

void for_each_rejecting_sink(OpenedJob& job, const Plan& plan,
                             const std::function<void(Delivery&)>& task) {
  if (const auto refused = job.connectors.refusal(job.record())) throw *refused;
  for (const auto& outlet : make_outlets(job.store(), plan, job.connectors.sinks)) {
    if (outlet->delivery.writes_rejected() > 0) task(outlet->delivery);
  }
}

}  // namespace

void list_dead_letters(const Plan& plan, const Store& store, const LetterVisitor& visit) {
  DeadLetters::list(store, visit);
  for (const PlannedSink& sink : plan.sinks)
    Rejections::list(store, Outbox::name(sink.table.id, ""), visit);
}

void list_dead_letters(const Plan& plan, const JobOptions& options, const LetterVisitor& visit) {
  list_dead_letters(plan, StateSnapshot(options).store(), visit);
}

std::uint64_t count_dead_letters(const Plan& plan, const JobOptions& options) {
  std::uint64_t count = 0;
  if (Store::exists(options.state_directory))
    list_dead_letters(plan, options, [&](std::string_view) { ++count; });
  return count;
}

std::uint64_t replay_dead_letters(const Plan& plan, const JobOptions& options) {
  require_state(options);
  if (!ask_running_job(options.state_directory, control::kReplayDeadLetters)) {
    OpenedJob job(plan, options);
    for_each_rejecting_sink(job, plan, [](Delivery& delivery) {
      delivery.open();
      delivery.replay_rejected();
    });
  }
  return count_dead_letters(plan, options);
}

void drop_dead_letters(const Plan& plan, const JobOptions& options) {
  require_state(options);
  if (ask_running_job(options.state_directory, control::kDropDeadLetters)) return;
  OpenedJob job(plan, options);
  for_each_rejecting_sink(job, plan, &Delivery::drop_rejected);
  State state(job.store(), job.memory.state);
  DeadLetters letters(state);
  letters.drop_all();
  state.commit(nullptr);
  state.wait();
}

}  // namespace millrace
