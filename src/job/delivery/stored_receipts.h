#pragma once

#include <deque>
#include <string>

#include "base/error.h"
#include "connectors/sink.h"
#include "job/delivery/document_list.h"

namespace millrace {

// The receipts during one generation. New ones come in any order, and are held until their writes
// are confirmed, so that they are recorded in the order of their ids.
class StoredReceipts final : public Receipts {
 public:
  StoredReceipts(const DocumentList& list, bool fills, std::size_t expected_size)
      : earlier_(list), recorder_(list, fills) {
    earlier_.expect(expected_size);
  }

  std::string_view find(std::string_view id) override { return earlier_.find(id).value_or(""); }

  void keep(std::size_t position, std::string_view id, std::string_view receipt) override {
    MILLRACE_ASSERT(position >= confirmed_);
    const std::size_t at = position - confirmed_;
    if (at >= held_.size()) held_.resize(at + 1);
    held_[at].id = id;
    held_[at].receipt = receipt;
  }

  void confirm(WriteSet& writes, std::size_t count) {
    for (; confirmed_ < count && !held_.empty(); ++confirmed_, held_.pop_front()) {
      const auto& [id, receipt] = held_.front();
      if (!id.empty()) recorder_.record(writes, {id, receipt, receipt.empty()});
    }
    confirmed_ = count;
    recorder_.flush(writes);
  }

 private:
  struct Held {
    std::string id;  // Empty if this write leaves its receipt as it is.
    std::string receipt;
  };

  DocumentList::Finder earlier_;
  DocumentList::Recorder recorder_;
  std::deque<Held> held_;  // By position, from the first unconfirmed write on.
  std::size_t confirmed_ = 0;
};

}  // namespace millrace
