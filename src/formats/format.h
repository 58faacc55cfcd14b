#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"
#include "base/options.h"
#include "formats/changes.h"
#include "formats/framing.h"
#include "formats/metadata.h"
#include "types/row.h"
#include "types/type.h"

// Formats parse and write bytes and know nothing of transports. Sources read through a
// TableDecoder, which turns what any format says into events.
namespace millrace {

// Larger messages are refused.
constexpr std::size_t kMessageBytesMax = 256 << 20;
// Vectorised parsers look this far past the end of their input.
constexpr std::size_t kMessagePadding = 64;

// Copies bytes that are to be decoded by themselves, and pads them with zeros. Given unmatched
// brackets, the JSON parser takes the byte after its text for a token, and reads out of bounds if
// that is a comma or bracket.
inline std::string_view isolate(std::string_view bytes, ByteBuffer& copy) {
  copy.clear();
  copy.append(bytes);
  std::fill_n(copy.room(kMessagePadding), kMessagePadding, '\0');
  return copy.view();
}

struct FieldSpec {
  std::string name;
  Type type;
  bool not_null = false;
  std::size_t cell = 0;
  bool used = true;     // If not, it only keeps its place among the fields.
  bool in_key = false;  // Part of the primary key.
};

Type row_type_of(std::span<const FieldSpec> fields);

struct DecoderSpec {
  // What is needed of the old row of an update or a delete.
  enum class Before {
    Whole,
    Key,
    Image,  // All of it, its image (see engine/row_image.h), and that of the new row.
  };

  std::vector<FieldSpec> fields;
  std::vector<MetadataBinding> metadata;  // Of Format::metadata(); for the row Changes::kMetadata.
  Before before = Before::Whole;
};

// One thread calls a decoder.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // Adds to the empty `out`. kMessagePadding bytes past the end of `message` are readable. Throws
  // BadMessage, or Error if the fault lies elsewhere, as with a schema registry.
  virtual void decode(std::string_view message, Changes& out) = 0;

  // Until the next call, messages are the records of a file that starts with `header`.
  virtual void begin_file(std::string_view /*header*/) {}
};

struct EncoderSpec {
  std::vector<FieldSpec> fields;  // Those of the rows to write, in order.
  std::string subject;            // The default name under which to register a schema.
};

class Encoder {
 public:
  virtual ~Encoder() = default;

  // Appends one message. Returns an empty text, or else why the row cannot be written; `out` then
  // holds a part of it. Only a changelog format takes a removal.
  [[nodiscard]] virtual std::string_view encode(Row row, bool removal, ByteBuffer& out) = 0;

  // Whether the row is written as no message at all, where the transport can say that.
  virtual bool is_tombstone(Row /*row*/) const { return false; }
};

// A format with its options. Immutable. Making a decoder or an encoder touches nothing outside, and
// throws a script error for columns that the format cannot hold.
class Format {
 public:
  virtual ~Format() = default;

  // Whether messages can update and delete rows.
  virtual bool is_changelog() const { return false; }
  // Whether the producer repeats events after a restart, and keys its messages by row.
  virtual bool is_replayed() const { return false; }
  // For such a format: the part of a message's key that stays the same for a row.
  virtual std::string_view stable_key(std::string_view key) const { return key; }
  // A number that orders one producer's messages more finely than milliseconds, if it has one.
  virtual std::optional<std::int64_t> sequence(std::string_view /*message*/) const { return {}; }
  // Whether a message without a value is a row that holds NULL.
  virtual bool reads_tombstones() const { return false; }
  virtual Schema metadata() const { return {}; }

  virtual std::unique_ptr<Decoder> make_decoder(const DecoderSpec& spec) const = 0;
  virtual std::unique_ptr<Encoder> make_encoder(const EncoderSpec& spec) const = 0;
  // Reads the message keys that go with this format, if it has a convention for them.
  virtual std::unique_ptr<Decoder> make_key_decoder(const DecoderSpec& /*spec*/) const {
    return nullptr;
  }
  // Null if files cannot hold the format.
  virtual std::unique_ptr<Framing> make_framing(const EncoderSpec& /*spec*/) const {
    return std::make_unique<LineFraming>();
  }

  bool ignores_parse_errors() const { return ignores_parse_errors_; }

 protected:
  bool ignores_parse_errors_ = false;
};

using FormatPtr = std::shared_ptr<const Format>;

// Reads the format that the option `key` names, and its options. `key` is "format", "key.format" or
// "value.format", whose options start with "json.", "key.json." and "value.json.".
FormatPtr read_format(OptionReader& options, std::string_view key);

}  // namespace millrace
