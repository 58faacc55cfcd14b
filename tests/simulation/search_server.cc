#include "search_server.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace millrace::simulation {
namespace {

using namespace std::chrono_literals;
using Outcome = HttpResponse::Outcome;
using Handling = Exchange::Handling;

constexpr milliseconds kLatencyMax = 200ms;
// The quarantine assumes that nothing is later than two minutes.
constexpr milliseconds kLatenessMax = 110s;
constexpr milliseconds kDeletedVersionsLast = 60s;  // index.gc_deletes

constexpr std::string_view kRoot = R"({"version":{"number":"2.19.1","distribution":"opensearch"}})";
// The rest of the mapping follows.
constexpr std::string_view kIndexStart =
    R"({"docs":{"settings":{"index.uuid":"u"},"mappings":{"properties":{)"
    R"("id":{"type":"integer"},"a":{"type":"integer"},"b":{"type":"integer"}},)";

HttpResponse answered(int status, std::string_view body = "") {
  return {Outcome::Answered, status, std::string(body)};
}

std::optional<std::int64_t> number_after(std::string_view line, std::string_view label) {
  const std::size_t at = line.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  std::int64_t number = kNull;
  std::from_chars(line.data() + at + label.size(), line.data() + line.size(), number);
  return number;
}

// Documents hold only numbers, so no JSON parser is needed.
std::vector<Action> read_actions(std::string_view body) {
  const auto take_line = [&] {
    const std::string_view line = body.substr(0, body.find('\n'));
    body.remove_prefix(line.size() + 1);
    return line;
  };
  std::vector<Action> actions;
  while (!body.empty()) {
    const std::string_view line = take_line();
    Action& action = actions.emplace_back();
    action.id = static_cast<int>(number_after(line, R"("_id":")").value());
    action.version = number_after(line, R"("external_gte","version":)").value_or(0);
    action.if_sequence_number = number_after(line, R"("if_seq_no":)");
    if (line.starts_with(R"({"create")")) action.kind = Action::Kind::Create;
    if (line.starts_with(R"({"update")")) action.kind = Action::Kind::Update;
    if (line.starts_with(R"({"delete")")) {
      action.kind = Action::Kind::Delete;
      continue;
    }
    const std::string_view source = take_line();
    action.a = number_after(source, R"("a":)");
    action.b = number_after(source, R"("b":)");
  }
  return actions;
}

std::string item_for(int status, std::int64_t sequence_number) {
  switch (status) {
    case 200:
    case 201:
      return fmt::format(R"({{"index":{{"status":{},"_seq_no":{},"_primary_term":1}}}})", status,
                         sequence_number);
    case 400:
      return R"({"index":{"status":400,"error":{"type":"mapper_parsing_exception"}}})";
    case 404:
      return R"({"delete":{"status":404}})";
    case 409:
      return R"({"index":{"status":409,"error":{"type":"version_conflict_engine_exception"}}})";
    case 429:
      return R"({"index":{"status":429,"error":{"type":"rejected_execution_exception"}}})";
    default:
      return R"({"index":{"status":503,"error":{"type":"unavailable_shards_exception"}}})";
  }
}

}  // namespace

SearchServer* SearchServer::current = nullptr;

std::optional<Document> Action::document() const {
  if (kind == Kind::Delete) return std::nullopt;
  return Document{a.value_or(kNull), b.value_or(kNull)};
}

HttpResponse SearchServer::answer(const HttpRequest& request) {
  if (down) return {Outcome::Unreachable};
  if (world().chance(fault_percent / 8)) return answered(429);
  if (request.method == "GET" && request.url.ends_with("/")) return answered(200, kRoot);
  if (request.method == "GET" && request.url.ends_with("/docs?flat_settings=true"))
    return answered(200, fmt::format("{}{}}}}}", kIndexStart, std::string_view(meta_).substr(1)));
  if (request.url.ends_with("/docs/_mapping") && request.body.starts_with(R"({"_meta":)")) {
    meta_ = request.body;
    return answered(200, R"({"acknowledged":true})");
  }
  throw Violation(fmt::format("The model cannot answer {} {}", request.method, request.url));
}

std::shared_ptr<Exchange> SearchServer::begin_bulk(std::string_view body) {
  auto exchange = std::make_shared<Exchange>(Exchange{read_actions(body), ++requests_});
  for (const Action& action : exchange->actions) on_sent(action);
  // Requests that are under way together land in any order.
  exchange->lands_at = world().now + world().up_to(kLatencyMax);
  exchange->answered_at = exchange->lands_at + world().up_to(kLatencyMax);
  if (down) {
    exchange->response = {Outcome::Unreachable};
    exchange->actions.clear();
  } else if (world().chance(fault_percent)) {
    inject_fault(*exchange);
  }
  if (!exchange->actions.empty()) under_way_.push_back(exchange);
  return exchange;
}

void SearchServer::inject_fault(Exchange& exchange) {
  switch (world().below(6)) {
    case 0:
      world().count("request throttled");
      exchange.response = answered(429);
      return exchange.actions.clear();
    case 1:
      world().count("items throttled or failed");
      exchange.handling = Handling::SomeItemsFail;
      return;
    case 2:
      world().count("request half applied");
      exchange.handling = Handling::FirstHalf;
      return;
    case 3:
      world().count("request sent twice");
      exchange.response.repeated = true;
      return land_late(exchange);
    default:
      world().count("request timed out");
      land_late(exchange);
      exchange.response = world().chance(50) ? answered(504) : HttpResponse{Outcome::Lost};
      exchange.answered_at += world().up_to(5s);
      return exchange.actions.clear();
  }
}

void SearchServer::land_late(Exchange copy) {
  copy.late = true;
  copy.handling = Handling::Whole;
  copy.lands_at = world().now + world().up_to(world().chance(50) ? kLatenessMax : 10s);
  under_way_.push_back(std::make_shared<Exchange>(std::move(copy)));
}

void SearchServer::abandon(Exchange& exchange) {
  if (exchange.lands_at <= world().now || exchange.actions.empty()) return;
  land_late(exchange);
  exchange.actions.clear();
}

void SearchServer::advance_to(milliseconds time) {
  while (true) {
    const auto next = std::ranges::min_element(under_way_, {}, &Exchange::lands_at);
    if (next == under_way_.end() || (*next)->lands_at > time) break;
    const std::shared_ptr<Exchange> exchange = *next;
    under_way_.erase(next);
    world().now = std::max(world().now, exchange->lands_at);
    land(*exchange);
  }
  world().now = std::max(world().now, time);
}

void SearchServer::land(Exchange& exchange) {
  if (exchange.handling == Handling::FirstHalf) {
    for (const Action& action : std::span(exchange.actions).first(exchange.actions.size() / 2))
      apply(action, exchange);
    return;  // The response stays lost.
  }
  std::string body = R"({"items":[)";
  for (const Action& action : exchange.actions) {
    int status = world().chance(50) ? 429 : 503;
    if (exchange.handling == Handling::Whole || world().chance(50)) {
      status = apply(action, exchange);
    } else if (status == 503) {  // The shard may still have taken it.
      land_late({{action}, exchange.number});
    }
    body.append(item_for(status, entries_[action.id].sequence_number)).push_back(',');
  }
  body.back() = ']';
  exchange.response = {Outcome::Answered, 200, body + "}", {}, exchange.response.repeated};
}

int SearchServer::apply(const Action& action, const Exchange& exchange) {
  Entry& entry = entries_[action.id];
  if (!entry.document && world().now - entry.written_at > kDeletedVersionsLast) {
    entry.version = 0;
    entry.forgotten = true;
  }
  if (has_other_writer && entry.document && world().chance(5)) {
    entry.has_others_field = true;
    entry.sequence_number = writes_++;
  }
  if (action.version != 0 && action.version < entry.version) return 409;
  if (action.kind == Action::Kind::Create && entry.document) return 409;
  if (action.if_sequence_number) {
    if (!entry.document || action.if_sequence_number != entry.sequence_number) return 409;
    world().count("own document replaced");
  }
  std::optional<Document> document = action.document();
  if (action.kind == Action::Kind::Update && entry.document)
    document = {action.a.value_or(entry.document->a), action.b.value_or(entry.document->b)};
  if (refuses(document)) return 400;

  world().trace("request {} makes {} {}{}", exchange.number, action.id, describe(document),
                exchange.late ? ", late" : "");
  if (exchange.late && exchange.number < entry.request && document != entry.document) {
    if (action.version != 0 && !entry.forgotten && entry.version != 0 && !entry.disturbed)
      throw Violation(fmt::format("No going back: a late write to {} was not fenced", action.id));
    world().count("late write undid a newer one");
    entry.disturbed = true;
  }
  if (exchange.number >= entry.request) entry.forgotten = false;
  if (!exchange.late && writes_whole_documents) entry.disturbed = false;
  if (entry.has_others_field && action.kind == Action::Kind::Index)
    throw Violation(fmt::format("Another writer's field of {} was erased", action.id));
  entry.has_others_field &= document.has_value();
  const bool existed = std::exchange(entry.document, document).has_value();
  entry.sequence_number = writes_++;
  entry.version = action.version != 0 ? action.version : entry.version + 1;
  entry.written_at = world().now;
  entry.request = std::max(entry.request, exchange.number);
  return existed ? 200 : document ? 201 : 404;
}

}  // namespace millrace::simulation
