#include <gtest/gtest.h>

#include <limits>

#include "connectors/oracle/ddl.h"
#include "connectors/oracle/log_files.h"

namespace millrace::oracle {
namespace {

using enum LogFile::Place;

constexpr Scn kEndless = std::numeric_limits<Scn>::max();

// "1.2 1.3* to 350", with a star for an online log; or "gap 1 at 200".
std::string describe(const LogChoice& choice) {
  if (choice.gap) {
    return (choice.gap->deleted ? "deleted " : "gap ") + std::to_string(choice.gap->thread) +
           " at " + std::to_string(choice.gap->from);
  }
  std::string text;
  for (const LogFile& file : choice.files) {
    text += std::to_string(file.thread) + "." + std::to_string(file.sequence) +
            (file.place == Online ? "* " : " ");
  }
  return text + "to " + std::to_string(choice.end);
}

// Sequence n holds SCNs from 100 n.
LogFile log(std::uint64_t thread, std::uint64_t sequence, LogFile::Place place = Archived) {
  return {thread, sequence, sequence * 100, sequence * 100 + 100, place};
}

LogFile current(std::uint64_t thread, std::uint64_t sequence) {
  return {thread, sequence, sequence * 100, kEndless, Online};
}

TEST(OracleLogs, ChoosesAnUnbrokenRunForEachThread) {
  const RedoThread one{1, true, 1, 1000};
  const RedoThread two{2, true, 1, 1000};
  struct Case {
    std::vector<RedoThread> threads;
    std::vector<LogFile> files;
    MiningWindow window;
    const char* expected;
  };
  const Case cases[] = {
      {{one},
       {log(1, 1), log(1, 2, Online), log(1, 2), current(1, 3)},
       {250, 250, 350},
       "1.2 1.3* to 350"},
      {{one},
       {log(1, 2, Deleted), log(1, 2, Online), current(1, 3)},
       {250, 250, 350},
       "1.2* 1.3* to 350"},
      {{one}, {log(1, 1), current(1, 3)}, {150, 150, 350}, "gap 1 at 200"},
      {{one}, {log(1, 2), current(1, 3)}, {150, 320, 350}, "gap 1 at 150"},
      {{one}, {log(1, 1), log(1, 2)}, {150, 150, 350}, "gap 1 at 300"},
      {{one}, {log(1, 1), log(1, 2, Deleted), current(1, 3)}, {150, 150, 350}, "deleted 1 at 200"},
      {{one}, {log(1, 1, Deleted), current(1, 2)}, {200, 200, 350}, "1.2* to 350"},
      // Logs that are only read again for an open transaction do not count against the round.
      {{one},
       {log(1, 1), log(1, 2), log(1, 3), log(1, 4), log(1, 5), log(1, 6), current(1, 7)},
       {150, 299, 750},
       "1.1 1.2 1.3 1.4 1.5 1.6 to 699"},
      {{one, two}, {current(1, 1)}, {150, 150, 350}, "gap 2 at 150"},
      {{one, {2, true, 300, 1000}},
       {current(1, 1), current(2, 3)},
       {150, 150, 350},
       "1.1* 2.3* to 350"},
      {{one, {2, true, 400, 1000}}, {current(1, 1), current(2, 4)}, {150, 150, 350}, "1.1* to 350"},
      {{one, {2, false, 1, 120}}, {current(1, 1)}, {150, 150, 350}, "1.1* to 350"},
      {{one, {2, false, 1, 200}}, {current(1, 1), log(2, 1)}, {150, 150, 350}, "1.1* 2.1 to 350"},
      {{one, {2, false, 1, 250}}, {current(1, 1), log(2, 1)}, {150, 150, 350}, "gap 2 at 200"},
  };
  for (const auto& [threads, files, window, expected] : cases) {
    EXPECT_EQ(describe(choose_logs(threads, files, window)), expected);
  }
}

TEST(OracleLogs, StaysBelowTheSlowestOpenThread) {
  EXPECT_EQ(written_through({{1, true, 1, 500}, {2, true, 1, 400}, {3, false, 1, 10}}, 600), 399U);
  EXPECT_EQ(written_through({{1, true, 1, 500}}, 450), 450U);
}

TEST(OracleDdl, KnowsWhatEachStatementDoesToTheRows) {
  using enum DdlEffect;
  const OracleColumn columns[] = {{.name = "QTY", .selected = true},
                                  {.name = "NOTE"},
                                  {.name = "CODE", .data_type = "CHAR", .selected = true}};
  const std::pair<const char*, DdlEffect> cases[] = {
      {"/* nightly */ truncate\n table shop.orders reuse storage;", Truncates},
      {R"(drop table orders AS "BIN$abc==$0" ;)", Destroys},
      {R"(ALTER TABLE "SHOP"."ORDERS" RENAME TO "BIN$abc==$0" ;)", Destroys},
      {"rename orders to old_orders", Destroys},
      {"alter table orders truncate partition p1", Destroys},
      {"alter table orders drop subpartition p1", Destroys},
      {"alter table orders exchange partition p1 with table staging", Destroys},
      {"alter table orders move including rows where qty > 1", Destroys},
      {"alter table orders drop column qty", Destroys},
      {R"(alter table orders drop (note, "QTY"))", Destroys},
      {"alter table orders set unused (qty)", Destroys},
      {"alter table orders rename column qty to amount", Destroys},
      {"alter table orders modify (code char(9))", Destroys},
      {"alter table orders modify code not null", Reshapes},
      {"alter table orders drop column note", Reshapes},
      {R"(alter table orders drop column "qty")", Reshapes},
      {"alter table orders add (why varchar2(20) default 'drop column qty')", Reshapes},
      {"alter table orders add partition p2 values (2) -- drop partition p1", Reshapes},
      {"comment on table orders is 'truncate table'", None},
      {"drop index orders", None},
      {"", None},
  };
  for (const auto& [sql, effect] : cases) EXPECT_EQ(Ddl(sql).effect_on(columns), effect) << sql;

  const Ddl exchange("alter table history exchange partition orders_1 with table shop.orders");
  EXPECT_TRUE(exchange.exchanges_with("ORDERS"));
  EXPECT_FALSE(exchange.exchanges_with("ORDERS_1"));
}

}  // namespace
}  // namespace millrace::oracle
