#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/row_image.h"
#include "formats/conversion.h"
#include "formats/format.h"
#include "formats/json/connect_schema.h"
#include "formats/json/json_decoder.h"

namespace millrace {

class JsonRecording;

// Reads JSON objects into rows, for every JSON format. A missing field leaves its cell empty, and
// the last of two with one name wins. Throws simdjson_error.
class JsonRowReader {
  struct Node;

 public:
  // One value that read() took: a scalar, or a ROW with the reads of its fields after it.
  struct Read {
    Node* node = nullptr;  // Null if it only went into the image.
    ImageColumn image;
    std::optional<std::size_t> fields;
  };

  enum class Fields { Used, Key, UsedAndImage };

  static Fields of_old_row(DecoderSpec::Before before);
  static Fields of_new_row(DecoderSpec::Before before);

  // Throws a script error for a type that JSON cannot hold.
  JsonRowReader(std::span<const FieldSpec> fields, Fields wanted, Encoding encoding = {});

  // Takes encodings from the schema of a row, which must last until the next call, or returns to
  // the constructor's for null.
  void describe(const ConnectSchema* row);

  // For whole rows: warns of columns that seem misnamed, whenever a row brings a new field.
  void review_rows() { reviews_ = review_due_ = true; }

  Changes::RowId read(ondemand::object object, Changes& out, JsonRecording* recording = nullptr);
  // kNoRow for null.
  Changes::RowId read_or_null(ondemand::value& value, Changes& out, JsonRecording& recording);

  // Does what read() did for `reads`, but with other scalars, which have no escapes. Moves past
  // those that it takes.
  void repeat(std::span<const Read> reads, const std::string_view*& scalars, Changes& out);

 private:
  // Messages nearly always repeat the order of the one before, so that a key is known by its place.
  struct SeenKey {
    std::string quoted;  // As spelt, with the closing quote.
    Node* node = nullptr;
    ImageColumn image;
  };

  struct Node {
    std::string name;
    std::string path;
    Type type;
    Encoding encoding;
    std::size_t cell = 0;
    std::vector<Node> children;
    std::vector<SeenKey> seen;
    FieldSorter sorter;
    bool found = false;  // In any row so far.
    bool warned = false;
  };

  Node make_node(const std::string& name, const std::string& path, const Type& type) const;
  void describe(Node& node, const ConnectSchema* schema) const;
  const SeenKey& look_up(Node& parent, std::size_t place, ondemand::field& field);
  void learn_key(Node& parent, SeenKey& seen, ondemand::field& field);
  void review_names(std::size_t field_count);
  void read_cell(Node& node, ondemand::value& value, Changes::RowId row, Changes& out);
  void read_with_image(const SeenKey& key, ondemand::value& value, Changes::RowId row,
                       Changes& out);

  void append_image(const ImageColumn& column, std::string_view token);
  void record(Node* node, std::string_view token, const ImageColumn& image = {});
  void repeat_value(const Read*& read, const std::string_view*& scalars, Changes& out);

  void append_value(Node& node, ondemand::value& value, Changes& out);
  static void append_scalar(const Node& node, std::string_view token, std::string_view text,
                            Changes& out);
  static void refuse(const Node& node, std::string_view shown, Changes& out);
  bool append_container(Node& node, ondemand::value& value, Changes& out);
  void append_struct(Node& node, ondemand::object object, Changes& out);
  void append_map(Node& node, ondemand::object object, Changes& out);

  Encoding default_encoding_;
  bool with_image_;
  bool reviews_ = false;  // Until no column is in doubt.
  bool review_due_ = false;
  bool reviewed_ = false;
  std::set<std::string, std::less<>> strange_keys_;
  std::vector<std::string> declared_;
  const ConnectSchema* schema_ = nullptr;
  Node root_;
  ByteBuffer image_;
  ondemand::parser parser_;
  ByteBuffer container_;
  JsonRecording* recording_ = nullptr;  // During read(), if it is active.
};

// What was taken from one message, for as long as all of that could be repeated.
class JsonRecording {
 public:
  struct Row {
    JsonRowReader* reader;
    std::vector<JsonRowReader::Read> reads;
  };

  void start() {
    *this = JsonRecording();
    active_ = true;
  }
  void stop() { active_ = false; }
  bool active() const { return active_; }

  // For a scalar that decides what the message means.
  ondemand::value& pin(ondemand::value& value) {
    if (active_) pinned.push_back(token_of(value));
    return value;
  }

  std::vector<Row> rows;
  std::vector<std::string_view> wanted;
  std::vector<std::string_view> pinned;

 private:
  bool active_ = false;
};

}  // namespace millrace
