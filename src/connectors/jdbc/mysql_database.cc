#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "connectors/jdbc/database.h"
#include "connectors/mysql/column_type.h"
#include "connectors/mysql/connection.h"
#include "types/decimal.h"

namespace millrace::jdbc {
namespace {

using mysql::quote_text;

constexpr char kColumns[] = R"(
  SELECT column_name, data_type, column_type, numeric_precision, numeric_scale, datetime_precision,
         privileges, extra
  FROM information_schema.columns WHERE {} ORDER BY ordinal_position)";

constexpr char kUniqueColumns[] = R"(
  SELECT index_name, column_name, nullable = 'YES' OR sub_part IS NOT NULL OR column_name IS NULL
  FROM information_schema.statistics WHERE {} AND non_unique = 0
  ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index)";

constexpr char kForeignKeys[] = R"(
  SELECT ordinal_position, table_schema, table_name, column_name, referenced_table_schema,
         referenced_table_name, referenced_column_name
  FROM information_schema.key_column_usage
  WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL
  ORDER BY table_name, constraint_name, ordinal_position)";

constexpr unsigned kTwoRowsForOneValue = 1242;

std::string is_table(const TableName& name) {
  return fmt::format("table_schema = {} AND table_name = {}", quote_text(name.schema),
                     quote_text(name.table));
}

mysql::ServerOptions server_options(const Address& address) {
  const auto tls = [&](const char* name) {
    return address.tls.contains(name) ? address.tls.at(name) : "";
  };
  const std::string mode = tls("sslmode");
  return {.host = address.host,
          .port = address.port,
          .user = address.user,
          .password = address.password,
          .database = address.database,
          .tls = mode == "require"
                     ? mysql::TlsMode::Required
                     : mysql::parse_tls_mode(mode).value_or(mysql::TlsMode::Preferred),
          .tls_ca = tls("sslrootcert"),
          .tls_certificate = tls("sslcert"),
          .tls_key = tls("sslkey"),
          .connect_timeout = address.connect_timeout};
}

Type natural_integer(std::size_t size, bool is_unsigned) {
  const std::size_t needed = size + is_unsigned;
  if (needed <= 2) return {needed == 1 ? TypeId::TinyInt : TypeId::SmallInt};
  return needed <= 4 ? Type::integer() : needed <= 8 ? Type::bigint() : Type::decimal(20, 0);
}

// Binary values come as they are, which is how text is read as bytes too.
std::pair<ValueKind, std::optional<Type>> classify(const mysql::Record& column) {
  using Form = mysql::ColumnType::Form;
  // The server converts and decompresses text, so only the bare type matters.
  const mysql::ColumnType type({.type_name = column.text(1), .charset = "utf8mb4"});
  const std::string type_name = column.text(2);
  const int precision = static_cast<int>(column.integer(3));
  const int digits = static_cast<int>(column.integer(5));
  if (type_name == "bit(1)") return {ValueKind::Integer, Type::boolean()};
  switch (type.form) {
    case Form::Integer:
      return {ValueKind::Integer,
              natural_integer(type.size, type_name.find("unsigned") != std::string::npos)};
    case Form::Year:
      return {ValueKind::Integer, Type::integer()};
    case Form::Decimal:
      return {ValueKind::Decimal,
              precision > kDecimalPrecisionMax
                  ? Type::string()
                  : Type::decimal(precision, static_cast<int>(column.integer(4)))};
    case Form::Float:
      return {ValueKind::Float, Type{TypeId::Float}};
    case Form::Double:
      return {ValueKind::Double, Type::real()};
    case Form::Date:
      return {ValueKind::Date, Type::date()};
    case Form::Time:
      return {ValueKind::Time, Type::time(std::min(digits, 3))};
    case Form::Datetime:
      return {ValueKind::Timestamp, Type::timestamp(digits)};
    case Form::Timestamp:
      return {ValueKind::Instant, Type::timestamp_ltz(digits)};
    case Form::Binary:
    case Form::Bit:
      return {ValueKind::Text, Type::bytes()};
    case Form::Geometry:
    case Form::Unsupported:
      return {ValueKind::Text, std::nullopt};
    default:
      return {ValueKind::Text, Type::string()};
  }
}

std::optional<int> fraction_digits(ValueKind kind, const mysql::Record& column) {
  if (kind == ValueKind::Integer || kind == ValueKind::Decimal)
    return static_cast<int>(column.integer(4));
  if (kind > ValueKind::Date) return static_cast<int>(column.integer(5));
  return std::nullopt;
}

class MysqlDatabase : public Database {
 public:
  MysqlDatabase(const Address& address, const StopSignal& stop)
      : connection_(server_options(address), stop),
        zero_dates_as_null_(address.zero_dates_as_null) {
    // Or a key of 0 would become the next number, and be written again with each change.
    connection_.execute("SET sql_mode = CONCAT(@@sql_mode, ',NO_AUTO_VALUE_ON_ZERO')");
    connection_.execute(fmt::format("SET lock_wait_timeout = {0}, innodb_lock_wait_timeout = {0}",
                                    kLockWaitMax.count()));
    const mysql::Record limits =
        connection_.query_one("SELECT @@max_allowed_packet, @@wait_timeout");
    packet_bytes_ = limits.integer(0);
    idle_seconds_max_ = limits.integer(1);
  }

  std::optional<TableName> find_table(const std::string& written) override {
    std::vector<TableName> candidates = {{connection_.server().database, written}};
    if (const std::size_t dot = written.find('.'); dot != std::string::npos)
      candidates.push_back({written.substr(0, dot), written.substr(dot + 1)});
    for (const TableName& name : candidates) {
      for (const mysql::Record& found : connection_.query(
               "SELECT table_schema, table_name FROM information_schema.tables WHERE " +
               is_table(name))) {
        return TableName{found.text(0), found.text(1)};
      }
    }
    return std::nullopt;
  }

  Names table_names() override {
    Names names;
    for (const mysql::Record& record : connection_.query(
             "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()")) {
      names.push_back(record.text(0));
    }
    return names;
  }

  Table describe(const TableName& name) override {
    Table table{.name = name, .keys = unique_keys(name, /*only_strict=*/true)};
    table.is_view = !connection_
                         .query(
                             "SELECT 1 FROM information_schema.tables WHERE table_type = 'VIEW' "
                             "AND " +
                             is_table(name))
                         .empty();
    for (const mysql::Record& record : connection_.query(fmt::format(kColumns, is_table(name)))) {
      const auto [kind, natural] = classify(record);
      const std::string exact =
          fmt::format("CONVERT({} USING utf8mb4) COLLATE utf8mb4_bin", quote_name(record.text(0)));
      table.columns.push_back({.name = record.text(0),
                               .type_name = record.text(2),
                               .type = {postgres::ColumnType::Form::Plain, {kind}},
                               .fraction_digits = fraction_digits(kind, record),
                               .exact_text = record.text(1).ends_with("char") ? exact : "",
                               .natural_type = natural,
                               .readable = record.text(6).find("select") != std::string::npos});
    }
    return table;
  }

  std::vector<ForeignKey> foreign_keys() override {
    std::vector<ForeignKey> keys;
    for (const mysql::Record& record : connection_.query(kForeignKeys)) {
      if (record.integer(0) == 1 || keys.empty()) {
        keys.push_back({.child = {record.text(1), record.text(2)},
                        .parent = {record.text(4), record.text(5)}});
      }
      keys.back().columns.push_back(record.text(3));
      keys.back().parent_columns.push_back(record.text(6));
    }
    return keys;
  }

  void execute(const std::string& sql) override { connection_.execute(sql); }

  // MySQL has one timeout for all idleness, and between transactions the session must last.
  void begin() override {
    execute(fmt::format("SET wait_timeout = {}", kIdleInTransactionMax.count()));
    Database::begin();
  }

  void end(bool commit) override {
    Database::end(commit);
    execute(fmt::format("SET wait_timeout = {}", idle_seconds_max_));
  }

  void start_query(const std::string& sql, std::size_t /*width*/) override {
    connection_.start_query(sql);
    reading_ = true;
  }

  std::span<const Cell> next_row(std::chrono::steady_clock::time_point /*deadline*/) override {
    const std::span<const Cell> row = connection_.next_row();
    reading_ = !row.empty();
    return row;
  }

  bool reading() const override { return reading_; }

  std::optional<std::string> blame_values(const Error& failure) const override {
    constexpr unsigned kCodes[] = {
        1048, 1062, 1586, 1216, 1217, 1451, 1452, 3819, 4025, 1369,  // Constraints.
        1264, 1265, 1292, 1300, 1366, 1367, 1406, 1416, 1525, 1690,  // Values that do not fit.
        1267, 1270, 1271, 3854, 3988,                                // Character sets.
        3140, 3141, 3157, 1118, 1526, 1644};  // JSON, a row's size, no partition, SIGNAL.
    const auto* error = dynamic_cast<const mysql::ServerError*>(&failure);
    if (error == nullptr) return std::nullopt;
    if (error->code() == kTwoRowsForOneValue)
      return "A row with another key has the same values in a unique index of the table.";
    if (std::ranges::count(kCodes, error->code()) == 0) return std::nullopt;
    return failure.details().cause;
  }

  std::size_t statement_bytes_max() const override { return packet_bytes_ - 64; }

  std::string quote_name(std::string_view name) const override { return mysql::quote_name(name); }

  // Numbers are quoted for a column of text, which would otherwise be compared as numbers.
  bool append_literal(std::string& out, std::string_view text, const Type& type,
                      const Column& column) const override {
    const bool is_number = type.is_number() || type.id == TypeId::Boolean;
    if (type.is_nested() || (is_number && !is_plain_number(text))) return false;
    if (type.is_binary()) {
      out.append("X'").append(text).append("'");
    } else if (is_number && (column.type.scalar.kind != ValueKind::Text || is_bits(column))) {
      out += text;
    } else {
      out += quote_text(text);
    }
    return true;
  }

  std::string selection(const Column& column, const Type& declared) const override {
    const std::string name = quote_name(column.name);
    const ValueKind kind = column.type.scalar.kind;
    if (declared.id == TypeId::Boolean && kind == ValueKind::Integer) return name + " <> 0";
    // A FLOAT by itself prints with six digits.
    if (kind == ValueKind::Float) return name + " + 0e0";
    if (is_bits(column)) return declared.is_binary() ? "CONCAT(" + name + ")" : name + " + 0";
    if (zero_dates_as_null_ && kind >= ValueKind::Date && kind != ValueKind::Time)
      return fmt::format("IF({0} + 0 = 0, NULL, {0})", name);
    return name;
  }

  // The server updates the row that clashes in any unique index. If that is not the row with this
  // key, the first assignment fails, where it would otherwise overwrite a stranger.
  std::string upsert_clause(const Names& columns, const Names& key) const override {
    Names same_key;
    for (const std::string& column : key)
      same_key.push_back(fmt::format("{0} = VALUES({0})", column));
    Names assignments = {fmt::format(
        "{0} = IF({1}, VALUES({0}), (SELECT NULL FROM (SELECT 1 AS n UNION SELECT 2) AS two_rows "
        "WHERE RAND() < 2))",
        key.front(), join(same_key, " AND "))};
    for (const std::string& column : columns) {
      if (column != key.front()) assignments.push_back(fmt::format("{0} = VALUES({0})", column));
    }
    return " ON DUPLICATE KEY UPDATE " + join(assignments, ", ");
  }

  bool has_unique_index(const TableName& table, const Names& key) override {
    return std::ranges::any_of(unique_keys(table, /*only_strict=*/false), [&](const Names& unique) {
      return std::ranges::is_permutation(unique, key);
    });
  }

 private:
  static bool is_bits(const Column& column) { return column.type_name.starts_with("bit("); }

  // A strict one has whole columns that are NOT NULL.
  std::vector<Names> unique_keys(const TableName& table, bool only_strict) {
    std::vector<Names> keys;
    std::optional<std::string> current;
    for (const mysql::Record& record :
         connection_.query(fmt::format(kUniqueColumns, is_table(table)))) {
      if (std::exchange(current, record.text(0)) != record.text(0)) keys.emplace_back();
      keys.back().push_back(only_strict && record.integer(2) != 0 ? "" : record.text(1));
    }
    std::erase_if(keys, [](const Names& key) { return std::ranges::count(key, "") > 0; });
    return keys;
  }

  mysql::Connection connection_;
  const bool zero_dates_as_null_;
  std::size_t packet_bytes_ = 0;
  std::int64_t idle_seconds_max_ = 0;
  bool reading_ = false;
};

}  // namespace

std::unique_ptr<Database> connect_to_mysql(const Address& address, const StopSignal& stop) {
  return std::make_unique<MysqlDatabase>(address, stop);
}

}  // namespace millrace::jdbc
