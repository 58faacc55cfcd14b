#include "connectors/mysql/statement.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/sql_tokens.h"

namespace millrace::mysql {
namespace {

using Kind = Statement::Kind;

// The table of a statement comes before its data, which may be very long.
constexpr std::size_t kMentionsMax = 4096;

class Parser {
 public:
  Parser(std::string_view sql, const std::string& database)
      : sql_(sql), in_(sql), database_(database) {}

  Statement parse() && {
    if (in_.accept("SET") && in_.accept("STATEMENT")) {
      while (!in_.done() && !in_.accept("FOR")) in_.take();
    }
    if (in_.accept("TRUNCATE")) {
      in_.accept("TABLE");
      add_table(Kind::Truncate);
    } else if (in_.accept("ALTER")) {
      alter();
    } else if (in_.accept("CREATE")) {
      create();
    } else if (in_.accept("DROP")) {
      drop();
    } else if (in_.accept("RENAME")) {
      if (in_.is_any({"TABLE", "TABLES"})) add_mentions(Kind::Create);
    } else if (in_.is_any({"INSERT", "REPLACE"})) {
      // Even within a text, since where that ends depends on the session's sql_mode.
      statement_.only_inserts =
          in_.is("INSERT") && to_lower(sql_).find("duplicate") == std::string::npos;
      in_.skip_any(
          {"INSERT", "REPLACE", "LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO"});
      add_table(Kind::Write);
    } else if (in_.is_any({"UPDATE", "DELETE", "WITH", "LOAD"})) {
      add_mentions(Kind::Write);
    }
    return std::move(statement_);
  }

 private:
  void add_table(Kind kind) {
    statement_.kind = kind;
    statement_.tables.push_back(in_.take_table(database_));
  }

  // Every name that is left, and every keyword, may be a table.
  void add_mentions(Kind kind) {
    statement_.kind = kind;
    while (!in_.done() && statement_.tables.size() < kMentionsMax) {
      const bool is_name =
          in_.kind() == SqlTokens::Kind::Word || in_.kind() == SqlTokens::Kind::Name;
      const bool is_keyword = in_.is_any({"TABLE", "TO", "AS"});
      is_name && !is_keyword ? add_table(kind) : void(in_.take());
    }
  }

  bool accept_condition() {
    if (!in_.accept("IF")) return false;
    in_.skip_any({"NOT", "EXISTS"});
    return true;
  }

  void create() {
    const bool replaces = in_.accept("OR") && in_.accept("REPLACE");
    if (in_.accept("TABLE")) {
      add_table(accept_condition() ? Kind::CreateIfMissing : Kind::Create);
    } else if (replaces) {
      drop_database();
    }
  }

  void drop() {
    if (!in_.accept("TABLE") && !in_.accept("TABLES")) return drop_database();
    accept_condition();
    do {
      add_table(Kind::Change);
    } while (in_.accept(","));
  }

  void drop_database() {
    if (!in_.accept("DATABASE") && !in_.accept("SCHEMA")) return;
    accept_condition();
    statement_ = {Kind::DropDatabase, {{in_.take(), ""}}};
  }

  void alter() {
    in_.accept("ONLINE");
    const bool drops_duplicates = in_.accept("IGNORE");
    if (!in_.accept("TABLE")) return;
    accept_condition();
    add_table(Kind::EditColumns);
    bool understood = !drops_duplicates;
    while (!in_.done()) {
      understood &= clause();
      understood &= finish_clause(nullptr);
      in_.take();
    }
    if (!understood && statement_.kind == Kind::EditColumns) statement_.kind = Kind::Change;
  }

  // Returns whether it is understood.
  bool clause() {
    if (in_.accept("ADD")) return add();
    if (in_.accept("DROP")) return drop_part();
    if (in_.accept("RENAME")) return rename();
    if (in_.is_any({"MODIFY", "CHANGE"})) {
      const bool renames = equals_ignoring_case(in_.take(), "CHANGE");
      in_.accept("COLUMN");
      ColumnEdit edit{.optional = accept_condition()};
      edit.old_name = in_.take();
      edit.new_name = renames ? in_.take() : edit.old_name;
      return define(std::move(edit));
    }
    if (in_.is_any({"EXCHANGE", "CONVERT"})) {  // These may take rows from, or make, another table.
      while (!in_.done() && !in_.is(",") && !in_.accept("TABLE")) in_.take();
      if (!in_.done() && !in_.is(",")) add_table(Kind::Create);
      return false;
    }
    return in_.is_any({"ALGORITHM", "ALTER", "ANALYZE", "AUTO_INCREMENT", "CHARACTER", "CHARSET",
                       "COLLATE", "COMMENT", "DEFAULT", "DISABLE", "ENABLE", "FORCE", "LOCK",
                       "OPTIMIZE", "REORGANIZE", "ROW_FORMAT"}) ||
           (in_.accept("ENGINE") && (in_.accept("="), in_.is("InnoDB")));
  }

  bool add() {
    if (in_.is_any({"INDEX", "KEY", "UNIQUE", "FULLTEXT", "SPATIAL", "CHECK", "PARTITION"}))
      return true;
    if (in_.is_any({"CONSTRAINT", "PRIMARY", "FOREIGN", "SYSTEM", "PERIOD", "VECTOR"}))
      return false;
    in_.accept("COLUMN");
    const bool optional = accept_condition();
    return !in_.is("(") && define({.new_name = in_.take(), .optional = optional});
  }

  bool drop_part() {
    if (in_.is_any({"INDEX", "KEY", "CHECK"})) return true;
    if (in_.is_any({"CONSTRAINT", "PRIMARY", "FOREIGN", "SYSTEM", "PERIOD", "PARTITION"}))
      return false;
    in_.accept("COLUMN");
    const bool optional = accept_condition();
    statement_.edits.push_back({.old_name = in_.take(), .optional = optional});
    return true;
  }

  bool rename() {
    if (in_.is_any({"INDEX", "KEY"})) return true;
    if (!in_.accept("COLUMN")) {
      in_.skip_any({"TO", "AS", "="});
      add_table(Kind::Create);
      return false;
    }
    ColumnEdit edit{.optional = accept_condition()};
    edit.old_name = in_.take();
    in_.accept("TO");
    edit.new_name = in_.take();
    statement_.edits.push_back(std::move(edit));
    return true;
  }

  bool define(ColumnEdit edit) {
    const bool plain = finish_clause(&edit);
    statement_.edits.push_back(std::move(edit));
    return plain;
  }

  // Goes to the next comma outside brackets. False if keys are declared on the way.
  bool finish_clause(ColumnEdit* edit) {
    bool plain = true;
    for (int depth = 0; !in_.done() && (depth > 0 || !in_.is(","));) {
      if (edit && depth == 0 && in_.accept("AFTER")) {
        edit->after = in_.take();
        continue;
      }
      if (edit && depth == 0 && in_.is("FIRST")) edit->after = "";
      plain &= !in_.is_any({"PRIMARY", "REFERENCES"});
      depth += in_.is("(") - in_.is(")");
      in_.take();
    }
    return plain;
  }

  std::string_view sql_;
  SqlTokens in_;
  const std::string& database_;
  Statement statement_;
};

auto find_column(auto& names, std::string_view name) {
  return std::ranges::find_if(names,
                              [&](const auto& each) { return equals_ignoring_case(each, name); });
}

// The server matches all old names before it makes any edit. Making them one by one gives the same,
// or fails, provided that no two edits name the same column.
bool are_independent(std::span<const ColumnEdit> edits, std::span<const std::string> in_use) {
  std::vector<std::string> taken(in_use.begin(), in_use.end());
  for (const ColumnEdit& edit : edits) {
    for (const std::string& name : {edit.old_name, edit.new_name}) {
      if (!name.empty() && find_column(taken, name) != taken.end()) return false;
    }
    taken.insert(taken.end(), {edit.old_name, edit.new_name});
  }
  return true;
}

bool make_edit(std::vector<std::string>& columns, const ColumnEdit& edit) {
  auto place = columns.end();
  if (edit.old_name.empty()) {
    if (find_column(columns, edit.new_name) != columns.end()) return edit.optional;
  } else {
    place = find_column(columns, edit.old_name);
    if (place == columns.end()) return edit.optional;
    place = columns.erase(place);
  }
  if (edit.after && edit.after->empty()) {
    place = columns.begin();
  } else if (edit.after) {
    place = find_column(columns, *edit.after);
    if (place == columns.end()) return false;
    ++place;
  }
  if (!edit.new_name.empty()) columns.insert(place, edit.new_name);
  return true;
}

}  // namespace

Statement parse_statement(std::string_view sql, const std::string& default_database) {
  return Parser(sql, default_database).parse();
}

std::optional<std::vector<std::string>> edit_columns(std::vector<std::string> columns,
                                                     std::span<const ColumnEdit> edits,
                                                     std::span<const std::string> in_use) {
  if (!are_independent(edits, in_use)) return std::nullopt;
  for (const ColumnEdit& edit : edits) {
    if (!make_edit(columns, edit)) return std::nullopt;
  }
  return columns;
}

}  // namespace millrace::mysql
