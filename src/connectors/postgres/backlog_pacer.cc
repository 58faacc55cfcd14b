#include "connectors/postgres/backlog_pacer.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

namespace millrace::postgres {

void keep_receive_buffer_small(int socket) {
  // Linux doubles this, which gives the size that a buffer has before it grows.
  constexpr int kBufferBytes = 64 << 10;
  constexpr unsigned kRoundTripMicrosMax = 300;
  tcp_info path{};
  socklen_t size = sizeof path;
  if (::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &path, &size) != 0) return;
  if (path.tcpi_min_rtt == 0 || path.tcpi_min_rtt > kRoundTripMicrosMax) return;
  ::setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &kBufferBytes, sizeof kBufferBytes);
}

}  // namespace millrace::postgres
