#pragma once

#include <string_view>

#include "base/byte_buffer.h"

namespace millrace::mysql {

// Appends the text that MySQL prints for a value in its binary JSON format. Throws Error if the
// value is malformed, or nested more deeply than the server allows.
void print_binary_json(ByteBuffer& out, std::string_view bytes);
// As MySQL 5.7 does, which gives a whole double no fraction.
void print_old_binary_json(ByteBuffer& out, std::string_view bytes);

}  // namespace millrace::mysql
