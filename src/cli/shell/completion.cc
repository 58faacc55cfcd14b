#include "cli/shell/completion.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "plan/show.h"

namespace millrace::shell {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kFirstKeywords =
    "BEGIN CLEAR CREATE DESCRIBE DROP EXECUTE EXIT EXPLAIN HELP INSERT QUIT RESET SELECT SET SHOW "
    "STOP USE VALUES WITH";
constexpr std::string_view kKeywords =
    "ALL AND ARRAY AS ASC BEGIN BETWEEN BIGINT BOOLEAN BY BYTES CASE CAST CHAR COLUMNS CREATE "
    "CROSS DATABASE DATABASES DATE DECIMAL DESC DISTINCT DOUBLE ELSE END ENFORCED EXCEPT EXISTS "
    "FALSE FILTER FLOAT FOR FROM FULL FUNCTIONS GROUP HAVING IF IN INNER INSERT INT INTERSECT "
    "INTERVAL INTO IS JOB JOBS JOIN KEY LATERAL LEFT LIKE LIMIT MAP METADATA NOT NULL OFFSET ON OR "
    "ORDER OUTER OVER PARTITION PRIMARY QUALIFY RIGHT ROW SELECT SET SMALLINT STATEMENT STRING "
    "SYSTEM_TIME TABLE TABLES TEMPORARY THEN TIME TIMESTAMP TIMESTAMP_LTZ TINYINT TRUE TRY_CAST "
    "UNION UNNEST USING VALUES VARCHAR VIEW VIEWS VIRTUAL WATERMARK WHEN WHERE WITH";
constexpr std::string_view kBeforeTables = "FROM JOIN INTO TABLE VIEW DESCRIBE";
constexpr std::string_view kSettings =
    "execution.runtime-mode pipeline.name table.dml-sync table.exec.sink.not-null-enforcer "
    "table.exec.source.idle-timeout table.exec.state.ttl table.local-time-zone";
constexpr std::string_view kFormats =
    "avro avro-confluent canal-json csv debezium-avro-confluent debezium-json json maxwell-json "
    "raw";

struct Vocabulary {
  std::string_view connectors;
  std::string_view options;
};

// The options that people write by hand. A test checks that the connectors know each one.
constexpr Vocabulary kVocabularies[] = {
    {"postgres-cdc mysql-cdc oracle-cdc",
     "connect.timeout database-name hostname password port scan.startup.mode table-name username"},
    {"postgres-cdc",
     "debezium.database.sslmode debezium.database.sslrootcert debezium.publication.name "
     "schema-name slot.name"},
    {"mysql-cdc", "debezium.database.ssl.mode server-id server-time-zone"},
    {"oracle-cdc", "debezium.database.pdb.name schema-name url"},
    {"jdbc", "password table-name url username"},
    {"kafka upsert-kafka",
     "key.format properties.bootstrap.servers properties.group.id properties.sasl.jaas.config "
     "properties.sasl.mechanism properties.security.protocol scan.allow-incomplete-log topic "
     "value.fields-include value.format"},
    {"kafka", "format key.fields scan.bounded.mode scan.startup.mode topic-pattern"},
    {"filesystem", "format path source.monitor-interval"},
    {"opensearch opensearch-2 opensearch-3 elasticsearch-6 elasticsearch-7 elasticsearch-8",
     "allow-insecure api-key document-id.key-delimiter hosts index password sink.routing-column "
     "sink.write-mode ssl.ca-file username"},
    {"print", "print-identifier"},
    {"blackhole", ""}};

void add(Words& words, std::string_view list) {
  for (std::string& word : split_list(list, ' ')) words.push_back(std::move(word));
}

bool lists(std::string_view list, std::string_view word) {
  return std::ranges::count(split_list(list, ' '), word) > 0;
}

bool is_word_character(char c) {
  return (c & 0x80) != 0 || std::isalnum(c) != 0 || c == '_' || c == '$';
}

std::string_view last_word(std::string_view text) {
  std::size_t begin = text.size();
  while (begin > 0 && is_word_character(text[begin - 1])) --begin;
  return text.substr(begin);
}

// In lower case and without blanks, so that 'connector' = 'x' has one spelling.
std::string squeeze(std::string_view text) {
  std::string squeezed = to_lower(text);
  std::erase_if(squeezed, [](unsigned char c) { return std::isspace(c) != 0; });
  return squeezed;
}

Words option_keys(const std::string& squeezed) {
  Words keys;
  for (const Vocabulary& vocabulary : kVocabularies) {
    for (const std::string& connector : split_list(vocabulary.connectors, ' ')) {
      if (squeezed.find("'connector'='" + connector + "'") != std::string::npos)
        add(keys, vocabulary.options);
    }
  }
  if (squeezed.find("'connector'=") != std::string::npos) return keys;
  keys.emplace_back("connector");
  // A hint, or a table that names its connector further down.
  if (!squeezed.ends_with("with(")) {
    for (const Vocabulary& vocabulary : kVocabularies) add(keys, vocabulary.options);
  }
  return keys;
}

Words strings_after(std::string_view before, const Words& jobs) {
  const std::string squeezed = squeeze(before);
  const std::string word = to_upper(last_word(trim(before)));
  Words words;
  if (word == "JOB") return jobs;
  if (word == "SET" || word == "RESET") add(words, kSettings);
  if (squeezed.ends_with("format'=")) add(words, kFormats);
  if (squeezed.ends_with("'connector'=")) {
    for (const Vocabulary& vocabulary : kVocabularies) add(words, vocabulary.connectors);
  }
  const bool in_options =
      squeezed.find("with(") != std::string::npos || squeezed.find("options(") != std::string::npos;
  return in_options && (squeezed.ends_with('(') || squeezed.ends_with(',')) ? option_keys(squeezed)
                                                                            : words;
}

// Columns are those of the tables that the statement names, if it names any yet.
Words names_after(std::string_view before, const std::vector<DeclaredTable>& tables) {
  const bool wants_table = lists(kBeforeTables, to_upper(last_word(trim(before))));
  const auto is_named = [&](const DeclaredTable& table) {
    return before.find(table.name) != std::string_view::npos;
  };
  const bool any_named =
      to_upper(before).find("FROM") != std::string::npos && std::ranges::any_of(tables, is_named);
  Words names;
  for (const DeclaredTable& table : tables) {
    if (!before.ends_with('.')) names.push_back(table.name);
    if (!wants_table && (!any_named || is_named(table)))
      names.insert(names.end(), table.columns.begin(), table.columns.end());
  }
  return names;
}

Words words_after(std::string_view before, bool first, std::string_view typed,
                  const std::vector<DeclaredTable>& tables) {
  Words words;
  if (first) {
    add(words, kFirstKeywords);
  } else if (!before.ends_with('.') && !lists(kBeforeTables, to_upper(last_word(trim(before))))) {
    words = planning::function_names();
    std::erase_if(words, [](const std::string& name) { return last_word(name) != name; });
    add(words, kKeywords);
  }
  // Keywords follow the case of what was typed. Names have a case of their own.
  if (to_upper(typed) != typed) {
    for (std::string& word : words) word = to_lower(word);
  }
  if (first) return words;
  for (const std::string& name : names_after(before, tables)) {
    if (last_word(name) == name) words.push_back(name);
  }
  return words;
}

}  // namespace

Completions complete_sql(StatementBuffer buffer, std::string_view line,
                         const std::vector<DeclaredTable>& tables, const Words& jobs) {
  StatementBuffer before_word = buffer;
  buffer.add(line);
  const std::string_view text = buffer.text();
  const std::size_t quote = buffer.open_quote();
  const std::string_view typed =
      quote != std::string::npos ? text.substr(quote + 1) : last_word(text);
  if (typed.size() > line.size()) return {};

  Words words;
  if (quote == std::string::npos) {
    before_word.add(line.substr(0, line.size() - typed.size()));
    words = words_after(before_word.text(), !before_word.unfinished(), typed, tables);
  } else {
    const std::string_view before = text.substr(0, quote);
    words = text[quote] == '`' ? names_after(before, tables) : strings_after(before, jobs);
    for (std::string& word : words) word += text[quote];
  }
  std::erase_if(words, [&](const std::string& word) {
    return !equals_ignoring_case(std::string_view(word).substr(0, typed.size()), typed);
  });
  // Words in the very case that was typed come before the others.
  const auto differs = [&](const std::string& word) { return !word.starts_with(typed); };
  if (!std::ranges::all_of(words, differs)) std::erase_if(words, differs);
  std::ranges::sort(words);
  words.erase(std::unique(words.begin(), words.end()), words.end());
  return {typed.size(), std::move(words)};
}

}  // namespace millrace::shell
