#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/dataflow.h"
#include "job/delivery/delivery.h"
#include "job/delivery/outbox.h"
#include "job/stored/job_record.h"
#include "state/state.h"

namespace millrace {

// A sink with its outbox and delivery.
struct Outlet {
  Outlet(Store& store, Sink& target, const TableSpec& table, const Clocks& clocks)
      : sink(target), outbox(store, table.id), delivery(store, outbox, sink, table, clocks) {}

  Sink& sink;
  Outbox outbox;
  Delivery delivery;
};

using Outlets = std::vector<std::unique_ptr<Outlet>>;

// `sinks` is indexed like Plan::sinks.
Outlets make_outlets(Store& store, const Plan& plan, std::span<const std::unique_ptr<Sink>> sinks,
                     const Clocks& clocks = read_clocks);

std::vector<TableFacts> facts_of(const std::vector<SourceTable>& tables);

struct PipelineSetup {
  const Plan& plan;
  Store& store;
  const Outlets& outlets;
  std::vector<SourceTable> tables;                      // Indexed like Plan::sources.
  std::vector<std::vector<std::size_t>> source_tables;  // The table ids of each source.
  std::size_t memory_bytes = 0;
  Clock clock;
  std::launch writer = std::launch::async;
  LookupTableFactory lookups;
  bool is_throwaway = false;  // The store is deleted afterwards, with its dead letters.
};

// Applies the sources' batches, and commits state, outboxes and positions as one. It decides
// nothing about time or threads, so that tests can drive it from a seed.
class Pipeline {
 public:
  explicit Pipeline(const PipelineSetup& setup);

  // While a source is in a transaction, only its batches may come.
  void apply(std::size_t source, const SourceBatch& batch);
  std::optional<std::size_t> source_in_transaction() const { return in_transaction_; }

  // The rest is for between transactions.

  void replay(std::size_t table) { events_ += dataflow_.replay(table); }

  // Lets operators pass on what they held back. Returns whether there is anything to commit.
  bool settle();

  // Starts a commit. Once it is durable, sealed generations become ready for delivery, and
  // `on_durable` gets each source's new position, if it has one, on another thread.
  using Positions = std::vector<std::optional<Position>>;
  void commit(std::function<void(const Positions&)> on_durable);

  State& state() { return state_; }
  bool loading() const { return phase_ < JobRecord::Phase::Following; }
  // Whether what has been applied is a result that sinks may get.
  bool may_publish() const { return !loading() && awaited_scans_.empty(); }
  // The scanned tables are about to be read again. One's new rows must not be published against
  // another's old ones.
  void await_scans();
  // Whether every source has said so since the start.
  bool caught_up() const;
  bool drained() const;
  // Whether every sink is still delivering, so that a commit would give none anything new.
  bool awaits_sinks() const;
  // Whether an index has nothing to do, while enough for a worthwhile commit waits for it.
  bool starves_an_index() const;
  DeadLetters& dead_letters() { return dead_letters_; }

  const Dataflow& dataflow() const { return dataflow_; }
  std::int64_t late_rows() { return dataflow_.late_rows(); }

 private:
  void report_dead_letters();

  const PipelineSetup setup_;
  State state_;
  DeadLetters dead_letters_;
  const std::vector<TableFacts> facts_;
  const std::vector<std::unique_ptr<Operator>> writers_;
  Dataflow dataflow_;

  JobRecord::Phase phase_;
  Positions positions_;  // Those that are not committed yet.
  std::vector<bool> caught_up_;
  std::vector<std::size_t> awaited_scans_;  // Sources.
  std::optional<std::size_t> in_transaction_;
  std::int64_t events_ = 0;
};

}  // namespace millrace
