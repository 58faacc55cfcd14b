#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/jdbc/database.h"
#include "connectors/postgres/catalog.h"
#include "connectors/postgres/copy_text.h"
#include "types/decimal.h"

namespace millrace::jdbc {
namespace {

using postgres::ColumnType;
using Form = ColumnType::Form;

constexpr char kFindTable[] = R"(
  SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE c.oid = to_regclass($1) AND relkind IN ('r', 'p', 'v', 'm', 'f'))";

constexpr char kTableNames[] = R"(
  SELECT c.oid::regclass::text AS name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname NOT IN ('pg_catalog', 'information_schema'))";

constexpr char kIdentify[] = R"(
  SELECT c.oid, relkind IN ('r', 'p') AS is_table
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2)";

constexpr char kForeignKeys[] = R"(
  SELECT k.oid, cn.nspname AS child_schema, c.relname AS child, ca.attname AS child_column,
         pn.nspname AS parent_schema, p.relname AS parent, pa.attname AS parent_column
  FROM pg_constraint k
  CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY u(child_number, parent_number, place)
  JOIN pg_attribute ca ON ca.attrelid = conrelid AND ca.attnum = child_number
  JOIN pg_attribute pa ON pa.attrelid = confrelid AND pa.attnum = parent_number
  JOIN pg_class c ON c.oid = coalesce(pg_partition_root(conrelid), conrelid)
  JOIN pg_class p ON p.oid = coalesce(pg_partition_root(confrelid), confrelid)
  JOIN pg_namespace cn ON cn.oid = c.relnamespace JOIN pg_namespace pn ON pn.oid = p.relnamespace
  WHERE contype = 'f' AND conparentid = 0
  ORDER BY cn.nspname, c.relname, conkey, k.oid, place)";

constexpr int kVersionMin = 12;

// Names, triggers, policies and a read-only database mean what they do for any other client. But a
// commit must be on disk, as the job forgets a row once it is written.
constexpr char kSettings[] = R"(
  RESET search_path; RESET row_security; RESET default_transaction_read_only;
  SET lock_timeout = '{}s'; SET idle_in_transaction_session_timeout = '{}s';
  SELECT set_config('synchronous_commit', 'local', false)
  WHERE current_setting('synchronous_commit') = 'off')";

postgres::Connection open_connection(const Address& address, const StopSignal& stop) {
  try {
    return {{.host = address.host,
             .port = address.port,
             .database = address.database,
             .user = address.user,
             .password = address.password,
             .connect_timeout = address.connect_timeout,
             .tls = address.tls},
            stop};
  } catch (const postgres::ServerError& error) {
    // Its advice names the options of a CDC table.
    ErrorDetails details = error.details();
    details.fix = details.retry == Retry::Later
                      ? "Check the URL's host and port, and that the server is running."
                      : "Check the user, the password, and the URL's database and sslmode.";
    throw Error(std::move(details));
  }
}

std::optional<int> fraction_digits(const ColumnType& type) {
  if (type.scalar.kind == ValueKind::Integer) return 0;
  return type.scalar.kind > ValueKind::Date ? type.scalar.fraction_digits : type.scale;
}

Type natural_decimal(const ColumnType& type) {
  const int scale = std::max(type.scale.value_or(18), 0);
  const int precision = std::max(type.whole_digits.value_or(20), 0) + scale;
  return precision <= kDecimalPrecisionMax ? Type::decimal(precision, scale) : Type::real();
}

std::optional<Type> natural_type(const ColumnType& type, std::string_view name) {
  if (type.form == Form::Geometry || name.starts_with("tsvector")) return std::nullopt;
  if (type.form == Form::Array) {
    const std::optional<Type> element = natural_type(*type.element, name);
    return element ? std::optional(Type::array(*element)) : std::nullopt;
  }
  switch (type.scalar.kind) {
    case ValueKind::Text:
      return Type::string();
    case ValueKind::Boolean:
      return Type::boolean();
    case ValueKind::Integer:
      if (type.whole_digits == 5) return Type{TypeId::SmallInt};
      return type.whole_digits == 10 && !name.starts_with("oid") ? Type::integer() : Type::bigint();
    case ValueKind::Decimal:
      return natural_decimal(type);
    case ValueKind::Float:
      return Type{TypeId::Float};
    case ValueKind::Double:
      return Type::real();
    case ValueKind::Binary:
      return Type::bytes();
    case ValueKind::Date:
      return Type::date();
    case ValueKind::Time:
      return Type::time(std::min(type.scalar.fraction_digits, 3));
    case ValueKind::Timestamp:
      return Type::timestamp(type.scalar.fraction_digits);
    case ValueKind::Instant:
      return Type::timestamp_ltz(type.scalar.fraction_digits);
  }
  return std::nullopt;
}

class PostgresDatabase : public Database {
 public:
  PostgresDatabase(const Address& address, const StopSignal& stop)
      : connection_(open_connection(address, stop)) {
    connection_.require_version(kVersionMin);
    connection_.query(fmt::format(kSettings, kLockWaitMax.count(), kIdleInTransactionMax.count()));
    if (!address.search_path.empty())
      connection_.query("SELECT set_config('search_path', $1, false)", {address.search_path});
  }

  // Flink puts the name into its SQL unquoted. Failing that, it is taken to be exact.
  std::optional<TableName> find_table(const std::string& written) override {
    Names spellings = {written, quote_identifier(written)};
    if (const std::size_t dot = written.find('.'); dot != std::string::npos)
      spellings.push_back(quote_table({written.substr(0, dot), written.substr(dot + 1)}));
    for (const std::string& spelling : spellings) {
      try {
        for (const postgres::Record& record : connection_.query(kFindTable, {spelling}))
          return TableName{record.text("nspname"), record.text("relname")};
      } catch (const postgres::ServerError& error) {
        const std::string& state = error.sqlstate();
        if (state != "42601" && state != "42602" && state != "0A000") throw;  // Not a name.
      }
    }
    return std::nullopt;
  }

  Names table_names() override {
    Names names;
    for (const postgres::Record& record : connection_.query(kTableNames))
      names.push_back(record.text("name"));
    return names;
  }

  Table describe(const TableName& name) override {
    const postgres::Record identity = connection_.query_one(kIdentify, {name.schema, name.table});
    const postgres::Relation relation = postgres::read_relation(connection_, identity.oid("oid"));
    Table table{.name = name, .keys = relation.keys, .is_view = !identity.flag("is_table")};
    table.logs_changes = std::ranges::all_of(relation.heaps, [](const postgres::Heap& heap) {
      return heap.logged && (heap.full_identity || !heap.identity.empty());
    });
    for (const postgres::Column& column : relation.columns) {
      const bool ignores_case = column.type_name.ends_with("citext");
      table.columns.push_back(
          {.name = column.name,
           .type_name = column.generated ? "generated " + column.type_name : column.type_name,
           .type = column.type,
           .fraction_digits = fraction_digits(column.type),
           .exact_text = ignores_case ? quote_name(column.name) + "::text" : "",
           .natural_type =
               column.generated ? std::nullopt : natural_type(column.type, column.type_name),
           .readable = column.readable && relation.schema_usable});
    }
    return table;
  }

  std::vector<ForeignKey> foreign_keys() override {
    std::vector<ForeignKey> keys;
    postgres::Oid current = 0;
    for (const postgres::Record& record : connection_.query(kForeignKeys)) {
      if (std::exchange(current, record.oid("oid")) != record.oid("oid")) {
        keys.push_back({.child = {record.text("child_schema"), record.text("child")},
                        .parent = {record.text("parent_schema"), record.text("parent")}});
      }
      keys.back().columns.push_back(record.text("child_column"));
      keys.back().parent_columns.push_back(record.text("parent_column"));
    }
    return keys;
  }

  void execute(const std::string& sql) override { connection_.query(sql); }

  void start_query(const std::string& sql, std::size_t width) override {
    split_.resize(width);
    row_.resize(width);
    connection_.start_copy("COPY (" + sql + ") TO STDOUT");
  }

  std::span<const Cell> next_row(std::chrono::steady_clock::time_point deadline) override {
    const std::optional<std::span<char>> line = connection_.receive(deadline);
    if (!line) return {};
    postgres::split_copy_line(*line, split_);
    std::ranges::transform(split_, row_.begin(), [](const postgres::Cell& cell) {
      return cell.state == postgres::Cell::State::Null ? Cell() : Cell(cell.text);
    });
    return row_;
  }

  bool reading() const override { return connection_.copying(); }

  std::optional<std::string> blame_values(const Error& failure) const override {
    // Two rows for one key, bad data, a constraint, a view's check, an index's limit, RAISE.
    constexpr std::string_view kStates[] = {"21000", "22", "23", "44000", "54000", "P0001"};
    const auto* error = dynamic_cast<const postgres::ServerError*>(&failure);
    const auto matches = [&](auto state) { return error->sqlstate().starts_with(state); };
    if (error == nullptr || std::ranges::none_of(kStates, matches)) return std::nullopt;
    return failure.details().cause;
  }

  std::size_t statement_bytes_max() const override { return 256 << 20; }

  std::string quote_name(std::string_view name) const override { return quote_identifier(name); }

  // A quoted literal takes the column's type, be that a UUID, JSON or an enum.
  bool append_literal(std::string& out, std::string_view text, const Type& type,
                      const Column& column) const override {
    if (text.find('\0') != std::string_view::npos) return false;
    const ValueKind kind = column.type.scalar.kind;
    const bool exact = kind == ValueKind::Integer || kind == ValueKind::Decimal;
    if (type.is_binary()) {
      out.append("'\\x").append(text).append("'");
    } else if (column.type.form == Form::Money && column.type.scale != 2) {
      // The session takes the smallest unit for a hundredth.
      out +=
          fmt::format("({}::numeric * 1e{})::money", quote_literal(text), *column.type.scale - 2);
    } else if (type.is_number() && exact && column.type.form == Form::Plain &&
               is_plain_number(text)) {
      out += text;
    } else {
      out += quote_literal(text);
    }
    return true;
  }

  std::string selection(const Column& column, const Type& /*declared*/) const override {
    return quote_name(column.name);
  }

  std::string upsert_clause(const Names& columns, const Names& key) const override {
    Names assignments;
    for (const std::string& column : columns) {
      if (std::ranges::count(key, column) == 0)
        assignments.push_back(fmt::format("{0} = EXCLUDED.{0}", column));
    }
    return fmt::format(" ON CONFLICT ({}) DO {}{}", join(key, ", "),
                       assignments.empty() ? "NOTHING" : "UPDATE SET ", join(assignments, ", "));
  }

  bool has_unique_index(const TableName& table, const Names& key) override {
    Names quoted;
    for (const std::string& column : key) quoted.push_back(quote_name(column));
    try {
      execute(fmt::format("EXPLAIN INSERT INTO {} DEFAULT VALUES{}", quote_table(table),
                          upsert_clause(quoted, quoted)));
    } catch (const postgres::ServerError& error) {
      if (error.details().retry == Retry::Later) throw;
      return error.sqlstate() != "42P10";
    }
    return true;
  }

 private:
  postgres::Connection connection_;
  std::vector<postgres::Cell> split_;
  std::vector<Cell> row_;
};

}  // namespace

std::unique_ptr<Database> connect_to_postgres(const Address& address, const StopSignal& stop) {
  return std::make_unique<PostgresDatabase>(address, stop);
}

}  // namespace millrace::jdbc
