#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/event.h"
#include "formats/failure_tally.h"
#include "formats/logged_tables.h"
#include "formats/table_format.h"

namespace millrace {

// Says where a message is, and is asked only if something is wrong with it.
class Origin {
 public:
  // "orders.json, line 7" or "topic orders, partition 0, offset 12".
  virtual std::string describe() const = 0;

 protected:
  ~Origin() = default;
};

Error unreadable(const Origin& origin, const BadMessage& problem);

struct Message {
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;  // None for a tombstone.
  bool padded = false;                    // kMessagePadding bytes past `value` are readable.
  std::span<const Value> metadata;        // One for each of TableFormat::metadata.
  bool compacted = false;  // Earlier messages with its key may have been dropped unread.
};

// Turns messages of any format into the events of one table. One thread calls it; another thread
// uses a copy. Constructing one throws script errors.
class TableDecoder {
 public:
  TableDecoder(const TableSpec& table, TableFormat format, const TimeZone& zone);
  TableDecoder(const TableDecoder& other);

  RowIdentity identity() const { return identity_; }
  std::optional<std::vector<std::size_t>> unique_key() const;
  // Whether any column needs TableFormat::metadata[index].
  bool needs_metadata(std::size_t index) const;

  // See Decoder::begin_file. Throws BadMessage.
  void begin_file(std::string_view header) { value_decoder_->begin_file(header); }

  // A bad value becomes a fault in its row, and a bad message an Undecodable event, unless the
  // format ignores parse errors. Throws an Error that names the origin if neither would keep the
  // table right.
  void decode(const Message& message, const Origin& origin, EventList& out);

  // Those of the messages that this copy has decoded. A source restores them with its position.
  LoggedTables& logged_tables() { return logged_tables_; }
  // For copies that share a log: adds those to `earlier`, the tables of all that came before.
  // Throws if they forbid a truncate that this has decoded since the last call.
  void merge_tables_into(LoggedTables& earlier);
  // The database table that a message names, if any. It has no other effect.
  std::string_view table_of(std::string_view value);

  // Shared with copies. Ask it before reporting a position.
  FailureTally& tally() const { return *tally_; }

 private:
  using RowId = Changes::RowId;

  enum class From { Nowhere, Value, Key, ValueOrKey, Metadata };

  void bind_metadata(std::size_t column, DecoderSpec& spec);
  void bind_key();
  void read_message(const Message& message);
  void read_key(const Message& message);
  void note_table(const Origin& origin);
  std::optional<Error> place_faults(const Message& message, const Origin& origin);
  void emit_undecodable(const Message& message, const Origin& origin, const BadMessage& problem,
                        EventList& out);
  void emit_loss(const Message& message, EventList& out) const;
  bool make_up_for_compaction(const Message& message, EventList& out);
  // Throws, unless the table allows an incomplete log.
  void report_unfit_for_compaction(const Origin& origin);
  void tolerate(const BadMessage& problem, const Origin& origin, std::string_view outcome);

  void emit(const Changes::Change& change, const Message& message, EventList& out);
  void emit_keyed(const Changes::Change& change, const Message& message, EventList& out);
  void emit_row(Event::Kind kind, const Changes::Change& change, const Message& message,
                EventList& out);
  std::string_view image_key(const Message& message) const;
  void fill_unchanged(const Changes::Change& change);
  std::string_view cell(RowId row, std::size_t column) const;
  Slice append_row(RowId row, EventList& out) const;
  // Empty if a part of the key is missing.
  Slice append_key(RowId row, EventList& out) const;
  // The same from the message's key alone. Empty too if that cannot be read.
  Slice append_message_key(const Message& message, EventList& out);
  BadMessage null_key(RowId row) const;

  const TableSpec& table_;
  TableFormat format_;
  TimeZone zone_;
  RowIdentity identity_;
  std::vector<From> columns_;
  std::vector<MetadataBinding> transport_metadata_;
  std::unique_ptr<Decoder> value_decoder_;
  std::unique_ptr<Decoder> key_decoder_;
  Changes changes_;
  Changes key_;
  ByteBuffer padding_;
  ByteBuffer physical_;
  bool keys_name_rows_ = false;  // As a message of a compacted topic has shown.
  bool warned_of_compaction_ = false;
  LoggedTables logged_tables_;
  std::string truncated_at_;  // The origin of the first truncate that is not merged yet.
  std::shared_ptr<FailureTally> tally_;
};

}  // namespace millrace
