#include "connectors/oracle/redo_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

#include "base/text.h"
#include "functions/utf8.h"
#include "types/binary_text.h"

namespace millrace::oracle {
namespace {

using State = RowValues::State;

bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

// Keywords, function names and bare numbers are all words.
bool is_word_part(char c) {
  return is_letter(c) || (c >= '0' && c <= '9') || c == '_' || c == '$' || c == '#' || c == '.' ||
         c == '-' || c == '+';
}

bool is_bytes(ColumnKind kind) {
  return kind == ColumnKind::Raw || kind == ColumnKind::Blob || kind == ColumnKind::Json;
}

bool is_number(ColumnKind kind) {
  return kind == ColumnKind::Number || kind == ColumnKind::BinaryFloat;
}

bool is_text(ColumnKind kind) { return kind == ColumnKind::Text || kind == ColumnKind::Clob; }

// Whether LogMiner wraps values of this kind, in their usual text, in that function.
bool converts_to(std::string_view function, ColumnKind kind) {
  switch (kind) {
    case ColumnKind::Date:
      return function == "TO_DATE";
    case ColumnKind::Timestamp:
      return function == "TO_TIMESTAMP";
    case ColumnKind::Instant:
      return function == "TO_TIMESTAMP_TZ";
    case ColumnKind::YearMonth:
      return function == "TO_YMINTERVAL";
    case ColumnKind::DaySecond:
      return function == "TO_DSINTERVAL";
    case ColumnKind::RowId:
      return function == "CHARTOROWID";
    default:
      return false;
  }
}

// Reads `\XXXX` from the front of `text`.
bool consume_utf16_unit(std::string_view& text, std::uint32_t& unit) {
  if (text.size() < 5 || text[0] != '\\') return false;
  if (std::from_chars(&text[1], &text[1] + 4, unit, 16).ptr != &text[1] + 4) return false;
  text.remove_prefix(5);
  return true;
}

// Unknown for a malformed escape, Invalid for half a surrogate pair.
State decode_unistr(ByteBuffer& out, std::string_view text) {
  while (!text.empty()) {
    if (text[0] != '\\' || text.starts_with("\\\\")) {
      out.push_back(text[0]);
      text.remove_prefix(text[0] == '\\' ? 2 : 1);
      continue;
    }
    std::uint32_t unit = 0;
    if (!consume_utf16_unit(text, unit)) return State::Unknown;
    if (unit >= 0xD800 && unit < 0xE000) {
      std::uint32_t low = 0;
      if (unit >= 0xDC00 || !consume_utf16_unit(text, low) || low < 0xDC00 || low >= 0xE000) {
        return State::Invalid;
      }
      unit = 0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00);
    }
    append_code_point(out, static_cast<std::int32_t>(unit));
  }
  return State::Present;
}

}  // namespace

template <typename Token>
void RedoParser::expect(Token token) {
  if (!accept(token)) fail(fmt::format("expected {}", token));
}

const RowChange& RedoParser::parse(std::string_view sql, std::span<const OracleColumn> columns) {
  sql_ = sql;
  at_ = 0;
  columns_ = columns;
  next_column_ = 0;
  listed_.clear();
  change_.before.reset(columns.size());
  change_.after.reset(columns.size());

  if (accept("insert")) {
    parse_insert();
  } else if (accept("update")) {
    parse_update();
  } else if (accept("delete")) {
    change_.kind = RowChange::Kind::Delete;
    expect("from");
    parse_table();
    parse_conditions();
  } else {
    parse_lob_locator();
    return change_;  // Calls of DBMS_LOB may follow.
  }
  accept(';');
  peek();
  if (at_ != sql_.size()) fail("unexpected text");
  return change_;
}

void RedoParser::parse_insert() {
  change_.kind = RowChange::Kind::Insert;
  expect("into");
  parse_table();
  expect('(');
  do {
    listed_.push_back(parse_column());
  } while (accept(','));
  expect(')');
  expect("values");
  char separator = '(';
  for (const std::size_t column : listed_) {
    expect(std::exchange(separator, ','));
    parse_value(column, change_.after);
  }
  expect(')');
}

void RedoParser::parse_update() {
  change_.kind = RowChange::Kind::Update;
  parse_table();
  expect("set");
  do {
    const std::size_t column = parse_column();
    expect('=');
    parse_value(column, change_.after);
    if (column != kNoColumn && columns_[column].mined) listed_.push_back(column);
  } while (accept(','));
  parse_conditions();

  change_.sets_mined_column = !listed_.empty();
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    if (columns_[column].mined && change_.after.state(column) == State::Unknown &&
        std::ranges::find(listed_, column) == listed_.end()) {
      change_.after.copy(column, change_.before);
    }
  }
}

// select "C" into loc_c from "S"."T" where ... for update;
void RedoParser::parse_lob_locator() {
  change_.kind = RowChange::Kind::LobWrite;
  if (!accept("select")) fail("unknown statement");
  parse_column();
  expect("into");
  word();
  expect("from");
  parse_table();
  parse_conditions();
  expect("for");
  expect("update");
}

void RedoParser::parse_table() {
  do {
    name();
  } while (accept('.'));
  if (!is_letter(peek())) return;
  const std::size_t start = at_;
  const std::string_view alias = word();
  if (equals_ignoring_case(alias, "set") || equals_ignoring_case(alias, "where")) at_ = start;
}

void RedoParser::parse_conditions() {
  if (!accept("where")) return;
  next_column_ = 0;
  do {
    const std::size_t column = parse_column();
    if (!accept('=')) expect("IS");
    parse_value(column, change_.before);
  } while (accept("and"));
}

std::size_t RedoParser::parse_column() {
  if (peek() != '"') {
    const std::string_view prefix = word();
    if (prefix == "ROWID" || prefix.ends_with(".ROWID")) return kNoColumn;
    if (!prefix.ends_with('.')) fail("expected a column");
  }
  const std::string_view wanted = name();
  // Columns nearly always come in the table's order.
  for (std::size_t tried = 0; tried < columns_.size(); ++tried) {
    if (next_column_ == columns_.size()) next_column_ = 0;
    if (columns_[next_column_++].name == wanted) return next_column_ - 1;
  }
  if (wanted == "ORA_ARCHIVE_STATE") return kNoColumn;
  fail(fmt::format("the table has no column \"{}\"", wanted));
}

void RedoParser::parse_value(std::size_t column, RowValues& row) {
  if (column == kNoColumn || !columns_[column].mined) return skip_value();
  const ColumnKind kind = columns_[column].kind;
  if (peek() == '\'') {
    if (is_bytes(kind)) fail("text in place of bytes");
    return store(column, row, text());
  }
  const std::string_view token = word();
  if (token == "NULL") return row.set(column, State::Null);
  if (token == "Unsupported") {
    expect("Type");
    return row.set(column, State::Unknown);
  }
  if (accept('(')) return parse_call(token, column, row);
  if (!is_number(kind)) fail("expected a value");
  store(column, row, token);
}

void RedoParser::parse_call(std::string_view function, std::size_t column, RowValues& row) {
  const ColumnKind kind = columns_[column].kind;
  if (converts_to(function, kind)) {
    store(column, row, text());
    // The year may have a sign.
    if (accept(',') && text().find("YYYY-MM-DD HH24:MI:SS") > 1) fail("unknown date format");
  } else if (function == "UNISTR" && is_text(kind)) {
    return parse_unistr(column, row);
  } else if (function == "HEXTORAW" && is_bytes(kind)) {
    decoded_.clear();
    if (!decode_hex(decoded_, text())) fail("malformed bytes");
    store(column, row, decoded_.view());
  } else if (function == "EMPTY_CLOB" || function == "EMPTY_BLOB") {
    store(column, row, "");
  } else {
    fail(fmt::format("unexpected {}() for column \"{}\"", function, columns_[column].name));
  }
  expect(')');
}

// A surrogate pair may be split between two pieces, so they are joined before decoding.
void RedoParser::parse_unistr(std::size_t column, RowValues& row) {
  decoded_.clear();
  while (true) {
    decoded_.append(text());
    expect(')');
    if (!accept('|')) break;
    expect('|');
    expect("UNISTR");
    expect('(');
  }
  unquoted_.clear();
  const State state = decode_unistr(unquoted_, decoded_.view());
  if (state == State::Unknown) fail("malformed UNISTR escape");
  if (state == State::Invalid) return row.set(column, state);
  store(column, row, unquoted_.view());
}

void RedoParser::store(std::size_t column, RowValues& row, std::string_view text) {
  if (row.set(column, columns_[column].kind, text)) return;
  fail(fmt::format("malformed {} for column \"{}\"", columns_[column].data_type,
                   columns_[column].name));
}

// Columns that nobody reads may have any type, so any function is allowed.
void RedoParser::skip_value() {
  do {
    if (peek() == '\'') {
      raw_text();
      continue;
    }
    if (word() == "Unsupported") expect("Type");
    for (int depth = accept('('); depth > 0;) {
      const char next = peek();
      if (at_ == sql_.size()) fail("expected )");
      if (next == '\'') {
        raw_text();
      } else {
        depth += (next == '(') - (next == ')');
        ++at_;
      }
    }
  } while (accept('|') && accept('|'));
}

// The next character after spaces and comments, or NUL at the end.
char RedoParser::peek() {
  while (at_ < sql_.size()) {
    const char c = sql_[at_];
    if (c == ' ' || c == '\n' || c == '\r' || c == '\t') {
      ++at_;
    } else if (c == '/' && sql_.substr(at_).starts_with("/*")) {
      const std::size_t end = sql_.find("*/", at_ + 2);
      if (end == std::string_view::npos) fail("unfinished comment");
      at_ = end + 2;
    } else {
      return c;
    }
  }
  return '\0';
}

bool RedoParser::accept(char symbol) {
  if (peek() != symbol) return false;
  ++at_;
  return true;
}

bool RedoParser::accept(std::string_view keyword) {
  if ((peek() | 0x20) != (keyword[0] | 0x20)) return false;
  const std::size_t start = at_;
  const std::string_view found = word();
  if (found == keyword || equals_ignoring_case(found, keyword)) return true;
  at_ = start;
  return false;
}

std::string_view RedoParser::word() {
  if (!is_word_part(peek())) fail("expected a word");
  const std::size_t start = at_;
  while (at_ < sql_.size() && is_word_part(sql_[at_])) ++at_;
  return sql_.substr(start, at_ - start);
}

std::string_view RedoParser::name() {
  expect('"');
  const std::size_t end = sql_.find('"', at_);
  if (end == std::string_view::npos) fail("unfinished name");
  const std::size_t start = std::exchange(at_, end + 1);
  return sql_.substr(start, end - start);
}

// What stands between the quotes, with inner ones still doubled.
std::string_view RedoParser::raw_text() {
  expect('\'');
  const std::size_t start = at_;
  while (true) {
    const std::size_t quote = sql_.find('\'', at_);
    if (quote == std::string_view::npos) fail("unfinished text");
    at_ = quote + 1;
    if (at_ == sql_.size() || sql_[at_] != '\'') return sql_.substr(start, quote - start);
    ++at_;
  }
}

// Lasts until the next call.
std::string_view RedoParser::text() {
  const std::string_view raw = raw_text();
  if (raw.find('\'') == std::string_view::npos) return raw;
  unquoted_.clear();
  for (std::size_t i = 0; i < raw.size(); i += raw[i] == '\'' ? 2 : 1) unquoted_.push_back(raw[i]);
  return unquoted_.view();
}

void RedoParser::fail(std::string_view problem) const {
  throw BadRedo(fmt::format("{} at byte {}", problem, at_));
}

}  // namespace millrace::oracle
