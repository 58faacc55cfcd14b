#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace::mysql {

struct Gtid {
  std::string source;        // MySQL: the 16 bytes of a UUID, then any tag. MariaDB: empty.
  std::uint32_t domain = 0;  // MariaDB.
  std::uint32_t server = 0;  // MariaDB.
  std::uint64_t number = 0;  // 0 for a transaction that has no GTID.
};

// MySQL's set of transactions, or MariaDB's latest transaction of each domain.
class GtidSet {
 public:
  // Reads "uuid:1-5:7,uuid:tag:1" or "0-1-42,1-1-7". Empty if it is neither.
  static std::optional<GtidSet> parse(std::string_view text);
  std::string to_string() const;

  // MySQL's binary form. decode() throws Error.
  static GtidSet decode(std::string_view bytes);
  std::string encode() const;

  bool is_mariadb() const { return !domains_.empty(); }
  bool is_mysql() const { return !sources_.empty(); }
  void add(const Gtid& gtid);
  bool contains(const Gtid& gtid) const;

 private:
  using Range = std::pair<std::uint64_t, std::uint64_t>;  // The first, and one past the last.

  bool parse_item(std::string_view item);
  void add_range(const std::string& source, Range range);

  std::map<std::string, std::vector<Range>> sources_;  // Sorted ranges that do not touch.
  std::map<std::uint32_t, Gtid> domains_;
};

constexpr std::uint64_t kFirstOffset = 4;  // Of the events in a file.

// A place in the log of one server.
struct FileOffset {
  std::string file;  // Empty if unknown, which is before every other place.
  std::uint64_t offset = 0;

  bool operator==(const FileOffset&) const = default;
  bool reaches(const FileOffset& goal) const;
};

// A place between transactions.
struct LogPosition {
  FileOffset place;
  GtidSet gtids;
  bool by_gtid = false;  // `gtids` names all that came before, so it holds on any server.

  std::string to_string() const;
};

}  // namespace millrace::mysql
