#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/stop_signal.h"
#include "connectors/postgres/backend.h"
#include "connectors/postgres/backlog_pacer.h"
#include "connectors/postgres/lsn.h"
#include "connectors/postgres/server_error.h"

struct pg_conn;

namespace millrace::postgres {

using Clock = std::chrono::steady_clock;

// A row of a query's result. NULL reads as empty, 0 or false.
class Record {
 public:
  Record(std::shared_ptr<pg_result> result, int row) : result_(std::move(result)), row_(row) {}

  std::string text(const char* column) const;
  std::int64_t integer(const char* column) const;
  Oid oid(const char* column) const { return static_cast<Oid>(integer(column)); }
  Lsn lsn(const char* column) const { return parse_lsn(text(column)); }
  char letter(const char* column) const { return text(column)[0]; }
  bool flag(const char* column) const { return letter(column) == 't'; }

 private:
  std::shared_ptr<pg_result> result_;
  int row_;
};

// A session whose settings make the text of values independent of the role and the server.
// Failures throw ServerError; waits throw Stopped once a stop is requested.
//
// An answer may take any time. While none comes, the server is asked over a second connection
// whether it is working on one, and if it is not, the connection counts as lost (see SilenceWatch).
class Connection {
 public:
  // An inquiry is that second connection: it has no settings, and waits only briefly.
  enum class Mode { Sql, Replication, Inquiry };

  Connection(const ServerOptions& server, const StopSignal& stop, Mode mode = Mode::Sql);

  void watch(const StopSignal& stop) { stop_ = &stop; }
  int version() const;  // 150004 for 15.4.
  void require_version(int major) const;
  Oid backend_pid() const { return backend_->pid; }
  // How many fraction digits the database's money has. Its text has two regardless.
  int money_digits() const { return money_digits_; }

  // The rows of the last statement. With parameters, there may be only one statement. Calls
  // `on_wait` every so often while it waits, and cancels the statement on a stop.
  std::vector<Record> query(const std::string& sql, const std::vector<std::string>& parameters = {},
                            const std::function<void()>& on_wait = {});
  Record query_one(const std::string& sql, const std::vector<std::string>& parameters = {});

  // Starts COPY TO STDOUT, or START_REPLICATION, whose reader must keep asking for replies.
  void start_copy(const std::string& sql);
  // The next row or message, which may be overwritten and lasts until the next call. Empty if
  // none came by `deadline`, or if the copy has ended. A pacer's pause may pass the deadline.
  std::optional<std::span<char>> receive(Clock::time_point deadline, BacklogPacer* pacer = nullptr);
  bool copying() const { return copying_; }
  void send(std::string_view message);

  // For a failure of the connection itself.
  ServerError lost(std::string_view reason) const { return lost_connection(server_, reason); }

 private:
  void connect(Mode mode);
  Connection open_inquiry() const;
  void require_own_session();
  void pin_settings();
  void submit(const std::string& sql, const std::vector<std::string>& parameters);
  void flush();
  std::vector<Record> collect(const std::function<void()>& on_wait);
  bool wait_for_socket(short events, Clock::time_point deadline) const;
  // Waits for `events`, and takes in what has come. False if `deadline` passes first.
  bool exchange(short events, Clock::time_point deadline);
  void watch_silence();
  Session inquire(std::optional<Connection>& other) const;
  ServerError failure(const pg_result* result) const;

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  std::unique_ptr<char, void (*)(void*)> received_;
  const StopSignal* stop_;
  ServerOptions server_;
  std::optional<Backend> backend_;
  std::optional<SilenceWatch> silence_;  // Since the last sign of life.
  int money_digits_ = 2;
  bool copying_ = false;
  bool streaming_ = false;
};

// Parameters of type oid[] and text[].
std::string array_parameter(std::span<const Oid> oids);
std::string array_parameter(std::span<const std::string> texts);

}  // namespace millrace::postgres
