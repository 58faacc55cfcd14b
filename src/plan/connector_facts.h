#pragma once

#include <string_view>

namespace millrace {

// What holds for every source of a connector, even one that the script no longer has.
struct ConnectorFacts {
  // It reads a database's tables and then its log, so a new snapshot skips a part of that log.
  bool captures_database = false;
  // What a job creates on the server, which outlives it unless it is dropped. Empty if nothing.
  std::string_view leaves_upstream;
  // Unless it is looked up, a table is read whole at each start, and has no changes in between.
  bool scans_at_start = false;

  // It is read from its start, with every row's history, where a database gives only its rows.
  bool is_log() const { return !captures_database && !scans_at_start; }
};

ConnectorFacts facts_of_connector(std::string_view connector);

}  // namespace millrace
