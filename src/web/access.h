#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "web/message.h"

namespace millrace::web {

// Who may see the status page. The checks give the refusal, if there is one.
//
// A site that the operator visits can point its own name at this server, but cannot change the Host
// header, so unknown names are refused. Without a token, data is shown only by a server that is
// bound to loopback, and only to the job's own user, as the state is. The peer's address decides
// nothing, since a proxy makes every peer look local.
class Access {
 public:
  // `listen_host` is as given to --listen, and `token` may be empty. Throws a script error.
  Access(const std::string& listen_host, const std::vector<std::string>& allowed_hosts,
         std::string_view token);

  bool has_token() const { return !token_digest_.empty(); }
  bool shows_data() const { return has_token() || loopback_; }

  std::optional<Response> check_host(const Request& request) const;
  std::optional<Response> check_data(const Request& request) const;

 private:
  const bool loopback_;
  std::set<std::string> names_;
  std::string token_digest_;
};

}  // namespace millrace::web
