#include "connectors/mysql/log_stream.h"

#include <fmt/core.h>
#include <mysqld_error.h>

#include <random>

#include "base/byte_buffer.h"
#include "connectors/database/remedies.h"
#include "connectors/mysql/catalog.h"
#include "connectors/mysql/server_log.h"

namespace millrace::mysql {
namespace {

using namespace std::chrono_literals;

constexpr std::uint8_t kDumpCommand = 0x12;
constexpr std::uint8_t kDumpByGtidCommand = 0x1E;
constexpr auto kSilenceMax = 60s;
// A server says that it cannot start after no more than a rotation and a format description.
constexpr std::uint64_t kOpeningEventsMax = 3;

// MySQL ends the earlier connection of a replica, which it knows by this if not by its id.
std::string random_uuid() {
  std::random_device random;
  return fmt::format("{:08x}-0000-4000-8000-0000{:08x}", random(), random());
}

}  // namespace

LogStream::LogStream(const ServerOptions& server, const std::string& identity,
                     const LogPosition& start, std::uint32_t replica_id, const StopSignal& stop)
    : connection_(server, stop), stop_(stop), start_(start.to_string()) {
  require_server(connection_, identity);
  // MySQL has renamed these, and MariaDB sends its GTIDs only to replicas of capability 4.
  connection_.execute(fmt::format(
      "SET @master_binlog_checksum = @@GLOBAL.binlog_checksum, @source_binlog_checksum = "
      "@@GLOBAL.binlog_checksum, @master_heartbeat_period = 1000000000, @source_heartbeat_period = "
      "1000000000, @slave_uuid = '{0}', @replica_uuid = '{0}', @mariadb_slave_capability = 4",
      random_uuid()));
  has_checksums_ = connection_.query_one("SELECT @master_binlog_checksum").text(0) != "NONE";
  request(start, replica_id);
  connection_.set_read_timeout(kSilenceMax);
}

void LogStream::request(const LogPosition& start, std::uint32_t replica_id) {
  constexpr std::uint16_t kNoFlags = 0;
  ByteBuffer body;
  if (start.by_gtid && !connection_.is_mariadb()) {
    const std::string gtids = start.gtids.encode();
    body.append_raw(kNoFlags);
    body.append_raw(replica_id);
    body.append_raw<std::uint32_t>(0);  // The length of a file's name.
    body.append_raw<std::uint64_t>(kFirstOffset);
    body.append_raw(static_cast<std::uint32_t>(gtids.size()));
    body.append(gtids);
    return connection_.send_command(kDumpByGtidCommand, body.view());
  }
  if (start.by_gtid) {
    connection_.execute("SET @slave_connect_state = " + quote_text(start.gtids.to_string()));
  } else if (start.place.offset > UINT32_MAX) {
    throw hole_error(fmt::format("The server cannot send its log from {}, beyond 4 GiB.", start_));
  }
  body.append_raw(static_cast<std::uint32_t>(start.by_gtid ? kFirstOffset : start.place.offset));
  body.append_raw(kNoFlags);
  body.append_raw(replica_id);
  if (!start.by_gtid) body.append(start.place.file);
  connection_.send_command(kDumpCommand, body.view());
}

std::string_view LogStream::next(const std::function<void()>& on_pause) {
  try {
    const std::string_view packet = connection_.read_packet(on_pause);
    ++events_;
    if (packet.starts_with('\0')) return packet.substr(1);
  } catch (const ServerError& error) {
    explain(error);
  }
  throw Error({.cause = fmt::format("MySQL at {} has stopped sending its binary log.",
                                    connection_.server().address()),
               .retry = Retry::Later});
}

void LogStream::explain(const ServerError& error) {
  const std::string& cause = error.details().cause;
  if (error.code() == ER_SPECIFIC_ACCESS_DENIED_ERROR || error.code() == ER_ACCESS_DENIED_ERROR) {
    Connection connection(connection_.server(), stop_);
    const std::string account = current_account(connection);
    throw Error(
        {.cause = fmt::format("The user {} may not read the binary log.", account),
         .fix = fmt::format("Run GRANT REPLICATION SLAVE ON *.* TO {};", quote_account(account))});
  }
  if (error.code() == ER_SLAVE_SAME_ID) {
    throw Error({.cause = cause,
                 .fix = "Give each reader its own 'server-id', or leave it out.",
                 .retry = Retry::Later});
  }
  if (error.code() != ER_MASTER_FATAL_ERROR_READING_BINLOG) throw error;
  // Once under way, the same code also stands for a shutdown. The next attempt will tell.
  if (events_ > kOpeningEventsMax) throw Error({.cause = cause, .retry = Retry::Later});
  Connection connection(connection_.server(), stop_);
  throw hole_error(fmt::format(
      "The job is at {}, but the binary log cannot be read from there. It now starts with {}. {}",
      start_, start_of_log(connection).file, cause));
}

}  // namespace millrace::mysql
