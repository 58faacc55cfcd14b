#pragma once

#include <absl/container/flat_hash_set.h>

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "job/delivery/id_table.h"
#include "plan/table_spec.h"

namespace millrace {

// The dead letters of one sink: writes that it refused, until a later write to the same id. A
// change log's rows stand for their ids. Rows that are only appended have none, and each one stays.
class Rejections {
 public:
  Rejections(Store& store, const std::string& name, const TableSpec& table, SinkKind kind);

  void add(WriteSet& writes, const Write& write, std::string_view reason);
  // Call it for every write that goes out.
  void supersede(WriteSet& writes, const Write& write);

  void drop_all(WriteSet& writes);

  // Any thread may ask.
  std::size_t count() const { return count_; }

  std::size_t added() const { return added_; }
  std::vector<std::string> ids() const;
  const IdTable& stored_writes() const { return letters_; }

  static void list(const Store& store, const std::string& name,
                   const std::function<void(std::string_view)>& visit);

 private:
  std::string identify(const Write& write) const;
  std::string unused_id();

  const IdTable letters_;
  const std::string origin_;
  const Schema schema_;
  const SinkKind kind_;
  std::size_t next_number_ = 0;
  absl::flat_hash_set<std::pair<std::uint64_t, std::uint64_t>> digests_;
  std::atomic<std::size_t> count_ = 0;
  std::size_t added_ = 0;
};

}  // namespace millrace
