#pragma once

#include <chrono>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>

#include "connectors/connector_context.h"
#include "connectors/sink.h"
#include "state/store.h"

namespace millrace {

// The Kafka table that the settings 'millrace.dead-letters.*' describe, if there are any.
std::optional<TableSpec> letter_topic(const Plan& plan);

// Sends a copy of each committed dead letter to that topic, at least once. It works in the
// background, so a topic that is down holds nothing up.
class LetterCopier {
 public:
  LetterCopier(TableSpec topic, const ConnectorContext& context, Store& store);

  // `arisen` grows whenever a letter arises.
  void notice(std::uint64_t arisen);
  // Makes one last attempt, and waits for it.
  void finish();

 private:
  bool try_to_copy();
  void copy();

  const TableSpec topic_;
  const ConnectorContext& context_;
  Store& store_;
  std::optional<std::uint64_t> copied_up_to_;
  std::uint64_t copying_up_to_ = 0;
  std::chrono::steady_clock::time_point next_attempt_;
  std::future<bool> attempt_;  // Last, because its destructor waits.
};

}  // namespace millrace
