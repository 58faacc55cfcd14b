#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "connectors/database/names.h"
#include "plan/shard.h"
#include "plan/table_spec.h"

namespace millrace::postgres {

struct ServerOptions {
  std::string host;
  std::int64_t port = 0;
  std::string database;
  std::string user;
  std::string password;
  std::chrono::milliseconds connect_timeout{};
  std::map<std::string, std::string> tls;  // By libpq's keywords.
  std::string application = "millrace";

  std::string address() const { return host + ":" + std::to_string(port); }
};

enum class StartupMode { Initial, Snapshot, LatestOffset, CommittedOffset };

// A table of the script.
struct TableOptions {
  const TableSpec* spec = nullptr;
  TablePattern pattern;
  ServerOptions server;
  StartupMode startup = StartupMode::Initial;
  std::string slot;
  Shard shard;
  std::optional<std::string> publication;
  bool may_create_publication = true;
  bool append_only = false;      // Every change becomes an insert.
  bool omit_old_images = false;  // With append_only: an update gives no -U row.

  bool follows_log() const { return startup != StartupMode::Snapshot; }
  bool loads_existing_rows() const { return startup <= StartupMode::Snapshot; }
  // Reading a table again would repeat an append-only one, and give another the rows it left out.
  bool is_reloadable() const { return loads_existing_rows() && !append_only; }
  bool mirrors_only_log() const { return !loads_existing_rows() && !append_only; }
};

// Throws script errors.
TableOptions read_table_options(const TableSpec& spec, Shard shard = {});

}  // namespace millrace::postgres
