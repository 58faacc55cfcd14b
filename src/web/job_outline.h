#pragma once

#include <string>
#include <vector>

#include "job/monitor/monitor.h"

namespace millrace {
struct Connectors;
}

namespace millrace::web {

// The names of a job's parts, which do not change while it runs. None holds a password.
struct JobOutline {
  struct Node {
    std::string kind;    // "table", "join", "filter" and so on.
    std::string title;   // "Left join", or a table's name. Holds nothing from an expression.
    std::string detail;  // As `explain` prints it.
    std::vector<std::size_t> inputs;
    std::optional<std::size_t> source;  // For a table.
  };

  struct Source {
    std::string name;
    std::string tables;  // "orders,products"
  };

  struct Sink {
    std::string name;
    std::string table;
    std::string connector;
    std::size_t input = 0;
    bool searchable = false;
  };

  JobOutline(std::string job_name, std::string program_version, const JobMonitor& monitor,
             const Connectors& connectors);

  std::string name;
  std::string version;
  std::vector<Node> nodes;  // Indexed like PlanGraph::nodes.
  std::vector<Source> sources;
  std::vector<Sink> sinks;
};

}  // namespace millrace::web
