#include "sql/lexer.h"

#include <fmt/core.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/text.h"
#include "types/binary_text.h"

namespace millrace::sql {
namespace {

// Messages quote names, and compare each with its neighbours to suggest one.
constexpr std::size_t kNameBytesMax = 4096;
constexpr std::string_view kPrompt = "Flink SQL>";
// With the byte order mark, and the spaces that come along when text is copied from a web page.
constexpr std::string_view kSpaces[] = {" ",      "\n",     "\t",     "\r",    "\f",
                                        "\uFEFF", "\u00A0", "\u200B", "\u3000"};
constexpr std::string_view kWrongQuotes[] = {"\"", "\u2018", "\u2019", "\u201C", "\u201D"};
constexpr std::string_view kWidePunctuation[] = {"\uFF0C", "\uFF1B", "\uFF08", "\uFF09"};
constexpr std::string_view kSymbols[] = {"<>", "<=", ">=", "!=", "||", "=>", "(", ")",
                                         "[",  "]",  ",",  ";",  ".",  "+",  "-", "*",
                                         "/",  "%",  "=",  "<",  ">",  ":"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

void append_utf8(std::string& out, std::uint32_t code_point) {
  std::uint8_t bytes[U8_MAX_LENGTH];
  std::size_t size = 0;
  U8_APPEND_UNSAFE(bytes, size, code_point);
  out.append(bytes, bytes + size);
}

// The escape that starts `rest`, just after its backslash, as a code point. Empty if it is none.
std::optional<std::uint32_t> take_c_escape(std::string_view& rest) {
  constexpr std::string_view kLetters = "bfnrt\\";
  constexpr std::string_view kMeanings = "\b\f\n\r\t\\";
  if (rest.empty()) return std::nullopt;
  const char kind = rest[0];
  if (const std::size_t letter = kLetters.find(kind); letter != std::string_view::npos) {
    rest.remove_prefix(1);
    return kMeanings[letter];
  }
  const bool octal = kind >= '0' && kind <= '3';
  const std::size_t size = octal ? 3 : kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0;
  const std::string_view digits = rest.substr(octal ? 0 : 1, size);
  std::uint32_t code_point = 0;
  const char* end =
      std::from_chars(digits.data(), digits.data() + digits.size(), code_point, octal ? 8 : 16).ptr;
  if (end - digits.data() < static_cast<std::ptrdiff_t>(kind == 'x' || size == 0 ? 1 : size))
    return std::nullopt;
  rest.remove_prefix(end - rest.data());
  return code_point;
}

class Lexer {
 public:
  explicit Lexer(const Location& stretch)
      : file_(stretch.file),
        text_(std::string_view(file_->text).substr(0, stretch.offset + stretch.length)),
        at_(stretch.offset) {}

  std::vector<Token> run() && {
    for (skip_blanks(); at_ < text_.size(); skip_blanks()) {
      const bool first = between_statements();
      begin_ = at_;
      read_token();
      const Token& token = tokens_.back();
      if (first && token.kind == Token::Kind::Word &&
          (token.text == "SET" || token.text == "RESET")) {
        read_unquoted_setting();
      }
    }
    // An error at the end points just past the last token, not at trailing blank lines.
    if (!tokens_.empty()) at_ = tokens_.back().offset + tokens_.back().length;
    begin_ = at_;
    emit(Token::Kind::End, "");
    return std::move(tokens_);
  }

 private:
  char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  bool at(std::string_view prefix) const { return text_.substr(at_).starts_with(prefix); }
  std::size_t match(std::span<const std::string_view> choices) const {
    for (const std::string_view choice : choices) {
      if (choice[0] == peek() && at(choice)) return choice.size();
    }
    return 0;
  }
  std::size_t line_end() const { return std::min(text_.find_first_of("\r\n", at_), text_.size()); }
  bool between_statements() const {
    return tokens_.empty() ||
           (tokens_.back().kind == Token::Kind::Symbol && tokens_.back().text == ";");
  }
  Error error(std::size_t offset, std::string cause, std::string fix = {}) const {
    return script_error({file_, offset, 1}, std::move(cause), std::move(fix));
  }

  void emit(Token::Kind kind, std::string text) {
    const bool is_name = kind == Token::Kind::Word || kind == Token::Kind::QuotedName;
    if (is_name && text.size() > kNameBytesMax) {
      throw error(begin_, fmt::format("This name is longer than {} bytes.", kNameBytesMax), "");
    }
    tokens_.push_back({kind, std::move(text), begin_, at_ - begin_, hint_offset_, hint_length_});
    hint_length_ = 0;
  }

  void skip_blanks() {
    while (true) {
      if (const std::size_t size = match(kSpaces)) {
        at_ += size;
      } else if (at("--") || at("//") || (at("[INFO]") && between_statements())) {
        at_ = line_end();
      } else if (at("/*")) {
        skip_block_comment();
      } else if (at(kPrompt)) {
        at_ += kPrompt.size();
        // Only in a transcript that has them is a leading '>' a prompt and not an operator.
        continuation_prompts_ = text_.substr(line_end()).starts_with("\n>") ||
                                text_.substr(line_end()).starts_with("\r\n>");
      } else if (continuation_prompts_ && peek() == '>' && text_[at_ - 1] == '\n') {
        ++at_;
      } else {
        return;
      }
    }
  }

  void skip_block_comment() {
    const std::size_t end = text_.find("*/", at_ + 2);
    if (end == std::string_view::npos) {
      throw error(at_, "This comment never ends.", "Close it with */.");
    }
    if (at("/*+")) {
      if (hint_length_ > 0) {
        throw error(at_, "Two hint comments follow each other.",
                    "Put the hints in one comment, with commas between them.");
      }
      hint_offset_ = at_ + 3;
      hint_length_ = end - hint_offset_;
    }
    at_ = end + 2;
  }

  bool at_word_character() const {
    const char c = peek();
    if ((c & 0x80) != 0) return match(kSpaces) + match(kWrongQuotes) + match(kWidePunctuation) == 0;
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' ||
           (c == '$' && peek(1) != '{');
  }

  void read_token() {
    const char c = peek();
    if (c == '\'') return emit(Token::Kind::String, read_quoted());
    if (c == '`') return emit(Token::Kind::QuotedName, read_quoted());
    if (is_digit(c) || (c == '.' && is_digit(peek(1)))) return read_number();
    if (at("x'") || at("X'")) return read_bytes();
    if (at("u&'") || at("U&'")) return read_unicode_string();
    if (at("e'") || at("E'")) return read_c_string();
    if (at_word_character()) {
      while (at_word_character()) ++at_;
      return emit(Token::Kind::Word, to_upper(text_.substr(begin_, at_ - begin_)));
    }
    if (at("::")) throw error(at_, "Flink SQL has no :: operator.", "Write CAST(value AS type).");
    if (at("==")) throw error(at_, "Flink SQL has no == operator.", "Compare with a single =.");
    const std::size_t size = match(kSymbols);
    if (size == 0) throw unexpected_character();
    at_ += size;
    emit(Token::Kind::Symbol, std::string(text_.substr(begin_, size)));
  }

  Error unexpected_character() const {
    if (match(kWrongQuotes) > 0) {
      return error(at_, "Flink SQL does not use this kind of quote.",
                   "Write 'text' in straight single quotes, and a `name` in backticks.");
    }
    if (match(kWidePunctuation) > 0) {
      return error(at_, "This is a full-width punctuation mark.", "Type its ASCII form.");
    }
    if (at("${")) {
      return error(at_, "${NAME} reads the environment only inside the quoted value of an option.");
    }
    return error(at_, "Unexpected character.", peek() == '#' ? "A comment starts with --." : "");
  }

  std::string read_quoted() {
    const std::size_t opening = at_;
    const char quote = text_[at_++];
    std::string content;
    for (; at_ < text_.size(); ++at_) {
      if (peek() == quote && text_.substr(++at_, 1) != std::string_view(&quote, 1)) return content;
      if (!at("\r\n")) content += peek();
    }
    throw error(
        opening, fmt::format("This {} is never closed.", quote),
        "A quote missing further up has the same effect. To put one in the text, double it.");
  }

  void read_number() {
    const auto skip_digits = [this] {
      while (is_digit(peek())) ++at_;
    };
    skip_digits();
    if (peek() == '.') {
      ++at_;
      skip_digits();
    }
    const std::size_t sign = peek(1) == '+' || peek(1) == '-';
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) {
      at_ += 1 + sign;
      skip_digits();
    }
    if (at_word_character()) {
      throw error(begin_, "This is neither a number nor a name.",
                  "Put a name that starts with a digit in backticks.");
    }
    emit(Token::Kind::Number, to_upper(text_.substr(begin_, at_ - begin_)));
  }

  void read_bytes() {
    ++at_;
    ByteBuffer bytes;
    if (!decode_hex(bytes, read_quoted())) {
      throw error(begin_, "A binary literal needs pairs of hexadecimal digits.");
    }
    emit(Token::Kind::Bytes, std::string(bytes.view()));
  }

  // U&'\00e9' or U&'#+01F600' UESCAPE '#'
  void read_unicode_string() {
    at_ += 2;
    const std::string escaped = read_quoted();
    const std::size_t end = at_;
    std::string escape = "\\";
    at_ += text_.substr(at_).find_first_not_of(' ') == 1;
    if (equals_ignoring_case(text_.substr(at_, 9), "UESCAPE '")) {
      at_ += 8;
      escape = read_quoted();
      if (escape.size() != 1) throw error(begin_, "UESCAPE takes one ASCII character.");
    } else {
      at_ = end;
    }
    emit(Token::Kind::String, unescape_unicode(escaped, escape[0]));
  }

  // E'a\tb'. As in Flink, a backslash that starts no escape stays, and none protects a quote.
  void read_c_string() {
    ++at_;
    const std::string quoted = read_quoted();
    std::string escaped;  // In the form of U&'...'.
    for (std::string_view rest = quoted; !rest.empty();) {
      const char c = rest[0];
      rest.remove_prefix(1);
      if (c != '\\') {
        escaped += c;
      } else {
        escaped +=
            fmt::format("\\+{:06X}", std::min(take_c_escape(rest).value_or('\\'), 0xFFFFFFU));
      }
    }
    emit(Token::Kind::String, unescape_unicode(escaped, '\\'));
  }

  std::string unescape_unicode(std::string_view rest, char escape) const {
    const auto malformed = [&] { return error(begin_, "This string has a wrong Unicode escape."); };
    const auto take_escape = [&] {
      const std::size_t prefix = rest.substr(1).starts_with('+') ? 2 : 1;
      const std::size_t size = prefix == 2 ? 8 : 5;
      std::uint32_t unit = 0;
      if (rest.size() < size ||
          std::from_chars(&rest[prefix], rest.data() + size, unit, 16).ptr != rest.data() + size) {
        throw malformed();
      }
      rest.remove_prefix(size);
      return unit;
    };
    std::string text;
    while (!rest.empty()) {
      if (rest[0] != escape || rest.substr(1).starts_with(escape)) {
        text += rest[0];
        rest.remove_prefix(rest[0] == escape ? 2 : 1);
        continue;
      }
      std::uint32_t code_point = take_escape();
      if (code_point >> 10 == 0xD800 >> 10 && rest.starts_with(escape)) {
        const std::uint32_t low = take_escape();
        if (low >> 10 != 0xDC00 >> 10) throw malformed();
        code_point = 0x10000 + ((code_point & 0x3FF) << 10 | (low & 0x3FF));
      }
      if (code_point > 0x10FFFF || code_point >> 11 == 0xD800 >> 11) throw malformed();
      append_utf8(text, code_point);
    }
    return text;
  }

  // SET key = value, where either may lack quotes, and the value may then be any text.
  void read_unquoted_setting() {
    read_setting_part("=; \t\r\n");
    skip_blanks();
    if (peek() != '=') return;
    begin_ = at_++;
    emit(Token::Kind::Symbol, "=");
    read_setting_part(";\r\n");
  }

  void read_setting_part(std::string_view terminators) {
    skip_blanks();
    begin_ = at_;
    if (at_ == text_.size() || peek() == ';') return;
    if (peek() == '\'') return emit(Token::Kind::String, read_quoted());
    if (match(kWrongQuotes) > 0) throw unexpected_character();
    std::string_view part = text_.substr(at_, text_.find_first_of(terminators, at_) - at_);
    part = trim(part.substr(0, part.find(" --")));
    at_ += part.size();
    emit(Token::Kind::String, std::string(part));
  }

  std::shared_ptr<const ScriptFile> file_;
  std::string_view text_;
  std::size_t at_;
  std::size_t begin_ = 0;  // Of the token being read.
  std::size_t hint_offset_ = 0;
  std::size_t hint_length_ = 0;
  bool continuation_prompts_ = false;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(const Location& stretch) { return Lexer(stretch).run(); }

}  // namespace millrace::sql
