#pragma once

#include <optional>
#include <string_view>

#include "base/byte_buffer.h"
#include "types/batch.h"

// The net change to the rows under one key, as a stored value: a list of (weight, hash, row).
// Removed rows are known by their hash alone. Lists add up in any order, so the store can merge
// them without anyone reading the old value.
namespace millrace {

void append_row_change(ByteBuffer& out, Row row, Weight weight);

// A whole list, for a key whose rows are never removed. In a sum it outlasts all ordinary changes,
// and all overwrites with a lower `sequence`.
void append_overwrite(ByteBuffer& out, Row row, std::int64_t sequence);

// Appends the sum of two lists. It is empty if they cancel.
void add_row_changes(ByteBuffer& out, std::string_view older, std::string_view newer);

Weight total_weight(std::string_view changes);

// The row that the list added last, if it adds any.
std::optional<Row> added_row(std::string_view changes);

}  // namespace millrace
