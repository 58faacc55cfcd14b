#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "base/byte_buffer.h"
#include "connectors/database/text_converter.h"
#include "connectors/postgres/column_type.h"

namespace millrace::postgres {

// Turns the text that PostgreSQL prints for a value into a field of the declared type. The
// snapshot and the log carry the same text, so they cannot disagree. For one thread.
class ValueDecoder {
 public:
  static bool can_decode(const ColumnType& from, const Type& to);

  // Requires can_decode().
  ValueDecoder(const ColumnType& from, const Type& to, const TimeZone& zone);

  // Appends one field, or nothing if the declared type cannot hold the value.
  [[nodiscard]] bool append(ByteBuffer& out, std::string_view text) {
    return form_ == ColumnType::Form::Plain ? converter_->append(out, text)
                                            : append_special(out, text);
  }

 private:
  bool append_special(ByteBuffer& out, std::string_view text);
  bool append_elements(ByteBuffer& out, std::string_view text);
  bool append_time_with_zone(ByteBuffer& out, std::string_view text);
  bool append_pairs(ByteBuffer& out, std::string_view text);

  ColumnType::Form form_;
  TypeId declared_;
  int scale_;
  std::optional<TextConverter> converter_;
  std::unique_ptr<ValueDecoder> element_;
  char delimiter_ = ',';
  bool has_more_dimensions_ = false;
  ByteBuffer scratch_;
};

}  // namespace millrace::postgres
