#include "formats/logged_tables.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace millrace {

std::string_view TableNames::of(std::string_view database, std::string_view schema,
                                std::string_view table) {
  joined_.clear();
  for (const std::string_view part : {database, schema, table}) {
    if (!part.empty() && !joined_.empty()) joined_ += '.';
    joined_ += part;
  }
  // Long before, it no longer matters which they are.
  constexpr std::size_t kNamesMax = 1024;
  if (names_.size() == kNamesMax && !names_.contains(joined_)) return "another table";
  return *names_.insert(joined_).first;
}

void LoggedTables::allow_truncate(std::string_view origin) const {
  if (second.empty()) return;
  throw Error(
      {.cause = fmt::format("Cannot apply the truncate at {}. The log holds several database "
                            "tables, such as {} and {}, and it would delete the rows of them all.",
                            origin, abbreviate(first, 200), abbreviate(second, 200)),
       .fix = "Give each database table a log of its own, or with Canal a table with its own "
              "'canal-json.table.include'. Join them with UNION ALL, and run `millrace rebuild "
              "JOB.sql`. In a shared log, use DELETE in place of TRUNCATE."});
}

void LoggedTables::append_to(ByteBuffer& position) const {
  if (first.empty()) return;
  append_null(position);
  append_bytes(position, first);
  append_bytes(position, second);
}

LoggedTables LoggedTables::read(RowReader& position) {
  return {std::string(position.next().bytes()), std::string(position.next().bytes())};
}

}  // namespace millrace
