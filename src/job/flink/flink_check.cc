#include "job/flink/flink_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/text.h"
#include "job/flink/review.h"
#include "job/job.h"
#include "plan/expressions.h"
#include "plan/planner.h"
#include "plan/settings.h"
#include "plan/tables.h"
#include "sql/lexer.h"
#include "sql/parser.h"

namespace millrace {
namespace flink {

bool is_listed(std::string_view words, std::string_view word) {
  return !word.empty() && word.find(' ') == word.npos &&
         fmt::format(" {} ", words).find(fmt::format(" {} ", word)) != std::string::npos;
}

std::string value_of(const TableSpec& table, std::string_view key) {
  const Option* option = table.options.find(key);
  return option != nullptr ? to_lower(trim(option->value)) : "";
}

}  // namespace flink
namespace {

using Files = std::vector<std::shared_ptr<const ScriptFile>>;

// Notes each ${NAME}, and sets those that are missing, so that the script can be planned. Returns
// whether all were set.
bool review_variables(const std::shared_ptr<const ScriptFile>& file, flink::Review& review) {
  bool all_set = true;
  const std::vector<sql::Token> tokens = sql::tokenize({file, 0, file->text.size()});
  for (std::size_t at = 1; at < tokens.size(); ++at) {
    const sql::Token& token = tokens[at];
    const bool is_option_value =
        at > 1 && tokens[at - 1].text == "=" && tokens[at - 2].kind == sql::Token::Kind::String;
    if (token.kind != sql::Token::Kind::String || !is_option_value) continue;
    for (const std::string& name : planning::environment_names(token.text)) {
      review.refuse({file, token.offset, token.length},
                    fmt::format("Flink does not read {} from the environment.", name),
                    "Write the value, or pass the script through envsubst on its way to Flink.");
      all_set &= std::getenv(name.c_str()) != nullptr;
      ::setenv(name.c_str(), "unset", /*replace=*/0);
    }
  }
  return all_set;
}

// Names the further lines of one finding, given in order.
std::string describe_repeats(const std::vector<Location>& places) {
  constexpr std::size_t kLinesShown = 10;
  std::vector<std::string> lines;
  for (const Location& place : places) {
    if (!place.file || lines.size() > kLinesShown) continue;
    const std::string_view before = std::string_view(place.file->text).substr(0, place.offset);
    const std::string line =
        fmt::format("{}:{}", place.file->path, std::ranges::count(before, '\n') + 1);
    if (lines.empty() || lines.back() != line) lines.push_back(line);
  }
  if (lines.size() < 2) return "";
  if (lines.size() > kLinesShown) lines.back() = "further on";
  return fmt::format("\nAlso at {}.", join(std::span(lines).subspan(1), ", "));
}

// Each finding once, at its first place.
std::vector<Error> in_script_order(std::vector<ErrorDetails> found, const Files& files) {
  std::ranges::stable_sort(found, {}, [&](const ErrorDetails& each) {
    return std::pair(std::ranges::find(files, each.location.file) - files.begin(),
                     each.location.offset);
  });
  std::map<std::pair<std::string, std::string>, std::vector<Location>> places;
  for (const ErrorDetails& each : found) places[{each.cause, each.fix}].push_back(each.location);
  std::vector<Error> errors;
  for (ErrorDetails& each : found) {
    const auto unreported = places.extract({each.cause, each.fix});
    if (!unreported) continue;
    each.fix += describe_repeats(unreported.mapped());
    errors.emplace_back(std::move(each));
  }
  return errors;
}

}  // namespace

FlinkReport check_for_flink(const Files& files, const Options& settings) {
  flink::Review review;
  bool all_set = true;
  std::vector<sql::Statement> statements;
  for (const auto& file : files) {
    planning::append(statements, sql::parse_script(file));
    flink::review_tokens(file, review);
    all_set &= review_variables(file, review);
  }
  const planning::BindingNotes notes;
  const Plan plan = plan_script(files, settings).plan;
  flink::review_statements(statements, notes, planning::is_batch(plan.settings), review);
  flink::review_tables(plan, review);
  flink::review_plan(plan, review);

  FlinkReport report{.findings = {in_script_order(std::move(review.errors), files),
                                  in_script_order(std::move(review.warnings), files)},
                     .jars = std::move(review.jars)};
  // Flink would refuse most of what is wrong here too.
  if (all_set && report.findings.errors.empty())
    report.findings.attempt([&] { check_job_offline(plan); });
  return report;
}

}  // namespace millrace
