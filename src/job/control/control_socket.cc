#include "job/control/control_socket.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.h"
#include "types/row.h"

namespace millrace {
namespace {

constexpr timeval kClientTimeout{.tv_sec = 5};

// Binds or connects. A socket's path may have only 107 bytes, so it goes through a descriptor.
bool attach(int socket, const std::filesystem::path& directory,
            int (*call)(int, const sockaddr*, socklen_t)) {
  const int folder = ::open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return false;
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}/{}", folder, kControlSocketFile)
      .copy(address.sun_path, sizeof address.sun_path - 1);
  const bool attached =
      call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  ::close(folder);
  return attached;
}

// A message is its size, then two packed fields. The peer notices if it does not arrive whole.
void send_message(int socket, std::string_view first, std::string_view second) {
  ByteBuffer out;
  out.append_raw(std::uint64_t{0});
  append_bytes(out, first);
  append_bytes(out, second);
  const std::uint64_t size = out.size() - sizeof size;
  std::memcpy(out.data(), &size, sizeof size);
  for (std::string_view left = out.view(); !left.empty();) {
    const ssize_t sent = ::send(socket, left.data(), left.size(), MSG_NOSIGNAL);
    if (sent <= 0) return;
    left.remove_prefix(sent);
  }
}

std::optional<std::string> receive_message(int socket) {
  std::uint64_t size = 0;
  if (::recv(socket, &size, sizeof size, MSG_WAITALL) != sizeof size || size > INT32_MAX)
    return std::nullopt;
  std::string text(size, '\0');
  if (::recv(socket, text.data(), size, MSG_WAITALL) != std::ssize(text)) return std::nullopt;
  return text;
}

}  // namespace

ControlRequest::ControlRequest(int socket, std::string text)
    : socket_(socket), text_(std::move(text)) {}

ControlRequest::~ControlRequest() { ::close(socket_); }

std::string_view ControlRequest::command() const { return field_at(text_, 0).bytes(); }

std::string_view ControlRequest::argument() const { return field_at(text_, 1).bytes(); }

void ControlRequest::answer(std::string_view text) const { send_message(socket_, "done", text); }

void ControlRequest::refuse(std::string_view reason) const {
  send_message(socket_, "refused", reason);
}

bool ControlRequest::abandoned() const {
  pollfd watched{.fd = socket_};
  return ::poll(&watched, 1, 0) > 0;
}

ControlServer::ControlServer(const std::filesystem::path& state_directory, Doorbell& doorbell)
    : path_(state_directory / kControlSocketFile),
      doorbell_(doorbell),
      socket_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  ::unlink(path_.c_str());
  if (!attach(socket_, state_directory, ::bind) || ::chmod(path_.c_str(), 0600) != 0 ||
      ::listen(socket_, 16) != 0) {
    const Error error = system_error("Cannot listen at " + path_.string(),
                                     "Keep the state on a local file system.");
    ::close(socket_);
    throw error;
  }
  thread_ = std::thread([this] { listen(); });
}

ControlServer::~ControlServer() {
  ::unlink(path_.c_str());
  ::shutdown(socket_, SHUT_RDWR);
  thread_.join();
  ::close(socket_);
}

void ControlServer::listen() {
  while (true) {
    const int client = ::accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC);
    if (client < 0 && errno == EINVAL) return;
    if (client < 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      continue;
    }
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
      ::setsockopt(client, SOL_SOCKET, option, &kClientTimeout, sizeof kClientTimeout);
    std::optional<std::string> text = receive_message(client);
    if (!text) {
      ::close(client);
      continue;
    }
    const std::lock_guard lock(mutex_);
    requests_.push_back(std::make_unique<ControlRequest>(client, std::move(*text)));
    doorbell_.ring();
  }
}

std::unique_ptr<ControlRequest> ControlServer::take() {
  const std::lock_guard lock(mutex_);
  if (requests_.empty()) return nullptr;
  std::unique_ptr<ControlRequest> request = std::move(requests_.front());
  requests_.pop_front();
  return request;
}

std::optional<std::string> ask_running_job(const std::filesystem::path& state_directory,
                                           std::string_view command, std::string_view argument,
                                           const StopSignal* stop) {
  const int socket = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (!attach(socket, state_directory, ::connect)) {
    const bool absent = errno == ENOENT || errno == ECONNREFUSED;
    const Error error = system_error("Cannot reach the job in " + state_directory.string(),
                                     "Run this as the job's user.");
    ::close(socket);
    if (absent) return std::nullopt;
    throw error;
  }
  send_message(socket, command, argument);
  for (pollfd watched{.fd = socket, .events = POLLIN};
       stop != nullptr && ::poll(&watched, 1, 200) == 0;) {
    if (!stop->requested()) continue;
    ::close(socket);
    throw Stopped();
  }
  const std::optional<std::string> answer = receive_message(socket);
  ::close(socket);
  if (!answer)
    throw Error({.cause = "The job ended or restarted before it answered.",
                 .fix = "See its log, then try again."});
  std::string text(field_at(*answer, 1).bytes());
  if (field_at(*answer, 0).bytes() != "done") throw Error({.cause = std::move(text)});
  return text;
}

}  // namespace millrace
