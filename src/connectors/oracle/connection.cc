#include "connectors/oracle/connection.h"

#include <fmt/core.h>

#include <charconv>
#include <random>

#include "connectors/database/names.h"
#include "connectors/oracle/errors.h"
#include "connectors/oracle/odpi.h"

namespace millrace::oracle {
namespace {

// Only so that a call which has been left behind ends some day.
constexpr std::uint32_t kCallTimeoutMs = 24 * 60 * 60 * 1000;

constexpr int kConnectTimeoutCode = 12170;
constexpr int kLostContactCode = 3135;

constexpr std::string_view kSetFormats =
    "ALTER SESSION SET NLS_CALENDAR = 'GREGORIAN' NLS_DATE_FORMAT = 'SYYYY-MM-DD HH24:MI:SS' "
    "NLS_TIMESTAMP_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9' "
    "NLS_TIMESTAMP_TZ_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9 TZH:TZM' NLS_NUMERIC_CHARACTERS = '.,'";

int bind_value(dpiStmt* statement, std::uint32_t position, const Binds::value_type& value) {
  dpiData data{};
  if (const auto* number = std::get_if<std::uint64_t>(&value)) {
    data.value.asUint64 = *number;
    return odpi().dpiStmt_bindValueByPos(statement, position, DPI_NATIVE_TYPE_UINT64, &data);
  }
  const auto text = std::get<std::string_view>(value);
  data.value.asBytes.ptr = const_cast<char*>(text.data());  // ODPI-C only copies it.
  data.value.asBytes.length = text.size();
  return odpi().dpiStmt_bindValueByPos(statement, position, DPI_NATIVE_TYPE_BYTES, &data);
}

// By default a NUMBER would arrive as a double, and a LOB as a locator. The rest are bytes already.
std::optional<dpiOracleTypeNum> type_to_define(dpiOracleTypeNum type) {
  switch (type) {
    case DPI_ORACLE_TYPE_NUMBER:
      return type;
    case DPI_ORACLE_TYPE_CLOB:
      return DPI_ORACLE_TYPE_LONG_VARCHAR;
    case DPI_ORACLE_TYPE_NCLOB:
      return DPI_ORACLE_TYPE_LONG_NVARCHAR;
    case DPI_ORACLE_TYPE_BLOB:
      return DPI_ORACLE_TYPE_LONG_RAW;
    default:
      return std::nullopt;
  }
}

}  // namespace

Rows::Rows(Connection& connection, std::uint32_t rows_per_fetch)
    : connection_(&connection),
      rows_per_fetch_(rows_per_fetch),
      statement_(nullptr, {&connection.channel_}) {}

void Rows::fetch_as_bytes(std::uint32_t position) {
  dpiQueryInfo info{};
  connection_->check(odpi().dpiStmt_getQueryInfo(statement_.get(), position, &info));
  if (const auto type = type_to_define(info.typeInfo.oracleTypeNum)) {
    connection_->check(odpi().dpiStmt_defineValue(statement_.get(), position, *type,
                                                  DPI_NATIVE_TYPE_BYTES, 0, 0, nullptr));
  }
}

// ODPI-C goes to the server only when it has used up a full array of rows.
bool Rows::next() {
  const auto fetch = [statement = statement_.get()](Channel::State& state) {
    std::uint32_t buffer_row = 0;
    return odpi().dpiStmt_fetch(statement, &state.found, &buffer_row);
  };
  if (rows_read_++ % rows_per_fetch_ == 0) {
    connection_->round_trip(fetch);
    return connection_->channel_.state().found != 0;
  }
  Channel::State local;
  connection_->check(fetch(local));
  return local.found != 0;
}

std::optional<std::string_view> Rows::value(std::size_t column) const {
  dpiNativeTypeNum type = 0;
  dpiData* data = nullptr;
  connection_->check(odpi().dpiStmt_getQueryValue(statement_.get(), column + 1, &type, &data));
  if (data->isNull) return std::nullopt;
  MILLRACE_ASSERT(type == DPI_NATIVE_TYPE_BYTES);
  return std::string_view(data->value.asBytes.ptr, data->value.asBytes.length);
}

std::uint64_t Rows::number(std::size_t column) const {
  const std::string_view digits = value(column).value_or("0");
  std::uint64_t result = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), result);
  if (error == std::errc() && end == digits.end()) return result;
  throw Error({.cause = fmt::format("Oracle sent '{}' in place of a whole number.", digits)});
}

Connection::Connection(Client& client, std::string_view container)
    : client_(client), container_(container) {
  log_in();
  if (!container.empty()) execute("ALTER SESSION SET CONTAINER = " + quote_identifier(container));
  execute(kSetFormats);
  execute("ALTER SESSION SET TIME_ZONE = '00:00'");
  std::random_device random;
  const std::string identifier = fmt::format("millrace {:08x}{:08x}", random(), random());
  execute("BEGIN SYS.DBMS_SESSION.SET_IDENTIFIER(:1); END;", {identifier});
  identifier_ = identifier;
}

void Connection::log_in() {
  dpiCommonCreateParams params{};
  check(odpi().dpiContext_initCommonCreateParams(odpi().context, &params));
  params.createMode |= DPI_MODE_CREATE_THREADED;
  round_trip([params, login = client_.login()](Channel::State& state) {
    return odpi().dpiConn_create(odpi().context, login.username.data(), login.username.size(),
                                 login.password.data(), login.password.size(),
                                 login.connect_string.data(), login.connect_string.size(), &params,
                                 nullptr, &state.handle);
  });
  connected_ = true;
  check(odpi().dpiConn_setCallTimeout(channel_.state().handle, kCallTimeoutMs));
}

Rows Connection::query(std::string_view sql, const Binds& binds, std::uint32_t rows_per_fetch) {
  if (channel_.is_abandoned()) fail({kLostContactCode, "the connection has been given up."});
  Rows rows(*this, rows_per_fetch);
  dpiStmt* statement = nullptr;
  const int status = odpi().dpiConn_prepareStmt(channel_.state().handle, 0, sql.data(), sql.size(),
                                                nullptr, 0, &statement);
  rows.statement_.reset(statement);
  check(status);
  for (std::size_t i = 0; i < binds.size(); ++i) check(bind_value(statement, i + 1, binds[i]));
  check(odpi().dpiStmt_setFetchArraySize(statement, rows_per_fetch));
  round_trip([statement](Channel::State& state) {
    return odpi().dpiStmt_execute(statement, DPI_MODE_EXEC_DEFAULT, &state.columns);
  });
  for (std::uint32_t position = 1; position <= channel_.state().columns; ++position)
    rows.fetch_as_bytes(position);
  return rows;
}

Rows Connection::query_row(std::string_view sql, const Binds& binds) {
  Rows rows = query(sql, binds, 1);
  if (!rows.next()) throw Error({.cause = fmt::format("Oracle gave no row for: {}", sql)});
  return rows;
}

void Connection::round_trip(std::function<int(Channel::State&)> call) {
  if (client_.stop().requested()) throw Stopped();
  const std::chrono::milliseconds timeout = client_.login().connect_timeout;
  // The client's own timeout, which covers less of a login but explains more, should come first.
  const auto limit =
      2 * std::chrono::ceil<std::chrono::seconds>(SilenceWatch::interval_for(timeout));
  const auto deadline = std::chrono::steady_clock::now() + limit;
  SilenceWatch silence(timeout);
  const std::optional<Failure> failure = channel_.run(std::move(call), [&] {
    if (client_.stop().requested()) throw Stopped();
    if (identifier_.empty()) {
      if (std::chrono::steady_clock::now() < deadline) return;
      fail({kConnectTimeoutCode, fmt::format("no answer within {} s.", limit.count())});
    }
    if (silence.is_lost([&] { return ask_after_session(); }))
      fail({kLostContactCode, "no answer, and no sign that the server is working on one."});
  });
  if (failure) fail(*failure);
}

// A session that has long been waiting for its client has not got our call, or cannot answer it.
Session Connection::ask_after_session() {
  const std::chrono::microseconds long_wait =
      SilenceWatch::interval_for(client_.login().connect_timeout) / 2;
  try {
    Connection other(client_, container_);
    other.identifier_.clear();
    const Rows working = other.query_row(
        "SELECT COUNT(*) FROM GV$SESSION WHERE CLIENT_IDENTIFIER = :1 AND NOT (STATE = 'WAITING' "
        "AND EVENT LIKE 'SQL*Net%client' AND WAIT_TIME_MICRO > :2)",
        {identifier_, static_cast<std::uint64_t>(long_wait.count())});
    return working.number(0) > 0 ? Session::Working : Session::Idle;
  } catch (const OracleError& error) {
    return error.trouble() == Trouble::Connection ? Session::Idle : Session::Unknown;
  }
}

void Connection::check(int status) const {
  if (status != DPI_SUCCESS) fail(Failure::latest());
}

void Connection::fail(const Failure& failure) const {
  const Login& login = client_.login();
  throw OracleError(
      failure.code, failure.message,
      fmt::format("{} Oracle at {}", connected_ ? "read from" : "connect to", login.address),
      login.username);
}

}  // namespace millrace::oracle
