#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "connectors/mysql/row_event.h"

namespace millrace::mysql {

// A column as information_schema describes it.
struct Column {
  std::string name;
  std::string type_name;  // "int unsigned", "enum('a','b')"
  std::string charset;    // Empty unless it holds text.
  bool nullable = true;

  bool operator==(const Column&) const = default;
};

// The type_name of JSON on a server that prints 1.0 as 1.
constexpr char kOldJson[] = "json /* 5.7 */";

struct ColumnType {
  enum class Form : std::uint8_t {
    Unsupported,
    Integer,
    Year,
    Bit,
    Decimal,
    Float,
    Double,
    Date,
    Time,
    Datetime,
    Timestamp,
    Text,
    Binary,
    Json,  // MySQL's. In MariaDB it is Text.
    Enum,
    Set,
    Geometry,
    Uuid,
    Inet,
  };

  explicit ColumnType(const Column& column);

  // Whether the log could describe such a column so.
  bool is_logged_as(const LoggedColumn& logged) const;

  Form form = Form::Unsupported;
  bool is_unsigned = false;
  bool is_old_json = false;
  int length = 0;        // The number in brackets, if any.
  std::size_t size = 0;  // The bytes of each value, where all have the same.
  std::vector<std::string> labels;
};

}  // namespace millrace::mysql
