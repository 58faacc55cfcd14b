#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <utility>

// The server sends each change by itself, and a packet costs it more than decoding the change does.
// But while our receive buffer is full, its kernel joins them. So in a backlog the reader keeps
// that buffer small and stays away from it for a while, which doubles the server's speed.
namespace millrace::postgres {

// Does nothing unless the peer is so near that a small buffer does not limit the throughput.
void keep_receive_buffer_small(int socket);

class BacklogPacer {
 public:
  using Duration = std::chrono::microseconds;

  // `delay` is the time from the change's commit until the server sent it.
  void note_message(std::size_t bytes, Duration delay) {
    ++messages_;
    bytes_ += bytes;
    bytes_in_burst_ += bytes;
    delay_ = delay;
  }

  // How long to stay away, now that nothing is left to read.
  Duration take_pause() {
    // After a burst, more of what the server had to hold back is on its way.
    if (std::exchange(bytes_in_burst_, 0) >= kBurstBytesMin || messages_ < kMessagesMin) return {};
    const auto gathered = static_cast<Duration::rep>(kGatheredBytesMax * messages_ / bytes_);
    return std::clamp(std::min(gathered * kTimePerMessage, delay_ / 8), kPauseMin, kPauseMax);
  }

 private:
  static constexpr std::size_t kMessagesMin = 64;
  static constexpr std::size_t kBurstBytesMin = 16 << 10;
  // With more, the server's own buffer would be full, and it would wait.
  static constexpr std::size_t kGatheredBytesMax = 512 << 10;
  static constexpr Duration kTimePerMessage{2};
  static constexpr Duration kPauseMin{1000};
  static constexpr Duration kPauseMax{8000};

  std::size_t messages_ = 0;
  std::size_t bytes_ = 0;
  std::size_t bytes_in_burst_ = 0;
  Duration delay_{};
};

}  // namespace millrace::postgres
