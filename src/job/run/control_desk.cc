#include "job/run/control_desk.h"

#include <algorithm>

#include "base/text.h"
#include "job/control/requests.h"
#include "job/control/watched_ids.h"
#include "job/run/resnapshot.h"

namespace millrace {
namespace {

using Answer = std::optional<std::string>;
using Errand = ControlDesk::Errand;
using Steady = std::chrono::steady_clock;

// A source that is busy connecting or loading cannot say how far behind it is.
constexpr std::chrono::seconds kLagPatience(2);

template <typename T>
bool is_ready(const std::shared_future<T>& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

// Starts `next` once `first` has answered.
Errand then(Errand first, std::function<Errand()> next) {
  return [first = std::move(first), next = std::move(next), second = Errand()]() mutable -> Answer {
    if (!second && first()) second = next();
    return second ? second() : std::nullopt;
  };
}

Errand until(std::function<bool()> condition) {
  return [condition = std::move(condition)] { return condition() ? Answer("") : std::nullopt; };
}

Errand until_between_transactions(RunningJob& job) {
  return until([&job] { return job.between_transactions(); });
}

Errand report_status(RunningJob& job) {
  std::vector<std::shared_future<SourceLag>> lags;
  for (const Inlet& inlet : job.inlets) lags.push_back(inlet.thread->measure_lag());
  return [&job, lags, deadline = Steady::now() + kLagPatience]() -> Answer {
    if (!std::ranges::all_of(lags, is_ready<SourceLag>) && Steady::now() < deadline)
      return std::nullopt;
    std::vector<SourceLag> measured;
    for (const auto& lag : lags) measured.push_back(is_ready(lag) ? lag.get() : SourceLag());
    return job.live_status(std::move(measured)).pack();
  };
}

Errand deliver_what_was_applied(RunningJob& job) {
  job.pipeline->settle();
  std::vector<std::uint64_t> generations;
  for (const auto& outlet : job.outlets) generations.push_back(outlet->outbox.newest_generation());
  return until([&job, generations] {
    return std::ranges::equal(job.outlets, generations,
                              [](const auto& outlet, std::uint64_t generation) {
                                return outlet->outbox.delivered() >= generation;
                              });
  });
}

// Opening a source again is what makes it say when it has caught up with the present.
Errand catch_up(RunningJob& job, bool resnapshot) {
  if (resnapshot) job.pipeline->await_scans();
  std::vector<std::uint64_t> tickets;
  for (const Inlet& inlet : job.inlets) tickets.push_back(inlet.thread->reopen(resnapshot));
  const auto caught_up = [&job, tickets, resnapshot] {
    return job.between_transactions() &&
           std::ranges::equal(job.inlets, tickets, [&](const Inlet& inlet, std::uint64_t ticket) {
             return (inlet.done && !resnapshot) || inlet.thread->caught_up_ticket() >= ticket;
           });
  };
  return then(until(caught_up), [&job] { return deliver_what_was_applied(job); });
}

Errand on_each_sink(RunningJob& job, const std::function<void(Delivery&)>& task) {
  std::vector<std::shared_future<void>> results;
  for (const auto& thread : job.sink_threads) results.push_back(thread->post(task));
  return until([results] {
    if (!std::ranges::all_of(results, is_ready<void>)) return false;
    for (const auto& result : results) result.get();
    return true;
  });
}

Errand serve_verify(RunningJob& job, std::string_view command, std::string_view argument) {
  const WatchedIds asked = WatchedIds::unpack(argument);
  if (command == control::kWatchWrites) {
    return on_each_sink(job, [owner = asked.owner, bytes = job.opened.memory.connectors](
                                 Delivery& delivery) { delivery.watch().begin(owner, bytes); });
  }
  const auto answer = std::make_shared<std::string>();
  const auto done =
      job.sink_threads.at(asked.sink)
          ->post([asked, answer, repair = command == control::kRepair](Delivery& delivery) {
            std::vector<std::string> unwritten;
            for (const std::string& id : asked.ids) {
              const bool written = delivery.watch().was_written(asked.owner, id);
              answer->push_back(written ? '1' : '0');
              if (!written) unwritten.push_back(id);
            }
            if (repair && !unwritten.empty()) delivery.resend(unwritten);
          });
  return [done, answer]() -> Answer {
    if (!is_ready(done)) return std::nullopt;
    done.get();
    return *answer;
  };
}

Errand drop_dead_letters(RunningJob& job) {
  job.pipeline->dead_letters().drop_all();
  const auto committed = [&job] {
    return !job.pipeline->state().changed() && !job.pipeline->state().writing();
  };
  return then(until(committed), [&job] { return on_each_sink(job, &Delivery::drop_rejected); });
}

}  // namespace

ControlDesk::ControlDesk(RunningJob& job)
    : job_(job), server_(job.opened.directory().path(), job.doorbell) {}

void ControlDesk::serve() {
  serve_onlookers();
  std::erase_if(pending_, [this](Pending& pending) { return advance(pending); });
}

void ControlDesk::serve_onlookers() {
  while (std::unique_ptr<ControlRequest> request = server_.take()) {
    const std::string_view command = request->command();
    const bool only_looks = command == control::kStatus || command == control::kSnapshot;
    (only_looks ? onlookers_ : pending_).push_back({std::move(request)});
  }
  std::erase_if(onlookers_, [this](Pending& pending) { return advance(pending); });
}

// Returns whether the request is over.
bool ControlDesk::advance(Pending& pending) {
  try {
    if (!pending.errand) pending.errand = start(*pending.request);
    const Answer answer = pending.errand();
    if (answer) pending.request->answer(*answer);
    return answer || pending.request->abandoned();
  } catch (const std::exception& error) {
    pending.request->refuse(error.what());
    if (job_.pipeline) job_.pipeline->state().rethrow_failure();
    if (job_.lookups) job_.lookups->rethrow_failure();
    return true;
  }
}

Errand ControlDesk::start(const ControlRequest& request) {
  const std::string_view command = request.command();
  RunningJob& job = job_;
  if (command == control::kSnapshot)
    return [&job] { return job.opened.make_snapshot().filename().string(); };
  if (command == control::kStatus) return report_status(job);
  if (command == control::kCatchUp || command == control::kResnapshot) {
    return then(until_between_transactions(job), [&job, asked = command == control::kResnapshot] {
      const JobRecord record = job.opened.record();
      const Plan& plan = job.opened.connectors.source_context.plan;
      return catch_up(job, asked && can_resnapshot(plan, record.tables(), record));
    });
  }
  if (command == control::kWatchWrites || command == control::kWhichWereWritten ||
      command == control::kRepair)
    return serve_verify(job, command, request.argument());
  if (command == control::kReplayDeadLetters) return on_each_sink(job, &Delivery::replay_rejected);
  if (command == control::kDropDeadLetters)
    return then(until_between_transactions(job), [&job] { return drop_dead_letters(job); });
  throw Error(
      {.cause = "The running job does not know the request \"" + abbreviate(command) + "\".",
       .fix = "Use the release of millrace that runs it."});
}

}  // namespace millrace
