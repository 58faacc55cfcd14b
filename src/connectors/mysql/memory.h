#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/mysql/captured_table.h"
#include "connectors/mysql/log_parser.h"
#include "connectors/mysql/replica.h"

namespace millrace::mysql {

// All that a source carries from one run to the next.
struct Memory {
  LogState log;
  std::string server;               // The one whose files log.position names.
  std::int64_t skip_before_ms = 0;  // Until the first transaction that is not older.
  std::vector<CapturedTable> tables;
  std::optional<Replica> replica;  // That server, as it was last seen.

  // The rest is not stored. See server_log.h.
  bool folds_names = false;
  bool logs_cascades = false;
};

// The part of a position that changes seldom.
std::string encode_tables(std::span<const CapturedTable> tables);
Position make_position(const Memory& memory, const std::string& encoded_tables);

// Requires that `memory` has the tables that the position was made for, with their options.
void recall(const Position& position, Memory& memory);

}  // namespace millrace::mysql
