#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/stop_signal.h"
#include "connectors/database/silence_watch.h"
#include "connectors/oracle/channel.h"

// A small query interface over ODPI-C. Failures throw OracleError.
namespace millrace::oracle {

struct Login {
  std::string address;         // As the script gives it.
  std::string connect_string;  // As Oracle's client reads it.
  std::string username;
  std::string password;
  std::chrono::milliseconds connect_timeout{};
};

// Values for :1, :2 and so on.
using Binds = std::vector<std::variant<std::uint64_t, std::string_view>>;

class Connection;

// A query's result. Columns must be numbers, text, RAW or LOBs; all arrive as bytes, valid until
// the next row.
class Rows {
 public:
  bool next();

  std::optional<std::string_view> value(std::size_t column) const;
  std::string_view text(std::size_t column) const { return value(column).value_or(""); }
  // 0 for NULL.
  std::uint64_t number(std::size_t column) const;

 private:
  friend class Connection;
  struct Release {
    void operator()(dpiStmt* statement) const { channel->release(statement); }

    Channel* channel;
  };

  Rows(Connection& connection, std::uint32_t rows_per_fetch);
  void fetch_as_bytes(std::uint32_t position);

  Connection* connection_;
  std::uint32_t rows_per_fetch_;
  std::uint64_t rows_read_ = 0;
  std::unique_ptr<dpiStmt, Release> statement_;
};

// What the connections to one database share.
class Client {
 public:
  explicit Client(Login login) : login_(std::move(login)) {}

  const Login& login() const { return login_; }
  const StopSignal& stop() const { return stop_; }

  // Calls under way, and all later ones, throw Stopped. Any thread may call it.
  void interrupt() { stop_.request(); }

 private:
  Login login_;
  StopSignal stop_;
};

// A session whose number and date formats are those that the redo parser reads. One thread uses it
// at a time, and it outlives its Rows. A call may take as long as the server says, over another
// connection, that it is working on it.
class Connection {
 public:
  // With no `container`, it stays where the login arrives.
  explicit Connection(Client& client, std::string_view container = {});
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void execute(std::string_view sql, const Binds& binds = {}) { query(sql, binds); }
  Rows query(std::string_view sql, const Binds& binds = {}, std::uint32_t rows_per_fetch = 100);
  // For a query that always gives a row: the result stands on it.
  Rows query_row(std::string_view sql, const Binds& binds = {});

 private:
  friend class Rows;

  void log_in();
  void round_trip(std::function<int(Channel::State&)> call);
  Session ask_after_session();
  void check(int status) const;
  [[noreturn]] void fail(const Failure& failure) const;

  Client& client_;
  const std::string container_;
  std::string identifier_;  // Marks the session on the server. Until it does, calls must be quick.
  bool connected_ = false;
  Channel channel_;
};

}  // namespace millrace::oracle
