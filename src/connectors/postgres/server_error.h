#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "connectors/postgres/options.h"

struct pg_result;

// What libpq reports, as errors that say whether to try again.
namespace millrace::postgres {

// An error that the server reported, or a failure to reach it, which has no SQLSTATE.
class ServerError : public Error {
 public:
  ServerError(ErrorDetails details, std::string sqlstate)
      : Error(std::move(details)), sqlstate_(std::move(sqlstate)) {}

  const std::string& sqlstate() const { return sqlstate_; }

 private:
  std::string sqlstate_;
};

// `message` is libpq's verbose one.
ServerError connect_failure(std::string message, const ServerOptions& server, bool for_replication);

ServerError lost_connection(const ServerOptions& server, std::string_view reason);

// Requires a result with a SQLSTATE.
ServerError statement_failure(const ServerOptions& server, const pg_result* result);

// One of libpq's PG_DIAG fields, or empty.
std::string error_field(const pg_result* result, int code);

}  // namespace millrace::postgres
