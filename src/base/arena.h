#pragma once

#include <cstddef>
#include <cstring>
#include <memory_resource>
#include <string_view>

#include "base/bytes.h"

namespace millrace {

// Holds the strings that one batch computes, until clear().
class Arena {
 public:
  char* allocate(std::size_t size) { return static_cast<char*>(memory_.allocate(size, 1)); }

  std::string_view copy(std::string_view bytes) {
    if (bytes.empty()) return {};
    char* copied = allocate(bytes.size());
    copy_bytes(copied, bytes);
    return {copied, bytes.size()};
  }

  void clear() { memory_.release(); }

 private:
  std::pmr::monotonic_buffer_resource memory_{16 << 10};
};

}  // namespace millrace
