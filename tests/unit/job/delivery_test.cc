#include <gmock/gmock.h>

#include "simulation.h"

namespace millrace {
namespace {

using std::chrono::seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class DeliveryTest : public testing::Test {
 protected:
  void change(const RowText& row, std::int64_t weight = 1) {
    job_.append({{"t", row, weight}});
    job_.catch_up();
  }

  void wait(seconds duration) {
    job_.advance_clock(duration);
    job_.catch_up();
  }

  Simulation job_{R"(
      CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, name STRING) WITH ('connector' = 'test');
      CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED, name STRING) WITH ('connector' = 'test');
      INSERT INTO o SELECT * FROM t)"};
};

TEST_F(DeliveryTest, LateRequestIsOverwrittenEvenAfterRestart) {
  job_.lose_next_request();
  change("1, 'old'");
  change("1, 'new'");
  wait(seconds(40));
  job_.crash();
  job_.land_lost_writes();
  ASSERT_EQ(job_.result(), (Rows{{"1, 'old'", 1}}));
  wait(seconds(90));
  EXPECT_EQ(job_.result(), (Rows{{"1, 'new'", 1}}));
}

TEST_F(DeliveryTest, LateRequestDoesNotResurrectDeletedDocument) {
  job_.lose_next_request();
  change("1, 'old'");
  change("1, 'old'", -1);
  job_.land_lost_writes();
  wait(seconds(6));
  EXPECT_THAT(job_.result(), IsEmpty());
}

TEST_F(DeliveryTest, QuarantineRepeatsOnlyRewrittenIdsAndThenEnds) {
  job_.lose_next_request();
  change("1, 'old'");
  job_.take_writes();
  wait(seconds(200));
  EXPECT_THAT(job_.take_writes(), IsEmpty());
  change("1, 'new'");
  wait(seconds(200));
  EXPECT_THAT(job_.take_writes(), ElementsAre("put 1, 'new'"));
}

TEST_F(DeliveryTest, RefusedDocumentIsKeptUntilItsRowChanges) {
  job_.refuse("bad");
  job_.append({{"t", "1, 'bad'"}, {"t", "2, 'good'"}});
  job_.catch_up();
  job_.crash();
  EXPECT_EQ(job_.result(), (Rows{{"2, 'good'", 1}}));
  EXPECT_THAT(
      job_.dead_letters(),
      ElementsAre(HasSubstr(R"(document 1","reason":"Refused.","content":{"id":1,"name":"bad"})")));
  change("1, 'mended'");
  EXPECT_THAT(job_.dead_letters(), IsEmpty());
}

TEST_F(DeliveryTest, FirstLoadInWhichNearlyAllFailsPublishesNothing) {
  Transaction load = {{"t", "0, 'good'"}};
  for (int id = 1; id <= 200; ++id) load.push_back({"t", std::to_string(id) + ", FAULT"});
  job_.append(load);
  EXPECT_THAT([&] { job_.catch_up(); }, testing::ThrowsMessage<Error>(HasSubstr("nearly all")));
  EXPECT_THAT(job_.take_writes(), IsEmpty());
}

TEST(Overwrites, LastRowWinsAcrossSpillsAndCrashes) {
  Simulation job(R"(
      CREATE TABLE t (id INT, n INT) WITH ('connector' = 'test', 'append-only' = '');
      CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED, n INT) WITH ('connector' = 'test');
      INSERT INTO o SELECT * FROM t)",
                 100'000);
  std::mt19937 random(1);
  std::map<std::size_t, RowText> last;
  for (int round = 0; round < 60; ++round) {
    Transaction rows;
    for (int count = round % 10 == 0 ? 3000 : 20; count > 0; --count) {
      const std::size_t id = random() % 200;
      rows.push_back({"t", last[id] = std::to_string(id) + ", " + std::to_string(random() % 3)});
    }
    job.append(rows);
    for (int step = 0; step < 4; ++step) job.random_step(random);
    if (round % 15 != 14) continue;
    job.catch_up();
    Rows expected;
    for (const auto& [id, row] : last) expected[row] = 1;
    ASSERT_EQ(job.result(), expected);
  }
}

TEST(FanOut, OneChangeReachesMoreRowsThanFitInMemory) {
  constexpr int kOrders = 5000;
  Simulation job(R"(
      CREATE TABLE p (id INT PRIMARY KEY NOT ENFORCED, name STRING) WITH ('connector' = 'test');
      CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, p INT) WITH ('connector' = 'test');
      CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED, name STRING) WITH ('connector' = 'test');
      INSERT INTO o SELECT t.id, name FROM t LEFT JOIN p ON t.p = p.id)",
                 256 << 10);
  Transaction load;
  Rows expected;
  for (int id = 0; id < kOrders; ++id) {
    load.push_back({"t", std::to_string(id) + ", 7"});
    expected[std::to_string(id) + ", 'lamp'"] = 1;
  }
  load.push_back({"p", "7, 'kettle'"});
  job.append(load);
  job.catch_up();
  EXPECT_EQ(job.take_writes().size(), kOrders);
  job.append({{"p", "7, 'lamp'"}});
  job.catch_up();
  EXPECT_EQ(job.take_writes().size(), kOrders);
  EXPECT_EQ(job.result(), expected);
}

}  // namespace
}  // namespace millrace
