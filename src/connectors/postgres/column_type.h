#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "connectors/database/text_converter.h"

namespace millrace::postgres {

// A column's type, with domains resolved.
struct ColumnType {
  // What sets its text apart from that of `scalar`.
  enum class Form : std::uint8_t {
    Plain,
    Opaque,  // Can only be a string: JSON, UUID, intervals, ranges and all unknown types.
    Bytea,
    Money,
    Dated,  // May end in " BC".
    TimeWithZone,
    Hstore,
    Geometry,
    Array,
  };

  Form form = Form::Opaque;
  DatabaseType scalar;
  std::optional<int> scale;         // Of money, or a numeric that declares one.
  std::optional<int> whole_digits;  // The most that an exact number can have, if it is bounded.
  char delimiter = ',';             // Between values of this type in an array.
  std::shared_ptr<const ColumnType> element;
};

// For a type that is neither a domain nor an array. `modifier` is the column's typmod, or for
// money the number of its fraction digits.
ColumnType describe_base_type(const std::string& name, int modifier);

// Whether `declared` may round a number, or be too small for it.
bool may_lose_digits(const ColumnType& type, const Type& declared);

// Whether different values stay different when they are read as `declared`.
bool stays_distinct(const ColumnType& type, const Type& declared);

}  // namespace millrace::postgres
