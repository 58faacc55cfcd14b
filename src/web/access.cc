#include "web/access.h"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "web/listen_address.h"
#include "web/peer_user.h"

namespace millrace::web {
namespace {

constexpr std::string_view kBearer = "bearer ";
constexpr std::array kProxyHeaders = {"forwarded", "x-forwarded-for", "x-forwarded-host",
                                      "x-real-ip", "via"};

// Digests have one length, so comparing them tells nothing about the token's.
std::string digest_of(std::string_view token) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

bool came_through_proxy(const Request& request) {
  return !is_loopback(host_of(request.header("host")).value_or("")) ||
         std::ranges::any_of(kProxyHeaders,
                             [&](const char* name) { return request.headers.contains(name); });
}

}  // namespace

Access::Access(const std::string& listen_host, const std::vector<std::string>& allowed_hosts,
               std::string_view token)
    : loopback_(is_loopback(listen_host)), names_{"localhost", listen_host} {
  for (const std::string& name : allowed_hosts) {
    const std::optional<std::string> host = host_of(name);
    if (!host) {
      throw script_error(
          {}, fmt::format("--allow-host needs a host name, not \"{}\".", abbreviate(name)),
          "For example: millrace.example.com.");
    }
    names_.insert(*host);
  }
  // A secret that comes from a file often ends with a line break.
  token = trim(token);
  if (std::ranges::any_of(token, [](char c) { return c <= ' ' || c > '~' || c == '%'; })) {
    throw script_error({},
                       "MILLRACE_STATUS_TOKEN may hold only visible ASCII characters, and no %.",
                       "Make one with `openssl rand -hex 24`.");
  }
  if (!token.empty()) token_digest_ = digest_of(token);
}

std::optional<Response> Access::check_host(const Request& request) const {
  const std::optional<std::string> host = host_of(request.header("host"));
  if (request.headers.count("host") == 1 && host &&
      (is_ip_address(*host) || names_.contains(*host)))
    return std::nullopt;
  return Response{403,
                  "The status page does not answer to this host name. Use localhost or an IP "
                  "address, or start the job with --allow-host NAME.\n"};
}

std::optional<Response> Access::check_data(const Request& request) const {
  // Another site could not read the answer, but could time it.
  if (request.header("sec-fetch-site").ends_with("-site"))
    return Response{403, "Other sites may not ask for the job's data.\n"};
  if (!has_token()) {
    const bool local = loopback_ && !came_through_proxy(request);
    if (local && find_peer_user(request.client, request.server) == ::geteuid()) return std::nullopt;
    return Response{403,
                    fmt::format("{}, the job's data is shown only with a token. Start the job with "
                                "one in the environment variable MILLRACE_STATUS_TOKEN.\n",
                                local ? "To users other than its own" : "Beyond loopback")};
  }
  const std::string_view given = request.header("authorization");
  if (equals_ignoring_case(given.substr(0, kBearer.size()), kBearer)) {
    const std::string digest = digest_of(trim(given.substr(kBearer.size())));
    if (CRYPTO_memcmp(digest.data(), token_digest_.data(), digest.size()) == 0) return std::nullopt;
  }
  return Response{401, "Send the job's token as \"Authorization: Bearer TOKEN\".\n"};
}

}  // namespace millrace::web
