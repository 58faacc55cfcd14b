#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "job/control/control_socket.h"
#include "job/run/running_job.h"

namespace millrace {

// Serves the requests of control/requests.h on the engine's thread, without ever making it wait.
class ControlDesk {
 public:
  // Called again and again, until it gives the answer.
  using Errand = std::function<std::optional<std::string>()>;

  explicit ControlDesk(RunningJob& job);

  void serve();
  // Serves just the requests that leave the engine alone, which may be in the middle of a change.
  void serve_onlookers();

 private:
  struct Pending {
    std::unique_ptr<ControlRequest> request;
    Errand errand;
  };

  Errand start(const ControlRequest& request);
  bool advance(Pending& pending);

  RunningJob& job_;
  ControlServer server_;
  std::list<Pending> onlookers_;
  std::list<Pending> pending_;
};

}  // namespace millrace
