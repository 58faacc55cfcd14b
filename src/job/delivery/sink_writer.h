#pragma once

#include <memory>
#include <span>
#include <string>

#include "connectors/sink.h"
#include "engine/operator.h"
#include "job/delivery/outbox.h"
#include "plan/properties.h"

namespace millrace {

struct SinkWriterSetup {
  OperatorContext context;
  const Plan& plan;
  const PlannedSink& planned;
  std::span<const TableFacts> facts;
  Sink& sink;
  Outbox& outbox;
  std::string job_id;
};

// The operator at the end of a query: enforces NOT NULL, gives rows their document ids, and puts
// them in the outbox.
std::unique_ptr<Operator> make_sink_writer(const SinkWriterSetup& setup);

// Whether, as committed, several live rows of a sink have one document id.
bool shares_ids(const Store& store, std::size_t sink);

// Whether the same rows, come in another order, would have given other documents than those that
// `store` holds.
bool ids_depend_on_order(const Store& store, const PlannedSink& sink,
                         std::span<const TableFacts> facts);

}  // namespace millrace
