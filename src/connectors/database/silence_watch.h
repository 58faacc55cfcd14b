#pragma once

#include <chrono>

namespace millrace {

// What a server says, over another connection, of a session from which an answer is due.
enum class Session {
  Working,
  Idle,     // Or gone, or unable to send; or the server cannot be reached at all.
  Unknown,  // As when it has no connection to spare.
};

// Tells a slow answer from one that will never come. No timeout can, nor can TCP keepalives, which
// a proxy answers by itself. Make one for each wait.
class SilenceWatch {
 public:
  // Takes the user's timeout for connecting, in which 0 means none.
  static std::chrono::milliseconds interval_for(std::chrono::milliseconds connect_timeout) {
    return connect_timeout.count() > 0 ? connect_timeout : std::chrono::seconds(30);
  }

  explicit SilenceWatch(std::chrono::milliseconds connect_timeout)
      : interval_(interval_for(connect_timeout)), ask_at_(Clock::now() + interval_) {}

  // Call it often while nothing arrives. It calls `ask`, which gives a Session, once an interval.
  // An idle session may have just answered, so it is lost only if it is idle the next time too.
  bool is_lost(const auto& ask) {
    if (Clock::now() < ask_at_) return false;
    const Session session = ask();
    idle_ = session == Session::Idle ? idle_ + 1 : 0;
    unvouched_ = session == Session::Working ? 0 : unvouched_ + 1;
    ask_at_ = Clock::now() + interval_;
    return idle_ == 2 || unvouched_ == kUnvouchedMax;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr int kUnvouchedMax = 120;

  std::chrono::milliseconds interval_;
  Clock::time_point ask_at_;
  int idle_ = 0;
  int unvouched_ = 0;
};

}  // namespace millrace
