#include "connectors/search/writer_marks.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/hash.h"
#include "base/secrets.h"
#include "connectors/search/ownership.h"
#include "connectors/search/search_sink.h"
#include "plan/planner.h"
#include "plan/shard.h"
#include "plan/sharding.h"

namespace millrace::search {
namespace {

constexpr const char* kWideDecimals = "wide_decimals";

bool lists(const Json& list, const std::string& text) {
  return std::find(list.begin(), list.end(), text) != list.end();
}

void add_once(Json& list, const std::string& text) {
  if (!list.is_array()) list = Json::array();
  if (!lists(list, text)) list.push_back(text);
}

}  // namespace

Json WriterMarks::signed_list(const Json& marks, bool renew) const {
  std::set<std::string> names;
  for (const ColumnSpec& column : table_.columns) names.insert(column.name);
  const Json columns = names;
  const bool is_shard = !shard_of(context_.plan).is_whole();
  Json list = marks.is_array() ? marks : Json::array();
  const auto has_our_columns = [&](const Json& mark) { return member(mark, "columns") == columns; };
  if (std::ranges::none_of(list, has_our_columns))
    list.push_back({{"columns", columns}, {"script", script()}});
  for (Json& mark : list) {
    if (has_our_columns(mark) && can_hold_wide_decimal(Type::row(table_.schema())))
      mark[kWideDecimals] = true;
    if (is_own(mark)) {
      if (renew) mark["script"] = script();
      if (renew && !is_shard) mark.erase("jobs");
      if (renew || is_shard || !mark.contains("jobs")) add_once(mark["jobs"], context_.job_id);
      if (has_our_columns(mark)) add_once(mark["tables"], table_.name);
    } else if (has_our_columns(mark)) {
      for (const char* key : {"script", "jobs", "tables"}) mark.erase(key);
    }
  }
  return list;
}

bool WriterMarks::shows_rival(const Json& marks) const {
  const Ownership ownership(table_);
  const auto is_telling = [&](const Json& column) {
    return column.is_string() && ownership.tells_by(column.get<std::string>());
  };
  return std::ranges::any_of(marks, [&](const Json& mark) {
    return (!is_own(mark) || lists_stranger(mark)) &&
           std::ranges::any_of(member(mark, "columns"), is_telling);
  });
}

bool WriterMarks::shows_wide_decimals(const Json& marks) const {
  return std::ranges::any_of(
      marks, [this](const Json& mark) { return mark.contains(kWideDecimals) && !is_own(mark); });
}

// A table of this job that reaches the index by another name, so that their documents are not
// compared together.
bool WriterMarks::lists_stranger(const Json& mark) const {
  return std::ranges::any_of(context_.plan.sinks, [&](const PlannedSink& sink) {
    return lists(member(mark, "tables"), sink.table.name) && !write_same_index(table_, sink.table);
  });
}

bool WriterMarks::shows_this_job(const Json& marks) const {
  return std::ranges::any_of(marks, [this](const Json& mark) { return is_own(mark); });
}

bool WriterMarks::is_own(const Json& mark) const {
  return member(mark, "script") == script() || lists(member(mark, "jobs"), context_.job_id);
}

// The sources' options tell apart jobs that run one query over different servers.
const std::string& WriterMarks::script() const {
  if (!script_.empty()) return script_;
  std::string text = explain(context_.plan);
  const std::string split = describe_sharding(context_.plan);
  text.erase(text.find(split), split.size());
  for (const TableSpec& source : context_.plan.sources) {
    for (const Option& option : source.options.entries) {
      if (option.key == "path" && !option.value.starts_with('/'))
        text += std::filesystem::current_path();
      if (!is_secret_option(option.key))
        text += fmt::format("{}={}\n", option.key, mask_secrets(option.value));
    }
  }
  return script_ = digest(text).hex();
}

}  // namespace millrace::search
