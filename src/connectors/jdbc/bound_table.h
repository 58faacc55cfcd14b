#pragma once

#include <memory>
#include <optional>

#include "connectors/connector_context.h"
#include "connectors/jdbc/database.h"
#include "connectors/jdbc/options.h"
#include "connectors/postgres/value_decoder.h"
#include "types/row.h"

namespace millrace::jdbc {

// A value that is not NULL, as text that both databases read: booleans as 1 and 0, bytes in hex,
// instants in UTC, arrays as PostgreSQL writes them.
void append_value_text(ByteBuffer& out, FieldView value, const Type& type);

// A session, and a script's table matched to the database's. Columns are numbered as declared.
class BoundTable {
 public:
  // Connects. Throws if the table or a used column is missing. The arguments outlive it.
  BoundTable(const TableOptions& options, const ConnectorContext& context);

  Database& database() const { return *database_; }
  const Table& table() const { return table_; }
  std::string quoted_name() const { return database_->quote_table(table_.name); }

  // These require a used column.
  const Column& column(std::size_t number) const { return *columns_[number]; }
  std::string quoted_column(std::size_t number) const {
    return database_->quote_name(column(number).name);
  }

  // Throws, with a suggestion, if there is none.
  const Column& find_column(const std::string& name, const Location& location) const;

  // Appends the literal for the text of append_value_text(). False if the database has none, or
  // would round a part of the primary key.
  bool append_literal(std::string& out, std::size_t column, std::string_view text) const;
  bool append_literal(std::string& out, std::size_t column, FieldView value);

 private:
  friend class RowDecoder;

  const TableSpec& spec_;
  const TimeZone zone_;
  const std::unique_ptr<Database> database_;
  const Table table_;
  std::vector<const Column*> columns_;
  ByteBuffer text_;
};

// Packs the rows of a query for a table's used columns.
class RowDecoder {
 public:
  // Throws if a column cannot be read as it is declared.
  explicit RowDecoder(const BoundTable& table);

  // What to select, and how many cells that gives.
  const std::string& selection() const { return selection_; }
  std::size_t width() const { return width_; }

  // A value that its column cannot hold becomes a fault.
  void append_row(ByteBuffer& out, std::span<const Cell> cells);

 private:
  struct Output {
    const ColumnSpec* column = nullptr;
    std::optional<postgres::ValueDecoder> decoder;  // Empty if it is not used.
    bool to_wall_clock = false;
  };

  void move_to_wall_clock(ByteBuffer& out, std::size_t begin, const Type& declared) const;

  const TimeZone zone_;
  std::vector<Output> outputs_;
  std::string selection_;
  std::size_t width_ = 0;
};

}  // namespace millrace::jdbc
