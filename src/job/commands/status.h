#pragma once

#include <string>

#include "job/job.h"

namespace millrace {

struct JobStatus {
  std::string text;
  std::string json;
};

// Works whether or not the job runs; lag and rates are known only if it does.
JobStatus job_status(const Plan& plan, const JobOptions& options);

}  // namespace millrace
