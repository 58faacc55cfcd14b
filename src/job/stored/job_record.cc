#include "job/stored/job_record.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "base/text.h"
#include "types/row.h"

namespace millrace {
namespace {

// Raise it, and migrate, whenever stored keys, values or plans change their meaning.
// Later formats only add to the first: 2 has pages in lists of documents, and receipts; 3 has
// overwrites in outboxes.
constexpr std::int64_t kFormatVersion = 3;
constexpr std::size_t kDifferencesShown = 6;
constexpr std::string_view kShardLineStart = "shard ";
constexpr std::string_view kWrites = " writes ";

std::string position_note(std::size_t source) { return fmt::format("source/{}/position", source); }

Shard shard_in(std::string_view fingerprint) {
  if (!fingerprint.starts_with(kShardLineStart)) return {};
  return Shard::parse(fingerprint.substr(0, fingerprint.find('\n')).substr(kShardLineStart.size()));
}

std::vector<std::string> destinations_in(std::string_view fingerprint) {
  std::vector<std::string> destinations;
  for (const std::string& line : split_list(fingerprint, '\n')) {
    const std::size_t at = line.find(kWrites);
    if (line.starts_with("table ") && at != std::string::npos)
      destinations.push_back(line.substr(at + kWrites.size()));
  }
  return destinations;
}

std::string without_zone_setting(std::string fingerprint) {
  const std::size_t at = fingerprint.rfind("\nTime zone ");
  if (at != std::string::npos) fingerprint.erase(at, fingerprint.find('\n', at + 1) - at);
  return fingerprint;
}

std::string lines_only_in(const std::string& text, const std::string& other,
                          std::string_view label) {
  const std::vector<std::string> others = split_list(other, '\n');
  std::string lines;
  std::size_t shown = 0;
  for (const std::string& line : split_list(text, '\n')) {
    if (std::ranges::find(others, line) != others.end() || shown++ >= kDifferencesShown) continue;
    lines += fmt::format("\n  {} {}", label, abbreviate(line, 300));
  }
  return lines;
}

}  // namespace

JobRecord::JobRecord(Store& store) : store_(store) {
  const std::optional<std::string> format = store.note("format");
  if (!format) return;
  const std::int64_t version = parse_integer(*format).value_or(0);
  if (version >= 1 && version <= kFormatVersion) return;
  throw Error(
      {.cause = fmt::format("The job's state has format {}, but this millrace reads format {}.",
                            abbreviate(*format), kFormatVersion),
       .fix = "Run the release that wrote it, or a later one."});
}

void JobRecord::upgrade() {
  const std::string present = std::to_string(kFormatVersion);
  if (store_.note("format").value_or(present) == present) return;
  WriteSet writes;
  Store::set_note(writes, "format", present);
  store_.commit(writes);
}

bool JobRecord::matches(const std::string& fingerprint) const {
  const std::optional<std::string> stored = store_.note("fingerprint");
  if (!stored || zone().empty()) return stored == fingerprint;
  // The note is the judge of that, so that a script may come to name the zone that it has had.
  return without_zone_setting(*stored) == without_zone_setting(fingerprint);
}

std::string JobRecord::zone() const { return store_.note("time zone").value_or(""); }

void JobRecord::set_zone(const std::string& note) {
  if (note == zone()) return;
  WriteSet writes;
  Store::set_note(writes, "time zone", note);
  store_.commit(writes);
}

std::string JobRecord::destination_line(std::string_view table, std::string_view destination) {
  return fmt::format("table {}{}{}\n", table, kWrites, destination);
}

std::vector<std::string> JobRecord::destinations() const { return destinations_in(fingerprint()); }

bool JobRecord::shares_destination(const std::string& other) const {
  const std::vector<std::string> own = destinations();
  return std::ranges::find_first_of(own, destinations_in(other)) != own.end();
}

std::string JobRecord::describe_destinations() const { return join(destinations(), ", "); }

std::string JobRecord::fingerprint() const { return store_.note("fingerprint").value_or(""); }

std::string JobRecord::shard_line(Shard shard) {
  return shard.is_whole() ? "" : fmt::format("{}{}\n", kShardLineStart, shard.to_string());
}

Shard JobRecord::shard() const { return shard_in(fingerprint()); }

std::optional<Error> JobRecord::shard_refusal(Shard wanted) const {
  const Shard own = shard();
  if (own == wanted || fingerprint().empty()) return std::nullopt;
  const auto name = [](Shard each) {
    return each.is_whole() ? "the job without shards" : "shard " + each.to_string();
  };
  const std::string other_way =
      own.count == wanted.count
          ? "Each shard needs a state directory of its own."
          : fmt::format(
                "To change the number of shards, stop them all, run `millrace rebuild "
                "JOB.sql --shard I/{}` for each new one, and `millrace drop` the rest.",
                wanted.count);
  return Error(
      {.cause = fmt::format("This is the state of {}, not of {}.", name(own), name(wanted)),
       .fix = fmt::format("Use --shard {}. {}", own.to_string(), other_way),
       .blame = Blame::Script});
}

std::optional<Error> JobRecord::refusal(const std::string& wanted) const {
  if (std::optional<Error> refused = shard_refusal(shard_in(wanted))) return refused;
  if (const std::string reason = rebuild_reason(); !reason.empty())
    return Error({.cause = reason, .fix = "Run `millrace rebuild JOB.sql`."});
  if (matches(wanted) || phase() == Phase::New) return std::nullopt;
  const std::string stored = fingerprint();
  std::string fix =
      "Undo the change, or run `millrace rebuild JOB.sql` to bring the index to the new script.";
  if (!shares_destination(wanted))
    fix += " If this is another job whose script has the same name, give it its own --state.";
  return Error({.cause = "The script has changed since the job's state was built:" +
                         lines_only_in(stored, wanted, "was:") +
                         lines_only_in(wanted, stored, "now:"),
                .fix = fix,
                .blame = Blame::Script});
}

void JobRecord::demand_rebuild(std::string_view reason) {
  WriteSet writes;
  Store::set_note(writes, "rebuild needed", reason);
  store_.commit(writes);
}

std::string JobRecord::rebuild_reason() const { return store_.note("rebuild needed").value_or(""); }

void JobRecord::claim(const std::string& fingerprint, const std::vector<SourceLayout>& layouts) {
  if (const std::optional<Error> refused = refusal(fingerprint)) throw *refused;
  if (!matches(fingerprint)) adopt(fingerprint, layouts);
}

void JobRecord::adopt(const std::string& fingerprint, const std::vector<SourceLayout>& layouts) {
  ByteBuffer packed;
  for (const SourceLayout& layout : layouts) {
    for (const std::string& text : {layout.name, layout.server, layout.tables, layout.used})
      append_bytes(packed, text);
    append_int64(packed, layout.keyed);
  }
  WriteSet writes;
  Store::set_note(writes, "source layouts", packed.view());
  Store::set_note(writes, "format", std::to_string(kFormatVersion));
  Store::set_note(writes, "fingerprint", fingerprint);
  if (!store_.note("job id")) {
    std::random_device random;
    Store::set_note(writes, "job id", fmt::format("{:08x}{:08x}", random(), random()));
  }
  store_.commit(writes);
}

std::vector<SourceLayout> JobRecord::source_layouts() const {
  const std::string packed = store_.note("source layouts").value_or("");
  std::vector<SourceLayout> layouts;
  for (RowReader reader(packed); !reader.done();) {
    SourceLayout& layout = layouts.emplace_back();
    for (std::string* text : {&layout.name, &layout.server, &layout.tables, &layout.used})
      *text = reader.next().bytes();
    layout.keyed = reader.next().int64() != 0;
  }
  return layouts;
}

void JobRecord::set_job_id(const std::string& id) {
  WriteSet writes;
  Store::set_note(writes, "job id", id);
  store_.commit(writes);
}

void JobRecord::erase_position(WriteSet& writes, std::size_t source) {
  Store::erase_note(writes, position_note(source));
}

std::string JobRecord::job_id() const { return store_.note("job id").value_or(""); }

bool JobRecord::is_partial() const { return store_.note("partial") == "yes"; }

void JobRecord::set_partial(bool partial) {
  WriteSet writes;
  Store::set_note(writes, "partial", partial ? "yes" : "no");
  store_.write_aside(writes, Store::Sync::Yes);
}

JobRecord::Phase JobRecord::phase() const {
  const std::optional<std::string> phase = store_.note("phase");
  return phase ? static_cast<Phase>(phase->front()) : Phase::New;
}

void JobRecord::set_phase(WriteSet& writes, Phase phase) {
  Store::set_note(writes, "phase", std::string(1, static_cast<char>(phase)));
}

std::optional<Position> JobRecord::position(std::size_t source) const {
  return store_.note(position_note(source));
}

void JobRecord::set_position(WriteSet& writes, std::size_t source, const Position& position) {
  Store::set_note(writes, position_note(source), position);
}

std::vector<SourceTable> JobRecord::tables() const {
  const std::string stored = store_.note("source tables").value_or("");
  std::vector<SourceTable> tables;
  for (RowReader reader(stored); !reader.done();) {
    SourceTable table{.id = tables.size(),
                      .identity = static_cast<RowIdentity>(reader.next().int64())};
    if (const FieldView key = reader.next(); !key.is_null()) {
      table.unique_key.emplace();
      for (RowReader columns(key.bytes()); !columns.done();)
        table.unique_key->push_back(columns.next().int64());
    }
    tables.push_back(std::move(table));
  }
  return tables;
}

void JobRecord::set_tables(WriteSet& writes, const std::vector<SourceTable>& tables) {
  ByteBuffer out;
  for (const SourceTable& table : tables) {
    append_int64(out, static_cast<std::int64_t>(table.identity));
    if (!table.unique_key) {
      append_null(out);
      continue;
    }
    const std::size_t begin = begin_field(out);
    for (const std::size_t column : *table.unique_key) append_integer(out, column);
    end_field(out, begin);
  }
  Store::set_note(writes, "source tables", out.view());
}

}  // namespace millrace
