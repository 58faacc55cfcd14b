#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/bytes.h"

namespace millrace {

// A growing run of bytes. Unlike std::string it appends inline, and hands out uninitialised room.
class ByteBuffer {
 public:
  using value_type = char;

  ByteBuffer() = default;
  ByteBuffer(ByteBuffer&& other) noexcept { swap(other); }
  ByteBuffer& operator=(ByteBuffer&& other) noexcept {
    swap(other);
    return *this;
  }
  ~ByteBuffer() { std::free(data_); }

  char* data() { return data_; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::string_view view() const { return {data_, size_}; }
  std::string_view view(std::size_t offset) const { return {data_ + offset, size_ - offset}; }
  std::string_view view(std::size_t offset, std::size_t size) const {
    return {data_ + offset, size};
  }

  // Returns room for `count` bytes past the end. advance() keeps those that were written.
  char* room(std::size_t count) {
    if (capacity_ - size_ <= count) grow(count);
    return data_ + size_;
  }
  void advance(std::size_t count) { size_ += count; }

  // `bytes` must not point into this buffer.
  void append(std::string_view bytes) {
    if (bytes.empty()) return;
    copy_bytes(room(bytes.size()), bytes);
    size_ += bytes.size();
  }
  void assign(std::string_view bytes) {
    clear();
    append(bytes);
  }
  void push_back(char byte) {
    *room(1) = byte;
    ++size_;
  }

  // The object's own bytes. Every supported machine is little-endian.
  template <typename T>
  void append_raw(T value) {
    append({reinterpret_cast<const char*>(&value), sizeof value});
  }
  // So that byte order is numeric order.
  void append_big_endian(std::uint64_t value) { append_raw(__builtin_bswap64(value)); }

  void truncate(std::size_t size) { size_ = size; }
  void clear() { size_ = 0; }

 private:
  void grow(std::size_t count);
  void swap(ByteBuffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  char* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace millrace
