// How a Capture is inspected and opened. capture.cc has the reading.
#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "connectors/database/remedies.h"
#include "connectors/mysql/capture.h"
#include "connectors/mysql/catalog.h"
#include "connectors/mysql/charset.h"
#include "connectors/mysql/server_log.h"
#include "connectors/mysql/snapshot.h"
#include "plan/shard.h"

namespace millrace::mysql {
namespace {

constexpr int kMysqlVersionMin = 50700;
constexpr int kMariadbVersionMin = 100200;

// Cascades are found by the parents' changes, so those must be logged too.
std::set<std::string> databases_of(const TableLayout& layout) {
  std::set<std::string> databases;
  for (const Relation& relation : layout.relations) databases.insert(relation.name.schema);
  for (const Ancestor& ancestor : layout.ancestors) databases.insert(ancestor.name.schema);
  return databases;
}

void learn_charsets(Connection& connection, const TableLayout& layout) {
  for (const Relation& relation : layout.relations) {
    for (const Column& column : relation.fetched) Charset::learn(connection, column.charset);
  }
}

}  // namespace

Capture::Capture(const std::vector<TableOptions>& options, const ConnectorContext& context,
                 const std::optional<Position>& position)
    : context_(context), has_position_(position.has_value()), stop_(&context.stop) {
  for (const TableOptions& table : options) {
    const RowIdentity identity = table.append_only ? RowIdentity::AppendOnly : RowIdentity::Key;
    memory_.tables.push_back({.options = &table, .layout = {{table.spec->id, identity}}});
  }
  if (!position) return;
  recall(*position, memory_);
  // A script may have begun to follow the log since its tables were loaded.
  const bool knows_log = memory_.log.position.by_gtid || !place().file.empty();
  resuming_ = !context.resnapshot && (knows_log || !first().follows_log());
}

std::vector<SourceTable> Capture::tables() const {
  std::vector<SourceTable> tables;
  for (const CapturedTable& table : memory_.tables) tables.push_back(table.layout.facts);
  return tables;
}

void Capture::connect() {
  control_.emplace(first().server, *stop_);
  if (control_->version() < (control_->is_mariadb() ? kMariadbVersionMin : kMysqlVersionMin)) {
    throw Error({.cause = fmt::format("The server at {} is older than MySQL 5.7 or MariaDB 10.2.",
                                      first().server.address()),
                 .fix = "Upgrade it."});
  }
  memory_.folds_names = folds_names(*control_);
  memory_.logs_cascades = logs_cascades(*control_);
  const std::string before = std::exchange(memory_.server, identify_server(*control_));
  if (resuming_ && before == memory_.server) return;
  memory_.replica.reset();
  if (!resuming_) return;
  if (!memory_.log.position.by_gtid) {
    throw hole_error(fmt::format(
        "The job is at {} of server {}, but {} is now server {}. Only GTIDs "
        "carry over between servers.",
        memory_.log.position.to_string(), before, first().server.address(), memory_.server));
  }
  memory_.log.position.place = {};
}

TableLayout Capture::examine(const CapturedTable& table) {
  const bool is_known = !table.layout.relations.empty();
  TableLayout layout = bind_table(*control_, *table.options,
                                  is_known ? std::optional(table.layout.facts) : std::nullopt);
  for (const Relation& before : table.layout.relations) {
    if (table.would_read(before.name) &&
        std::ranges::count(layout.relations, before.name, &Relation::name) == 0)
      require_not_hidden(*control_, before.name);
  }
  if (resuming_) require_same_columns(*table.options, table.layout, layout);
  return layout;
}

void Capture::bind(CapturedTable& table) {
  table.layout = examine(table);
  if (first().follows_log()) require_logged(*control_, databases_of(table.layout));
  choose_zone(table);
  learn_charsets(*control_, table.layout);
  table.lost_rows = table.read_by_later_layout = false;
  table.broken.clear();
  table.outdated.clear();
  table.layout_is_ahead = first().follows_log();
  if (table.layout_is_ahead) table.defined_at = end_of_log(*control_);
  if (decoder_) decoder_->forget_layouts();
  catalog_check_.reset();
  encoded_tables_.clear();
  has_news_ = true;
}

// Once chosen it stays, so that a row reads the same whenever it is read.
void Capture::choose_zone(CapturedTable& table) {
  if (const std::optional<TimeZone>& given = table.options->server_zone)
    table.server_zone = given->name();
  if (!table.server_zone.empty() || !needs_server_zone(*table.options, table.layout)) return;
  const std::optional<TimeZone> zone = find_server_zone(*control_, context_.plan.time_zone);
  if (!zone) {
    throw Error({.cause = fmt::format(
                     "Table \"{}\" needs the time zone of the server, which does not name it.",
                     table.name()),
                 .fix = "Set 'server-time-zone', for example to 'Asia/Shanghai'.",
                 .location = table.options->spec->location});
  }
  table.server_zone = zone->name();
}

// Where the log is read from, unless that is wherever it ends when the tables are loaded.
std::optional<LogPosition> Capture::fixed_start() {
  if (resuming_) return memory_.log.position;
  if (has_position_ || !first().starts_in_the_past()) return std::nullopt;
  if (first().startup != StartupMode::Specific)
    return LogPosition{.place = start_of_log(*control_)};
  const GtidSet& gtids = first().start.gtids;
  if (control_->is_mariadb() ? gtids.is_mysql() : gtids.is_mariadb()) {
    throw OptionReader(first().spec->options)
        .error("scan.startup.specific-offset.gtid-set",
               "MySQL and MariaDB do not share their kinds of GTID.");
  }
  return first().start;
}

void Capture::require_readable_log(const LogPosition& start) {
  if (start.by_gtid) require_gtids(*control_, start);
  if (const FileOffset end = end_of_log(*control_); resuming_ && !end.reaches(start.place)) {
    throw hole_error(fmt::format(
        "The job is at {}:{}, but the binary log ends at {}:{}. It has been reset or restored.",
        start.place.file, start.place.offset, end.file, end.offset));
  }
  Memory memory{.log = {start, resuming_ ? memory_.log.file_created : 0}};
  LogStream probe(first().server, memory_.server, start, /*replica_id=*/0, *stop_);
  ChangeDecoder decoder(memory, {}, probe.has_checksums(), batch_, {});
  // The name of the file, then its description.
  for (int event = 0; event < 2; ++event) decoder.parser().parse(probe.next([] {}));
}

void Capture::inspect(Findings& findings) {
  if (is_finished()) return;
  connect();
  const std::size_t errors_before = findings.errors.size();
  if (first().follows_log()) inspect_logging(*control_, findings);
  const bool has_log = first().follows_log() && findings.errors.size() == errors_before;
  if (has_log) {
    findings.attempt([&] {
      const std::optional<LogPosition> start = fixed_start();
      require_readable_log(start ? *start : LogPosition{.place = end_of_log(*control_)});
    });
  }
  for (CapturedTable& table : memory_.tables) {
    findings.attempt([&] {
      table.layout = examine(table);
      inspect_absent_columns(*table.options->spec, list_columns(table.layout), context_.plan,
                             resuming_, findings);
      inspect_layout(*table.options, table.layout, findings);
      for (const Ancestor& ancestor : table.layout.ancestors) {
        if (!memory_.logs_cascades) inspect_ancestor(*table.options, ancestor, findings);
      }
      if (has_log) require_logged(*control_, databases_of(table.layout));
      if (!resuming_) inspect_locking(*control_, table, findings);
      choose_zone(table);
      const std::optional<TimeZone>& given = table.options->server_zone;
      if (!given || !needs_server_zone(*table.options, table.layout) ||
          agrees_with_server(*control_, *given))
        return;
      findings.warn(
          fmt::format("Table \"{}\" shows times in {}, which is not the server's time zone.",
                      table.name(), given->name()),
          "If that is not meant, correct 'server-time-zone' or leave it out.");
    });
  }
}

void Capture::open() {
  if (is_finished()) return;
  connect();
  if (first().follows_log()) {
    Findings findings;
    inspect_logging(*control_, findings);
    if (!findings.errors.empty()) throw findings.errors.front();
    if (const std::optional<LogPosition> start = fixed_start()) require_readable_log(*start);
    check_replica();
  }
  if (!resuming_) {
    for (CapturedTable& table : memory_.tables) {
      bind(table);
      require_used_columns(*table.options->spec, list_columns(table.layout), context_.plan);
    }
  } else {
    check_catalog();
    for (CapturedTable& table : memory_.tables) {
      require_logged(*control_, databases_of(table.layout));
      learn_charsets(*control_, table.layout);
      table.defined_at = catalog_check_->end;  // It was ahead by no more than this.
    }
  }
  if (first().follows_log()) end_at_open_ = end_of_log(*control_);
}

// MariaDB ends the connection of a reader when another comes with its id.
std::uint32_t Capture::replica_id() const {
  const Shard shard = shard_of(context_.plan);
  for (const CapturedTable& table : memory_.tables) {
    const auto& ids = table.options->server_ids;
    if (ids && ids->second - ids->first >= shard.index)
      return ids->first + static_cast<std::uint32_t>(shard.index);
  }
  return std::random_device()() >> 2 | 1U << 30;
}

}  // namespace millrace::mysql
