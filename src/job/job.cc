#include "job/job.h"

#include "base/log.h"
#include "engine/shard_filter.h"
#include "job/commands/inspection.h"
#include "job/repair/rerun.h"
#include "job/run/runner.h"

namespace millrace {
namespace {

// A job that has run before waits for servers that are away.
void inspect_before_run(OpenedJob& job, const StopSignal& stop) {
  Connectors connectors(job.connectors.source_context.plan);
  job.prepare(connectors);
  Findings findings = inspect_servers(connectors, &job.store(), stop);
  for (const Error& warning : findings.warnings) log::warning("{}", warning.what());
  if (job.record().phase() != JobRecord::Phase::New) {
    std::erase_if(findings.errors,
                  [](const Error& error) { return error.details().retry == Retry::Later; });
  }
  if (findings.errors.empty()) return;
  for (const Error& error : std::span(findings.errors).first(findings.errors.size() - 1))
    log::write(log::Level::Error, error.what());
  throw findings.errors.back();
}

// Opens the job again for as long as it has to go back to its last commit.
JobOutcome keep_running(const Plan& plan, const JobOptions& options, const StopSignal& stop,
                        void (OpenedJob::*claim)(), bool (Runner::*run)()) {
  Progress progress;
  JobCounts counts;
  Outage outage("a source that broke off in the middle of a transaction or snapshot", stop,
                options.once);
  bool resnapshot = options.resnapshot;
  for (bool first = true;; first = false) {
    resnapshot &= !counts.caught_up;
    JobOptions attempt = options;
    attempt.resnapshot = resnapshot;
    OpenedJob job(plan, attempt);
    (job.*claim)();
    if (first) inspect_before_run(job, stop);
    try {
      bool ended = (Runner(job, stop, progress, counts).*run)();
      ended = ended && delete_leftovers(job, stop);
      progress.report_end(ended ? "Finished" : "Stopped", counts);
      return {.stopped = !ended, .dead_letters = counts.dead_letters};
    } catch (const RowArrivedIncomplete& arrived) {
      log::warning(
          "{} Reading the database again. REPLICA IDENTITY FULL on that table avoids this.",
          arrived.details().cause);
      resnapshot = true;
      counts.caught_up = false;
    } catch (const Stopped&) {
      log::info("Stopped while waiting for a lookup. The next run goes on from the last commit.");
      return {.stopped = true};
    } catch (const TransactionInterrupted& interrupted) {
      log::info("Going back to the last commit. {}", interrupted.cause.details().cause);
      try {
        outage.wait_after(interrupted.cause);
      } catch (const Stopped&) {
        return {.stopped = true};
      }
    }
  }
}

}  // namespace

void check_job_offline(const Plan& plan) { const Connectors checked(plan); }

JobOutcome run_job(const Plan& plan, const JobOptions& options, const StopSignal& stop) {
  return keep_running(plan, options, stop, &OpenedJob::claim_for_run, &Runner::run);
}

void serve_job(const Plan& plan, const JobOptions& options, const StopSignal& stop) {
  keep_running(plan, options, stop, &OpenedJob::claim, &Runner::serve);
}

void drop_job(const Plan& plan, const JobOptions& options) {
  if (!Store::exists(options.state_directory)) {
    return log::info("There is no job state in {}, so nothing to drop.",
                     options.state_directory.string());
  }
  OpenedJob job(plan, options);
  if (const auto refused = job.record().shard_refusal(shard_of(plan))) throw *refused;
  job.release_upstream({});
  job.remove_state();
  log::info("Removed the job's state in {}. What it wrote is untouched.",
            options.state_directory.string());
}

}  // namespace millrace
