#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/mysql/column_type.h"
#include "connectors/mysql/connection.h"

namespace millrace::mysql {

// How the values of a column arrive.
struct Encoding {
  enum class Kind : std::uint8_t { Text, Signed, Unsigned, Real, Temporal };

  Kind kind = Kind::Text;
  std::size_t size = 0;  // Of a number. Other values start with their own.

  bool operator==(const Encoding&) const = default;
};

// Reads columns through a prepared statement, whose numbers come in binary as they do in the log.
// Printing one double would cost the server almost as much as the rest of a small row.
//
// Read it to its end before any other statement, or else discard the connection.
class PreparedScan {
 public:
  // `from` is all that follows FROM. Throws Retry::Later if a column now has another type.
  PreparedScan(Connection& connection, std::span<const Column> columns, std::string_view from);

  // What ValueReader::from_snapshot() takes, or an empty span at the end. The cells last until the
  // next call.
  std::span<const Cell> next_row();

 private:
  void prepare(std::string_view sql);
  std::vector<Encoding> read_definitions();
  std::vector<Encoding> execute();
  std::string_view read_packet() { return connection_.read_packet(on_pause_); }

  Connection& connection_;
  const std::function<void()> on_pause_ = [] {};
  std::string statement_id_;
  std::vector<Encoding> encodings_;
  std::vector<Cell> row_;
};

}  // namespace millrace::mysql
