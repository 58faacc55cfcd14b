#include "connectors/mysql/log_parser.h"

#include <fmt/core.h>
#include <zlib.h>

#include <utility>

#include "base/text.h"
#include "connectors/database/remedies.h"
#include "connectors/mysql/compression.h"

namespace millrace::mysql {
namespace {

enum EventType : std::uint8_t {
  kQuery = 2,
  kStop = 3,
  kRotate = 4,
  kIntVar = 5,
  kAppendBlock = 9,
  kDeleteFile = 11,
  kRand = 13,
  kUserVar = 14,
  kFormatDescription = 15,
  kXid = 16,
  kBeginLoad = 17,
  kExecuteLoad = 18,
  kTableMap = 19,
  kRowsV1 = 23,  // Each family of rows has insert, update and delete in turn.
  kIncident = 26,
  kHeartbeat = 27,
  kIgnorable = 28,
  kRowsQuery = 29,
  kRowsV2 = 30,
  kGtid = 33,
  kAnonymousGtid = 34,
  kPreviousGtids = 35,
  kTransactionContext = 36,
  kViewChange = 37,
  kXaPrepare = 38,
  kPartialUpdate = 39,
  kPayload = 40,
  kTaggedGtid = 42,
  kAnnotation = 160,  // MariaDB's, from here on.
  kCheckpoint = 161,
  kMariadbGtid = 162,
  kGtidList = 163,
  kStartEncryption = 164,
  kCompressedQuery = 165,
  kCompressedRowsV1 = 166,
  kCompressedRowsV2 = 169,
  kRowsFragment = 172,
};

constexpr std::size_t kChecksumBytes = 4;
constexpr std::uint64_t kTemporaryTableFlag = 0x04;
constexpr std::uint64_t kArtificialFlag = 0x20;
constexpr std::uint64_t kIgnorableFlag = 0x80;

// Held events are stored with every position, until their transaction ends.
constexpr std::size_t kHeldBytesMax = 1 << 20;
constexpr std::string_view kTooLarge = "!";

// The first type of the family that `type` belongs to, or 0.
std::uint8_t rows_family(std::uint8_t type) {
  for (const std::uint8_t first : {kRowsV1, kRowsV2, kCompressedRowsV1, kCompressedRowsV2}) {
    if (type >= first && type < first + 3) return first;
  }
  return type == kPartialUpdate ? kPartialUpdate : 0;
}

bool is_query(std::uint8_t type) {
  return type == kQuery || type == kCompressedQuery || type == kExecuteLoad;
}

struct Query {
  std::string_view database;
  std::string_view sql;
};

Query parse_query(std::uint8_t type, std::string_view body, ByteBuffer& buffer) {
  ByteReader in(body);
  in.bytes(4 + 4);  // The thread and the duration.
  const std::size_t database_size = in.byte();
  in.bytes(2);  // The error code.
  in.bytes(in.little(2) + (type == kExecuteLoad ? 13 : 0));
  const std::string_view database = in.bytes(database_size);
  in.byte();
  return {database, type == kCompressedQuery ? inflate_event_part(in.rest(), buffer) : in.rest()};
}

// Fields come numbered and in order. Returns the commit time, in microseconds.
std::uint64_t read_tagged_gtid(ByteReader& in, Gtid& gtid) {
  const auto field = [&](std::uint64_t number) {
    if (in.varying() != number) throw_malformed();
  };
  for (int part = 0; part < 3; ++part) in.varying();  // The format, a size and a field's number.
  field(0);
  in.varying();
  field(1);
  for (int byte = 0; byte < 16; ++byte) gtid.source += static_cast<char>(in.varying());
  field(2);
  gtid.number = in.varying() >> 1;
  field(3);
  gtid.source += in.bytes(in.varying());
  for (const std::uint64_t clock : {4, 5}) {
    field(clock);
    in.varying();
  }
  field(6);
  return in.varying();
}

// Likewise; 0 before MySQL 8.
std::uint64_t read_gtid(ByteReader& in, Gtid& gtid) {
  constexpr std::size_t kClockBytes = 1 + 8 + 8;
  in.byte();
  gtid.source = in.bytes(16);
  gtid.number = in.little(8);
  if (gtid.number > INT64_MAX) throw_malformed();
  if (in.rest().size() < kClockBytes + 7) return 0;
  in.bytes(kClockBytes);
  return in.little(7) & ((std::uint64_t{1} << 55) - 1);
}

}  // namespace

struct LogParser::Header {
  static constexpr std::size_t kBytes = 19;

  explicit Header(std::string_view event) {
    ByteReader in(event);
    seconds = static_cast<std::int64_t>(in.little(4));
    type = in.byte();
    server = static_cast<std::uint32_t>(in.little(4));
    if (in.little(4) != event.size()) throw_malformed();
    end = static_cast<std::uint32_t>(in.little(4));
    flags = in.little(2);
  }

  std::int64_t seconds;
  std::uint8_t type;
  std::uint32_t server;
  std::uint32_t end;  // Its offset in the file, modulo 4 GiB. 0 if it is not from there.
  std::uint64_t flags;
};

LogParser::LogParser(LogState& state, LogListener& listener, bool has_checksums)
    : state_(state), listener_(listener), has_checksums_(has_checksums) {}

void LogParser::parse(std::string_view event) {
  const Header header(event);
  const std::string_view body = verify(header, event);
  idle_ = header.type == kHeartbeat;
  if (!track_place(header, body)) handle(header, body);
}

// Returns the body.
std::string_view LogParser::verify(const Header& header, std::string_view event) {
  const std::string_view body = event.substr(Header::kBytes);
  if (header.type == kFormatDescription) {
    if (body.size() <= kChecksumBytes) throw_malformed();
    has_checksums_ = body[body.size() - kChecksumBytes - 1] == 1;
    return body;
  }
  if (!has_checksums_) return body;
  if (body.size() < kChecksumBytes) throw_malformed();
  const std::size_t size = event.size() - kChecksumBytes;
  if (crc32_z(0, reinterpret_cast<const Bytef*>(event.data()), size) !=
      load_raw<std::uint32_t>(event.data() + size)) {
    throw hole_error(fmt::format("The event after {}:{} of the binary log fails its checksum.",
                                 state_.position.place.file, state_.position.place.offset));
  }
  return body.substr(0, body.size() - kChecksumBytes);
}

// Returns whether there is no more to the event.
bool LogParser::track_place(const Header& header, std::string_view body) {
  FileOffset& place = state_.position.place;
  if (header.type == kRotate) {
    ByteReader in(body);
    place.offset = in.little(8);
    if (place.file != in.rest()) state_.file_created = 0;
    place.file = in.rest();
    return true;
  }
  if (header.type == kHeartbeat && body != place.file) return true;
  // An offset just behind ours is stale, not one that has wrapped round.
  const std::uint32_t step = header.end - static_cast<std::uint32_t>(place.offset);
  if (header.end != 0 && step <= INT32_MAX) place.offset += step;
  if (header.type != kFormatDescription) return header.type == kHeartbeat;

  if (state_.file_created != 0 && state_.file_created != header.seconds) {
    throw hole_error(
        fmt::format("The binary log has been reset: {} is not the file that the job "
                    "was reading.",
                    place.file));
  }
  state_.file_created = header.seconds;
  if (in_transaction_) {  // A crash cut it short.
    listener_.on_partial_rollback();
    gtid_.number = 0;
    end();
  }
  return true;
}

void LogParser::handle(const Header& header, std::string_view body) {
  if (header.type == kTableMap || rows_family(header.type) != 0) {
    return handle_change(header.type, body);
  }
  if (is_query(header.type)) {
    if (!in_transaction_) begin(header, body);
    uses_temporary_table_ = (header.flags & kTemporaryTableFlag) != 0;
    return handle_query(header.type, body);
  }
  switch (header.type) {
    case kGtid:
    case kAnonymousGtid:
    case kTaggedGtid:
    case kMariadbGtid:
      return begin(header, body);
    case kXid:
      return end();
    case kXaPrepare:
      return prepare(/*commits=*/ByteReader(body).byte() != 0);
    case kPayload:
      return handle_payload(body);
    case kPreviousGtids:
    case kGtidList:
      return handle_gtid_list(header, body);
    case kIncident:
      listener_.on_gap("the server reports that changes are missing from its log");
      return has_begun_ ? void() : end();
    case kRowsFragment:
      return listener_.on_gap("the log has a change too large for one event");
    case kStop:
    case kIntVar:
    case kAppendBlock:
    case kDeleteFile:
    case kRand:
    case kUserVar:
    case kBeginLoad:
    case kIgnorable:
    case kRowsQuery:
    case kTransactionContext:
    case kViewChange:
    case kAnnotation:
    case kCheckpoint:
    case kStartEncryption:
      return;
    default:
      if ((header.flags & kIgnorableFlag) != 0) return;
      throw Error({.cause = fmt::format("The binary log holds an event of the unknown type {}.",
                                        header.type)});
  }
}

void LogParser::begin(const Header& header, std::string_view body) {
  constexpr std::uint8_t kStandalone = 1, kHasCommitId = 2, kPreparedXa = 64, kCompletedXa = 128;
  constexpr std::uint8_t kAlterPhases = 2 | 4 | 8;
  ByteReader in(body);
  in_transaction_ = true;
  has_begun_ = alters_in_phases_ = false;
  gtid_.source.clear();
  gtid_.number = 0;
  std::uint64_t micros = 0;
  if (header.type == kMariadbGtid) {
    gtid_.number = in.little(8);
    gtid_.domain = static_cast<std::uint32_t>(in.little(4));
    gtid_.server = header.server;
    const std::uint8_t flags = in.byte();
    has_begun_ = (flags & kStandalone) == 0;
    if ((flags & kPreparedXa) != 0) held_.emplace();
    if ((flags & kHasCommitId) != 0) in.bytes(8);
    alters_in_phases_ = (flags & (kPreparedXa | kCompletedXa)) == 0 && !in.done() &&
                        (in.byte() & kAlterPhases) != 0;
  } else if (!is_query(header.type)) {
    micros = header.type == kTaggedGtid ? read_tagged_gtid(in, gtid_) : read_gtid(in, gtid_);
  }
  time_ms_ = micros != 0 ? static_cast<std::int64_t>(micros / 1000) : header.seconds * 1000;
}

void LogParser::end() {
  state_.position.gtids.add(gtid_);
  in_transaction_ = has_begun_ = false;
  held_.reset();
  last_commit_ = state_.position.place;
  ++transactions_;
}

void LogParser::handle_change(std::uint8_t type, std::string_view body) {
  if (!in_transaction_) {
    throw Error({.cause = "Reading of the binary log began in the middle of a transaction.",
                 .fix = "Start at a position that SHOW BINARY LOG STATUS has given."});
  }
  if (type == kTableMap) listener_.describe(body);
  if (!listener_.follows(table_id_of(body))) return;
  if (held_) return hold(type, body);
  if (type == kTableMap) return;
  const std::uint8_t family = rows_family(type);
  const auto kind = family == kPartialUpdate ? RowsEvent::Kind::PartialUpdate
                                             : static_cast<RowsEvent::Kind>(type - family);
  RowsEvent rows = parse_rows_event(kind, family != kRowsV1 && family != kCompressedRowsV1, body);
  if (family >= kCompressedRowsV1) rows.images = inflate_event_part(rows.images, inflated_);
  listener_.on_rows(rows);
}

// The server itself writes the statements that delimit transactions, always alike.
void LogParser::handle_query(std::uint8_t type, std::string_view body) {
  const auto [database, sql] = parse_query(type, body, inflated_);
  if (sql == "BEGIN") return void(has_begun_ = true);
  if (sql.starts_with("XA ")) return handle_xa(sql);
  if (sql == "COMMIT") return end();
  if (held_) return hold(type, body);
  if (sql.starts_with("ROLLBACK")) {
    listener_.on_partial_rollback();
    return sql == "ROLLBACK" ? end() : void();
  }
  Statement statement = parse_statement(sql, std::string(database));
  // A temporary table may hide one of the same name, which then keeps its rows and columns.
  if ((statement.kind == Statement::Kind::Truncate && uses_temporary_table_) ||
      (statement.kind == Statement::Kind::EditColumns &&
       (uses_temporary_table_ || alters_in_phases_))) {
    statement.kind = Statement::Kind::Change;
  }
  if (statement.kind != Statement::Kind::Other) listener_.on_statement(statement);
  has_begun_ |= statement.kind != Statement::Kind::Other && sql.ends_with(" START TRANSACTION");
  if (!has_begun_) end();
}

// "XA VERB X'..',X'..',1"
void LogParser::handle_xa(std::string_view sql) {
  const std::string xid = to_lower(sql.substr(std::min(sql.find("X'"), sql.size())));
  if (sql.starts_with("XA START")) {
    has_begun_ = true;
    return void(held_.emplace());
  }
  if (sql.starts_with("XA END")) return void(xid_ = xid);
  held_.reset();
  const auto prepared = state_.prepared.extract(xid);
  if (sql.starts_with("XA COMMIT")) {
    prepared ? release(prepared.mapped())
             : listener_.on_gap("an XA transaction was prepared before the job started reading");
  }
  end();
}

void LogParser::hold(std::uint8_t type, std::string_view body) {
  if (held_ == kTooLarge || held_->size() + body.size() > kHeldBytesMax) {
    held_ = kTooLarge;
    return;
  }
  const auto size = static_cast<std::uint32_t>(body.size());
  held_->append(reinterpret_cast<const char*>(&size), sizeof size);
  held_->append(1, static_cast<char>(type)).append(body);
}

void LogParser::prepare(bool commits) {
  if (!held_) throw_malformed();
  std::string events = *std::exchange(held_, std::nullopt);
  commits ? release(events) : void(state_.prepared[xid_] = std::move(events));
  end();
}

void LogParser::release(const std::string& events) {
  if (events == kTooLarge) return listener_.on_gap("an XA transaction was too large to hold");
  has_begun_ = true;
  for (ByteReader in(events); !in.done();) {
    const std::uint64_t size = in.little(4);
    const std::uint8_t type = in.byte();
    is_query(type) ? handle_query(type, in.bytes(size)) : handle_change(type, in.bytes(size));
  }
}

void LogParser::handle_payload(std::string_view body) {
  if (std::exchange(in_payload_, true)) throw_malformed();
  for_each_payload_event(body, [&](std::string_view event) {
    const Header header(event);
    handle(header, event.substr(Header::kBytes));
  });
  in_payload_ = false;
}

void LogParser::handle_gtid_list(const Header& header, std::string_view body) {
  LogPosition& position = state_.position;
  if (position.by_gtid || !adopts_gtids_ || (header.flags & kArtificialFlag) != 0) return;
  position.gtids = header.type == kPreviousGtids ? GtidSet::decode(body) : GtidSet();
  position.by_gtid = true;
  if (header.type == kPreviousGtids) return;
  ByteReader in(body);
  for (std::uint64_t count = in.little(4) & 0xFFF'FFFF; count > 0; --count) {
    position.gtids.add({.domain = static_cast<std::uint32_t>(in.little(4)),
                        .server = static_cast<std::uint32_t>(in.little(4)),
                        .number = in.little(8)});
  }
}

}  // namespace millrace::mysql
