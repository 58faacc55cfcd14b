#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include "base/text.h"
#include "connectors/mysql/binary_json.h"
#include "connectors/mysql/catalog.h"
#include "connectors/mysql/log_parser.h"
#include "connectors/mysql/logged_value.h"
#include "connectors/mysql/value_decoder.h"
#include "types/binary_text.h"

namespace millrace::mysql {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string bytes(std::string hex) {
  std::erase(hex, ' ');
  ByteBuffer out;
  EXPECT_TRUE(decode_hex(out, hex)) << hex;
  return std::string(out.view());
}

TEST(MysqlValues, PrintAsTheServerDoes) {
  using enum LoggedType;
  const struct {
    LoggedColumn column;
    const char* hex;
    const char* text;
  } cases[] = {
      {decimal_column(14, 4), "81 0DFB38D2 04D2", "1234567890.1234"},
      {decimal_column(14, 4), "7E F204C72D FB2D", "-1234567890.1234"},
      {decimal_column(2, 2), "85", "0.05"},
      {{Date, 3}, "61D20F", "2025-03-01"},
      {{Time, 4, false, 0, 2}, "7FFFFF CE", "-00:00:00.50"},
      {{Time, 3}, "B46EFB", "838:59:59"},
      {{Datetime, 5}, "8000000000", "0000-00-00 00:00:00"},
      {{Timestamp, 6, false, 0, 3}, "00015180 04CE", "1970-01-02 00:00:00.123"},
      {{OldTimestamp, 4}, "80510100", "1970-01-02 00:00:00"},
      {{OldTime, 3}, "FFFFFF", "-00:00:01"},
  };
  for (const auto& [column, hex, text] : cases) {
    ByteBuffer out;
    (column.type == Decimal ? print_decimal : print_temporal)(out, column, bytes(hex));
    EXPECT_EQ(out.view(), text);
  }
}

TEST(MysqlJson, PrintsAnObjectAndRefusesEveryPrefixOfIt) {
  const std::string json = bytes("00 0200 1700 1200 0100 1300 0100 05 FFFF 0C 1400 6162 02 780A");
  ByteBuffer out;
  print_binary_json(out, json);
  EXPECT_EQ(out.view(), R"({"a": -1, "b": "x\n"})");
  for (std::size_t size = 1; size < json.size(); ++size) {
    EXPECT_THROW(print_binary_json(out, json.substr(0, size)), Error) << size;
  }
}

TEST(MysqlJson, PrintsAWholeDoubleAsEachVersionDoes) {
  ByteBuffer out;
  for (const auto print : {print_binary_json, print_old_binary_json}) {
    print(out, bytes("0B 0000000000002440"));
    out.push_back(' ');
  }
  EXPECT_EQ(out.view(), "10.0 10 ");
}

TEST(MysqlJson, EscapesWhatAnOldServerLeavesRawInASnapshot) {
  ValueReader reader({"v", kOldJson});
  EXPECT_EQ(reader.from_snapshot("[\"\x1F\", \"base64:type15:eno=\neno=\", \"\\n\"]"),
            R"(["\u001f", "base64:type15:eno=\neno=", "\n"])");
  EXPECT_EQ(reader.from_log({}, bytes("0C 01 1F")), R"("\u001f")");
}

TEST(MysqlJson, RefusesAnArrayThatHoldsItself) {
  ByteBuffer out;
  EXPECT_THROW(print_binary_json(out, bytes("02 0100 0700 02 0000")), Error);
}

TEST(MysqlGtids, MergeAndSurviveBothForms) {
  const std::string uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
  GtidSet set = *GtidSet::parse(to_upper(uuid) + ":1-3:5:Tag:7,\n" + uuid + ":9");
  const std::string source = bytes("3e11fa4771ca11e19e33c80aa9429562");
  EXPECT_FALSE(set.contains({.source = source, .number = 4}));
  set.add({.source = source, .number = 4});
  EXPECT_TRUE(set.contains({.source = source, .number = 4}));
  EXPECT_EQ(GtidSet::decode(set.encode()).to_string(), uuid + ":1-5:9," + uuid + ":tag:7");
  EXPECT_EQ(GtidSet::parse("1-2-3, 0-1-42")->to_string(), "0-1-42,1-2-3");
  for (const std::string& bad : {uuid, uuid + ":5-1", uuid + ":1,0-1-2", std::string("0-1")}) {
    EXPECT_FALSE(GtidSet::parse(bad)) << bad;
  }
}

TEST(MysqlPositions, OrderFilesByNumber) {
  EXPECT_TRUE((FileOffset{"log.1000000", 4}.reaches({"log.999999", 900})));
  EXPECT_FALSE((FileOffset{"log.000001", 4}.reaches({"log.000001", 5})));
}

TEST(MysqlStatements, OnlyAPlainInsertCannotCascade) {
  EXPECT_TRUE(parse_statement("insert ignore into t values (1)", "db").only_inserts);
  for (const char* sql : {"INSERT t VALUES (1) ON Duplicate KEY UPDATE id = 2",
                          "REPLACE t VALUES (1)", "DELETE FROM t"})
    EXPECT_FALSE(parse_statement(sql, "db").only_inserts) << sql;
}

TEST(MysqlStatements, SayWhichTablesTheyChange) {
  using enum Statement::Kind;
  const struct {
    const char* sql;
    Statement::Kind kind;
    const char* last_table;
  } cases[] = {
      {"# why\ntruncate table `a``b`.t", Truncate, "a`b.t"},
      {"SET STATEMENT lock_wait_timeout=1 FOR TRUNCATE t", Truncate, "db.t"},
      {"/*!40000 ALTER TABLE t DISABLE KEYS */", EditColumns, "db.t"},
      {"ALTER TABLE t ADD c INT, DROP PRIMARY KEY", Change, "db.t"},
      {"ALTER TABLE t ALGORITHM=COPY, CONVERT TO CHARACTER SET gbk", Change, "db.t"},
      {"ALTER IGNORE TABLE t ADD UNIQUE (c)", Change, "db.t"},
      {"ALTER TABLE t TRUNCATE PARTITION p", Change, "db.t"},
      {"ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u", Create, "db.u"},
      {"ALTER TABLE t RENAME TO other.u", Create, "other.u"},
      {"rename /* gh-ost */ table t to _t_del, _t_gho to t", Create, "db.t"},
      {"CREATE TABLE IF NOT EXISTS t (c INT)", CreateIfMissing, "db.t"},
      {"DROP TABLE IF EXISTS u, t /* generated by server */", Change, "db.t"},
      {"DROP SCHEMA shop", DropDatabase, "shop."},
      {"REPLACE INTO sums SELECT COUNT(*) FROM t", Write, "db.sums"},
      {"DROP /*!40005 TEMPORARY */ TABLE t", Other, ""},
      {"CREATE INDEX i ON t (c)", Other, ""},
  };
  for (const auto& [sql, kind, last_table] : cases) {
    const Statement statement = parse_statement(sql, "db");
    EXPECT_EQ(statement.kind, kind) << sql;
    EXPECT_EQ(statement.tables.empty() ? "" : statement.tables.back().to_string(), last_table)
        << sql;
  }
}

TEST(MysqlStatements, EditOnlyColumnsThatAreNotInUse) {
  const std::pair<const char*, const char*> cases[] = {
      {"ADD x ENUM('p,q', 'FIRST') COMMENT 'after b', ADD y INT FIRST", "y id a b x"},
      {"MODIFY COLUMN b INT AFTER id", "id b a"},
      {"CHANGE A `x` INT, DROP b", "id x"},
      {"RENAME COLUMN a TO x, DROP COLUMN IF EXISTS y", "id x b"},
      {"ADD COLUMN IF NOT EXISTS a INT FIRST", "id a b"},
      {"CHANGE a b INT, CHANGE b a INT", "unknown"},
      {"MODIFY ID BIGINT", "unknown"},
      {"DROP missing", "unknown"},
  };
  const std::string in_use[] = {"id"};
  for (const auto& [clauses, expected] : cases) {
    const Statement statement = parse_statement(std::string("ALTER TABLE t ") + clauses, "db");
    const auto columns = edit_columns({"id", "a", "b"}, statement.edits, in_use);
    EXPECT_EQ(columns ? join(*columns, " ") : "unknown", expected) << clauses;
  }
}

TEST(MysqlCatalog, ReadsTheActionsOfForeignKeys) {
  const std::vector<ForeignKey> keys = parse_foreign_keys(
      "CREATE TABLE `t` (`a` int COMMENT 'CONSTRAINT x FOREIGN KEY', CONSTRAINT `c` CHECK (`a`), "
      "CONSTRAINT `k` FOREIGN KEY (`a`, `b`) REFERENCES `o`.`p` (`x`, `y`) ON DELETE SET NULL "
      "ON UPDATE NO ACTION)",
      "db");
  ASSERT_EQ(keys.size(), 1U);
  EXPECT_EQ(keys[0].parent.to_string(), "o.p");
  EXPECT_THAT(keys[0].parent_columns, ElementsAre("x", "y"));
  EXPECT_EQ(keys[0].on_delete, ForeignKey::Action::Overwrite);
  EXPECT_EQ(keys[0].on_update, ForeignKey::Action::None);
}

// Feeds events to a parser, and notes what it reports.
class MysqlLog : public testing::Test, LogListener {
 protected:
  // db.t (INT, VARCHAR(300)), and the rows (1, 'a') and (2, NULL).
  const std::string kMap = bytes("070000000000 0000 02 646200 01 7400 02 030F 02 2C01 02");
  const std::string kRows = bytes("070000000000 0000 0200 02 03 00 01000000 0100 61 02 02000000");

  std::string event(std::uint8_t type, const std::string& body) {
    const auto size = static_cast<std::uint32_t>(19 + body.size() + 4);
    ByteBuffer out;
    out.append_raw<std::uint32_t>(1);
    out.append_raw(type);
    for (const std::uint32_t field : {9U, size, end_ += size}) out.append_raw(field);
    out.append_raw<std::uint16_t>(0);
    out.append(body);
    out.append_raw<std::uint32_t>(
        crc32_z(0, reinterpret_cast<const Bytef*>(out.data()), out.size()));
    return std::string(out.view());
  }
  void feed(std::uint8_t type, const std::string& body) { parser_.parse(event(type, body)); }
  void query(const std::string& sql) { feed(2, std::string(14, '\0') + sql); }
  void begin_with_rows(const std::string& first_statement) {
    query(first_statement);
    feed(19, kMap);
    feed(30, kRows);
  }

  LogState state_;
  LogParser parser_{state_, *this, /*has_checksums=*/true};
  std::vector<std::string> seen_;
  std::uint32_t end_ = 0;

 private:
  void describe(std::string_view map) override { columns_ = parse_columns(map); }
  bool follows(std::uint64_t id) const override { return id == 7; }
  void on_rows(const RowsEvent& rows) override {
    std::vector<Cell> cells(columns_.size());
    for (ByteReader in(rows.images); !in.done();) {
      split_image(in, columns_, rows.first_columns, cells);
      seen_.emplace_back(cells[1].value_or("NULL"));
    }
  }
  void on_statement(const Statement&) override { seen_.emplace_back("statement"); }
  void on_partial_rollback() override { seen_.emplace_back("rollback"); }
  void on_gap(const std::string&) override { seen_.emplace_back("gap"); }

  std::vector<LoggedColumn> columns_;
};

TEST_F(MysqlLog, MovesItsGtidsOnlyAtCommit) {
  feed(162, bytes("2A00000000000000 01000000 00 000000000000"));
  feed(19, kMap);
  feed(30, kRows);
  EXPECT_TRUE(parser_.in_transaction());
  EXPECT_EQ(state_.position.gtids.to_string(), "");
  feed(16, std::string(8, '\0'));
  EXPECT_FALSE(parser_.in_transaction());
  EXPECT_EQ(state_.position.gtids.to_string(), "1-9-42");
  EXPECT_EQ(state_.position.place.offset, end_);
  EXPECT_THAT(seen_, ElementsAre("a", "NULL"));
}

TEST_F(MysqlLog, HoldsXaRowsUntilTheirOutcome) {
  for (const std::string xid : {"X'01',X'',1", "X'02',X'',1"}) {
    begin_with_rows("XA START " + xid);
    query("XA END " + xid);
    feed(38, std::string(13, '\0'));
  }
  query("XA ROLLBACK X'01',X'',1");
  EXPECT_THAT(seen_, ElementsAre());
  query("XA COMMIT X'02',X'',1");
  query("XA COMMIT X'03',X'',1");
  EXPECT_THAT(seen_, ElementsAre("a", "NULL", "gap"));
  EXPECT_TRUE(state_.prepared.empty());
}

TEST_F(MysqlLog, ReportsRowsThatWereRolledBack) {
  begin_with_rows("BEGIN");
  query("ROLLBACK TO `s`");
  EXPECT_TRUE(parser_.in_transaction());
  EXPECT_EQ(seen_.back(), "rollback");
}

TEST_F(MysqlLog, TakesAChangeInFragmentsForAGap) {
  begin_with_rows("BEGIN");
  feed(172, std::string(20, '\0'));
  EXPECT_EQ(seen_.back(), "gap");
}

TEST_F(MysqlLog, RefusesDamagedAndUnknownEvents) {
  EXPECT_THAT([&] { feed(30, kRows); }, ThrowsMessage<Error>(HasSubstr("middle of a transaction")));
  begin_with_rows("BEGIN");
  std::string damaged = event(30, kRows);
  damaged[30] ^= 1;
  EXPECT_THAT([&] { parser_.parse(damaged); }, ThrowsMessage<Error>(HasSubstr("checksum")));
  EXPECT_THAT([&] { feed(99, ""); }, ThrowsMessage<Error>(HasSubstr("unknown type 99")));
  EXPECT_THROW(feed(30, kRows.substr(0, kRows.size() - 1)), Error);
}

}  // namespace
}  // namespace millrace::mysql
