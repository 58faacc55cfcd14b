#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "connectors/source.h"

namespace millrace {

// The part of a job's status that only its process knows.
struct LiveStatus {
  std::uint64_t changes_read = 0;
  std::uint64_t writes_delivered = 0;
  std::uint64_t late_rows = 0;
  // Empty until the sources have started. An outage is its cause, or an empty text.
  std::vector<SourceLag> lags;
  std::vector<std::string> source_outages;
  std::vector<std::string> sink_outages;

  std::string pack() const;
  static LiveStatus unpack(std::string_view packed);
};

}  // namespace millrace
