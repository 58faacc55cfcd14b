#include "connectors/oracle/ddl.h"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace millrace::oracle {

Ddl::Ddl(std::string_view sql) {
  static const RE2 kToken(R"re((?s)--[^\n]*|/\*.*?\*/|'[^']*'|("[^"]*)"|([\w$#\x80-\xff]+|\()|.)re",
                          RE2::Latin1);
  re2::StringPiece rest(sql.data(), sql.size());
  std::string quoted;
  std::string word;
  while (RE2::Consume(&rest, kToken, &quoted, &word)) {
    if (!quoted.empty()) tokens_.push_back(quoted);
    if (!word.empty()) tokens_.push_back(to_upper(word));
  }
}

DdlEffect Ddl::effect_on(std::span<const OracleColumn> columns) const {
  if (starts_with("TRUNCATE", "TABLE")) return DdlEffect::Truncates;
  if (starts_with("DROP", "TABLE") || (!tokens_.empty() && tokens_[0] == "RENAME")) {
    return DdlEffect::Destroys;
  }
  if (!starts_with("ALTER", "TABLE")) return DdlEffect::None;

  if (after("RENAME", "TO") || after("INCLUDING", "ROWS") || removes_partitions())
    return DdlEffect::Destroys;
  // A longer CHAR pads every value.
  const auto padded = [&](const OracleColumn& c) {
    return c.selected && (c.data_type == "CHAR" || c.data_type == "NCHAR") && mentions(c.name, 0) &&
           mentions("MODIFY", 0) && (after(c.data_type, "(") || after("CHARACTER", "("));
  };
  if (std::ranges::any_of(columns, padded)) return DdlEffect::Destroys;
  // Comparing catalogs would miss a column that was dropped and has been added again since.
  for (const std::size_t from : {after("DROP", "COLUMN"), after("DROP", "("),
                                 after("SET", "UNUSED"), after("RENAME", "COLUMN")}) {
    const auto lost = [&](const OracleColumn& c) { return c.selected && mentions(c.name, from); };
    if (from != 0 && std::ranges::any_of(columns, lost)) return DdlEffect::Destroys;
  }
  return DdlEffect::Reshapes;
}

bool Ddl::exchanges_with(std::string_view table) const {
  return (after("EXCHANGE", "PARTITION") || after("EXCHANGE", "SUBPARTITION")) &&
         mentions(table, after("WITH", "TABLE"));
}

bool Ddl::truncates_others() const {
  return starts_with("TRUNCATE", "CLUSTER") ||
         (starts_with("TRUNCATE", "TABLE") && mentions("CASCADE", 0));
}

bool Ddl::removes_partitions() const {
  for (const char* verb : {"TRUNCATE", "DROP", "EXCHANGE"}) {
    for (const char* part : {"PARTITION", "PARTITIONS", "SUBPARTITION", "SUBPARTITIONS"}) {
      if (after(verb, part)) return starts_with("ALTER", "TABLE");
    }
  }
  return false;
}

bool Ddl::names_a_table() const {
  return starts_with("CREATE", "TABLE") || starts_with("FLASHBACK", "TABLE") ||
         mentions("RENAME", 0);
}

std::size_t Ddl::after(std::string_view first, std::string_view second) const {
  for (std::size_t at = 1; at < tokens_.size(); ++at) {
    if (tokens_[at - 1] == first && tokens_[at] == second) return at + 1;
  }
  return 0;
}

bool Ddl::mentions(std::string_view name, std::size_t from) const {
  return std::ranges::any_of(std::span(tokens_).subspan(from), [&](std::string_view token) {
    return token.substr(token.starts_with('"')) == name;
  });
}

}  // namespace millrace::oracle
