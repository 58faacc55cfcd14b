#include "connectors/oracle/contents.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "connectors/oracle/catalog.h"

namespace millrace::oracle {
namespace {

constexpr std::uint32_t kRowsPerFetch = 1000;
constexpr std::uint64_t kStatusInvalidSql = 2;

constexpr std::string_view kSelect =
    "SELECT SCN, TO_CHAR(TIMESTAMP), XID, OPERATION_CODE, ROLLBACK, ROW_ID, SEG_OWNER, TABLE_NAME, "
    "DATA_OBJ#, STATUS, INFO, CSF, SRC_CON_NAME, SQL_REDO FROM V$LOGMNR_CONTENTS";

enum Column : std::size_t {
  kScn,
  kTimestamp,
  kXid,
  kOperationCode,
  kRollback,
  kRowId,
  kOwner,
  kTableName,
  kObject,
  kStatus,
  kInfo,
  kContinues,
  kContainer,
  kSqlRedo,
};

bool concerns_lob(Operation operation) {
  return operation == Operation::LobLocator || operation == Operation::LobWrite ||
         operation == Operation::LobTrim || operation == Operation::LobErase;
}

// The text from the SELECT that names the LOB's row, or empty. Depending on the version, that is a
// record of its own or precedes each call. Any text after a quote is the user's.
std::string_view from_locator(std::string_view sql) {
  const std::size_t select = sql.substr(0, sql.find('\'')).find("select \"");
  return select == std::string_view::npos ? std::string_view() : sql.substr(select);
}

// By number too, because a table that has since been dropped or renamed has lost its name.
template <typename Filter>
std::string match_tables(const Capture& capture, Filter filter) {
  std::vector<std::string> names;
  std::vector<std::string> objects;
  for (const CapturedTable& table : capture.tables) {
    if (!filter(table)) continue;
    names.push_back(
        fmt::format("({}, {})", quote_literal(table.name.schema), quote_literal(table.name.table)));
    objects.push_back(std::to_string(table.object_id));
  }
  if (names.empty()) return "1 = 0";
  return fmt::format("((SEG_OWNER, TABLE_NAME) IN ({}) OR DATA_OBJ# IN ({}))", join(names, ", "),
                     join(objects, ", "));
}

// Transaction marks are never filtered by user or container: each one moves the cursor. DDL on
// other tables can swap rows with ours. There is no ORDER BY, which could part continued rows.
std::string build_query(const Capture& capture, std::string_view container) {
  return fmt::format(
      "{} WHERE SCN > :1 AND SCN <= :2 AND (OPERATION_CODE IN (5, 6, 7, 27, 34, 36) OR ({}("
      "(OPERATION_CODE IN (1, 2, 3, 255) AND {}) OR (OPERATION_CODE IN (9, 10, 11, 29) AND {}) OR "
      "(OPERATION_CODE = 0 AND ROLLBACK = 0 AND SEQUENCE# > 1 "
      "AND ROW_ID NOT LIKE '%AAAAAAAAAAAA' AND {}))))",
      kSelect,
      container.empty() ? "" : fmt::format("SRC_CON_NAME = {} AND ", quote_literal(container)),
      match_tables(capture, [](const CapturedTable&) { return true; }),
      match_tables(capture, [](const CapturedTable& table) { return table.reread; }),
      match_tables(capture, std::mem_fn(&CapturedTable::has_unread_lobs)));
}

ServerClock& update_clock(ServerClock& clock, Connection& connection) {
  const Rows row = connection.query_row("SELECT TO_CHAR(SYSTIMESTAMP) FROM DUAL");
  const std::int64_t offset =
      parse_timestamp(trim(row.text(0))).value_or(ParsedTimestamp{}).offset_seconds.value_or(0);
  if (offset != clock.offset) clock.note_offset(offset, current_scn(connection));
  return clock;
}

}  // namespace

Contents::Contents(Connection& connection, const Capture& capture, std::string_view container,
                   Scn after, Scn through, ServerClock& clock)
    : capture_(capture),
      container_(container),
      clock_(update_clock(clock, connection)),
      rows_(connection.query(build_query(capture, container), {after, through}, kRowsPerFetch)) {}

std::optional<RedoRecord> Contents::next() {
  if (!rows_.next()) return std::nullopt;
  RedoRecord record{read_header()};
  text_ = rows_.text(record.unusable ? kInfo : kSqlRedo);
  while (rows_.number(kContinues) != 0) {
    cut_short_ = !rows_.next();
    if (cut_short_) return std::nullopt;
    if (!record.unusable) text_ += rows_.text(kSqlRedo);
  }
  record.sql = text_;
  if (concerns_lob(record.operation)) {
    record.sql = from_locator(text_);
    if (record.sql.empty()) return RedoRecord{{.scn = record.scn}};
  }
  return record;
}

RedoHeader Contents::read_header() {
  RedoHeader header{.scn = rows_.number(kScn)};
  if (const auto time = parse_timestamp(trim(rows_.text(kTimestamp)))) {
    header.unix_seconds = clock_.to_unix_seconds(
        header.scn, static_cast<std::int64_t>(time->wall_clock / kNanosPerSecond));
  }
  const auto operation = static_cast<Operation>(rows_.number(kOperationCode));
  // Containers have undo segments of their own, so their XIDs can be the same as ours.
  const bool foreign =
      !container_.empty() && rows_.value(kContainer).value_or(container_) != container_;
  const bool internal =
      operation == Operation::Ddl && rows_.text(kInfo).starts_with("INTERNAL DDL");
  if ((foreign && operation != Operation::MissingScn) || internal) return header;

  header.operation = operation;
  if (const std::string_view xid = rows_.text(kXid); xid.size() == sizeof header.xid) {
    header.xid = load_big_endian(xid.data());
  }
  header.table = find_table();
  header.undo = rows_.number(kRollback) != 0;
  // LogMiner calls sound LOB records invalid too, as "not re-executable".
  header.unusable = operation == Operation::Unsupported ||
                    (operation != Operation::Ddl && !concerns_lob(operation) &&
                     rows_.number(kStatus) == kStatusInvalidSql && rows_.value(kInfo));
  rows_.text(kRowId).copy(header.row_id.data(), header.row_id.size());
  return header;
}

std::uint32_t Contents::find_table() {
  if (!rows_.value(kTableName) && !rows_.value(kObject)) return RedoHeader::kNoTable;
  const std::uint64_t object = rows_.number(kObject);
  if (const auto known = by_object_.find(object); known != by_object_.end()) return known->second;
  const TableName name{std::string(rows_.text(kOwner)), std::string(rows_.text(kTableName))};
  const auto found = std::ranges::find_if(capture_.tables, [&](const CapturedTable& table) {
    return table.name == name || table.object_id == object;
  });
  const std::uint32_t place =
      found == capture_.tables.end() ? RedoHeader::kNoTable : found - capture_.tables.begin();
  if (object != 0 && place != RedoHeader::kNoTable) by_object_.emplace(object, place);
  return place;
}

}  // namespace millrace::oracle
