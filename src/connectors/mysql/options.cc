#include "connectors/mysql/options.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/database/cdc_options.h"
#include "connectors/database/metadata.h"

namespace millrace::mysql {
namespace {

TlsMode read_tls_mode(OptionReader& options) {
  const bool enabled = options.flag("jdbc.properties.useSSL", true);
  const bool required = options.flag("jdbc.properties.requireSSL", false);
  const bool verified = options.flag("jdbc.properties.verifyServerCertificate", false);
  std::optional<TlsMode> strictest;
  for (const char* key : {"debezium.database.ssl.mode", "jdbc.properties.sslMode"}) {
    const std::optional<std::string> name = options.text(key);
    if (!name) continue;
    const std::optional<TlsMode> mode = parse_tls_mode(*name);
    if (!mode) {
      throw options.error(key, fmt::format("'{}' is not a TLS mode.", abbreviate(*name)),
                          "Use disabled, preferred, required, verify_ca or verify_identity.");
    }
    strictest = std::max(strictest, mode);
  }
  if (strictest) return *strictest;
  if (!enabled) return TlsMode::Disabled;
  return verified ? TlsMode::VerifyCa : required ? TlsMode::Required : TlsMode::Preferred;
}

// Ignoring them would trust other certificates than the script asks for.
void refuse_key_stores(OptionReader& options) {
  for (const std::string prefix : {"jdbc.properties.", "debezium.database.ssl."}) {
    for (const auto& [name, value] : options.with_prefix(prefix)) {
      const std::string lower = to_lower(name);
      if (lower.find("keystore") == lower.npos && lower.find("truststore") == lower.npos) continue;
      throw options.error(prefix + name, "Java key stores cannot be read.",
                          "Give PEM files in 'debezium.database.sslrootcert', "
                          "'debezium.database.sslcert' and 'debezium.database.sslkey'.");
    }
  }
}

ServerOptions read_server(OptionReader& options) {
  CdcOptions common = read_cdc_options(options);
  refuse_key_stores(options);
  return {.host = read_hostname(options),
          .port = static_cast<int>(options.integer("port", 3306, 1, 65535)),
          .user = std::move(common.username),
          .password = std::move(common.password),
          .tls = read_tls_mode(options),
          .tls_ca = options.text("debezium.database.sslrootcert", ""),
          .tls_certificate = options.text("debezium.database.sslcert", ""),
          .tls_key = options.text("debezium.database.sslkey", ""),
          .connect_timeout = common.connect_timeout};
}

StartupMode read_startup_mode(OptionReader& options) {
  const std::string debezium = options.choice(
      "debezium.snapshot.mode", {"initial", "when_needed", "initial_only", "schema_only"});
  const std::string mode = options.choice(
      "scan.startup.mode",
      {"initial", "snapshot", "latest-offset", "earliest-offset", "specific-offset", "timestamp"});
  if (mode == "earliest-offset") return StartupMode::Earliest;
  if (mode == "specific-offset") return StartupMode::Specific;
  if (mode == "timestamp") return StartupMode::Timestamp;
  if (mode == "snapshot" || debezium == "initial_only") return StartupMode::Snapshot;
  if (mode == "latest-offset" || debezium == "schema_only") return StartupMode::Latest;
  return StartupMode::Initial;
}

LogPosition read_specific_offset(OptionReader& options) {
  const std::string prefix = "scan.startup.specific-offset.";
  for (const std::string& key : {prefix + "skip-events", prefix + "skip-rows"}) {
    if (options.integer(key, 0) == 0) continue;
    throw options.error(key, "A job cannot start in the middle of a transaction.",
                        "Remove the option, to read that transaction whole.");
  }
  if (const auto text = options.text(prefix + "gtid-set")) {
    if (const auto gtids = GtidSet::parse(*text)) return {.gtids = *gtids, .by_gtid = true};
    throw options.error(prefix + "gtid-set",
                        fmt::format("'{}' is not a set of GTIDs.", abbreviate(*text)),
                        "Copy it from @@gtid_executed, or in MariaDB from @@gtid_binlog_pos.");
  }
  std::string file(trim(options.required(prefix + "file")));
  options.required(prefix + "pos");
  const auto offset = static_cast<std::uint64_t>(options.integer(prefix + "pos", 0, 0, UINT32_MAX));
  return {.place = {std::move(file), std::max(offset, kFirstOffset)}};
}

void read_start(OptionReader& options, TableOptions& table) {
  options.accept({"scan.startup.specific-offset.file", "scan.startup.specific-offset.pos",
                  "scan.startup.specific-offset.gtid-set",
                  "scan.startup.specific-offset.skip-events",
                  "scan.startup.specific-offset.skip-rows", "scan.startup.timestamp-millis"});
  table.startup = read_startup_mode(options);
  if (table.startup == StartupMode::Specific) table.start = read_specific_offset(options);
  if (table.startup != StartupMode::Timestamp) return;
  options.required("scan.startup.timestamp-millis");
  table.start_time_ms = options.integer("scan.startup.timestamp-millis", 0, 0);
}

std::optional<std::pair<std::uint32_t, std::uint32_t>> read_server_ids(OptionReader& options) {
  const std::optional<std::string> text = options.text("server-id");
  if (!text) return std::nullopt;
  const std::size_t dash = text->find('-');
  const auto first = parse_integer(trim(text->substr(0, dash)));
  const auto last = dash == text->npos ? first : parse_integer(trim(text->substr(dash + 1)));
  if (first && last && *first >= 1 && *first <= *last && *last <= UINT32_MAX)
    return {{*first, *last}};
  throw options.error(
      "server-id", fmt::format("'{}' is not a server id.", abbreviate(*text)),
      "Give a number such as '5400' or a range such as '5400-5408', or leave it out.");
}

std::optional<TimeZone> read_server_zone(OptionReader& options) {
  const std::optional<std::string> name = options.text("server-time-zone");
  if (!name) return std::nullopt;
  if (auto zone = TimeZone::find(trim(*name))) return zone;
  throw options.error("server-time-zone",
                      fmt::format("'{}' is not a time zone.", abbreviate(*name)),
                      "Give a name such as 'Asia/Shanghai', or an offset such as '+08:00'.");
}

}  // namespace

TableOptions read_table_options(const TableSpec& spec) {
  OptionReader options(spec.options);
  ServerOptions server = read_server(options);
  TableOptions table{
      .spec = &spec,
      .pattern = TablePattern(options, "database-name", "table-name"),
      .server = std::move(server),
      .server_ids = read_server_ids(options),
      .server_zone = read_server_zone(options),
      .append_only = options.flag("scan.read-changelog-as-append-only.enabled", false)};
  read_start(options, table);
  options.accept(
      {"heartbeat.interval", "scan.parse.online.schema.changes.enabled", "use.legacy.json.format"});
  review_debezium_options(options, {"database.ssl.mode", "database.sslcert", "database.sslkey",
                                    "database.sslrootcert", "snapshot.mode"});
  options.finish();
  for (const ColumnSpec& column : spec.columns) {
    if (!column.metadata_key.empty()) std::ignore = MetadataColumn(column, {});
  }
  return table;
}

}  // namespace millrace::mysql
