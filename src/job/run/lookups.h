#pragma once

#include <exception>
#include <functional>
#include <list>
#include <string>

#include "connectors/connector_context.h"
#include "connectors/source.h"
#include "engine/lookup_table.h"
#include "job/run/outage.h"

namespace millrace {

// Gives the engine the tables of its lookup joins. The engine waits for each answer, through any
// outage, so no row is lost or passed by, and nothing half-joined is committed. For its thread
// only.
class Lookups {
 public:
  // Once `stop` is requested, a wait that lasts throws Stopped. `meanwhile` is called during waits,
  // in the middle of a change.
  Lookups(const ConnectorContext& context, const StopSignal& stop, std::function<void()> meanwhile);

  LookupTableFactory factory();

  // Why a table of `source` is being waited for, or empty.
  std::string outage(const Source& source) const;

  // For callers of the engine that catch errors: after a failed lookup it cannot go on.
  void rethrow_failure() const;

 private:
  class PatientTable;

  struct Watched {
    Watched(const TableSpec& spec, const ConnectorContext& context)
        : table(spec.id), outage("lookup table " + spec.name, context.stop, context.once) {}

    std::size_t table;
    Outage outage;
  };

  StopSignal abandon_;
  const ConnectorContext context_;  // With `abandon_` as its signal.
  const StopSignal& stop_;
  const std::function<void()> meanwhile_;
  std::list<Watched> watched_;
  std::exception_ptr failure_;
};

}  // namespace millrace
