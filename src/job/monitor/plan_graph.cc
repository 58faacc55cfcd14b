#include "job/monitor/plan_graph.h"

#include <map>

namespace millrace {
namespace {

struct GraphBuilder {
  std::size_t place_of(const PlanNode* node) {
    if (const auto* scan = std::get_if<LogicalScan>(&node->operation))
      node = first_scans.try_emplace(scan->table, node).first->second;
    if (const auto known = places.find(node); known != places.end()) return known->second;
    PlanGraph::Node added{node};
    for (const PlanNodePtr& input : node->inputs) added.inputs.push_back(place_of(input.get()));
    nodes.push_back(std::move(added));
    return places[node] = nodes.size() - 1;
  }

  std::vector<PlanGraph::Node>& nodes;
  std::map<std::size_t, const PlanNode*> first_scans;
  std::map<const PlanNode*, std::size_t> places;
};

}  // namespace

PlanGraph::PlanGraph(const Plan& plan) {
  GraphBuilder builder{nodes};
  for (const PlannedSink& sink : plan.sinks)
    sink_inputs.push_back(builder.place_of(sink.input.get()));
}

}  // namespace millrace
