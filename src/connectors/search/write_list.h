#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "base/byte_buffer.h"
#include "connectors/search/replies.h"
#include "connectors/sink.h"

namespace millrace::search {

// Copies of a shipment's writes, in the shipment's order, kept until their outcome is known.
class WriteList {
 public:
  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }

  Write write(std::size_t index) const {
    const Entry& entry = entries_[index];
    return {bytes_.view(entry.offset, entry.id_size),
            bytes_.view(entry.offset + entry.id_size, entry.row_size), entry.removal};
  }
  // Its place in the shipment.
  std::size_t position(std::size_t index) const { return entries_[index].position; }

  // See Assumptions.
  const std::optional<Stamp>& assumed(std::size_t index) const { return entries_[index].assumed; }

  void add(const Write& added, std::size_t place, const std::optional<Stamp>& assumption = {}) {
    entries_.push_back(
        {place, bytes_.size(), added.id.size(), added.row.size(), added.removal, assumption});
    bytes_.append(added.id);
    bytes_.append(added.row);
  }
  void add_from(const WriteList& other, std::size_t index) {
    add(other.write(index), other.position(index), other.assumed(index));
  }

  // Keeps the memory.
  void clear() {
    bytes_.clear();
    entries_.clear();
  }

 private:
  struct Entry {
    std::size_t position;
    std::size_t offset;
    std::size_t id_size;
    std::size_t row_size;
    bool removal;
    std::optional<Stamp> assumed;
  };

  ByteBuffer bytes_;
  std::vector<Entry> entries_;
};

}  // namespace millrace::search
