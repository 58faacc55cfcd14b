#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "connectors/oracle/capture.h"
#include "connectors/oracle/server_clock.h"

namespace millrace::oracle {

// One query of V$LOGMNR_CONTENTS, in a session that has started mining.
class Contents {
 public:
  // `container` holds the tables, or is empty.
  Contents(Connection& connection, const Capture& capture, std::string_view container, Scn after,
           Scn through, ServerClock& clock);

  // Its text lasts until the next call. Rows that concern no captured table, but show how far the
  // redo has been read, come as Operation::Internal with no table.
  std::optional<RedoRecord> next();

  // Whether the last statement lacked its continuation.
  bool was_cut_short() const { return cut_short_; }

 private:
  RedoHeader read_header();
  std::uint32_t find_table();

  const Capture& capture_;
  std::string_view container_;
  ServerClock& clock_;
  std::unordered_map<std::uint64_t, std::uint32_t> by_object_;
  Rows rows_;
  std::string text_;
  bool cut_short_ = false;
};

}  // namespace millrace::oracle
