#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "connectors/connector_context.h"
#include "connectors/source.h"
#include "job/run/doorbell.h"
#include "job/run/outage.h"

namespace millrace {

// A source failed in the middle of a transaction that the job has partly applied. The job must go
// back to its last commit.
struct TransactionInterrupted {
  Error cause;
};

inline bool ends_source(const SourceBatch& batch, const ConnectorContext& context) {
  return batch.position && (batch.finished || (batch.caught_up && context.once));
}

// Throws if state laid out for `known` cannot serve the table as it is now.
void require_same_keys(const SourceTable& known, const SourceTable& now, const Plan& plan);

// Reads one source ahead of the engine, into a short queue, and reconnects it after outages.
class SourceThread {
 public:
  struct Setup {
    std::size_t number;  // Its place among the plan's sources.
    std::string name;
    ConnectorContext context;
    std::optional<Position> position;
    // The job's tables, or empty if it is new. A new job does not wait for an unreachable server,
    // since its address is more likely wrong.
    std::vector<SourceTable> known_tables;
    Doorbell& engine;
  };

  explicit SourceThread(Setup setup);
  // Requires that the context's stop was requested. Sends the last acknowledgement.
  ~SourceThread();

  // The source's tables, once it is open. Both throw whatever ended the thread, take() only when
  // the queue is empty.
  std::optional<std::vector<SourceTable>> tables();
  std::unique_ptr<SourceBatch> take();
  // Once it is open: whether it starts past the beginning of its tables.
  bool is_partial() const { return partial_; }

  // Hands a batch's memory back.
  void recycle(std::unique_ptr<SourceBatch> batch);

  void acknowledge(const Position& position);

  // Has the source opened anew after its present transaction. Returns a ticket: once take() has
  // given all that upstream held by then, caught_up_ticket() is at least that.
  std::uint64_t reopen(bool resnapshot);
  std::uint64_t caught_up_ticket() const { return caught_up_ticket_; }

  std::shared_future<SourceLag> measure_lag();
  std::string outage() const { return outage_.cause(); }

 private:
  struct Queued {
    std::unique_ptr<SourceBatch> batch;
    std::uint64_t ticket;
  };

  void run();
  void open();
  void read();
  bool should_reopen();
  void report_lag();
  bool has_room();
  std::unique_ptr<SourceBatch> empty_batch();
  void send_acknowledgement();

  Setup setup_;
  std::unique_ptr<Source> source_;
  Outage outage_{setup_.name, setup_.context.stop, setup_.context.once};
  std::uint64_t opened_ticket_ = 0;
  std::uint64_t caught_up_ticket_ = 0;  // The engine's.
  bool in_transaction_ = false;
  bool done_ = false;
  std::atomic<bool> partial_ = false;

  std::mutex mutex_;
  std::optional<std::vector<SourceTable>> tables_;
  std::uint64_t last_ticket_ = 0;
  bool resnapshot_wanted_ = false;
  std::optional<std::promise<SourceLag>> lag_request_;
  std::shared_future<SourceLag> lag_;
  std::deque<Queued> queue_;
  std::size_t queued_bytes_ = 0;
  std::vector<EventList> spare_;
  std::optional<Position> durable_ = setup_.position;
  std::optional<Position> to_acknowledge_;
  std::exception_ptr failure_;

  Doorbell doorbell_;
  std::thread thread_;
};

}  // namespace millrace
