// The part of IndexWatch that tells the user what is amiss.

#include <algorithm>
#include <mutex>

#include "base/log.h"
#include "base/text.h"
#include "connectors/search/index_description.h"
#include "connectors/search/index_watch.h"
#include "connectors/search/privileges.h"
#include "plan/shard.h"

namespace millrace::search {

void IndexWatch::inspect(const std::string& state, Findings& findings) {
  take_state(SinkState::unpack(state));
  identify();
  if (!settings_.index.is_fixed()) return;
  const std::string& name = settings_.index.pattern();
  findings_ = &findings;
  bool missing = false;
  findings.attempt([&] {
    const std::map<std::string, Description> found = describe_all({name});
    if (blind_) return;
    missing = found.empty();
    const Description* index = missing ? nullptr : &found.begin()->second;
    findings.attempt([&] { require_same(name, index); });
    if (index) inspect_write_mode(name, index->mapping);
    if (index && !state_.uuids.contains(name)) inspect_leftovers(name);
    inspect_mapping(name, index ? index->mapping : from_templates(name).mapping);
  });
  findings_ = nullptr;
  const HttpSettings& http = settings_.connection.http;
  if (!server().opensearch && (!http.username.empty() || !http.headers.empty())) {
    inspect_privileges(cluster_, name, missing, findings);
  }
}

void IndexWatch::inspect_mapping(const std::string& name, const Json& mapping) {
  for (const std::string& warning : mapping_warnings(columns_, mapping, style_)) {
    warn(fmt::format("Index {}: {}", name, warning));
  }
  if (const auto refused = refused_columns(columns_, mapping); !refused.empty()) {
    throw Error(
        {.cause = fmt::format(
             "Index {} has a strict mapping without {}, and would refuse every document.", name,
             join(refused, ", ")),
         .fix = fmt::format("Add the fields to its template, or with PUT /{}/_mapping.", name)});
  }
}

void IndexWatch::inspect_write_mode(const std::string& name, const Json& mapping) {
  if (wants_claim() && !is_claimed_alike(mapping) && !is_strict(mapping) &&
      shows_no_other_writer(columns_, mapping)) {
    warn(fmt::format(
        "This job did not create index {}, so it merges into documents that were "
        "there before. If nothing else writes to them, 'sink.write-mode' = 'replace' is faster.",
        name));
  }
}

// A new job deletes only what it has written, since the rest may be another writer's.
// It does not refresh the index, which would show that writer's unfinished load to searches.
void IndexWatch::inspect_leftovers(const std::string& name) {
  HttpResponse response;
  // Unavailable shards are for the writes to wait out.
  const bool answered = Findings().attempt(
      [&] { response = cluster_.call("GET", "/" + url_encode(name) + "/_count"); });
  const Json answer = Json::parse(response.body, nullptr, false);
  const Json& count = member(answer, "count");
  if (!answered || !response.ok() || !count.is_number() || count == 0) return;
  warn(fmt::format(
      "Index {} already has documents ({}), and those that are not in the query's result will "
      "stay, unless this job's last run wrote them. If an earlier job left them{}, run `millrace "
      "verify JOB.sql --repair` after the first load.",
      name, count.dump(), shard_of(context_.plan).is_whole() ? "" : ", not another shard"));
}

// A job inspects with one sink and writes with another, so what was said is kept for the process.
void IndexWatch::warn(const std::string& message) {
  static std::mutex mutex;
  static std::set<std::string> said;
  const std::scoped_lock lock(mutex);
  const bool is_new = said.insert(message).second;
  if (findings_) return findings_->warn(message);
  if (is_new) log::write(log::Level::Warning, message);
}

}  // namespace millrace::search
