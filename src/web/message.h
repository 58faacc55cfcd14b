#pragma once

#include <map>
#include <string>
#include <string_view>

#include "web/listen_address.h"

// HTTP as the rest of this layer sees it.
namespace millrace::web {

struct Request {
  using Fields = std::multimap<std::string, std::string, std::less<>>;

  // Empty if absent.
  std::string_view header(std::string_view name) const { return first(headers, name); }
  std::string_view parameter(std::string_view name) const { return first(parameters, name); }

  static std::string_view first(const Fields& fields, std::string_view name) {
    const auto found = fields.lower_bound(name);
    if (found == fields.end() || found->first != name) return {};
    return found->second;
  }

  std::string method;
  std::string path;
  Fields headers;  // With names in lower case.
  Fields parameters;
  ListenAddress client;  // The two ends of its connection.
  ListenAddress server;
};

struct Response {
  int status = 200;
  std::string body;
  std::string_view type = "text/plain; charset=utf-8";
};

}  // namespace millrace::web
