#include "connectors/postgres/connection.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <libpq-fe.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/log.h"
#include "base/text.h"

namespace millrace::postgres {
namespace {

using namespace std::chrono_literals;

constexpr auto kStopCheckInterval = 100ms;
constexpr auto kCancelTimeout = 500ms;
constexpr auto kOnWaitInterval = 2s;

// Some names are unknown to older servers, hence the join. The timeouts would end a long snapshot.
// The keepalives free our locks and slot within a minute if we vanish, and not after two hours.
constexpr char kPinSettings[] = R"(
  SELECT pg_catalog.set_config(name, value, false)
  FROM pg_catalog.pg_settings JOIN (VALUES
    ('TimeZone', 'UTC'), ('DateStyle', 'ISO'), ('IntervalStyle', 'iso_8601'),
    ('extra_float_digits', '3'), ('bytea_output', 'hex'), ('lc_monetary', 'C'),
    ('search_path', 'pg_catalog'), ('standard_conforming_strings', 'on'),
    ('array_nulls', 'on'), ('quote_all_identifiers', 'off'),
    ('tcp_keepalives_idle', '20'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '4'),
    ('row_security', 'off'), ('jit', 'off'), ('max_parallel_workers_per_gather', '0'),
    ('default_transaction_read_only', 'off'), ('default_transaction_isolation', 'read committed'),
    ('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'),
    ('idle_session_timeout', '0'), ('idle_in_transaction_session_timeout', '0')
  ) pinned(name, value) USING (name))";

// A waiting server does not notice that its client has gone. PQcancel() has no timeout, so it gets
// a thread that can be left behind.
void cancel_statement(PGconn* connection) {
  const std::shared_ptr<PGcancel> cancel(PQgetCancel(connection), PQfreeCancel);
  if (!cancel) return;
  std::packaged_task<void()> task([cancel] {
    char ignored[256];
    PQcancel(cancel.get(), ignored, sizeof ignored);
  });
  const std::future<void> done = task.get_future();
  std::thread(std::move(task)).detach();
  done.wait_for(kCancelTimeout);
}

// libpq may take only a part of a TLS record, and the socket does not tell of the rest.
// PostgreSQL's own records are small enough, but not those of a proxy.
bool holds_decrypted_input(PGconn* connection) {
  const auto* tls = static_cast<const SSL*>(PQsslStruct(connection, "OpenSSL"));
  return tls != nullptr && SSL_pending(tls) > 0;
}

}  // namespace

std::string Record::text(const char* column) const {
  const int place = PQfnumber(result_.get(), column);
  MILLRACE_ASSERT(place >= 0);
  return PQgetvalue(result_.get(), row_, place);
}

std::int64_t Record::integer(const char* column) const {
  return parse_integer(text(column)).value_or(0);
}

Connection::Connection(const ServerOptions& server, const StopSignal& stop, Mode mode)
    : connection_(nullptr, PQfinish), received_(nullptr, PQfreemem), stop_(&stop), server_(server) {
  connect(mode);
  if (mode == Mode::Inquiry) return;
  backend_ = identify_backend(*this);
  // A pooler makes up the id that it gives to its clients.
  if (mode == Mode::Sql && static_cast<int>(backend_->pid) != PQbackendPID(connection_.get()))
    require_own_session();
  // A money value is a count of the smallest unit of the locale that pin_settings() replaces.
  money_digits_ = static_cast<int>(query_one("SELECT scale(1::money::numeric)").integer("scale"));
  pin_settings();
}

// Otherwise our settings would reach the application's queries, and miss some of ours.
void Connection::require_own_session() {
  bool shared = identify_backend(*this).pid != backend_->pid;
  try {
    Connection other = open_inquiry();
    shared |= identify_backend(other).pid == backend_->pid;
  } catch (const ServerError& error) {
    log::debug("Cannot tell whether the session is shared. {}", error.what());
  }
  if (!shared) return;
  throw Error({.cause = fmt::format("{} is a pooler that shares PostgreSQL's sessions among its "
                                    "clients, so the job cannot rely on their settings.",
                                    server_.address()),
               .fix = "Connect to the server directly, or to a pool in session mode."});
}

Connection Connection::open_inquiry() const {
  ServerOptions server = server_;
  server.connect_timeout = SilenceWatch::interval_for(server.connect_timeout);
  return {server, *stop_, Mode::Inquiry};
}

void Connection::connect(Mode mode) {
  const bool for_replication = mode == Mode::Replication;
  std::map<std::string, std::string> parameters = {
      {"host", server_.host},
      {"port", std::to_string(server_.port)},
      {"dbname", server_.database},
      {"user", server_.user},
      {"password", server_.password},
      // An empty value is not sent, and some poolers refuse any.
      {"replication", for_replication ? "database" : ""},
      {"application_name", server_.application},
      {"client_encoding", "UTF8"},
      // A peer that has vanished is noticed within a minute.
      {"keepalives_idle", "20"},
      {"keepalives_interval", "10"},
      {"keepalives_count", "4"},
      {"tcp_user_timeout", "60000"}};
  parameters.insert(server_.tls.begin(), server_.tls.end());
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : parameters) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);

  connection_.reset(PQconnectStartParams(keywords.data(), values.data(), /*expand_dbname=*/0));
  PGconn* connection = connection_.get();
  if (!connection) throw std::bad_alloc();
  PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
  PQsetNoticeProcessor(
      connection, [](void*, const char* text) { log::debug("PostgreSQL: {}", trim(text)); },
      nullptr);
  const auto deadline = server_.connect_timeout > 0s ? Clock::now() + server_.connect_timeout
                                                     : Clock::time_point::max();
  for (auto status = PGRES_POLLING_WRITING; status != PGRES_POLLING_OK;
       status = PQconnectPoll(connection)) {
    if (PQstatus(connection) == CONNECTION_BAD) {
      throw connect_failure(PQerrorMessage(connection), server_, for_replication);
    }
    if (!wait_for_socket(status == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline)) {
      throw connect_failure("no answer within 'connect.timeout'", server_, for_replication);
    }
  }
  PQsetErrorVerbosity(connection, PQERRORS_TERSE);
  PQsetnonblocking(connection, 1);
  if (for_replication) keep_receive_buffer_small(PQsocket(connection));
}

void Connection::pin_settings() {
  query(kPinSettings);
  // Such a database may hold any bytes. Asked for UTF-8, it would fail at the first bad value,
  // where we can fail just that row.
  const char* encoding = PQparameterStatus(connection_.get(), "server_encoding");
  if (encoding && std::string_view(encoding) == "SQL_ASCII")
    query("SET client_encoding = SQL_ASCII");
}

int Connection::version() const { return PQserverVersion(connection_.get()); }

void Connection::require_version(int major) const {
  if (version() >= major * 10000) return;
  throw Error({.cause = fmt::format("The server at {} is older than PostgreSQL {}.",
                                    server_.address(), major),
               .fix = "Upgrade it."});
}

std::vector<Record> Connection::query(const std::string& sql,
                                      const std::vector<std::string>& parameters,
                                      const std::function<void()>& on_wait) {
  submit(sql, parameters);
  try {
    return collect(on_wait);
  } catch (const Stopped&) {
    cancel_statement(connection_.get());
    throw;
  }
}

Record Connection::query_one(const std::string& sql, const std::vector<std::string>& parameters) {
  return query(sql, parameters).at(0);
}

void Connection::start_copy(const std::string& sql) {
  query(sql);
  MILLRACE_ASSERT(copying_);
}

std::optional<std::span<char>> Connection::receive(Clock::time_point deadline,
                                                   BacklogPacer* pacer) {
  while (copying_) {
    char* data = nullptr;
    const int size = PQgetCopyData(connection_.get(), &data, /*async=*/1);
    received_.reset(data);
    if (size > 0) return std::span(data, size);
    if (size < -1) throw failure(nullptr);
    if (size == -1) {
      copying_ = false;
      collect({});
      copying_ = false;  // A server that ends replication leaves our half of the copy open.
      break;
    }
    if (pacer != nullptr && !wait_for_socket(POLLIN, Clock::now()))
      std::this_thread::sleep_for(pacer->take_pause());
    if (!exchange(POLLIN, deadline)) break;
  }
  return std::nullopt;
}

void Connection::send(std::string_view message) {
  if (PQputCopyData(connection_.get(), message.data(), static_cast<int>(message.size())) != 1)
    throw failure(nullptr);
  flush();
}

void Connection::submit(const std::string& sql, const std::vector<std::string>& parameters) {
  std::vector<const char*> values;
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  const int sent =
      values.empty()
          ? PQsendQuery(connection_.get(), sql.c_str())
          : PQsendQueryParams(connection_.get(), sql.c_str(), static_cast<int>(values.size()),
                              nullptr, values.data(), nullptr, nullptr, /*resultFormat=*/0);
  if (!sent) throw failure(nullptr);
  silence_.reset();
  flush();
}

// The server may be unable to read until we have.
void Connection::flush() {
  for (int pending; (pending = PQflush(connection_.get())) != 0;) {
    if (pending < 0) throw failure(nullptr);
    exchange(POLLIN | POLLOUT, Clock::time_point::max());
  }
}

std::vector<Record> Connection::collect(const std::function<void()>& on_wait) {
  std::shared_ptr<PGresult> last;
  while (!copying_) {
    while (PQisBusy(connection_.get())) {
      if (!exchange(POLLIN, Clock::now() + kOnWaitInterval) && on_wait) on_wait();
    }
    PGresult* result = PQgetResult(connection_.get());
    if (!result) break;
    last.reset(result, PQclear);
    const ExecStatusType status = PQresultStatus(result);
    copying_ = status == PGRES_COPY_OUT || status == PGRES_COPY_IN || status == PGRES_COPY_BOTH;
    streaming_ = status == PGRES_COPY_BOTH;
    // The server hangs up after a fatal error, which would hide the reason.
    if (error_field(result, PG_DIAG_SEVERITY_NONLOCALIZED) == "FATAL") break;
  }
  if (last && PQresultStatus(last.get()) == PGRES_FATAL_ERROR) throw failure(last.get());
  std::vector<Record> records;
  for (int row = 0; row < PQntuples(last.get()); ++row) records.emplace_back(last, row);
  return records;
}

bool Connection::wait_for_socket(short events, Clock::time_point deadline) const {
  for (;;) {
    if (stop_->requested()) throw Stopped();
    if ((events & POLLIN) != 0 && holds_decrypted_input(connection_.get())) return true;
    const auto now = Clock::now();
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
        std::clamp<Clock::time_point>(deadline, now, now + kStopCheckInterval) - now);
    pollfd socket{.fd = PQsocket(connection_.get()), .events = events};
    if (socket.fd < 0 || ::poll(&socket, 1, static_cast<int>(wait.count())) > 0) return true;
    if (Clock::now() >= deadline) return false;
  }
}

bool Connection::exchange(short events, Clock::time_point deadline) {
  while (!wait_for_socket(events, std::min(deadline, Clock::now() + kStopCheckInterval))) {
    watch_silence();
    if (Clock::now() >= deadline) return false;
  }
  silence_.reset();
  if (!PQconsumeInput(connection_.get())) throw failure(nullptr);
  return true;
}

void Connection::watch_silence() {
  if (!silence_) silence_.emplace(server_.connect_timeout);
  std::optional<Connection> other;
  if (!silence_->is_lost([&] { return inquire(other); })) return;
  if (other) end_backend(*other, *backend_);
  throw lost("it is silent, and the server is not working on an answer");
}

// Leaves `other` connected if the server has answered.
Session Connection::inquire(std::optional<Connection>& other) const {
  if (!backend_) return Session::Idle;  // Nothing slow has been asked yet.
  try {
    return ask_about_backend(other.emplace(open_inquiry()), *backend_, streaming_);
  } catch (const ServerError& error) {
    log::debug("Cannot ask about a silent connection. {}", error.what());
    const bool reached = other || !error.sqlstate().empty();
    other.reset();
    return reached ? Session::Unknown : Session::Idle;
  }
}

ServerError Connection::failure(const pg_result* result) const {
  return error_field(result, PG_DIAG_SQLSTATE).empty() ? lost(PQerrorMessage(connection_.get()))
                                                       : statement_failure(server_, result);
}

std::string array_parameter(std::span<const Oid> oids) {
  return "{" + absl::StrJoin(oids, ",") + "}";
}

std::string array_parameter(std::span<const std::string> texts) {
  const auto quote = [](std::string* out, const std::string& text) {
    *out += '"' + absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}) + '"';
  };
  return "{" + absl::StrJoin(texts, ",", quote) + "}";
}

}  // namespace millrace::postgres
