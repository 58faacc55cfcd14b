#include "connectors/oracle/checkpoint.h"

#include "types/row.h"

// A position is a packed row: the numbers, then each list as a nested row, then `unlogged` and
// the clock, which older positions lack.
namespace millrace::oracle {
namespace {

constexpr std::uint64_t Checkpoint::*kNumbers[] = {
    &Checkpoint::done,        &Checkpoint::low,           &Checkpoint::snapshot,
    &Checkpoint::database_id, &Checkpoint::resetlogs_scn,
};

constexpr std::vector<std::string> Checkpoint::*kLists[] = {
    &Checkpoint::facts,
    &Checkpoint::identities,
    &Checkpoint::keyless,
};

void for_each_part(auto& clock, auto visit) {
  visit(clock.offset);
  visit(clock.earlier_offset);
  visit(clock.changed_at);
  visit(clock.latest_scn);
  visit(clock.latest_reading);
}

}  // namespace

Position Checkpoint::encode() const {
  ByteBuffer out;
  for (const auto number : kNumbers) append_integer(out, this->*number);
  for (const auto list : kLists) {
    const std::size_t begin = begin_field(out);
    for (const std::string& item : this->*list) append_bytes(out, item);
    end_field(out, begin);
  }
  append_integer(out, unlogged);
  for_each_part(clock, [&](auto part) { append_integer(out, part); });
  return Position(out.view());
}

Checkpoint Checkpoint::decode(const Position& position) {
  Checkpoint checkpoint;
  RowReader fields(position);
  for (const auto number : kNumbers) {
    checkpoint.*number = static_cast<std::uint64_t>(fields.next().int128());
  }
  for (const auto list : kLists) {
    for (RowReader items(fields.next().bytes()); !items.done();) {
      (checkpoint.*list).emplace_back(items.next().bytes());
    }
  }
  checkpoint.unlogged = fields.done() ? checkpoint.low : static_cast<Scn>(fields.next().int128());
  for_each_part(checkpoint.clock, [&]<typename Part>(Part& part) {
    if (!fields.done()) part = static_cast<Part>(fields.next().int128());
  });
  return checkpoint;
}

}  // namespace millrace::oracle
