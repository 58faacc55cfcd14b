// What TableDecoder does with bad messages.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/row_image.h"
#include "formats/table_decoder.h"
#include "types/binary_text.h"

namespace millrace {
namespace {

bool is_worth_logging(std::size_t count) { return count <= 4 || std::has_single_bit(count); }

// For a dead letter. Its origin says where the rest of a long message is.
void append_content(ByteBuffer& out, std::string_view message) {
  constexpr std::size_t kBytesMax = 1 << 20;
  if (is_valid_utf8(message)) return append_bytes(out, abbreviate(message, kBytesMax));
  const std::size_t begin = begin_field(out);
  out.append("base64:");
  encode_base64(out, message.substr(0, kBytesMax));
  end_field(out, begin);
}

}  // namespace

Error unreadable(const Origin& origin, const BadMessage& problem) {
  return Error({.cause = fmt::format("Cannot read {}. {}", origin.describe(), problem.cause),
                .fix = problem.fix});
}

// A row with a fault keeps its place in the table, so that the next change to it supersedes its
// dead letter. Returns the failure, unless only old rows have any.
std::optional<Error> TableDecoder::place_faults(const Message& message, const Origin& origin) {
  if (changes_.bad_row) throw BadMessage(*changes_.bad_row);
  // A row that is known only by its bytes must have the same ones when it is removed.
  const bool by_content = identity_ == RowIdentity::Multiset ||
                          (identity_ == RowIdentity::Image && image_key(message).empty());
  std::optional<Error> failure;
  for (const auto& [row, cell, problem] : changes_.bad_cells) {
    if (identity_ == RowIdentity::Key && std::ranges::count(table_.primary_key, cell) > 0)
      throw BadMessage(problem);
    const Error error = unreadable(origin, problem);
    const std::size_t begin = changes_.bytes.size();
    append_fault(
        changes_.bytes,
        BadMessage{by_content ? problem.cause : error.details().cause, problem.fix}.text());
    changes_.set(row, cell, begin);
    const bool is_old =
        std::ranges::find(changes_.list, row, &Changes::Change::before) != changes_.list.end();
    if (!failure && !is_old) failure = error;
  }
  if (failure && by_content && is_worth_logging(tally_->note_warning()))
    log::warning("{}", failure->details().cause);
  return failure;
}

void TableDecoder::emit_undecodable(const Message& message, const Origin& origin,
                                    const BadMessage& problem, EventList& out) {
  const std::string place = origin.describe();
  Slice key = append_message_key(message, out);
  // Then no later change supersedes the letter. A file's name and line may come again, with other
  // content.
  if (key.size == 0) key = out.add(place + digest(message.value.value_or("")).hex());
  const std::size_t begin = out.bytes.size();
  append_bytes(out.bytes, place);
  append_bytes(out.bytes, problem.text());
  append_content(out.bytes, message.value.value_or(""));
  out.events.push_back({.kind = Event::Kind::Undecodable,
                        .table = static_cast<std::uint32_t>(table_.id),
                        .key = key,
                        .row = out.since(begin)});
}

void TableDecoder::emit_loss(const Message& message, EventList& out) const {
  const std::string_view key = identity_ == RowIdentity::Image ? image_key(message) : "";
  if (key.empty()) return;
  const char use = static_cast<char>(ImageUse::Lost);
  out.events.push_back({.kind = Event::Kind::Retract,
                        .table = static_cast<std::uint32_t>(table_.id),
                        .key = out.add(digest(key).bytes()),
                        .extra = out.add(std::string_view(&use, 1))});
}

// The message may name a version of its row that never arrived, and a tombstone may be all that is
// left of a delete. Returns false if the message's key cannot stand in for what is gone.
bool TableDecoder::make_up_for_compaction(const Message& message, EventList& out) {
  if (format_.upsert) return true;
  if (identity_ != RowIdentity::Key) {
    const std::size_t event_count = out.events.size();
    emit_loss(message, out);
    if (out.events.size() == event_count) return false;
    if (message.value) return true;
    Event removal = out.events.back();
    const char use = static_cast<char>(ImageUse::Delete);
    removal.extra = out.add(std::string_view(&use, 1));  // With the empty image that a loss leaves.
    out.events.push_back(removal);
    return true;
  }
  // One key shows what the topic's keys hold. Formats that have none to read send no tombstones.
  if (message.value && (keys_name_rows_ || !key_decoder_)) return true;
  const Slice key = append_message_key(message, out);
  keys_name_rows_ = key.size > 0;
  if (keys_name_rows_ && !message.value) {
    out.events.push_back(
        {.kind = Event::Kind::Delete, .table = static_cast<std::uint32_t>(table_.id), .key = key});
  }
  return keys_name_rows_;
}

void TableDecoder::report_unfit_for_compaction(const Origin& origin) {
  if (warned_of_compaction_) return;
  BadMessage problem{
      fmt::format("The topic is compacted, and {}, so rows whose changes were removed would stay.",
                  identity_ == RowIdentity::Key
                      ? "the message's key does not hold the table's PRIMARY KEY"
                      : "the table has no PRIMARY KEY"),
      "Declare the fields of the messages' keys as the PRIMARY KEY, and run `millrace rebuild "
      "JOB.sql`."};
  if (!format_.allows_incomplete_log) {
    problem.fix += fmt::format(" To accept such rows, set {}.", kAllowIncompleteLog);
    throw unreadable(origin, problem);
  }
  warned_of_compaction_ = true;
  log::warning("{}: {}", origin.describe(), problem.text());
}

Slice TableDecoder::append_message_key(const Message& message, EventList& out) {
  if (!key_decoder_ || identity_ != RowIdentity::Key) return {};
  key_.list.clear();
  try {
    read_key(message);
  } catch (const BadMessage&) {
    return {};
  }
  return key_.list.empty() ? Slice() : append_key(Changes::kNoRow, out);
}

void TableDecoder::tolerate(const BadMessage& problem, const Origin& origin,
                            std::string_view outcome) {
  const std::size_t count = tally_->note_warning();
  if (!is_worth_logging(count)) return;
  log::warning("{} {}, as ignore-parse-errors allows ({} so far). {} {}", outcome,
               origin.describe(), count, problem.cause, problem.fix);
}

}  // namespace millrace
