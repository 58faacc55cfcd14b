#pragma once

#include <string>
#include <string_view>

#include "job/delivery/outbox_reader.h"
#include "state/store.h"

namespace millrace {

// Documents by id, stored like a generation of an outbox. They are in the order of their ids, so
// two can be compared in one pass.
class DocumentList {
 public:
  DocumentList(const Store& store, std::string prefix)
      : store_(store), prefix_(std::move(prefix)) {}

  // The list of what a sink has been sent. Only a sink that can be read back has one.
  static DocumentList delivered(Store& store, std::size_t sink);

  void record(WriteSet& writes, const Write& write) const;
  // Only for a list that record() wrote: a generation has many ids under one key.
  std::optional<std::string> find(std::string_view id) const;
  OutboxReader read() const { return {store_, prefix_, SinkKind::Documents, ""}; }

 private:
  const Store& store_;
  std::string prefix_;
};

}  // namespace millrace
