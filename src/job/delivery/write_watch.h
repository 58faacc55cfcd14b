#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/hash.h"

namespace millrace {

// The ids that a sink has been sent since a verify began. Their documents were moving while it
// looked, so it must neither blame nor repair them.
class WriteWatch {
 public:
  // `owner` tells one verify from the next; an empty one ends the watch.
  void begin(std::string owner, std::size_t memory_bytes) {
    owner_ = std::move(owner);
    ids_max_ = memory_bytes / (2 * sizeof(std::uint64_t));
    written_ = {};
  }

  void observe(std::string_view id) {
    if (owner_.empty()) return;
    written_.insert(hash64(id));
    if (written_.size() > ids_max_) begin("", 0);
  }

  bool was_written(std::string_view owner, std::string_view id) const {
    if (owner == owner_) return written_.contains(hash64(id));
    throw Error({.cause = "The job has lost track of what it wrote during this verify: it "
                          "restarted, another verify "
                          "began, or more documents changed than its memory can list.",
                 .fix = "Run verify again."});
  }

 private:
  std::string owner_;
  std::size_t ids_max_ = 0;
  absl::flat_hash_set<std::uint64_t> written_;
};

}  // namespace millrace
