#include "job/run/lookups.h"

#include <future>

#include "connectors/jdbc/jdbc.h"

namespace millrace {
namespace {

constexpr std::chrono::milliseconds kWaitStep(50);
// A database that is well answers within this time, and the epoch can then still be committed.
constexpr std::chrono::seconds kStopGrace(2);

}  // namespace

class Lookups::PatientTable : public LookupTable {
 public:
  PatientTable(Lookups& owner, std::unique_ptr<LookupTable> table, Outage& outage)
      : owner_(owner), table_(std::move(table)), outage_(outage) {}

  std::vector<std::string> find(std::span<const Row> keys) override {
    auto answer = std::async(std::launch::async, [&] { return find_with_retries(keys); });
    try {
      const auto grace_end = std::chrono::steady_clock::now() + kStopGrace;
      while (answer.wait_for(kWaitStep) != std::future_status::ready) {
        if (owner_.stop_.requested() && std::chrono::steady_clock::now() > grace_end)
          throw Stopped();
        owner_.meanwhile_();
      }
      return answer.get();
    } catch (...) {
      owner_.failure_ = std::current_exception();
      owner_.abandon_.request();
      throw;
    }
  }

 private:
  std::vector<std::string> find_with_retries(std::span<const Row> keys) {
    while (true) {
      try {
        std::vector<std::string> found = table_->find(keys);
        outage_.end();
        return found;
      } catch (const Error& error) {
        outage_.wait_after(error);
      }
    }
  }

  Lookups& owner_;
  const std::unique_ptr<LookupTable> table_;
  Outage& outage_;
};

Lookups::Lookups(const ConnectorContext& context, const StopSignal& stop,
                 std::function<void()> meanwhile)
    : context_{.plan = context.plan,
               .stop = abandon_,
               .memory_bytes = context.memory_bytes,
               .once = context.once},
      stop_(stop),
      meanwhile_(std::move(meanwhile)) {}

LookupTableFactory Lookups::factory() {
  return [this](const TableSpec& table, const std::vector<std::size_t>& key_columns) {
    return std::make_unique<PatientTable>(*this, make_jdbc_lookup(table, key_columns, context_),
                                          watched_.emplace_back(table, context_).outage);
  };
}

std::string Lookups::outage(const Source& source) const {
  for (const Watched& watched : watched_) {
    const std::string cause = watched.outage.cause();
    if (cause.empty()) continue;
    for (const SourceTable& table : source.tables()) {
      if (table.id == watched.table) return cause;
    }
  }
  return {};
}

void Lookups::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace millrace
