#include "connectors/search/index_watch.h"

#include <algorithm>

#include "base/hash.h"
#include "base/log.h"
#include "connectors/search/index_description.h"
#include "connectors/search/siblings.h"
#include "plan/shard.h"

namespace millrace::search {
namespace {

using namespace std::chrono_literals;

// A holder that stays silent for this long is taken to be stopped. It will see the mark before it
// next writes.
constexpr auto kClaimPatience = 10s;
// Entries of a mapping's _meta.
constexpr const char* kClaimKey = "millrace";
constexpr const char* kPatternKey = "millrace_pattern";

const Json& claim_in(const Json& mapping) { return member(member(mapping, "_meta"), kClaimKey); }

const Json& marks_in(const Json& mapping) {
  return member(member(mapping, "_meta"), WriterMarks::kKey);
}

}  // namespace

IndexWatch::IndexWatch(const TableSpec& table, Settings& settings, const ConnectorContext& context,
                       Cluster& cluster, std::span<const TableSpec* const> siblings)
    : table_(table),
      settings_(settings),
      context_(context),
      cluster_(cluster),
      columns_(columns_to_map(table, siblings)),
      marks_(table, context),
      style_{.iso_timestamps = settings.json.iso_timestamps},
      picks_method_(settings.write_mode == WriteMode::Auto && siblings.empty()),
      may_replace_(picks_method_ || settings.write_mode == WriteMode::Replace) {}

void IndexWatch::open(const std::string& state, std::function<void(const std::string&)> save) {
  save_ = std::move(save);
  take_state(SinkState::unpack(state));
  identify();
  if (settings_.index.is_fixed()) check({{settings_.index.pattern(), true}});
}

void IndexWatch::take_state(const SinkState& state) {
  state_ = state;
  settings_.index.redirect_to(state.copy);
  adopted_.clear();
  if (settings_.index.is_fixed()) recent_ = {settings_.index.pattern()};
}

void IndexWatch::move_on(const SinkState& state) {
  save_(state.pack());
  take_state(state);
}

SinkState IndexWatch::present_layout() const {
  const MappingStyle style{.server = server(), .iso_timestamps = style_.iso_timestamps};
  return {.fields = missing_properties(columns_, Json::object(), style).dump(),
          .routing = settings_.routing_column ? columns_[*settings_.routing_column].name : ""};
}

IndexNames IndexWatch::check(const IndexUses& uses) {
  std::vector<std::string> names;
  for (const auto& [name, writes] : uses) names.push_back(name);
  const std::map<std::string, Description> found = describe_all(names);
  IndexNames absent;
  if (blind_) return absent;
  for (const auto& [name, writes] : uses) {
    const auto index = found.find(name);
    const bool exists = index != found.end();
    if (!exists && !writes && !settings_.index.is_fixed()) {
      absent.insert(name);
      continue;
    }
    require_same(name, exists ? &index->second : nullptr);
    // Without fields, so that templates of every kind apply first and none is overridden.
    if (!exists) create(name, Json::object(), Json::object());
    if (exists && adopted_.contains(name)) {
      sign(name, index->second, /*renew=*/false);
      review(name, index->second);
    } else {
      review(name, adopt(name, exists ? index->second : describe_existing(name)));
    }
    if (writes) recent_.insert(name);
  }
  return absent;
}

void IndexWatch::check_again() {
  IndexUses uses;
  for (const std::string& name : recent_) uses[name] = true;
  check(uses);
  // Old partitions are often deleted on purpose.
  if (!settings_.index.is_fixed()) recent_.clear();
}

void IndexWatch::withdraw_claims() {
  for (const std::string& name : to_withdraw_) {
    const Description index = describe_existing(name);
    if (holds_claim(index)) write_meta(name, index, kClaimKey, nullptr);
  }
  to_withdraw_.clear();
}

// A wildcard alone would also match others' indices, whose documents a repair would then delete.
IndexNames IndexWatch::written_indices() {
  if (settings_.index.is_fixed()) return {settings_.index.pattern()};
  identify();
  const HttpResponse response =
      cluster_.call("GET", "/" + url_encode(settings_.index.wildcard()) + "?flat_settings=true");
  const Json indices = Json::parse(response.body, nullptr, false);
  if (!response.ok() || !indices.is_object())
    throw refusal("Cannot list the indices " + settings_.index.wildcard(), response);
  IndexNames names;
  for (const auto& [name, uuid] : state_.uuids) names.insert(name);
  for (const auto& [name, index] : indices.items()) {
    const Json mapping = read_description(name, {{name, index}}).mapping;
    // The name in the mark tells an index behind an alias from a clone that inherited the mark.
    const Json& mark = member(member(mapping, "_meta"), kPatternKey);
    const bool ours =
        member(mark, "pattern") == settings_.index.pattern() || member(mark, "writer") == writer();
    if (!ours || !member(mark, "name").is_string()) continue;
    const std::string written_as = mark["name"];
    if (written_as == name || member(index, "aliases").contains(written_as))
      names.insert(written_as);
  }
  return names;
}

bool IndexWatch::is_sole_writer() {
  identify();
  const IndexNames names =
      settings_.index.is_fixed() ? IndexNames{settings_.index.declared()} : written_indices();
  const std::map<std::string, Description> found = describe_all({names.begin(), names.end()});
  // A rebuild into a copy signs only the copy.
  const bool needs_mark = state_.copy.empty();
  return !blind_ && std::ranges::all_of(found, [&](const auto& index) {
    const Json& marks = marks_in(index.second.mapping);
    return !marks_.shows_rival(marks) && (!needs_mark || marks_.shows_this_job(marks));
  });
}

void IndexWatch::create(const std::string& name, Json mapping, const Json& settings,
                        bool has_predecessor) {
  const bool claims = wants_claim() && (!has_predecessor || !claim_in(mapping).is_null());
  mapping["_meta"][kClaimKey] = own_claim();
  if (!claims) mapping["_meta"].erase(kClaimKey);
  mapping["_meta"][WriterMarks::kKey] = marks_.signed_list(marks_in(mapping), /*renew=*/true);
  if (server().has_mapping_types()) mapping = {{settings_.document_type, mapping}};
  const HttpResponse response = cluster_.call(
      "PUT", "/" + url_encode(name), Json{{"mappings", mapping}, {"settings", settings}}.dump());
  if (response.ok()) return log::info("Created index {}.", name);
  if (read_request_error(response.body).type == "resource_already_exists_exception") return;
  throw refusal("Cannot create index " + name, response,
                "Remove that cause, or create the index yourself.");
}

IndexWatch::Description IndexWatch::adopt(const std::string& name, Description index) {
  inspect_mapping(name, index.mapping);
  index = settle_claim(name, add_missing_fields(name, std::move(index)));
  const Json mark = {{"pattern", settings_.index.pattern()}, {"name", name}, {"writer", writer()}};
  if (!settings_.index.is_fixed() && member(member(index.mapping, "_meta"), kPatternKey) != mark) {
    if (write_meta(name, index, kPatternKey, mark)) index.mapping["_meta"][kPatternKey] = mark;
  }
  sign(name, index, /*renew=*/true);
  if (state_.fields.empty()) {
    state_.fields = present_layout().fields;
    state_.routing = present_layout().routing;
  }
  if (state_.uuids.emplace(name, index.uuid).second) save_(state_.pack());
  adopted_.insert(name);
  return index;
}

IndexWatch::Description IndexWatch::add_missing_fields(const std::string& name, Description index) {
  while (true) {
    const Json missing = missing_properties(columns_, index.mapping, style_);
    if (missing.empty()) return index;
    const HttpResponse response = put_mapping(name, {{"properties", missing}});
    if (response.ok()) return describe_existing(name);
    if (response.status == 403) {
      log::warning("Cannot give index {} a typed mapping, so it will guess types: {}.", name,
                   describe(response));
      return index;
    }
    if (style_.flat_maps && response.body.find("No handler for type [flat") != std::string::npos) {
      log::warning(
          "This server has no field type for maps: those in index {} will be stored, but "
          "not searchable.",
          name);
      style_.flat_maps = false;
      continue;
    }
    Description latest = describe_existing(name);  // Another writer may have been quicker.
    if (latest.mapping == index.mapping) {
      throw refusal("Cannot map the columns in index " + name, response,
                    "Rename the column, or map it yourself.");
    }
    index = std::move(latest);
  }
}

IndexWatch::Description IndexWatch::settle_claim(const std::string& name, Description index) {
  Json claim = claim_in(index.mapping);
  if (!claim.is_object()) return index;
  const bool contested = claim.contains("contested");
  // The same columns under another name are this script with a new state, or its twin.
  if (holds_claim(index) || is_claimed_alike(index.mapping)) {
    if (contested || claim == own_claim() || !wants_claim()) return index;
    write_meta(name, index, kClaimKey, own_claim());
    return describe_existing(name);
  }
  const Json claimed = member(claim, "columns");
  const auto is_claimed = [&](const Field& column) {
    return std::find(claimed.begin(), claimed.end(), column.name) != claimed.end();
  };
  if (std::ranges::all_of(columns_, is_claimed)) return index;

  log::info("Another job replaces whole documents in index {}. Waiting for it to merge.", name);
  claim["contested"] = true;
  write_meta(name, index, kClaimKey, claim);
  const auto deadline = std::chrono::steady_clock::now() + kClaimPatience;
  do {
    if (!context_.stop.sleep_for(100ms)) throw Stopped();
    index = describe_existing(name);
    if (claim_in(index.mapping).is_null()) return index;
  } while (std::chrono::steady_clock::now() < deadline);
  write_meta(name, index, kClaimKey, nullptr);
  return describe_existing(name);
}

// Writers of _meta can undo each other's changes, so every check looks at the marks again.
void IndexWatch::sign(const std::string& name, const Description& index, bool renew) {
  const Json marks = marks_.signed_list(marks_in(index.mapping), renew);
  has_others_wide_decimals_ |= marks_.shows_wide_decimals(marks);
  if (may_sign_ && marks != marks_in(index.mapping))
    may_sign_ = write_meta(name, index, WriterMarks::kKey, marks);
}

void IndexWatch::review(const std::string& name, const Description& index) {
  if (wants_claim()) {
    const bool claimed = claim_in(index.mapping) == own_claim();
    may_replace_ =
        (claimed || is_strict(index.mapping)) && shows_no_other_writer(columns_, index.mapping);
    if (!may_replace_)
      log::info("Others may write to index {} too, so their fields are kept.", name);
  }
  // A shard cannot speak for the others, so it lets the other job's patience run out.
  if (!may_replace_ && holds_claim(index) && shard_of(context_.plan).is_whole())
    to_withdraw_.insert(name);
}

void IndexWatch::require_same(const std::string& name, const Description* index) const {
  const auto known = state_.uuids.find(name);
  if (known == state_.uuids.end() || (index && index->uuid == known->second)) return;
  const char* fate = index ? "is not the one that this job filled: it was deleted and created "
                             "again, or the name now points elsewhere"
                           : "was deleted, with this job's documents";
  throw Error(
      {.cause = fmt::format("Index {} {}.", name, fate), .fix = "Run `millrace rebuild JOB.sql`."});
}

// Stays the same when the script changes the pattern.
std::string IndexWatch::writer() const { return context_.job_id + "/" + table_.name; }

Json IndexWatch::own_claim() const {
  std::set<std::string> names;
  for (const Field& column : columns_) names.insert(column.name);
  // Shards write different documents, so they hold one claim together.
  const std::string writer = shard_of(context_.plan).is_whole()
                                 ? fmt::format("{}-{}", context_.job_id, table_.id)
                                 : "shards-" + digest(Json(names).dump()).hex();
  return {{"sole_writer", writer}, {"columns", names}};
}

bool IndexWatch::holds_claim(const Description& index) const {
  return member(claim_in(index.mapping), "sole_writer") == own_claim()["sole_writer"];
}

bool IndexWatch::is_claimed_alike(const Json& mapping) const {
  return member(claim_in(mapping), "columns") == own_claim()["columns"];
}

// The server replaces _meta whole, so others' entries are sent along.
bool IndexWatch::write_meta(const std::string& name, const Description& index, const char* key,
                            const Json& value) {
  Json meta = member(index.mapping, "_meta");
  meta[key] = value;
  if (value.is_null()) meta.erase(key);
  const HttpResponse response = put_mapping(name, {{"_meta", meta}});
  // Without the right to change the mapping, the claim stays as it is, and we merge.
  if (!response.ok() && response.status != 403)
    throw refusal("Cannot mark index " + name, response);
  return response.ok();
}

HttpResponse IndexWatch::put_mapping(const std::string& name, const Json& mapping) {
  const std::string type =
      server().has_mapping_types() ? "/" + url_encode(settings_.document_type) : "";
  HttpResponse response =
      cluster_.call("PUT", fmt::format("/{}/_mapping{}", url_encode(name), type), mapping.dump());
  // A block has the status of a missing permission, but passes.
  if (read_request_error(response.body).type != "cluster_block_exception") return response;
  throw Error({.cause = fmt::format("Cannot map index {}: {}.", name, describe(response)),
               .retry = Retry::Later});
}

}  // namespace millrace::search
