#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace millrace::oracle {

// What a failed call means for the reader.
enum class Trouble {
  Connection,   // Lost, refused or worn out: connect again.
  Crowded,      // The server has no session to spare: likewise.
  Logs,         // A log was switched, is being archived, or is gone: list them again.
  Internal,     // LogMiner stumbled: try again a few times.
  NotMining,    // There was no mining session to end.
  RecentDdl,    // A flashback query reached back to before a table's last change of shape.
  UndoExpired,  // A flashback query reached back too far.
  Other,
};

// A failure reported by the server or its client. Only the first two are Retry::Later.
class OracleError : public Error {
 public:
  // `code` is the number after "ORA-", or 0 for the client's own errors.
  OracleError(int code, std::string_view message, std::string_view action, std::string_view user);

  Trouble trouble() const { return trouble_; }

 private:
  Trouble trouble_;
};

constexpr std::string_view kResnapshotFix =
    "Run millrace rebuild JOB.sql (or millrace run JOB.sql --resnapshot) to read the tables again.";

// For anything that makes the redo useless from here on.
Error needs_resnapshot(std::string cause);

std::string grant_fix(std::string_view user);

}  // namespace millrace::oracle
