#include "connectors/search/index_rebuild.h"

#include <algorithm>

#include "base/hash.h"
#include "base/log.h"
#include "connectors/search/carry_over.h"
#include "connectors/search/index_description.h"

namespace millrace::search {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kCopyInfix = "-rebuilt-";
// For searches that began before the swap.
constexpr auto kGraceTime = 2s;

void must(const SinkParts& sink, const std::string& method, const std::string& target,
          const Json& body = nullptr) {
  const HttpResponse response =
      sink.cluster.call(method, target, body.is_null() ? "" : body.dump());
  if (response.ok()) return;
  throw refusal(fmt::format("Cannot rebuild the index, as {} {} failed", method, target), response,
                "Remove that cause, and run the rebuild again. The user must be able to manage the "
                "index, and those whose names begin with its name.");
}

std::string path_of(const std::string& index) { return "/" + url_encode(index); }

Json parse_fields(const SinkState& state) {
  return state.fields.empty() ? Json::object() : Json::parse(state.fields);
}

// Leaves out what describes one index, rather than configures it.
Json portable_settings(const Json& settings) {
  constexpr std::string_view kOwn[] = {"index.uuid",
                                       "index.version.",
                                       "index.creation_date",
                                       "index.provided_name",
                                       "index.blocks.",
                                       "index.resize.",
                                       "index.history.uuid",
                                       "index.verified_",
                                       "index.shrink.",
                                       "index.remote_store.",
                                       "index.routing.allocation.initial_recovery."};
  Json portable = Json::object();
  for (const auto& setting : settings.items()) {
    const auto is_start = [&](std::string_view start) { return setting.key().starts_with(start); };
    if (std::ranges::none_of(kOwn, is_start)) portable[setting.key()] = setting.value();
  }
  return portable;
}

Json alias_action(const char* action, const std::string& index, const std::string& alias,
                  Json details = Json::object()) {
  details["index"] = index;
  details["alias"] = alias;
  return {{action, details}};
}

void create_copy(const SinkParts& sink, const std::string& name, IndexDescription model,
                 bool has_predecessor) {
  if (!sink.indices.find(name)) {
    sink.indices.create(name, model.mapping, portable_settings(model.settings), has_predecessor);
  }
  // A template may have given it aliases, through which searches would see it half filled.
  Json actions;
  for (const Json aliases = sink.indices.describe_existing(name).aliases;
       const auto& alias : aliases.items()) {
    actions.push_back(alias_action("remove", name, alias.key()));
  }
  if (!actions.empty()) must(sink, "POST", "/_aliases", {{"actions", actions}});
}

void set_write_block(const SinkParts& sink, const std::string& index, bool blocked) {
  const ServerVersion& server = sink.indices.server();
  if (blocked &&
      (server.opensearch || server.major >= 8)) {  // This also waits for writes under way.
    return must(sink, "PUT", path_of(index) + "/_block/write");
  }
  must(sink, "PUT", path_of(index) + "/_settings",
       {{"index.blocks.write", blocked ? Json(true) : Json()}});
}

// Returns whether the old index is left.
bool swap_in(const SinkParts& sink, const std::string& copy,
             const std::optional<IndexDescription>& old) {
  const std::string& name = sink.settings.index.declared();
  must(sink, "POST", path_of(copy) + "/_refresh");
  const bool keeps_old = old && old->name != name;
  Json actions;
  for (const Json aliases = old ? old->aliases : sink.indices.from_templates(name).aliases;
       const auto& alias : aliases.items()) {
    actions.push_back(alias_action("add", copy, alias.key(), alias.value()));
    if (keeps_old) actions.push_back(alias_action("remove", old->name, alias.key()));
  }
  if (!keeps_old) actions.push_back(alias_action("add", copy, name));
  if (old && !keeps_old) actions.push_back({{"remove_index", {{"index", name}}}});
  must(sink, "POST", "/_aliases", {{"actions", actions}});
  log::info("{} is now an alias of index {}.", name, copy);
  return keeps_old;
}

void replace_index(const SinkParts& sink, SinkState state, const IndexDescription& old,
                   std::size_t refused, const DocumentStore::Keeps& keeps) {
  Ownership ownership(sink.table);
  Schema ours = sink.table.schema();
  for (const Json former = parse_fields(state); const auto& field : former.items()) {
    ownership.add_former_column(field.key());
    ours.push_back({field.key()});
  }
  const bool shared = !shows_no_other_writer(ours, old.mapping) || keeps;
  try {
    if (shared) {
      state.carried = true;
      sink.indices.move_on(state);
      log::info("Looking for what others wrote. Index {} takes no writes until the rebuild ends.",
                old.name);
      set_write_block(sink, old.name, true);
      carry_over(sink, ownership, old.name, state, refused, keeps);
    }
    if (!swap_in(sink, state.copy, old)) return;
  } catch (const Error&) {
    if (shared) set_write_block(sink, old.name, false);
    throw;
  }
  if (old.name.starts_with(sink.settings.index.declared() + std::string(kCopyInfix))) {
    if (!sink.stop.sleep_for(kGraceTime)) throw Stopped();
    return must(sink, "DELETE", path_of(old.name));
  }
  if (shared) set_write_block(sink, old.name, false);
  log::info("Index {} is no longer written to, and can be deleted.", old.name);
}

// A pattern's indices have no one name to swap, and tables or shards that share an index would each
// swap it.
bool is_replaceable(const SinkParts& sink) {
  return sink.settings.index.is_fixed() && !sink.has_sibling && sink.sharding.shard.is_whole();
}

void warn_of_dropped_columns(const SinkParts& sink, const SinkState& before) {
  Json unmapped = Json::object();
  if (retire_fields(unmapped, parse_fields(before), parse_fields(sink.indices.present_layout()))) {
    log::warning("Index {} is rebuilt in place, so the fields of dropped columns stay in it.",
                 sink.settings.index.declared());
  }
}

}  // namespace

void require_replaceable_index(const SinkParts& sink) {
  if (is_replaceable(sink)) return;
  throw Error({.cause = fmt::format("Index {} can only be rebuilt in place, as it is a pattern or "
                                    "several tables or shards write to it.",
                                    sink.settings.index.declared()),
               .fix = "Rebuild it in place, or write to another name and move an alias yourself."});
}

void begin_index_rebuild(const SinkParts& sink, const std::string& saved, bool new_index,
                         const DocumentStore::Save& save) {
  const SinkState before = SinkState::unpack(saved);
  sink.indices.identify();
  SinkState after = sink.indices.present_layout();
  if (!is_replaceable(sink)) {
    warn_of_dropped_columns(sink, before);
    return save(after.pack());
  }
  const std::string& name = sink.settings.index.declared();
  const std::optional<IndexDescription> old = sink.indices.find(name);
  // It was interrupted after the swap.
  if (old && old->name == before.copy) return save(after.pack());

  IndexDescription model = old ? *old : sink.indices.from_templates(name);
  const Json fields = parse_fields(after);
  const bool has_copy = !before.copy.empty() && sink.indices.find(before.copy);
  bool needs_copy = !old || new_index || has_copy || before.carried;
  needs_copy |= !before.fields.empty() && before.routing != after.routing;
  const auto known = before.uuids.find(name);
  const bool replaced = old && known != before.uuids.end() && known->second != old->uuid;
  if (old) needs_copy |= retire_fields(model.mapping, parse_fields(before), fields);
  if (needs_copy || replaced) needs_copy |= retype_guessed_dates(model.mapping, fields);
  if (!needs_copy) return save(after.pack());

  // The same inputs give the same name, so an interrupted rebuild finds its copy again.
  const std::string copy =
      name + std::string(kCopyInfix) + digest(model.uuid + after.pack()).hex().substr(0, 8);
  if (has_copy && (before.copy != copy || (before.carried && old)))
    must(sink, "DELETE", path_of(before.copy));
  // The name is saved first, so that no index is made of which the job knows nothing.
  SinkState announced = before;
  announced.copy = copy;
  save(announced.pack());
  create_copy(sink, copy, std::move(model), old.has_value());
  save(SinkState{.fields = before.fields, .routing = before.routing, .copy = copy}.pack());
}

void end_index_rebuild(const SinkParts& sink, std::size_t refused,
                       const DocumentStore::Keeps& keeps) {
  sink.indices.check_again();
  const SinkState state = sink.indices.state();
  if (state.copy.empty()) return;
  const std::string& name = sink.settings.index.declared();
  const std::optional<IndexDescription> old = sink.indices.find(name);
  if (!old) {
    swap_in(sink, state.copy, old);
  } else if (old->name != state.copy) {
    replace_index(sink, state, *old, refused, keeps);
  }
  SinkState after = sink.indices.present_layout();
  after.uuids[name] = state.uuids.at(state.copy);
  sink.indices.move_on(after);
}

}  // namespace millrace::search
