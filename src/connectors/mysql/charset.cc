#include "connectors/mysql/charset.h"

#include <fmt/core.h>
#include <unicode/ucnv.h>

#include <array>
#include <map>
#include <mutex>

#include "base/error.h"
#include "connectors/mysql/byte_reader.h"

namespace millrace::mysql {
namespace {

// ICU's names. The server's latin1 is Windows-1252.
const std::map<std::string, const char*> kConverters = {
    {"gb18030", "gb18030"}, {"gbk", "GBK"},        {"latin1", "windows-1252"},
    {"ucs2", "UTF-16BE"},   {"utf16", "UTF-16BE"}, {"utf16le", "UTF-16LE"},
    {"utf32", "UTF-32BE"},
};

constexpr std::size_t kCodeBytesMax = 3;

// Lists each code of so many bytes, as `code`. Only Japanese EUC has three, and starts them alike.
std::string all_codes(std::size_t size) {
  std::string bytes = "(SELECT 0 AS n";
  for (int byte = 1; byte < 256; ++byte) bytes += fmt::format(" UNION ALL SELECT {}", byte);
  bytes += ")";
  if (size == 1) return fmt::format("SELECT CHAR(n) AS code FROM {} a", bytes);
  return fmt::format("SELECT CHAR({1}a.n, b.n) AS code FROM {0} a, {0} b WHERE a.n > 127", bytes,
                     size == 2 ? "" : "143, ");
}

// The place of a code in a table, which has room for 65,536 of each size.
std::size_t place_of(std::string_view code) {
  const std::uint64_t last_two = ByteReader(code).big(code.size()) & 0xFFFF;
  return (code.size() - 1) << 16 | last_two;
}

}  // namespace

struct Charset::Table {
  struct Character {
    std::array<char, 3> utf8{};
    std::uint8_t size = 0;  // 0 if the code has none.
  };

  static inline std::mutex mutex;
  static std::map<std::string, Table> learnt;

  Table(Connection& connection, const std::string& name) {
    const Record longest = connection.query_one(
        "SELECT maxlen FROM information_schema.character_sets WHERE character_set_name = " +
        quote_text(name));
    code_bytes_max = std::min<std::size_t>(longest.integer(0), kCodeBytesMax);
    characters.resize(code_bytes_max << 16);
    for (std::size_t size = 1; size <= code_bytes_max; ++size) {
      for (const Record& row : connection.query(fmt::format(
               "SELECT code, CAST(CONVERT({0} USING utf8mb4) AS BINARY) FROM ({1}) codes "
               "WHERE CHAR_LENGTH({0}) = 1 AND CAST({0} AS BINARY) = code",
               "CONVERT(code USING " + quote_name(name) + ")", all_codes(size)))) {
        const std::string text = row.text(1);
        // These stand for a code without a character.
        if ((text == "?" && row.text(0) != "?") || text == "\uFFFD") continue;
        Character& character = characters[place_of(row.text(0))];
        character.size = text.copy(character.utf8.data(), character.utf8.size());
      }
    }
  }

  // Takes the first character off `bytes`, which are not empty. Null if they start with none.
  const Character* take(std::string_view& bytes) const {
    for (std::size_t size = 1; size <= std::min(code_bytes_max, bytes.size()); ++size) {
      const Character& character = characters[place_of(bytes.substr(0, size))];
      if (character.size == 0 || (size == 3 && bytes[0] != '\x8F')) continue;
      bytes.remove_prefix(size);
      return &character;
    }
    return nullptr;
  }

  std::size_t code_bytes_max;
  std::vector<Character> characters;
};

std::map<std::string, Charset::Table> Charset::Table::learnt;

bool Charset::is_utf8(std::string_view name) { return name.starts_with("utf8") || name == "ascii"; }

void Charset::learn(Connection& connection, const std::string& name) {
  if (name.empty() || name == "binary" || is_utf8(name) || kConverters.contains(name)) return;
  std::unique_lock lock(Table::mutex);
  if (Table::learnt.contains(name)) return;
  lock.unlock();
  Table table(connection, name);
  lock.lock();
  Table::learnt.try_emplace(name, std::move(table));
}

Charset::Charset(const std::string& name) : converter_(nullptr, ucnv_close) {
  if (!kConverters.contains(name)) {
    const std::lock_guard lock(Table::mutex);
    table_ = &Table::learnt.at(name);
    return;
  }
  UErrorCode status = U_ZERO_ERROR;
  converter_.reset(ucnv_open(kConverters.at(name), &status));
  ucnv_setToUCallBack(converter_.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                      &status);
  if (U_FAILURE(status)) throw Error({.cause = "ICU has no converter for " + name + "."});
}

bool Charset::append_utf8(ByteBuffer& out, std::string_view bytes) {
  while (table_ && !bytes.empty()) {
    const Table::Character* character = table_->take(bytes);
    if (!character) return false;
    out.append({character->utf8.data(), character->size});
  }
  if (bytes.empty()) return true;
  const std::size_t room = bytes.size() * 3 + 1;
  if (room > INT32_MAX) return false;
  UErrorCode status = U_ZERO_ERROR;
  const std::int32_t size =
      ucnv_toAlgorithmic(UCNV_UTF8, converter_.get(), out.room(room), static_cast<int>(room),
                         bytes.data(), static_cast<int>(bytes.size()), &status);
  if (U_FAILURE(status)) return false;
  out.advance(size);
  return true;
}

}  // namespace millrace::mysql
