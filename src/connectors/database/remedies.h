#pragma once

#include <string>

#include "base/error.h"

namespace millrace {

// For changes that the job has missed and can no longer read.
inline Error hole_error(const std::string& cause, const std::string& caution = {}) {
  return Error({.cause = cause,
                .fix = "Changes may be missing. Run `millrace rebuild JOB.sql` to read "
                       "the tables again and correct the result." +
                       caution});
}

// For a table that the job does not read again by itself. A rebuild would not help, as it finds the
// log whole and follows it to the same place.
inline Error unrepaired_error(const std::string& table, bool append_only,
                              const std::string& reason) {
  return Error({.cause = "Table \"" + table + "\" cannot go on: " + reason + ".",
                .fix = append_only
                           ? "Changes may be missing. `millrace run JOB.sql --resnapshot` goes on "
                             "from the present without them."
                           : "It reads only the log, so rows that the job has written may be "
                             "wrong. Run `millrace run JOB.sql --resnapshot` to correct them. That "
                             "reads all its rows, also those from before the job's start."});
}

// For a change that the job's state cannot follow.
constexpr char kStartAfresh[] =
    "run `millrace drop JOB.sql`, empty the index, and run the job afresh.";

}  // namespace millrace
