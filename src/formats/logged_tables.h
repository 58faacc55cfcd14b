#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "base/byte_buffer.h"
#include "types/row.h"

namespace millrace {

// Makes the names of database tables for Changes::table. They last as long as this does.
class TableNames {
 public:
  // Leaves out empty parts.
  std::string_view of(std::string_view database, std::string_view schema, std::string_view table);

 private:
  std::set<std::string, std::less<>> names_;
  std::string joined_;
};

// The database tables that a change log has named. Stored rows do not say which one they came from,
// so a truncate can be applied only while there is one. A source keeps this in its position.
struct LoggedTables {
  std::string first;
  std::string second;  // Two are enough to know.

  void add(std::string_view name) {
    if (second.empty() && name != first && !name.empty()) (first.empty() ? first : second) = name;
  }
  // Throws an Error if there are several.
  void allow_truncate(std::string_view origin) const;

  // Ends a position with a NULL and the names, if there are any.
  void append_to(ByteBuffer& position) const;
  // Takes what follows that NULL.
  static LoggedTables read(RowReader& position);
};

}  // namespace millrace
