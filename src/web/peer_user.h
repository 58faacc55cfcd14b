#pragma once

#include <sys/types.h>

#include <optional>

#include "web/listen_address.h"

namespace millrace::web {

// The user who opened a TCP connection from `client` to `server`. Empty if the client is not on
// this machine, has closed it, or the kernel does not tell.
std::optional<uid_t> find_peer_user(const ListenAddress& client, const ListenAddress& server);

}  // namespace millrace::web
