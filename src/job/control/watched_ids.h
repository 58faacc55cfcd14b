#pragma once

#include <string>
#include <vector>

#include "types/row.h"

namespace millrace {

// What verify sends a running job.
struct WatchedIds {
  std::string owner;
  std::size_t sink = 0;
  std::vector<std::string> ids;

  std::string pack() const {
    ByteBuffer out;
    append_bytes(out, owner);
    append_integer(out, sink);
    for (const std::string& id : ids) append_bytes(out, id);
    return std::string(out.view());
  }

  static WatchedIds unpack(std::string_view packed) {
    RowReader reader(packed);
    WatchedIds unpacked{std::string(reader.next().bytes()),
                        static_cast<std::size_t>(reader.next().int64())};
    while (!reader.done()) unpacked.ids.emplace_back(reader.next().bytes());
    return unpacked;
  }
};

}  // namespace millrace
