#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/stop_signal.h"
#include "job/run/doorbell.h"

// How commands reach a running job: a Unix socket in its state directory, open to its owner alone.
// A connection carries one request and one answer.
namespace millrace {

constexpr const char* kControlSocketFile = "control.sock";

class ControlRequest {
 public:
  ControlRequest(int socket, std::string text);
  ControlRequest(const ControlRequest&) = delete;
  ControlRequest& operator=(const ControlRequest&) = delete;
  ~ControlRequest();

  std::string_view command() const;
  std::string_view argument() const;

  void answer(std::string_view text) const;
  void refuse(std::string_view reason) const;
  // Whether the caller has gone.
  bool abandoned() const;

 private:
  const int socket_;
  const std::string text_;
};

class ControlServer {
 public:
  // Requires the directory's lock. Rings `doorbell` for each request.
  ControlServer(const std::filesystem::path& state_directory, Doorbell& doorbell);
  ~ControlServer();

  // Null if none waits.
  std::unique_ptr<ControlRequest> take();

 private:
  void listen();

  const std::filesystem::path path_;
  Doorbell& doorbell_;
  int socket_ = -1;
  std::mutex mutex_;
  std::deque<std::unique_ptr<ControlRequest>> requests_;
  std::thread thread_;
};

// Waits for the answer, for as long as it takes. Empty if no job runs there. Throws if the job
// refuses, or ends first.
std::optional<std::string> ask_running_job(const std::filesystem::path& state_directory,
                                           std::string_view command, std::string_view argument = {},
                                           const StopSignal* stop = nullptr);

}  // namespace millrace
