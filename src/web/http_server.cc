#include "web/http_server.h"

#include <httplib.h>

#include <future>

#include "base/error.h"
#include "base/log.h"
#include "base/secrets.h"
#include "base/text.h"

namespace millrace::web {
namespace {

// A connection holds a thread, and a browser opens up to six.
constexpr std::size_t kThreads = 24;
constexpr std::time_t kPatienceSeconds = 2;

const httplib::Headers kHeaders = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "no-store"}};

Response answer(const HttpServer::Handler& handler, const httplib::Request& received) {
  Request request{.method = received.method,
                  .path = received.path,
                  .parameters = {received.params.begin(), received.params.end()},
                  .client = {received.remote_addr, received.remote_port},
                  .server = {received.local_addr, received.local_port}};
  for (const auto& [name, value] : received.headers) request.headers.emplace(to_lower(name), value);
  try {
    return handler(request);
  } catch (const std::exception& error) {
    log::debug("The status page failed. {}", mask_secrets(error.what()));
    return {500, "The request failed. With --verbose, the job's log says why.\n"};
  }
}

void serve(const HttpServer::Handler& handler, const httplib::Request& received,
           httplib::Response& sent) {
  const Response response = answer(handler, received);
  sent.status = response.status;
  sent.set_content(response.body, std::string(response.type));
  if (response.status == 401) sent.set_header("WWW-Authenticate", "Bearer");
  if (response.status == 405) sent.set_header("Allow", "GET, HEAD");
  // The library has no switch for these. It would compress at Brotli's slowest level, and repeat
  // the body once for every range asked.
  auto& request = const_cast<httplib::Request&>(received);
  request.headers.erase("Accept-Encoding");
  request.ranges.clear();
}

}  // namespace

struct HttpServer::Impl {
  httplib::Server server;
  int socket = -1;
  int port = 0;
  std::future<void> listening;
};

HttpServer::HttpServer(const ListenAddress& address, Handler handler)
    : impl_(std::make_unique<Impl>()) {
  httplib::Server& server = impl_->server;
  server.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  // The default is SO_REUSEPORT, with which two jobs would share a port unnoticed.
  server.set_socket_options([this](int socket) {
    const int yes = 1;
    ::setsockopt(impl_->socket = socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.set_default_headers(kHeaders).set_tcp_nodelay(true);
  server.set_keep_alive_max_count(1).set_keep_alive_timeout(kPatienceSeconds);
  server.set_read_timeout(kPatienceSeconds).set_write_timeout(kPatienceSeconds);
  server.set_pre_routing_handler([handler = std::move(handler)](const auto& received, auto& sent) {
    serve(handler, received, sent);
    return httplib::Server::HandlerResponse::Handled;
  });

  impl_->port = address.port == 0 ? server.bind_to_any_port(address.host) : address.port;
  if (address.port == 0 ? impl_->port < 0 : !server.bind_to_port(address.host, address.port)) {
    const std::string action = "Cannot listen on " + address.to_string();
    const char* fix = "Give --listen an address of this machine, with a free port.";
    if (impl_->socket >= 0) throw system_error(action, fix);
    throw Error({.cause = action + ": the host is unknown.", .fix = fix});
  }
  // The library's backlog of five drops connections when a page loads.
  ::listen(impl_->socket, SOMAXCONN);
  impl_->listening = std::async(std::launch::async, [&server] {
    if (!server.listen_after_bind()) log::warning("The status page has stopped listening.");
  });
}

HttpServer::~HttpServer() {
  // stop() does nothing before the thread has begun, and must not be called twice.
  while (!impl_->server.is_running()) {
    if (impl_->listening.wait_for(std::chrono::milliseconds(1)) == std::future_status::ready)
      return;
  }
  impl_->server.stop();
  impl_->listening.wait();
}

int HttpServer::port() const { return impl_->port; }

}  // namespace millrace::web
