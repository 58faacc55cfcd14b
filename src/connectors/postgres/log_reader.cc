#include "connectors/postgres/log_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "connectors/database/reading.h"

namespace millrace::postgres {
namespace {

using namespace std::chrono_literals;

// The server sends a backlog more slowly than we read it, so a shorter gap is no pause.
constexpr auto kPause = 1ms;
// How long a finished transaction waits for others to share its batch.
constexpr auto kGatherTimeMax = 20ms;
constexpr std::size_t kMessagesPerClockCheck = 64;

std::string list_publications(const Memory& memory) {
  std::set<std::string> names;
  for (const TableMemory& table : memory.tables) names.insert(quote_identifier(table.publication));
  return join(std::vector(names.begin(), names.end()), ",");
}

}  // namespace

LogReader::LogReader(const ServerOptions& server, const StopSignal& stop, const Memory& memory,
                     Lsn start, ChangeDecoder decoder)
    : connection_(server, stop, Connection::Mode::Replication),
      decoder_(std::move(decoder)),
      position_(start) {
  const std::chrono::milliseconds timeout(
      connection_.query_one("SELECT setting FROM pg_settings WHERE name = 'wal_sender_timeout'")
          .integer("setting"));
  // Each side must hear from the other well before it gives the connection up.
  status_interval_ =
      std::min<Clock::duration>(SilenceWatch::interval_for(server.connect_timeout) / 4, 5s);
  if (timeout > 0s) status_interval_ = std::min<Clock::duration>(status_interval_, timeout / 8);
  connection_.start_copy(fmt::format(
      "START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names {})",
      quote_identifier(memory.slot), format_lsn(start), quote_literal(list_publications(memory))));
}

void LogReader::read(EventList& out, std::chrono::milliseconds timeout, Lsn awaited) {
  const bool began_within_transaction = decoder_.in_transaction();
  const Clock::time_point deadline = Clock::now() + timeout;
  Clock::time_point hand_over_at = Clock::time_point::max();
  BacklogPacer pacer;
  keep_alive();

  for (std::size_t count = 1;; ++count) {
    Clock::time_point wait_until = deadline;
    if (decoder_.in_transaction()) {
      if (out.full()) return;
    } else {
      if (began_within_transaction || urgent_ || is_half_full(out)) return;
      if (awaited != 0 && position_ >= awaited) return;
      if (!out.events.empty()) {
        const Clock::time_point now = Clock::now();
        hand_over_at = std::min(hand_over_at, now + kGatherTimeMax);
        if (now >= hand_over_at) return;
        wait_until = now + kPause;
      }
    }
    const auto frame = connection_.receive(wait_until, &pacer);
    if (!connection_.copying()) throw connection_.lost("the server ended replication");
    if (!frame) return;
    handle({frame->data(), frame->size()}, out, pacer);
    if (count % kMessagesPerClockCheck == 0 && Clock::now() >= deadline) return;
  }
}

void LogReader::handle(std::string_view frame, EventList& out, BacklogPacer& pacer) {
  WireReader in(frame);
  const char kind = in.byte();
  idle_ = kind == 'k' && !decoder_.in_transaction();
  if (kind == 'w') {
    in.bytes(8 + 8);  // Where the change starts, and where the log ends.
    const std::chrono::microseconds sent_at(static_cast<std::int64_t>(in.int64()) + kEpochMicros);
    decoder_.decode(in.rest(), out);
    pacer.note_message(frame.size(), sent_at - decoder_.commit_time_ms() * 1ms);
    position_ = std::max(position_, decoder_.committed());
  } else if (kind == 'k') {
    // The server has sent every transaction that committed before this.
    const Lsn sent = in.int64();
    if (!decoder_.in_transaction()) position_ = std::max(position_, sent);
    in.bytes(8);
    if (in.byte()) {
      urgent_ = true;
      send_status(/*ask_for_reply=*/false);
    }
  } else {
    WireReader::throw_malformed();
  }
}

std::chrono::milliseconds LogReader::delay() const {
  const std::int64_t now_ms = std::chrono::system_clock::now().time_since_epoch() / 1ms;
  return idle_ ? 0ms : std::max<std::int64_t>(now_ms - decoder_.commit_time_ms(), 0) * 1ms;
}

void LogReader::confirm(Lsn lsn) {
  if (lsn <= confirmed_) return;
  confirmed_ = lsn;
  send_status(/*ask_for_reply=*/false);
}

void LogReader::keep_alive() {
  if (Clock::now() >= next_status_) send_status(/*ask_for_reply=*/true);
}

void LogReader::send_status(bool ask_for_reply) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  ByteBuffer status;
  status.push_back('r');
  status.append_big_endian(position_);   // Received.
  status.append_big_endian(confirmed_);  // Flushed: the only one that moves the slot.
  status.append_big_endian(confirmed_);  // Applied.
  status.append_big_endian(now / 1us - kEpochMicros);
  status.push_back(ask_for_reply);
  connection_.send(status.view());
  if (ask_for_reply) next_status_ = Clock::now() + status_interval_;
}

}  // namespace millrace::postgres
