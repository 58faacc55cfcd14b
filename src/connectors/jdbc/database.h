#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/stop_signal.h"
#include "connectors/database/names.h"
#include "connectors/jdbc/url.h"
#include "connectors/postgres/column_type.h"

namespace millrace::jdbc {

using Names = std::vector<std::string>;

struct Column {
  std::string name;
  std::string type_name;  // As the database writes it.
  // Says how to decode the text that Database::selection() gives. All of MySQL's are plain.
  postgres::ColumnType type;
  std::optional<int> fraction_digits;  // To which it rounds a number or a time, if it does.
  // If the database takes different strings for equal: an expression that tells them apart.
  std::string exact_text;
  // How a script that captures the table's changes would declare it, if it can.
  std::optional<Type> natural_type;
  bool readable = true;
};

// A table or a view.
struct Table {
  TableName name;
  std::vector<Column> columns;
  std::vector<Names> keys;  // Sets of NOT NULL columns that are unique; the primary key first.
  bool is_view = false;
  // Whether its changes can be captured without altering it.
  bool logs_changes = true;

  Names column_names() const;
};

struct ForeignKey {
  TableName child;
  Names columns;
  TableName parent;
  Names parent_columns;
};

// A value as text. Empty for NULL.
using Cell = std::optional<std::string_view>;

// A statement that waits for a lock holds its own meanwhile, so it gives up soon and comes again.
constexpr std::chrono::seconds kLockWaitMax(5);
// The server may never learn that a connection was cut, and would keep its transaction's locks.
constexpr std::chrono::seconds kIdleInTransactionMax(30);

// A session with PostgreSQL, MySQL or MariaDB, and what differs between their SQL. Times are in
// UTC. For one thread at a time. Failures throw Error; after Retry::Later or Stopped, discard it.
class Database {
 public:
  virtual ~Database() = default;

  // `written` is a table's name as a user gives it, perhaps after its schema.
  virtual std::optional<TableName> find_table(const std::string& written) = 0;
  virtual Names table_names() = 0;
  virtual Table describe(const TableName& name) = 0;
  // All of them, in a stable order. Those of partitions count as their table's.
  virtual std::vector<ForeignKey> foreign_keys() = 0;

  // It may take any time, but fails with Retry::Later after kLockWaitMax of waiting for a lock.
  virtual void execute(const std::string& sql) = 0;

  // The server rolls the transaction back if it hears nothing for kIdleInTransactionMax.
  virtual void begin() { execute("BEGIN"); }
  virtual void end(bool commit) { execute(commit ? "COMMIT" : "ROLLBACK"); }

  // Streams a result with `width` columns: call next_row() until reading() is false.
  virtual void start_query(const std::string& sql, std::size_t width) = 0;
  // Lasts until the next call. Empty at the end, or perhaps if nothing came by `deadline`.
  virtual std::span<const Cell> next_row(std::chrono::steady_clock::time_point deadline) = 0;
  virtual bool reading() const = 0;

  // If the failure of a statement lies in the values that it holds: the reason.
  virtual std::optional<std::string> blame_values(const Error& failure) const = 0;
  virtual std::size_t statement_bytes_max() const = 0;

  virtual std::string quote_name(std::string_view name) const = 0;
  // Appends a literal for `column`, given the text of append_value_text(). False, having appended
  // nothing, if the database has no way to write the value.
  virtual bool append_literal(std::string& out, std::string_view text, const Type& type,
                              const Column& column) const = 0;
  // What to select to read `column` as `declared`.
  virtual std::string selection(const Column& column, const Type& declared) const = 0;
  // What follows INSERT ... VALUES to replace the row with the same key. The names are quoted.
  virtual std::string upsert_clause(const Names& columns, const Names& key) const = 0;
  // On just these columns, which may be nullable. Also true if the user may not find that out.
  virtual bool has_unique_index(const TableName& table, const Names& key) = 0;

  std::string quote_table(const TableName& name) const {
    return quote_name(name.schema) + "." + quote_name(name.table);
  }

  // Runs `sql`. False if that fails because of its values.
  bool accepts_values(const std::string& sql);

  // Throws, with a suggestion, if there is none.
  Table require_table(const std::string& written, const Location& location);
};

std::unique_ptr<Database> connect(const Address& address, const StopSignal& stop);

std::unique_ptr<Database> connect_to_postgres(const Address& address, const StopSignal& stop);
std::unique_ptr<Database> connect_to_mysql(const Address& address, const StopSignal& stop);

// Whether `text` is digits with perhaps a sign, a point and an exponent.
bool is_plain_number(std::string_view text);

}  // namespace millrace::jdbc
