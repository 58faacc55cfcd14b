#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/byte_buffer.h"
#include "connectors/mysql/connection.h"

struct UConverter;

namespace millrace::mysql {

// Turns the bytes of one of the server's character sets into UTF-8, just as the server would. For
// one thread.
class Charset {
 public:
  static bool is_utf8(std::string_view name);

  // Copies the server's table of a character set, once for the process, unless ICU is known to
  // agree with it. For many it does not, in characters as common as the pound sign and the wave
  // dash.
  static void learn(Connection& connection, const std::string& name);

  // Requires learn() and not is_utf8().
  explicit Charset(const std::string& name);

  // False if the bytes are not text of this character set.
  [[nodiscard]] bool append_utf8(ByteBuffer& out, std::string_view bytes);

 private:
  struct Table;

  const Table* table_ = nullptr;
  std::unique_ptr<UConverter, void (*)(UConverter*)> converter_;  // If there is no table.
};

}  // namespace millrace::mysql
