#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct dpiConn;
struct dpiStmt;

namespace millrace::oracle {

struct Failure {
  int code = 0;
  std::string message;

  static Failure latest();  // Of this thread's calls to ODPI-C.
};

// Owns a connection's handle, and makes the calls that wait for the network. Oracle's client cannot
// be made to return from one whose peer is silent, so each runs on a thread that can be left
// behind.
class Channel {
 public:
  // All that a call may write to, since it may outlast its caller.
  struct State {
    dpiConn* handle = nullptr;
    std::uint32_t columns = 0;
    int found = 0;
  };

  Channel() = default;
  // Breaks off any call, and logs off. Leaves that behind too if it takes more than a moment.
  ~Channel();

  // Not once a call has been left behind.
  const State& state() const { return *state_; }
  bool is_abandoned() const { return call_.valid(); }

  // `call` gives ODPI-C's status. `keep_waiting` is called often meanwhile, and throws to give up.
  // Requires !is_abandoned().
  std::optional<Failure> run(std::function<int(State&)> call,
                             const std::function<void()>& keep_waiting);

  void release(dpiStmt* statement);

 private:
  std::unique_ptr<State> state_ = std::make_unique<State>();
  dpiConn* handle_ = nullptr;  // A copy that no call writes to.
  std::future<std::optional<Failure>> call_;
  std::vector<dpiStmt*> statements_;  // To be released once the call has returned.
};

}  // namespace millrace::oracle
