#include "connectors/postgres/change_decoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "connectors/database/reading.h"

namespace millrace::postgres {
namespace {

constexpr char kInsert = 'I';
constexpr char kUpdate = 'U';
constexpr char kDelete = 'D';
constexpr char kOldKey = 'K';
constexpr char kOldRow = 'O';

void read_tuple(WireReader& in, std::vector<Cell>& tuple) {
  tuple.resize(in.int16());
  for (Cell& cell : tuple) {
    switch (in.byte()) {
      case 't':
        cell = {Cell::State::Text, in.bytes(in.int32())};
        break;
      case 'n':
        cell = {};
        break;
      case 'u':
        cell = {Cell::State::Unchanged};
        break;
      default:
        WireReader::throw_malformed();
    }
  }
}

void pick(const std::vector<Cell>& tuple, const std::vector<std::size_t>& columns,
          std::vector<Cell>& cells) {
  cells.resize(columns.size());
  for (std::size_t cell = 0; cell < columns.size(); ++cell) {
    if (columns[cell] >= tuple.size()) WireReader::throw_malformed();
    cells[cell] = tuple[columns[cell]];
  }
}

struct LoggedColumn {
  std::string_view name;
  bool in_identity = false;
};

}  // namespace

ChangeDecoder::ChangeDecoder(BoundTables tables, const std::vector<Lsn>& first_lsns,
                             const TimeZone& zone)
    : tables_(std::move(tables)) {
  for (std::size_t place = 0; place < tables_->size(); ++place) {
    const BoundTable& table = (*tables_)[place];
    for (const BoundRelation& bound : table.relations) {
      targets_[bound.relation.oid].push_back({.place = place,
                                              .table = &table,
                                              .bound = &bound,
                                              .first_lsn = first_lsns[place],
                                              .encoder = RowEncoder(table, bound, zone),
                                              .obstacle = "no description"});
    }
  }
}

void ChangeDecoder::decode(std::string_view message, EventList& out) {
  WireReader in(message);
  switch (const char kind = in.byte()) {
    case 'B':
      in_transaction_ = true;
      commit_lsn_ = in.int64();
      commit_time_ms_ = static_cast<std::int64_t>(in.int64()) / 1000 + kEpochMicros / 1000;
      return;
    case 'C':
      in_transaction_ = false;
      in.bytes(1 + 8);  // Flags, and where the commit record starts.
      committed_ = in.int64();
      return;
    case 'R':
      return describe(in);
    case kInsert:
    case kUpdate:
    case kDelete:
      return change(kind, in, out);
    case 'T':
      return truncate(in, out);
    case 'O':  // An origin, a type's name or an application's message.
    case 'Y':
    case 'M':
      return;
    default:
      WireReader::throw_malformed();
  }
}

void ChangeDecoder::describe(WireReader& in) {
  just_described_ = in.int32();
  const auto found = targets_.find(just_described_);
  if (found == targets_.end()) return;
  suspicions_.described = true;
  in.text();  // The schema, the name and the kind of identity.
  in.text();
  in.byte();
  std::vector<LoggedColumn> logged(in.int16());
  for (LoggedColumn& column : logged) {
    column.in_identity = in.byte() & 1;
    column.name = in.text();
    in.bytes(4 + 4);  // The type and its modifier.
  }
  for (Target& target : found->second) {
    target.obstacle.clear();
    target.columns.clear();
    for (const Column& column : target.bound->fetched) {
      const auto match = std::ranges::find(logged, column.name, &LoggedColumn::name);
      const bool in_key = std::ranges::count(target.bound->key, target.columns.size()) > 0;
      target.columns.push_back(match - logged.begin());
      if (match == logged.end()) {
        target.obstacle = fmt::format("no column \"{}\"", column.name);
      } else if (in_key && !match->in_identity && !target.bound->relation.partitioned) {
        // A parent's flags say nothing about its partitions.
        target.obstacle = "another replica identity";
      }
    }
  }
}

void ChangeDecoder::change(char operation, WireReader& in, EventList& out) {
  const Oid relation = in.int32();
  const Oid described = std::exchange(just_described_, 0);
  const auto found = targets_.find(relation);
  if (found == targets_.end()) return;

  const char first = in.byte();
  old_kind_ = first == kOldKey || first == kOldRow ? first : 0;
  if (old_kind_) read_tuple(in, old_tuple_);
  if (operation != kDelete) {
    if (old_kind_) in.byte();
    read_tuple(in, new_tuple_);
  }
  for (Target& target : found->second) {
    if (!is_live(target)) continue;
    // A partition is described just before its first change, which bears its parent's name.
    if (target.bound->relation.partitioned && described != 0 && described != relation) {
      suspicions_.partitions[relation].insert(described);
    }
    if (!target.obstacle.empty() || !gather_cells(target, operation)) {
      if (suspicions_.undecodable.contains(target.place)) continue;
      suspicions_.undecodable[target.place] =
          fmt::format("the log has a change of {} with {}", target.bound->relation.name.to_string(),
                      target.obstacle.empty() ? "too little of the old row" : target.obstacle);
    } else if (target.bound->key.empty()) {
      add_images(target, operation, out);
    } else {
      add_keyed(target, operation, out);
    }
  }
}

// False if the change does not say which row it replaces.
bool ChangeDecoder::gather_cells(const Target& target, char operation) {
  if (old_kind_) pick(old_tuple_, target.columns, old_cells_);
  if (operation != kDelete) pick(new_tuple_, target.columns, new_cells_);
  if (operation == kUpdate && old_kind_) {
    // NULLs in an old row may be false, but its values are true. The job fills in the rest.
    for (std::size_t cell = 0; cell < new_cells_.size(); ++cell) {
      if (new_cells_[cell].state == Cell::State::Unchanged &&
          old_cells_[cell].state == Cell::State::Text) {
        new_cells_[cell] = old_cells_[cell];
      }
    }
  }
  if (!target.bound->key.empty()) {
    return (!old_kind_ || target.encoder.has_key(old_cells_)) &&
           (operation == kDelete ? old_kind_ != 0 : target.encoder.has_key(new_cells_));
  }
  // A partition's old row is marked by its parent's identity, whatever it holds.
  return operation == kInsert || old_kind_ == kOldRow ||
         (old_kind_ == kOldKey && target.bound->relation.partitioned);
}

void ChangeDecoder::add_keyed(Target& target, char operation, EventList& out) {
  if (operation == kDelete) {
    out.events.push_back({.kind = Event::Kind::Delete,
                          .table = static_cast<std::uint32_t>(target.table->facts.id),
                          .key = target.encoder.add_key(out, old_cells_)});
    return;
  }
  target.encoder.add_new_row(out, new_cells_, operation == kInsert ? "+I" : "+U", commit_time_ms_);
  if (old_kind_) note_old_key(out, target.encoder.add_key(out, old_cells_));
}

void ChangeDecoder::add_images(Target& target, char operation, EventList& out) {
  const TableOptions& options = *target.table->options;
  const bool omit_old = options.append_only && options.omit_old_images && operation == kUpdate;
  if (operation != kInsert && !omit_old) {
    target.encoder.add_row(out, options.append_only ? Event::Kind::Insert : Event::Kind::Retract,
                           old_cells_, operation == kUpdate ? "-U" : "-D", commit_time_ms_);
  }
  if (operation != kDelete) {
    target.encoder.add_new_row(out, new_cells_, operation == kInsert ? "+I" : "+U",
                               commit_time_ms_);
  }
}

void ChangeDecoder::truncate(WireReader& in, EventList& out) {
  just_described_ = 0;
  std::uint32_t count = in.int32();
  in.byte();  // CASCADE and RESTART IDENTITY; the list is already complete.
  std::map<std::size_t, std::size_t> emptied;  // Relations, by table.
  for (; count > 0; --count) {
    const auto found = targets_.find(in.int32());
    if (found == targets_.end()) continue;
    suspicions_.truncated.insert(found->first);
    for (const Target& target : found->second) {
      if (is_live(target) && !target.table->options->append_only) ++emptied[target.place];
    }
  }
  for (const auto& [place, relations] : emptied) {
    const BoundTable& table = (*tables_)[place];
    if (relations == table.relations.size()) {
      out.events.push_back(
          {.kind = Event::Kind::Truncate, .table = static_cast<std::uint32_t>(table.facts.id)});
    } else {
      suspicions_.partly_truncated[place] = "one of the tables that it merges was truncated";
    }
  }
}

}  // namespace millrace::postgres
