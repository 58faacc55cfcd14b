#include "job/run/running_job.h"

namespace millrace {

LiveStatus RunningJob::live_status(std::vector<SourceLag> lags) const {
  LiveStatus status{.changes_read = counts.changes_read,
                    .writes_delivered = counts.writes_delivered,
                    .late_rows = counts.late_rows,
                    .lags = std::move(lags)};
  for (std::size_t source = 0; source < status.lags.size(); ++source)
    status.source_outages.push_back(source_outage(source));
  for (const auto& thread : sink_threads) status.sink_outages.push_back(thread->outage());
  return status;
}

}  // namespace millrace
