#include "connectors/mysql/connection.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <errmsg.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/text.h"

namespace millrace::mysql {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kStopCheckIntervalMs = 100;
// A server may send a backlog more slowly than we read it, so a shorter gap is no pause.
constexpr int kPauseMs = 1;
constexpr char kSystemCertificates[] = "/etc/ssl/certs";
// Leaves out the methods that send the password as it is.
constexpr char kAuthenticationMethods[] =
    "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519";

bool is_transient(unsigned code) {
  constexpr unsigned kMysqlOfflineMode = 3032;
  constexpr unsigned kMysqlIdleTimeout = 4031;
  constexpr unsigned kCodes[] = {CR_CONNECTION_ERROR,
                                 CR_CONN_HOST_ERROR,
                                 CR_UNKNOWN_HOST,
                                 CR_SERVER_GONE_ERROR,
                                 CR_SERVER_LOST,
                                 CR_SERVER_LOST_EXTENDED,
                                 CR_SERVER_HANDSHAKE_ERR,
                                 CR_ERR_NET_WRITE,
                                 CR_ERR_NET_READ,
                                 ER_CON_COUNT_ERROR,
                                 ER_TOO_MANY_USER_CONNECTIONS,
                                 ER_USER_LIMIT_REACHED,
                                 ER_OUT_OF_RESOURCES,
                                 ER_SERVER_SHUTDOWN,
                                 ER_NET_READ_ERROR,
                                 ER_NET_READ_INTERRUPTED,
                                 ER_NET_ERROR_ON_WRITE,
                                 ER_NET_WRITE_INTERRUPTED,
                                 ER_LOCK_WAIT_TIMEOUT,
                                 ER_LOCK_DEADLOCK,
                                 ER_QUERY_INTERRUPTED,
                                 ER_CONNECTION_KILLED,
                                 ER_TABLE_DEF_CHANGED,
                                 ER_CANT_CREATE_THREAD,
                                 ER_UNKNOWN_COM_ERROR,  // From a Galera node that is not ready.
                                 kMysqlOfflineMode,
                                 kMysqlIdleTimeout};
  return std::ranges::count(kCodes, code) > 0;
}

// The library reports a connection that breaks under TLS as it does a bad certificate.
bool is_tls_misconfigured(std::string_view message) {
  constexpr std::string_view kSigns[] = {"ertificate", "verif",      "key",     "support",
                                         "alert",      "such file",  "PEM",     "version",
                                         "cipher",     "system lib", "Hostname"};
  return std::ranges::any_of(kSigns, [&](auto sign) { return message.find(sign) != message.npos; });
}

std::string advise(unsigned code) {
  switch (code) {
    case ER_ACCESS_DENIED_ERROR:
      return "Check 'username' and 'password', and whether the account requires TLS.";
    case ER_BAD_DB_ERROR:
      return "Check the name of the database; its letter case matters.";
    case CR_CONNECTION_ERROR:
    case CR_CONN_HOST_ERROR:
    case CR_UNKNOWN_HOST:
      return "Check the host and the port, and that the server is running.";
    case CR_SSL_CONNECTION_ERROR:
      return "Check the TLS mode and the files of certificates and keys.";
    default:
      return "";
  }
}

// A peer that has vanished is noticed within a minute.
void keep_alive(int socket) {
  const auto set = [&](int level, int name, int value) {
    ::setsockopt(socket, level, name, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 20);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 4);
}

MYSQL* new_handle() {
  // mysql_init() would do this too, but not safely from several threads.
  static const int failed = mysql_library_init(0, nullptr, nullptr);
  MYSQL* handle = failed ? nullptr : mysql_init(nullptr);
  if (!handle) throw std::bad_alloc();
  return handle;
}

}  // namespace

// Spans a call into the library, whose hook for waiting is not told which connection waits.
class Connection::Call {
 public:
  explicit Call(Connection* connection) : outer_(std::exchange(current, connection)) {}
  ~Call() { current = outer_; }

  static int wait(my_socket socket, my_bool to_read, int /*timeout*/) {
    if (current && current->wait_for_socket(socket, to_read)) return 1;
    errno = ETIMEDOUT;
    return 0;
  }

 private:
  static inline thread_local Connection* current = nullptr;
  Connection* outer_;
};

std::optional<TlsMode> parse_tls_mode(std::string_view name) {
  const std::string word = absl::StrReplaceAll(to_lower(trim(name)), {{"-", "_"}});
  if (word == "disabled" || word == "disable") return TlsMode::Disabled;
  if (word == "preferred") return TlsMode::Preferred;
  if (word == "required" || word == "trust") return TlsMode::Required;
  if (word == "verify_ca") return TlsMode::VerifyCa;
  if (word == "verify_identity" || word == "verify_full") return TlsMode::VerifyIdentity;
  return std::nullopt;
}

std::int64_t Record::integer(std::size_t column) const {
  return parse_integer(text(column)).value_or(0);
}

Connection::Connection(ServerOptions server, const StopSignal& stop)
    : server_(std::move(server)),
      stop_(&stop),
      read_timeout_(server_.connect_timeout),
      handle_(new_handle(), mysql_close),
      result_(nullptr, mysql_free_result) {
  configure();
  connect();
  pin_settings();
  instance_ = query_one("SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id)").text(0);
  read_timeout_ = 0ms;
}

Connection::~Connection() {
  // Freeing a result would otherwise read all the rest of it.
  if (result_) mariadb_cancel(handle_.get());
}

void Connection::configure() {
  const auto set = [&](mysql_option option, const void* value) {
    MILLRACE_ASSERT(mysql_optionsv(handle_.get(), option, value) == 0);
  };
  const auto set_file = [&](mysql_option option, const std::string& path) {
    if (!path.empty()) set(option, path.c_str());
  };
  const unsigned tcp = MYSQL_PROTOCOL_TCP;  // Or "localhost" would mean a Unix socket.
  const unsigned off = 0;
  const my_bool on = 1;
  // The socket blocks while TLS is set up, and only this returns control to the hook.
  const unsigned blocking_seconds_max = 1;
  set(MYSQL_OPT_CONNECT_TIMEOUT, &blocking_seconds_max);
  set(MYSQL_OPT_PROTOCOL, &tcp);
  set(MYSQL_OPT_LOCAL_INFILE, &off);
  set(MYSQL_SET_CHARSET_NAME, "utf8mb4");
  set(MARIADB_OPT_RESTRICTED_AUTH, kAuthenticationMethods);
  set(MARIADB_OPT_IO_WAIT, reinterpret_cast<const void*>(&Call::wait));
  mysql_optionsv(handle_.get(), MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "millrace");
  if (server_.tls == TlsMode::Disabled) return;

  set(MYSQL_OPT_SSL_ENFORCE, &on);  // Despite its name, it falls back to plain text.
  set_file(MYSQL_OPT_SSL_CA, server_.tls_ca);
  set_file(MYSQL_OPT_SSL_CERT, server_.tls_certificate);
  set_file(MYSQL_OPT_SSL_KEY, server_.tls_key);
  if (server_.tls >= TlsMode::VerifyCa && server_.tls_ca.empty()) {
    set(MYSQL_OPT_SSL_CAPATH, kSystemCertificates);
  }
  const my_bool verify_name = server_.tls == TlsMode::VerifyIdentity;
  set(MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify_name);
}

void Connection::connect() {
  const Call call(this);
  const char* database = server_.database.empty() ? nullptr : server_.database.c_str();
  if (!mysql_real_connect(handle_.get(), server_.host.c_str(), server_.user.c_str(),
                          server_.password.c_str(), database, static_cast<unsigned>(server_.port),
                          nullptr, 0)) {
    fail();
  }
  if (server_.tls >= TlsMode::Required && !mysql_get_ssl_cipher(handle_.get())) {
    throw ServerError(
        {.cause = fmt::format("Cannot connect to MySQL at {}: the server does not support TLS.",
                              server_.address()),
         .fix = "Give the server a certificate, or lower the TLS mode."},
        CR_SSL_CONNECTION_ERROR);
  }
  connected_ = true;
  const int socket = mysql_get_socket(handle_.get());
  keep_alive(socket);
  // Or reads under TLS would block inside OpenSSL, out of reach of a stop or a timeout.
  ::fcntl(socket, F_SETFL, ::fcntl(socket, F_GETFL) | O_NONBLOCK);
}

void Connection::pin_settings() {
  // The timeouts would end a long read, or one that waits for a slow sink.
  std::string sql =
      "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES', autocommit = 1, "
      "sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_quote_show_create = 1, "
      "wait_timeout = 2147483, net_write_timeout = 2147483";
  if (is_mariadb()) {
    sql += ", max_statement_time = 0";
  } else if (version() >= 50708) {
    sql += ", max_execution_time = 0";
  }
  execute(sql);
}

bool Connection::is_mariadb() const { return mariadb_connection(handle_.get()); }

int Connection::version() const {
  return static_cast<int>(mysql_get_server_version(handle_.get()));
}

std::uint64_t Connection::execute(std::string_view sql) {
  start_query(sql);
  while (!next_row().empty()) {
  }
  return mysql_affected_rows(handle_.get());
}

std::vector<Record> Connection::query(std::string_view sql) {
  start_query(sql);
  std::vector<Record> records;
  for (auto row = next_row(); !row.empty(); row = next_row()) {
    Record& record = records.emplace_back();
    for (const Cell& cell : row) record.cells.emplace_back(cell);
  }
  return records;
}

Record Connection::query_one(std::string_view sql) { return query(sql).at(0); }

void Connection::start_query(std::string_view sql) {
  MILLRACE_ASSERT(!result_);
  const Call call(this);
  send_command(COM_QUERY, sql.empty() ? " " : sql);  // Or the library would look for a NUL.
  if (mysql_read_query_result(handle_.get()) != 0) fail();
  row_.resize(mysql_field_count(handle_.get()));
  if (row_.empty()) return;
  result_.reset(mysql_use_result(handle_.get()));
  if (!result_) fail();
}

std::span<const Cell> Connection::next_row() {
  if (!result_) return {};
  const Call call(this);
  char** values = mysql_fetch_row(result_.get());
  if (!values) {
    const auto finished = std::move(result_);
    if (mysql_errno(handle_.get()) != 0) fail();
    return {};
  }
  const unsigned long* sizes = mysql_fetch_lengths(result_.get());
  for (std::size_t i = 0; i < row_.size(); ++i) {
    row_[i] = values[i] ? Cell(std::in_place, values[i], sizes[i]) : std::nullopt;
  }
  return row_;
}

void Connection::send_command(std::uint8_t command, std::string_view body) {
  const Call call(this);
  sending_ = true;
  const int failed =
      handle_->methods->db_command(handle_.get(), static_cast<enum_server_command>(command),
                                   body.data(), body.size(), /*skip_check=*/1, nullptr);
  sending_ = false;
  if (failed) fail();
}

std::string_view Connection::read_packet(const std::function<void()>& on_pause) {
  const Call call(this);
  on_pause_ = &on_pause;
  const unsigned long size = mysql_net_read_packet(handle_.get());
  on_pause_ = nullptr;
  if (size == packet_error) fail();
  return {reinterpret_cast<const char*>(handle_->net.read_pos), size};
}

bool Connection::wait_for_socket(int socket, bool to_read) noexcept {
  try {
    // Under TLS the library asks to wait for input even when it is output that is blocked.
    const short events = to_read && !sending_ ? POLLIN : POLLOUT;
    pollfd watched{.fd = socket, .events = events};
    if (on_pause_) {
      if (::poll(&watched, 1, kPauseMs) > 0) return true;
      (*on_pause_)();
    }
    const auto deadline = Clock::now() + read_timeout_;
    SilenceWatch silence(server_.connect_timeout);
    while (!timed_out_) {
      if (stop_->requested()) throw Stopped();
      if (::poll(&watched, 1, kStopCheckIntervalMs) > 0) return true;
      timed_out_ = read_timeout_ > 0ms
                       ? Clock::now() >= deadline
                       : !instance_.empty() && silence.is_lost([&] { return ask_after_session(); });
    }
  } catch (...) {
    interruption_ = std::current_exception();
  }
  return false;
}

// Any user may see its own sessions. One that is sending, while nothing arrives, is stuck.
Session Connection::ask_after_session() const {
  static constexpr char kQuestion[] = R"(
    SELECT CONNECTION_ID(), COUNT(*) FROM information_schema.processlist
    WHERE id = {} AND id <> CONNECTION_ID() AND command <> 'Sleep' AND IFNULL(state, '') NOT IN
      ('Writing to net', 'Reading from net', 'Sending to client', 'Receiving from client'))";
  ServerOptions server = server_;
  server.connect_timeout = SilenceWatch::interval_for(server.connect_timeout);
  try {
    Connection other(server, *stop_);
    other.set_read_timeout(server.connect_timeout);
    const Record row = other.query_one(fmt::format(kQuestion, mysql_thread_id(handle_.get())));
    // A balancer may lead to another server, and a pooling proxy has numbers of its own.
    if (other.instance_ != instance_ ||
        std::cmp_not_equal(row.integer(0), mysql_thread_id(other.handle_.get())))
      return Session::Unknown;
    return row.integer(1) > 0 ? Session::Working : Session::Idle;
  } catch (const ServerError& error) {
    const bool is_unreachable = error.code() >= CR_MIN_ERROR && error.code() <= CR_MAX_ERROR;
    return is_unreachable ? Session::Idle : Session::Unknown;
  }
}

void Connection::fail() {
  if (interruption_) std::rethrow_exception(std::exchange(interruption_, nullptr));
  unsigned code = mysql_errno(handle_.get());
  std::string message = mysql_error(handle_.get());
  if (timed_out_) {
    message = read_timeout_ > 0ms ? fmt::format("no answer within {} ms", read_timeout_.count())
                                  : "no answer, and no sign that the server is working on one";
    code = connected_ ? CR_SERVER_LOST : CR_CONN_HOST_ERROR;
  } else if (code == CR_SSL_CONNECTION_ERROR && (connected_ || !is_tls_misconfigured(message))) {
    code = CR_SERVER_LOST;
  }
  if (!message.ends_with('.')) message += '.';
  const std::string place = "MySQL at " + server_.address();
  const bool is_lost = code == CR_SERVER_LOST || code == CR_SERVER_GONE_ERROR;
  const std::string lead = !connected_ ? "Cannot connect to " + place
                           : is_lost   ? "Lost the connection to " + place
                                       : place + " reports";
  throw ServerError({.cause = lead + ": " + message,
                     .fix = advise(code),
                     .retry = is_transient(code) ? Retry::Later : Retry::Never},
                    code);
}

std::string quote_name(std::string_view name) {
  return "`" + absl::StrReplaceAll({name.data(), name.size()}, {{"`", "``"}}) + "`";
}

std::string quote_text(std::string_view utf8) {
  return "'" + absl::StrReplaceAll({utf8.data(), utf8.size()}, {{"'", "''"}, {"\\", "\\\\"}}) + "'";
}

std::string quote_bytes(std::string_view bytes) {
  return "X'" + absl::BytesToHexString({bytes.data(), bytes.size()}) + "'";
}

}  // namespace millrace::mysql
