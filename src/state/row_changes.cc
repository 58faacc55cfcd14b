#include "state/row_changes.h"

#include "base/hash.h"

namespace millrace {
namespace {

struct RowChange {
  Weight weight;
  std::int64_t hash;
  FieldView row;  // NULL if the weight is negative.

  static RowChange read(RowReader& reader) {
    return {reader.next().int64(), reader.next().int64(), reader.next()};
  }
};

std::optional<RowChange> find_change(std::string_view changes, std::int64_t hash) {
  for (RowReader reader(changes); !reader.done();) {
    if (const RowChange change = RowChange::read(reader); change.hash == hash) return change;
  }
  return std::nullopt;
}

// An overwrite has the weight 0, and its sequence in place of a hash.
std::optional<std::int64_t> overwrite_sequence(std::string_view changes) {
  RowReader reader(changes);
  if (reader.done() || reader.next().int64() != 0) return std::nullopt;
  return reader.next().int64();
}

void append_change(ByteBuffer& out, Weight weight, std::int64_t hash, Row row) {
  if (weight == 0) return;
  append_int64(out, weight);
  append_int64(out, hash);
  weight > 0 ? append_bytes(out, row) : append_null(out);
}

}  // namespace

void append_row_change(ByteBuffer& out, Row row, Weight weight) {
  append_change(out, weight, static_cast<std::int64_t>(hash64(row)), row);
}

void append_overwrite(ByteBuffer& out, Row row, std::int64_t sequence) {
  append_int64(out, 0);
  append_int64(out, sequence);
  append_bytes(out, row);
}

void add_row_changes(ByteBuffer& out, std::string_view older, std::string_view newer) {
  if (const auto a = overwrite_sequence(older), b = overwrite_sequence(newer); a || b)
    return out.append(a > b ? older : newer);
  for (RowReader reader(older); !reader.done();) {
    const RowChange change = RowChange::read(reader);
    if (find_change(newer, change.hash)) continue;
    append_change(out, change.weight, change.hash, change.row.bytes());
  }
  for (RowReader reader(newer); !reader.done();) {
    RowChange change = RowChange::read(reader);
    if (const auto earlier = find_change(older, change.hash)) {
      change.weight += earlier->weight;
      if (change.row.is_null()) change.row = earlier->row;
    }
    append_change(out, change.weight, change.hash, change.row.bytes());
  }
}

Weight total_weight(std::string_view changes) {
  Weight total = 0;
  for (RowReader reader(changes); !reader.done();) total += RowChange::read(reader).weight;
  return total;
}

std::optional<Row> added_row(std::string_view changes) {
  std::optional<Row> row;
  for (RowReader reader(changes); !reader.done();) {
    if (const RowChange change = RowChange::read(reader); change.weight >= 0)
      row = change.row.bytes();
  }
  return row;
}

}  // namespace millrace
