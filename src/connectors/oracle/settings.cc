#include "connectors/oracle/settings.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "connectors/database/cdc_options.h"

namespace millrace::oracle {
namespace {

constexpr std::int64_t kSnapshotConnectionsMax = 4;

// Oracle's client has no short form for a SID. Keep-alive probes (EXPIRE_TIME, in minutes) tell a
// dead server from a long query.
std::string to_connect_string(const std::string& address, std::chrono::milliseconds timeout) {
  std::string host;
  std::string port;
  std::string sid;
  if (!RE2::FullMatch(address, R"((?://)?\[?([\w.:-]+)\]?:(\d+):([\w.$#-]+))", &host, &port,
                      &sid)) {
    return address;
  }
  return fmt::format(
      "(DESCRIPTION=(CONNECT_TIMEOUT={})(EXPIRE_TIME=1)(ADDRESS=(PROTOCOL=TCP)(HOST={})(PORT={}))"
      "(CONNECT_DATA=(SID={})))",
      std::chrono::ceil<std::chrono::seconds>(timeout).count(), host, port, sid);
}

std::string address_from_url(const OptionReader& options, std::string_view url) {
  const std::size_t at = url.rfind('@');
  if (to_lower(url).starts_with("jdbc:oracle:") && at < url.size() - 1) {
    return std::string(url.substr(at + 1));
  }
  throw options.error("url", "The option 'url' is not an Oracle JDBC URL.",
                      "Write jdbc:oracle:thin:@HOST:PORT:SID or "
                      "jdbc:oracle:thin:@//HOST:PORT/SERVICE.");
}

std::string read_address(OptionReader& options, const std::string& database) {
  const std::optional<std::string> hostname = options.text("hostname");
  const std::int64_t port = options.integer("port", 1521, 1, 65535);
  if (const auto url = options.text("url")) return address_from_url(options, trim(*url));
  if (!hostname) {
    throw options.error("hostname", "The option 'hostname' is missing.", "Set it, or 'url'.");
  }
  const std::string host(trim(*hostname));
  if (std::ranges::count(host, ':') == 1) {  // An IPv6 address has more.
    throw options.error("hostname", "The option 'hostname' includes a port.", "Move it to 'port'.");
  }
  for (const auto& [key, value] : {std::pair("hostname", host), {"database-name", database}}) {
    if (RE2::FullMatch(value, R"([\w.:$#-]+)")) continue;
    throw options.error(key, fmt::format("The option '{}' is not a plain name.", key),
                        "Use 'url' for a full connect string.");
  }
  return fmt::format("{}:{}:{}", host, port, database);
}

// As in SQL: upper case unless quoted.
std::string read_pdb(OptionReader& options) {
  const std::string name(trim(options.text("debezium.database.pdb.name", "")));
  const bool quoted = name.size() > 2 && name.starts_with('"') && name.ends_with('"');
  return quoted ? name.substr(1, name.size() - 2) : to_upper(name);
}

void read_startup(OptionReader& options, Settings& settings) {
  constexpr std::string_view kScnKey = "scan.startup.specific-offset.scn";
  const std::string mode = options.choice(
      "scan.startup.mode", {"initial", "snapshot", "latest-offset", "specific-offset"});
  const auto scn = static_cast<Scn>(options.integer(kScnKey, 0, 1));
  if (mode == "snapshot") settings.startup = Startup::Snapshot;
  if (mode == "latest-offset") settings.startup = Startup::LatestOffset;
  if (mode != "specific-offset") return;
  if (scn == 0) {
    throw options.error("scan.startup.mode",
                        fmt::format("The mode 'specific-offset' needs the option '{}'.", kScnKey));
  }
  settings.startup = Startup::SpecificOffset;
  settings.start_scn = scn;
}

}  // namespace

bool Settings::shares_reader_with(const Settings& other) const {
  const auto source = [](const Settings& s) {
    return std::tie(s.login.address, s.login.username, s.login.password, s.database, s.pdb,
                    s.startup, s.start_scn);
  };
  return source(*this) == source(other);
}

Settings read_settings(OptionReader& options) {
  const CdcOptions common = read_cdc_options(options);
  const std::string database(trim(common.database));
  const std::string address = read_address(options, database);
  Settings settings{
      .login = {address, to_connect_string(address, common.connect_timeout), common.username,
                common.password, common.connect_timeout},
      .database = to_upper(database),
      .pdb = read_pdb(options),
      .patience = common.connect_timeout,
      .snapshot_connections = static_cast<std::size_t>(
          std::min(options.integer("connection.pool.size", 20, 1), kSnapshotConnectionsMax)),
  };
  read_startup(options, settings);
  // Declared LOBs are always read, and names always match in either case.
  review_debezium_options(
      options, {"database.pdb.name", "database.tablename.case.insensitive", "lob.enabled"});
  return settings;
}

}  // namespace millrace::oracle
