#include "cli/shell/job_script.h"

#include <fmt/core.h>

#include <cctype>
#include <fstream>

#include "base/secrets.h"
#include "base/text.h"
#include "connectors/database/names.h"
#include "connectors/files/file.h"
#include "plan/tables.h"
#include "sql/lexer.h"
#include "sql/quoting.h"

namespace millrace::shell {
namespace {

namespace fs = std::filesystem;
using sql::Token;

constexpr std::string_view kFirstLine = "-- Saved by the millrace shell.";

bool holds_secret(const Option& option) {
  const std::string& value = option.value;
  const bool only_variable = value.starts_with("${") && value.find('}') == value.size() - 1;
  if (value.empty() || only_variable) return false;
  const std::string pair = quote_literal(option.key) + " = " + quote_literal(value);
  return is_secret_option(option.key) || mask_secrets(pair) != pair;
}

std::string variable_name(const std::string& words) {
  std::string name = to_upper(words);
  for (char& c : name) {
    if (std::isalnum(static_cast<unsigned char>(c)) == 0) c = '_';
  }
  return std::isdigit(name[0]) != 0 ? "_" + name : name;
}

// The layout of what lay between two tokens.
std::string spacing(std::string_view gap) {
  const std::size_t last_break = gap.rfind('\n');
  if (last_break == std::string_view::npos) return gap.empty() ? "" : " ";
  gap.remove_prefix(last_break);
  return std::string(gap.substr(0, gap.find_first_not_of(" \t\n")));
}

Type with_quoted_names(Type type) {
  for (Field& field : type.fields)
    field = {sql::quote_if_needed(field.name), with_quoted_names(field.type)};
  return type;
}

}  // namespace

bool is_saved_script(const fs::path& path) {
  std::string start(kFirstLine.size(), ' ');
  return std::ifstream(path).read(start.data(), std::ssize(start)) && start == kFirstLine;
}

void save_script(const fs::path& path, const JobScript& script) {
  const fs::path draft = path.string() + ".new";
  try {
    fs::create_directories(path.parent_path());
    File file(draft, File::Mode::Write);
    fs::permissions(draft, fs::perms::owner_read | fs::perms::owner_write);
    file.truncate(0);
    file.write(0, script.text);
    file.sync();
    fs::rename(draft, path);
    File(path.parent_path(), File::Mode::Read).sync();
  } catch (const fs::filesystem_error& failure) {
    throw Error(
        {.cause = fmt::format("Cannot write {}: {}.", path.string(), failure.code().message()),
         .fix = "Start the shell in another directory, or name one with --state."});
  }
}

ScriptWriter::ScriptWriter(Options settings) : initial_settings_(std::move(settings)) {
  for (const Option& setting : initial_settings_.entries) remember_setting(setting);
}

void ScriptWriter::remember(const sql::Statement& declaration) {
  declarations_ += rewrite(declaration);
  const auto* reset = std::get_if<sql::Reset>(&declaration.action);
  if (reset == nullptr) return;
  // RESET goes back to the values of -D, which the script will not be given.
  for (const Option& setting : initial_settings_.entries) {
    if (!reset->key || equals_ignoring_case(*reset->key, setting.key)) remember_setting(setting);
  }
}

void ScriptWriter::remember_setting(const Option& setting) {
  declarations_ +=
      fmt::format("SET {} = {};\n\n", quote_literal(setting.key),
                  holds_secret(setting) ? hide("SETTING", setting) : quote_literal(setting.value));
}

JobScript ScriptWriter::script_for(const sql::Statement& statement) {
  JobScript script{fmt::format("{}\n\n{}{}", kFirstLine, declarations_, rewrite(statement))};
  for (const auto& [name, value] : secrets_) {
    if (script.text.find("${" + name + "}") != std::string::npos) script.secrets[name] = value;
  }
  return script;
}

std::string ScriptWriter::rewrite(const sql::Statement& statement) {
  const auto* create = std::get_if<sql::CreateTable>(&statement.action);
  const bool setting = std::holds_alternative<sql::Set>(statement.action);
  const std::string owner = create ? create->name.path.back().text : setting ? "SETTING" : "HINT";
  // A hint may lie between the statement's last token and its semicolon.
  Location whole = statement.location;
  whole.length = whole.file->text.size() - whole.offset;
  const std::string text = rewrite(whole, owner, setting);
  return text + (text.ends_with(';') ? "\n\n" : ";\n\n");
}

// Options are in SET, in hints and in WITH (...). Elsewhere 'a' = 'b' is a comparison.
std::string ScriptWriter::rewrite(const Location& stretch, const std::string& owner,
                                  bool only_options) {
  const std::string_view source = stretch.file->text;
  const std::vector<Token> tokens = sql::tokenize(stretch);
  const auto is = [&](std::size_t at, Token::Kind kind, std::string_view text) {
    return at < tokens.size() && tokens[at].kind == kind && tokens[at].text == text;
  };
  std::string text;
  bool in_options = only_options;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    const std::size_t end = at == 0 ? token.offset : tokens[at - 1].offset + tokens[at - 1].length;
    text += spacing(source.substr(end, token.offset - end));
    if (token.hint_length > 0) {
      text += "/*+ " + rewrite({stretch.file, token.hint_offset, token.hint_length}, owner, true);
      text += " */ ";
    }
    in_options |= is(at, Token::Kind::Word, "WITH") && is(at + 1, Token::Kind::Symbol, "(");
    in_options &= only_options || !is(at, Token::Kind::Symbol, ")");
    const bool is_value = in_options && at >= 2 && is(at - 1, Token::Kind::Symbol, "=");
    const Option option = is_value ? Option{tokens[at - 2].text, token.text} : Option();
    text += holds_secret(option) ? hide(owner, option)
                                 : std::string(source.substr(token.offset, token.length));
  }
  return text;
}

std::string ScriptWriter::hide(const std::string& owner, const Option& option) {
  std::optional<std::string> value;
  try {
    value = planning::expand_environment(option).value;
  } catch (const Error&) {
    // The planner reports the missing variable if the option is ever used.
  }
  const std::string stem = variable_name(owner + "_" + option.key);
  for (int number = 1;; ++number) {
    const std::string name = number == 1 ? stem : fmt::format("{}_{}", stem, number);
    const auto own = secrets_.find(name);
    const char* taken = own != secrets_.end() ? own->second.c_str() : std::getenv(name.c_str());
    if (taken != nullptr && value != taken) continue;
    if (value) secrets_[name] = *value;
    return "'${" + name + "}'";
  }
}

std::string declaration_of(const sql::CreateTable& create, const TableSpec& table) {
  std::vector<std::string> path;
  for (const sql::Name& part : create.name.path) path.push_back(sql::quote_if_needed(part.text));
  std::vector<std::string> elements;
  for (const ColumnSpec& column : table.columns) {
    elements.push_back(fmt::format(
        "{} {}{}{}", sql::quote_if_needed(column.name), with_quoted_names(column.type).to_string(),
        column.not_null ? " NOT NULL" : "",
        column.metadata_key.empty() ? "" : " METADATA FROM " + quote_literal(column.metadata_key)));
  }
  std::vector<std::string> key;
  for (const std::size_t column : table.primary_key)
    key.push_back(sql::quote_if_needed(table.columns[column].name));
  if (!key.empty()) elements.push_back("PRIMARY KEY (" + join(key, ", ") + ") NOT ENFORCED");
  std::vector<std::string> options;
  for (const Option& option : create.definition.options.entries)
    options.push_back(quote_literal(option.key) + " = " + quote_literal(option.value));
  return fmt::format("CREATE OR REPLACE {}TABLE {} (\n  {}\n) WITH (\n  {}\n)",
                     create.name.temporary ? "TEMPORARY " : "", join(path, "."),
                     join(elements, ",\n  "), join(options, ",\n  "));
}

}  // namespace millrace::shell
