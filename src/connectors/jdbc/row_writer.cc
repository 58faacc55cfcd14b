#include "connectors/jdbc/row_writer.h"

#include <fmt/core.h>

#include "base/text.h"

namespace millrace::jdbc {
namespace {

Names split_id(std::string_view id) {
  Names parts(1);
  for (std::size_t at = 0; at < id.size(); ++at) {
    if (id[at] == ',') {
      parts.emplace_back();
    } else {
      parts.back() += id[at] == '\\' ? id[++at] : id[at];
    }
  }
  return parts;
}

}  // namespace

void append_row_id(ByteBuffer& out, Row row, const TableSpec& table) {
  thread_local ByteBuffer text;
  for (const std::size_t column : table.primary_key) {
    if (column != table.primary_key.front()) out.push_back(',');
    text.clear();
    append_value_text(text, field_at(row, column), table.columns[column].type);
    for (const char c : text.view()) {
      if (c == ',' || c == '\\') out.push_back('\\');
      out.push_back(c);
    }
  }
}

RowWriter::RowWriter(const TableOptions& options, const ConnectorContext& context)
    : spec_(*options.spec), table_(options, context) {
  for (std::size_t column = 0; column < spec_.columns.size(); ++column)
    columns_.push_back(table_.quoted_column(column));
  for (const std::size_t column : spec_.primary_key) key_.push_back(columns_[column]);
  insert_start_ =
      fmt::format("INSERT INTO {} ({}) VALUES ", table_.quoted_name(), join(columns_, ", "));
  if (!key_.empty()) {
    require_unique_key();
    require_comparable_key(options.address.dialect);
    insert_end_ = table_.database().upsert_clause(columns_, key_);
  }
  try_statements();
}

void RowWriter::require_unique_key() {
  Names key;
  for (const std::size_t column : spec_.primary_key) key.push_back(table_.column(column).name);
  if (table_.database().has_unique_index(table_.table().name, key)) return;
  throw Error(
      {.cause = fmt::format("{} has no unique index on exactly ({}), the declared primary "
                            "key, so its rows cannot be updated.",
                            table_.table().name.to_string(), join(key, ", ")),
       .fix = fmt::format("Declare the table's own key, or run ALTER TABLE {} ADD UNIQUE ({});",
                          table_.quoted_name(), join(key_, ", ")),
       .location = spec_.location});
}

// MySQL compares a FLOAT with a literal as doubles, so a removal would not find its row.
void RowWriter::require_comparable_key(Dialect dialect) const {
  for (const std::size_t column : spec_.primary_key) {
    if (table_.column(column).type.scalar.kind != ValueKind::Float) continue;
    if (dialect == Dialect::Postgres && spec_.columns[column].type.id == TypeId::Float) continue;
    throw Error({.cause = fmt::format("The key's column {} is {}, which rounds its values.",
                                      columns_[column], table_.column(column).type_name),
                 .fix = "Make it DOUBLE PRECISION or DECIMAL in the database.",
                 .location = spec_.columns[column].location});
  }
}

// EXPLAIN checks privileges, and changes nothing.
void RowWriter::try_statements() {
  Database& database = table_.database();
  database.accepts_values(fmt::format("EXPLAIN {}({}){}", insert_start_,
                                      join(Names(columns_.size(), "NULL"), ", "), insert_end_));
  if (key_.empty()) return;
  database.execute(
      fmt::format("EXPLAIN DELETE FROM {} WHERE {} IS NULL", table_.quoted_name(), key_[0]));
}

void RowWriter::write(std::span<HeldWrite> writes, std::vector<HeldWrite>& refused) {
  if (writes.empty()) return;
  std::optional<std::string> refusal = attempt(writes);
  if (!refusal) return;
  if (writes.size() == 1) {
    refused.emplace_back(std::move(writes[0])).refusal = std::move(*refusal);
    return;
  }
  write(writes.first(writes.size() / 2), refused);
  write(writes.subspan(writes.size() / 2), refused);
}

std::optional<std::string> RowWriter::attempt(std::span<const HeldWrite> writes) {
  Database& database = table_.database();
  const std::optional<std::string> sql =
      writes[0].removal ? delete_statement(writes) : insert_statement(writes);
  if (!sql) {
    // A row with such a key cannot have been written.
    if (writes.size() == 1 && writes[0].removal) return std::nullopt;
    return "The row holds a value that the database cannot store: a key that its column would "
           "round, a NUL character in PostgreSQL, or a NaN or an infinity in MySQL.";
  }
  if (sql->size() > database.statement_bytes_max()) {
    return fmt::format("The row needs a statement of {} bytes, and the database takes at most {}.",
                       sql->size(), database.statement_bytes_max());
  }
  try {
    database.begin();
    database.execute(*sql);
    database.end(/*commit=*/true);
    return std::nullopt;
  } catch (const Error& error) {
    std::optional<std::string> reason = database.blame_values(error);
    if (!reason) throw;
    database.end(/*commit=*/false);
    // Likewise if the key cannot even be compared with its column.
    if (writes.size() == 1 && writes[0].removal && !database.accepts_values("EXPLAIN " + *sql))
      return std::nullopt;
    return reason;
  }
}

std::optional<std::string> RowWriter::insert_statement(std::span<const HeldWrite> writes) {
  std::string sql = insert_start_;
  for (const HeldWrite& write : writes) {
    sql += &write == writes.data() ? "(" : ",(";
    RowReader values(write.row);
    for (std::size_t column = 0; !values.done(); ++column) {
      if (!table_.append_literal(sql, column, values.next())) return std::nullopt;
      sql += values.done() ? ')' : ',';
    }
  }
  return sql += insert_end_;
}

// Where 'a' equals 'A', removing the one must leave the other, which has taken its place.
std::optional<std::string> RowWriter::delete_statement(std::span<const HeldWrite> writes) const {
  Names tuples;
  for (const HeldWrite& write : writes) {
    const Names values = split_id(write.id);
    std::string& tuple = tuples.emplace_back("(");
    for (std::size_t part = 0; part < key_.size(); ++part) {
      if (!table_.append_literal(tuple, spec_.primary_key[part], values.at(part)))
        return std::nullopt;
      tuple += part + 1 == key_.size() ? ')' : ',';
    }
  }
  Names exact = key_;
  for (std::size_t part = 0; part < key_.size(); ++part) {
    const std::string& text = table_.column(spec_.primary_key[part]).exact_text;
    if (!text.empty()) exact[part] = text;
  }
  const auto is_listed = [list = join(tuples, ",")](const Names& columns) {
    return fmt::format("({}) IN ({})", join(columns, ", "), list);
  };
  return fmt::format("DELETE FROM {} WHERE {}{}", table_.quoted_name(), is_listed(key_),
                     exact == key_ ? "" : " AND " + is_listed(exact));
}

}  // namespace millrace::jdbc
