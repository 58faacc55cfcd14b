#include "connectors/search/scroll.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <future>

#include "connectors/search/cluster.h"
#include "connectors/search/replies.h"
#include "connectors/search/search_reply.h"

namespace millrace::search {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr std::size_t kSampleSize = 50;
constexpr std::size_t kPageBytes = 4 << 20;
constexpr std::size_t kPageSizeMax = 10'000;  // The server's default limit.

struct Page {
  std::string scroll_id;
  std::uint64_t total = 0;
  bool partial = false;
  std::vector<Hit> hits;
};

Hit read_hit(ondemand::object entry) {
  Hit hit;
  for (ondemand::field field : entry) {
    const ondemand::raw_json_string name = field.key();
    if (name == "_id") {
      hit.id = field.value().get_string();
    } else if (name == "_routing") {
      hit.routing = field.value().get_string();
    } else if (name == "_source") {
      hit.source = simdjson::to_json_string(field.value());
    }
  }
  return hit;
}

// The views point into `body` and `parser`.
Page read_page(ondemand::parser& parser, std::string& body) {
  body.reserve(body.size() + simdjson::SIMDJSON_PADDING);
  ondemand::document reply = parser.iterate(body.data(), body.size(), body.capacity());
  Page page{.scroll_id = std::string(reply["_scroll_id"].get_string().value())};
  page.partial = is_partial(reply);
  ondemand::object hits = reply["hits"];
  page.total = hits["total"];
  for (ondemand::object entry : hits["hits"]) page.hits.push_back(read_hit(entry));
  return page;
}

std::string require_ok(HttpResponse response, const std::string& index) {
  if (response.ok()) return std::move(response.body);
  throw refusal("Cannot read index " + index, response,
                "The index must be open, and the user able to refresh it, search it and scroll.");
}

Error incomplete(const std::string& index) {
  return Error({.cause = fmt::format("The server gave only a part of index {}.", index),
                .fix = "Check the health of the cluster, and try again.",
                .retry = Retry::Later});
}

}  // namespace

// Answers are not filtered, because the server would then round wide numbers.
void scroll_through(const ConnectionSettings& connection, const StopSignal& stop,
                    const std::string& index,
                    const std::function<void(std::span<const Hit>)>& visit) try {
  Cluster cluster(connection, stop);
  const std::string path = "/" + url_encode(index);
  const HttpResponse refreshed = cluster.call("POST", path + "/_refresh");
  if (read_request_error(refreshed.body).type == "index_not_found_exception") return;
  require_ok(refreshed, index);

  const auto post = [&](const std::string& target, const std::string& json) {
    return require_ok(cluster.call("POST", target, json), index);
  };
  // An index may limit pages more tightly, and only its refusal says so.
  const auto search = [&](const std::string& target, std::size_t& size) {
    for (;; size /= 2) {
      HttpResponse response =
          cluster.call("POST", target, fmt::format(R"({{"size":{},"sort":["_doc"]}})", size));
      if (size == 1 || response.ok() ||
          response.body.find("max_result_window") == std::string::npos)
        return require_ok(std::move(response), index);
    }
  };
  std::size_t size = kSampleSize;
  const std::size_t sample_bytes = search(path + "/_search", size).size();
  size = std::clamp<std::size_t>(kPageBytes * size / (sample_bytes + 1), 1, kPageSizeMax);

  const std::string parameters = "?rest_total_hits_as_int=true&scroll=5m";
  std::string body = search(path + "/_search" + parameters, size);
  ondemand::parser parser;
  for (std::uint64_t seen = 0;;) {
    const Page page = read_page(parser, body);
    seen += page.hits.size();
    // A repeated request skips a page, which the count reveals.
    if (page.partial || (page.hits.empty() && seen != page.total)) throw incomplete(index);
    if (std::ranges::any_of(page.hits, &std::string_view::empty, &Hit::source)) {
      throw Error(
          {.cause = fmt::format(
               "Index {} does not keep _source, so its documents cannot be read back.", index)});
    }
    const std::string cursor = fmt::format(R"({{"scroll_id":"{}"}})", page.scroll_id);
    if (seen == page.total) {
      cluster.call("DELETE", "/_search/scroll", cursor);
      return visit(page.hits);
    }
    auto next = std::async(std::launch::async, post, "/_search/scroll" + parameters, cursor);
    visit(page.hits);
    body = next.get();
  }
} catch (const simdjson::simdjson_error&) {
  throw incomplete(index);
}

}  // namespace millrace::search
