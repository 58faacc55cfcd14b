#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace millrace {

// Tells one thread that there may be something for it to do. A ring is never missed.
class Doorbell {
 public:
  void ring() {
    const std::lock_guard lock(mutex_);
    rung_ = true;
    changed_.notify_one();
  }

  // Returns whether it rang since the last wait.
  bool wait_for(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [this] { return rung_; });
    return std::exchange(rung_, false);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool rung_ = false;
};

}  // namespace millrace
