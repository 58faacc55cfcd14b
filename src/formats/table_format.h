#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "formats/format.h"
#include "plan/table_spec.h"

namespace millrace {

FieldSpec field_of(const TableSpec& table, std::size_t index);

// For messages. See TableFormat::allows_incomplete_log.
constexpr std::string_view kAllowIncompleteLog = "'scan.allow-incomplete-log' = 'true'";

// How the columns of a table lie in its messages.
struct TableFormat {
  FormatPtr value;
  FormatPtr key;  // May be null.
  std::vector<std::size_t> key_columns;
  std::string key_prefix;        // Which those columns have and the key's fields lack.
  bool key_only_in_key = false;  // The value leaves those columns out.
  bool upsert = false;           // A value replaces the row of its key; a tombstone deletes it.
  bool has_message_keys = false;
  // The user accepts a change log that may have lost messages which cannot be made up for.
  bool allows_incomplete_log = false;
  Schema metadata;                    // What the transport knows about each message.
  std::string value_metadata_prefix;  // Before the names of the value format's metadata.

  // The physical columns that each part holds; a field's cell is its column.
  std::vector<FieldSpec> key_fields(const TableSpec& table) const;
  std::vector<FieldSpec> value_fields(const TableSpec& table) const;
};

}  // namespace millrace
