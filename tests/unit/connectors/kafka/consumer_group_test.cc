// The brokers are librdkafka's mock, which can fail on cue. A coordinator that is down or has
// moved crashes the process if the group is reached through librdkafka's admin requests.
#include "connectors/kafka/consumer_group.h"

#include <gtest/gtest.h>

#include <future>

// From rdkafka_mock.h, which is not installed with every build of the library.
extern "C" {
struct MockCluster;
MockCluster* rd_kafka_mock_cluster_new(rd_kafka_t* host, int brokers);
void rd_kafka_mock_cluster_destroy(MockCluster* cluster);
const char* rd_kafka_mock_cluster_bootstraps(const MockCluster* cluster);
rd_kafka_resp_err_t rd_kafka_mock_topic_create(MockCluster* cluster, const char* name,
                                               int partitions, int replicas);
rd_kafka_resp_err_t rd_kafka_mock_broker_set_down(MockCluster* cluster, std::int32_t broker);
rd_kafka_resp_err_t rd_kafka_mock_broker_set_up(MockCluster* cluster, std::int32_t broker);
void rd_kafka_mock_push_request_errors(MockCluster* cluster, std::int16_t api, std::size_t count,
                                       ...);
}

namespace millrace {
namespace {

using namespace std::chrono_literals;

constexpr std::int16_t kOffsetFetch = 9;

class ConsumerGroupTest : public testing::Test {
 protected:
  ConsumerGroupTest() {
    rd_kafka_mock_topic_create(cluster_.get(), "orders", 1, 1);
    Options options;
    options.entries.push_back({.key = "properties.bootstrap.servers",
                               .value = rd_kafka_mock_cluster_bootstraps(cluster_.get())});
    OptionReader reader(options);
    group_.emplace(ClientProperties(reader), "readers", stop_);
  }

  std::optional<rd_kafka_resp_err_t> commit(std::int64_t offset) {
    group_->begin_commit({{partition_, offset}});
    return group_->end_commit(5s);
  }

  bool commit_with_retries(std::int64_t offset) {
    for (int tries = 0; tries < 6; ++tries) {
      if (commit(offset) == RD_KAFKA_RESP_ERR_NO_ERROR) return true;
    }
    return false;
  }

  std::int64_t committed() { return group_->offsets({partition_}).at(partition_).offset; }

  const PartitionName partition_{"orders", 0};
  const StopSignal stop_;
  const KafkaPtr<rd_kafka_t> host_{rd_kafka_new(RD_KAFKA_PRODUCER, nullptr, nullptr, 0)};
  const std::unique_ptr<MockCluster, decltype(&rd_kafka_mock_cluster_destroy)> cluster_{
      rd_kafka_mock_cluster_new(host_.get(), 1), rd_kafka_mock_cluster_destroy};
  std::optional<ConsumerGroup> group_;
};

TEST_F(ConsumerGroupTest, GoesOnAfterACommitWhileTheBrokerWasDown) {
  ASSERT_TRUE(commit_with_retries(1));
  rd_kafka_mock_broker_set_down(cluster_.get(), 1);
  group_->begin_commit({{partition_, 2}});
  // Depending on when the client sees the loss, the commit fails or waits for the broker.
  const bool ended = group_->end_commit(3s).has_value();
  rd_kafka_mock_broker_set_up(cluster_.get(), 1);
  ASSERT_TRUE(ended || group_->end_commit(20s).has_value());
  ASSERT_TRUE(commit_with_retries(3));
  EXPECT_EQ(committed(), 3);
}

TEST_F(ConsumerGroupTest, ClosesWhileACommitWaitsForTheBroker) {
  ASSERT_TRUE(commit_with_retries(1));
  rd_kafka_mock_broker_set_down(cluster_.get(), 1);
  group_->begin_commit({{partition_, 2}});
  group_->end_commit(200ms);
  const auto closed = std::async(std::launch::async, [this] { group_.reset(); });
  EXPECT_EQ(closed.wait_for(20s), std::future_status::ready);
  rd_kafka_mock_broker_set_up(cluster_.get(), 1);
}

TEST_F(ConsumerGroupTest, ReadsOffsetsWhileTheCoordinatorMoves) {
  ASSERT_TRUE(commit_with_retries(1));
  for (const auto code :
       {RD_KAFKA_RESP_ERR_NOT_COORDINATOR, RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE,
        RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS}) {
    rd_kafka_mock_push_request_errors(cluster_.get(), kOffsetFetch, 1, code);
    EXPECT_EQ(committed(), 1) << rd_kafka_err2name(code);
  }
}

}  // namespace
}  // namespace millrace
