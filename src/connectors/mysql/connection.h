#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/stop_signal.h"
#include "connectors/database/silence_watch.h"

struct st_mysql;
struct st_mysql_res;

// A client for MySQL and MariaDB.
namespace millrace::mysql {

// As Connector/J's sslMode.
enum class TlsMode : std::uint8_t { Disabled, Preferred, Required, VerifyCa, VerifyIdentity };

// Takes the names of Connector/J and of MariaDB's driver, in any case.
std::optional<TlsMode> parse_tls_mode(std::string_view name);

struct ServerOptions {
  std::string host;
  int port = 3306;
  std::string user;
  std::string password;
  std::string database;  // The default one. May be empty.

  TlsMode tls = TlsMode::Preferred;
  std::string tls_ca;  // PEM files. Without a CA, the modes that verify trust the system's.
  std::string tls_certificate;
  std::string tls_key;

  std::chrono::milliseconds connect_timeout = std::chrono::seconds(30);  // 0 means none.

  std::string address() const { return host + ":" + std::to_string(port); }
  bool operator==(const ServerOptions&) const = default;
};

// An error that the server or the client library reported. It says Retry::Later for lost
// connections, shutdowns, deadlocks, lock timeouts and exhausted resources.
class ServerError : public Error {
 public:
  ServerError(ErrorDetails details, unsigned code) : Error(std::move(details)), code_(code) {}

  unsigned code() const { return code_; }  // Such as 1146 for a missing table.

 private:
  unsigned code_;
};

// A value as text, or as raw bytes for binary types. Empty for NULL.
using Cell = std::optional<std::string_view>;

// A row of a buffered result. NULL reads as empty or 0.
struct Record {
  std::vector<std::optional<std::string>> cells;

  std::string text(std::size_t column) const { return cells.at(column).value_or(""); }
  std::int64_t integer(std::size_t column) const;
};

// A session in utf8mb4, UTC and strict mode, with autocommit on and no statement timeout, whatever
// the server's defaults. One thread at a time may use it. Failures throw ServerError; waits throw
// Stopped once a stop is requested. After Stopped or Retry::Later, discard the connection.
class Connection {
 public:
  Connection(ServerOptions server, const StopSignal& stop);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void watch(const StopSignal& stop) { stop_ = &stop; }
  // How long the server may be silent while an answer is due. By default, for as long as it says
  // over another connection that it is working on one.
  void set_read_timeout(std::chrono::milliseconds timeout) { read_timeout_ = timeout; }

  bool is_mariadb() const;
  int version() const;  // 80402 for 8.4.2.
  const ServerOptions& server() const { return server_; }

  // Each takes one statement. execute() returns the number of rows affected.
  std::uint64_t execute(std::string_view sql);
  std::vector<Record> query(std::string_view sql);
  Record query_one(std::string_view sql);

  // Streams a result without allocating per row: call next_row() until it returns an empty span,
  // before any other statement. The cells last until the next call.
  void start_query(std::string_view sql);
  std::span<const Cell> next_row();

  // For replication: sends a command of the protocol, then reads its packets one by one. A packet
  // lasts until the next call. `on_pause` is called whenever input pauses.
  void send_command(std::uint8_t command, std::string_view body);
  std::string_view read_packet(const std::function<void()>& on_pause);

 private:
  class Call;

  void configure();
  void connect();
  void pin_settings();
  bool wait_for_socket(int socket, bool to_read) noexcept;
  Session ask_after_session() const;
  [[noreturn]] void fail();

  ServerOptions server_;
  const StopSignal* stop_;
  std::chrono::milliseconds read_timeout_;
  std::string instance_;  // Tells this server from others at its address. Empty while connecting.
  const std::function<void()>* on_pause_ = nullptr;
  std::exception_ptr interruption_;  // Exceptions cannot pass through the C library.
  bool connected_ = false;
  bool sending_ = false;
  bool timed_out_ = false;
  std::unique_ptr<st_mysql, void (*)(st_mysql*)> handle_;
  std::unique_ptr<st_mysql_res, void (*)(st_mysql_res*)> result_;
  std::vector<Cell> row_;
};

// `name`, 'text' and X'6279746573', as a Connection's session reads them.
std::string quote_name(std::string_view name);
std::string quote_text(std::string_view utf8);
std::string quote_bytes(std::string_view bytes);

}  // namespace millrace::mysql
