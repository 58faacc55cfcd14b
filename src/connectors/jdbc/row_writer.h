#pragma once

#include <functional>
#include <span>
#include <string>

#include "connectors/jdbc/bound_table.h"
#include "connectors/sink.h"

namespace millrace::jdbc {

// Appends the id of a row: the text of its key's values, from which a removal finds the row again.
void append_row_id(ByteBuffer& out, Row row, const TableSpec& table);

// A write that outlives Shipment::next().
struct HeldWrite {
  std::string id;
  std::string row;
  bool removal = false;
  std::size_t count = 0;  // How many writes of its shipment it ends.
  std::string refusal;    // Why the database last refused it.
};

// Applies writes to a table, many in each statement.
class RowWriter {
 public:
  // Connects. Throws unless the table has the columns, the unique key and the privileges.
  RowWriter(const TableOptions& options, const ConnectorContext& context);

  // Whether so many writes are as much as one statement should take.
  static bool fills_statement(std::size_t writes, std::size_t bytes) {
    return writes >= 1000 || bytes >= (256 << 10);
  }

  // All are removals, or none is. Commits those that the database takes, and moves the others to
  // `refused`.
  void write(std::span<HeldWrite> writes, std::vector<HeldWrite>& refused);

 private:
  void require_unique_key();
  void require_comparable_key(Dialect dialect) const;
  void try_statements();
  // Empty if all were committed; otherwise why none was.
  std::optional<std::string> attempt(std::span<const HeldWrite> writes);
  std::optional<std::string> insert_statement(std::span<const HeldWrite> writes);
  std::optional<std::string> delete_statement(std::span<const HeldWrite> writes) const;

  const TableSpec& spec_;
  BoundTable table_;
  Names columns_;  // Quoted.
  Names key_;      // Quoted.
  std::string insert_start_;
  std::string insert_end_;
};

}  // namespace millrace::jdbc
