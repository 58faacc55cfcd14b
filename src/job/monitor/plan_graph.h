#pragma once

#include <cstddef>
#include <vector>

#include "plan/plan.h"

namespace millrace {

// A plan's nodes as the engine runs them: one for all scans of a table, and one for a node that
// several others read. It points into the plan.
struct PlanGraph {
  struct Node {
    const PlanNode* planned;
    std::vector<std::size_t> inputs;  // Places in `nodes`.
  };

  explicit PlanGraph(const Plan& plan);

  std::vector<Node> nodes;               // Inputs come before their readers.
  std::vector<std::size_t> sink_inputs;  // Indexed like Plan::sinks.
};

}  // namespace millrace
