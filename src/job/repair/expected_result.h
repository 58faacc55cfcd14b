#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "job/delivery/document_list.h"
#include "job/opened_job.h"
#include "job/stored/state_snapshot.h"

namespace millrace {

// The documents that a job's sinks should hold now.
//
// A scratch job computes them from the sources, so that faults in the job's own state show too.
// Where that would not give the same result again, they are what the job has delivered.
class ExpectedResult {
 public:
  // Uses `directory` for as long as it lives. Reading the sources changes nothing upstream.
  ExpectedResult(const Plan& plan, const JobOptions& options,
                 const std::filesystem::path& directory, const StopSignal& stop);

  DocumentList documents(std::size_t sink);

  // What the job had delivered when this was made, if it has a state here.
  std::optional<DocumentList> delivered(std::size_t sink);

  // Why the sink's documents are not computed from the sources, or empty if they are.
  const std::string& limitation(std::size_t sink) const { return limitations_[sink]; }

 private:
  void compute(const Plan& plan, const StopSignal& stop);

  std::optional<StateSnapshot> state_;
  std::optional<OpenedJob> scratch_;
  std::vector<std::string> limitations_;
};

// The name of a source that would not give all rows if it were read from its start, if there is
// one.
std::optional<std::string> find_incomplete_source(const Plan& plan, const JobOptions& options,
                                                  const std::filesystem::path& scratch,
                                                  const std::vector<bool>& to_ask);

}  // namespace millrace
