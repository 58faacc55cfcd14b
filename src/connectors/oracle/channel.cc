#include "connectors/oracle/channel.h"

#include <thread>

#include "connectors/oracle/odpi.h"

namespace millrace::oracle {

using namespace std::chrono_literals;

Failure Failure::latest() {
  dpiErrorInfo error{};
  odpi().dpiContext_getError(odpi().context, &error);
  return {error.code, {error.message, error.messageLength}};
}

Channel::~Channel() {
  if (handle_ == nullptr && !is_abandoned()) return;
  std::packaged_task<void()> close([state = std::move(state_), handle = handle_,
                                    call = std::move(call_), statements = std::move(statements_)] {
    if (call.valid()) {
      // A call that is just starting can miss it.
      do {
        if (handle != nullptr) odpi().dpiConn_breakExecution(handle);
      } while (call.wait_for(500ms) != std::future_status::ready);
    }
    for (dpiStmt* statement : statements) odpi().dpiStmt_release(statement);
    if (state->handle != nullptr) odpi().dpiConn_release(state->handle);
  });
  const std::future<void> closed = close.get_future();
  std::thread(std::move(close)).detach();
  closed.wait_for(1s);
}

std::optional<Failure> Channel::run(std::function<int(State&)> call,
                                    const std::function<void()>& keep_waiting) {
  call_ = std::async(std::launch::async, [call = std::move(call), state = state_.get()] {
    return call(*state) == DPI_SUCCESS ? std::nullopt : std::optional(Failure::latest());
  });
  while (call_.wait_for(100ms) != std::future_status::ready) keep_waiting();
  handle_ = state_->handle;
  return call_.get();
}

void Channel::release(dpiStmt* statement) {
  is_abandoned() ? statements_.push_back(statement) : void(odpi().dpiStmt_release(statement));
}

}  // namespace millrace::oracle
