#include "web/peer_user.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <fstream>
#include <span>
#include <sstream>

namespace millrace::web {
namespace {

// As the kernel's table of that family spells it: 32-bit words in the machine's byte order. Empty
// if it is not of that family.
std::string spell(const ListenAddress& address, int family) {
  // An IPv6 socket can reach an IPv4 server.
  const bool mapped = family == AF_INET6 && address.host.find(':') == std::string::npos;
  const std::string host = (mapped ? "::ffff:" : "") + address.host;
  std::array<std::uint32_t, 4> words{};
  if (inet_pton(family, host.c_str(), words.data()) != 1) return "";
  std::string text;
  for (const std::uint32_t word : std::span(words).first(family == AF_INET ? 1 : 4))
    text += fmt::format("{:08X}", word);
  return fmt::format("{}:{:04X}", text, address.port);
}

}  // namespace

std::optional<uid_t> find_peer_user(const ListenAddress& client, const ListenAddress& server) {
  for (const int family : {AF_INET, AF_INET6}) {
    const std::string ends = fmt::format(": {} {} ", spell(client, family), spell(server, family));
    std::ifstream table(family == AF_INET ? "/proc/self/net/tcp" : "/proc/self/net/tcp6");
    for (std::string line; std::getline(table, line);) {
      const std::size_t at = line.find(ends);
      if (at == std::string::npos) continue;
      // The state, queues, timer and retransmits; the user; the probes; the inode.
      std::istringstream fields(line.substr(at + ends.size()));
      std::string skipped;
      uid_t user = 0;
      std::uint64_t inode = 0;
      fields >> skipped >> skipped >> skipped >> skipped >> user >> skipped >> inode;
      // A closed socket has no inode, and may be listed as root's.
      if (inode != 0) return user;
    }
  }
  return std::nullopt;
}

}  // namespace millrace::web
