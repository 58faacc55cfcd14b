#include "connectors/postgres/server_error.h"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/text.h"

namespace millrace::postgres {
namespace {

// Prefixes of SQLSTATEs.
constexpr std::string_view kTransient[] = {
    "08",     // The connection failed.
    "25006",  // The server is read-only, as it is for a while in a failover.
    "25P03",  // It ended a transaction that was idle for too long,
    "25P04",  // or open for too long.
    "40",     // A deadlock, or a conflict with recovery.
    "53",     // It is out of connections, memory or disk.
    "55006",  // A slot is in use.
    "55P03",  // A lock timed out.
    "57",     // A shutdown, or a cancelled statement.
    "72000",  // A snapshot outlived old_snapshot_threshold.
};

bool is_transient(std::string_view sqlstate) {
  return sqlstate.empty() ||
         std::ranges::any_of(kTransient, [&](auto prefix) { return sqlstate.starts_with(prefix); });
}

std::string as_sentence(std::string text) {
  RE2::GlobalReplace(&text, R"(\s+)", " ");
  text = std::string(trim(text));
  return text.ends_with('.') || text.ends_with('?') ? text : text + ".";
}

std::string advise(std::string_view sqlstate, const ServerOptions& server, bool for_replication) {
  if (sqlstate == "28P01") return "Check 'username' and 'password'.";
  if (sqlstate == "28000") return "Check 'username', 'debezium.database.sslmode' and pg_hba.conf.";
  if (sqlstate == "3D000") return "Check 'database-name'; its letter case matters.";
  if (sqlstate == "42501" && for_replication) {
    return fmt::format("Run ALTER ROLE {} REPLICATION;", quote_identifier(server.user));
  }
  return sqlstate.empty() ? "Check 'hostname' and 'port', and that the server is running." : "";
}

}  // namespace

// While connecting, libpq gives the SQLSTATE only within the text of a verbose message.
ServerError connect_failure(std::string message, const ServerOptions& server,
                            bool for_replication) {
  std::string sqlstate;
  RE2::PartialMatch(message, R"(:  ([0-9A-Z]{5}): )", &sqlstate);
  RE2::GlobalReplace(&message,
                     R"(LOCATION: .*|\w+:  [0-9A-Z]{5}: |connection to server .*? failed: |)"
                     R"(Is the server running.*)",
                     "");
  ErrorDetails details{.cause = fmt::format("Cannot connect to PostgreSQL at {}: {}",
                                            server.address(), as_sentence(message)),
                       .fix = advise(sqlstate, server, for_replication),
                       .retry = is_transient(sqlstate) ? Retry::Later : Retry::Never};
  if (sqlstate.empty() && RE2::PartialMatch(message, "certificate|private key|support SSL")) {
    details.fix = "Check 'debezium.database.sslmode', 'sslrootcert', 'sslcert' and 'sslkey'.";
    details.retry = Retry::Never;
  } else if (sqlstate.empty() && RE2::PartialMatch(message, "no password supplied")) {
    details.fix = "Set 'password'.";
    details.retry = Retry::Never;
  }
  return {std::move(details), sqlstate};
}

std::string error_field(const PGresult* result, int code) {
  const char* field = PQresultErrorField(result, code);
  return field ? field : "";
}

ServerError lost_connection(const ServerOptions& server, std::string_view reason) {
  return {{.cause = fmt::format("Lost the connection to PostgreSQL at {}: {}", server.address(),
                                as_sentence(std::string(reason.substr(0, reason.find('\n'))))),
           .retry = Retry::Later},
          ""};
}

ServerError statement_failure(const ServerOptions& server, const pg_result* result) {
  const std::string sqlstate = error_field(result, PG_DIAG_SQLSTATE);
  std::string cause = fmt::format("PostgreSQL at {} reports: {}", server.address(),
                                  as_sentence(error_field(result, PG_DIAG_MESSAGE_PRIMARY)));
  if (const std::string detail = error_field(result, PG_DIAG_MESSAGE_DETAIL); !detail.empty()) {
    cause += " " + detail;
  }
  return {{.cause = std::move(cause),
           .fix = error_field(result, PG_DIAG_MESSAGE_HINT),
           .retry = is_transient(sqlstate) ? Retry::Later : Retry::Never},
          sqlstate};
}

}  // namespace millrace::postgres
