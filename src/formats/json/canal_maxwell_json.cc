// Canal and Maxwell both give the new row in "data", and in "old" only the columns that changed.
#include <absl/container/inlined_vector.h>
#include <fmt/core.h>

#include "base/text.h"
#include "formats/factories.h"
#include "formats/json/envelope_metadata.h"
#include "formats/json/json_format.h"
#include "formats/json/json_shortcut.h"
#include "formats/logged_tables.h"
#include "formats/name_pattern.h"

namespace millrace {
namespace {

using Op = Changes::Op;

struct Dialect {
  std::string_view name;
  JsonFormat::Envelope addition;
  JsonFormat::Envelope removal;
  // What each "type" does; nothing, for those that change no row.
  std::vector<std::pair<std::string_view, std::optional<Op>>> types;
  bool omits_empty_old;
  std::vector<EnvelopeField> metadata;
};

const Dialect& canal() {
  static const Dialect kCanal = {
      "Canal",
      {R"({"data":[)", R"(],"type":"INSERT"})"},
      {R"({"data":[)", R"(],"type":"DELETE"})"},
      {{"INSERT", Op::Insert},
       {"UPDATE", Op::Update},
       {"DELETE", Op::Delete},
       {"TRUNCATE", Op::Truncate},
       {"CREATE", {}},
       {"ALTER", {}},
       {"QUERY", {}},
       {"CINDEX", {}},
       {"DINDEX", {}}},
      false,
      {{"database", Type::string(), "database"},
       {"table", Type::string(), "table"},
       {"sql-type", Type::map(Type::string(), Type::integer()), "sqlType"},
       {"pk-names", Type::array(Type::string()), "pkNames"},
       {"ingestion-timestamp", Type::timestamp_ltz(3), "ts"},
       {"event-timestamp", Type::timestamp_ltz(3), "es"}}};
  return kCanal;
}

const Dialect& maxwell() {
  static const Dialect kMaxwell = {
      "Maxwell",
      {R"({"data":)", R"(,"type":"insert"})"},
      {R"({"data":)", R"(,"type":"delete"})"},
      {{"insert", Op::Insert},
       {"update", Op::Update},
       {"delete", Op::Delete},
       {"bootstrap-insert", Op::Insert},
       {"bootstrap-start", {}},
       {"bootstrap-complete", {}},
       {"database-create", {}},
       {"database-alter", {}},
       {"table-create", {}},
       {"table-alter", {}}},
      true,
      {{"database", Type::string(), "database"},
       {"table", Type::string(), "table"},
       {"primary-key-columns", Type::array(Type::string()), "primary_key_columns"},
       {"ingestion-timestamp", Type::timestamp_ltz(3), "ts", {}, kNanosPerSecond}}};
  return kMaxwell;
}

struct TableFilter {
  NamePattern database;
  NamePattern table;
};

class DataAndOldDecoder : public JsonDecoder {
 public:
  DataAndOldDecoder(const Dialect& dialect, TableFilter filter, const DecoderSpec& spec)
      : dialect_(dialect),
        filter_(std::move(filter)),
        data_reader_(spec.fields, JsonRowReader::Fields::Used),
        old_reader_(spec.fields, JsonRowReader::of_old_row(spec.before)),
        metadata_(dialect.metadata, spec.metadata) {
    data_reader_.review_rows();
  }

 private:
  using Rows = absl::InlinedVector<Changes::RowId, 1>;

  struct Envelope {
    std::optional<Op> op;  // None if the message is to be passed over.
    Rows data;
    Rows old;
    std::string_view table;
  };

  void read(std::string_view message, Changes& out) override {
    const Envelope& envelope = shortcut_.read(message, out, [&](JsonRecording& recording) {
      return parse_envelope(message, recording, out);
    });
    if (!envelope.op) return out.clear();
    add_changes(envelope, out);
    out.table = envelope.table;
    metadata_.fill(message, out);
  }

  Envelope parse_envelope(std::string_view message, JsonRecording& recording, Changes& out) {
    std::string_view type;
    std::string_view database;
    std::string_view table;
    Envelope envelope;
    const auto read_text = [&](ondemand::value& value, std::string_view& text) {
      if (!is_null(recording.pin(value))) text = string_of(value);
    };
    const auto read_rows = [&](JsonRowReader& reader, ondemand::value& value, Rows& rows) {
      if (token_of(value).starts_with('[')) {
        for (ondemand::value row : value.get_array())
          rows.push_back(reader.read_or_null(row, out, recording));
      } else if (const auto row = reader.read_or_null(value, out, recording);
                 row != Changes::kNoRow) {
        rows.push_back(row);
      }
    };
    for (ondemand::field field : parse(message).get_object()) {
      if (has_name(field, "data")) read_rows(data_reader_, field.value(), envelope.data);
      if (has_name(field, "old")) read_rows(old_reader_, field.value(), envelope.old);
      if (has_name(field, "type")) read_text(field.value(), type);
      if (has_name(field, "database")) read_text(field.value(), database);
      if (has_name(field, "table")) read_text(field.value(), table);
    }
    expect_end();
    const bool wanted = filter_.database.matches(database) && filter_.table.matches(table);
    if (wanted || type.empty()) envelope.op = find_op(type);
    if (envelope.op) envelope.table = tables_.of(database, {}, table);
    return envelope;
  }

  std::optional<Op> find_op(std::string_view type) const {
    for (const auto& [name, op] : dialect_.types) {
      if (name == type) return op;
    }
    if (type.empty()) {
      throw BadMessage{
          fmt::format(R"(It has no field "type", so it is not from {}.)", dialect_.name),
          "Check the table's format."};
    }
    throw BadMessage{
        fmt::format(R"(The field "type" holds "{}", whose effect on the rows is unknown.)",
                    abbreviate(type)),
        "If it concerns no row of this table, skip it with ignore-parse-errors.", true};
  }

  void add_changes(const Envelope& envelope, Changes& out) const {
    const Op op = *envelope.op;
    if (op == Op::Truncate) return out.list.push_back({.op = op});
    if (envelope.data.empty()) throw BadMessage{R"(The field "data" holds no row.)"};
    for (std::size_t at = 0; at < envelope.data.size(); ++at) {
      const Changes::RowId data = envelope.data[at];
      const Changes::RowId old = at < envelope.old.size() ? envelope.old[at] : Changes::kNoRow;
      if (op == Op::Insert) out.list.push_back({.op = op, .after = data});
      if (op == Op::Delete) out.list.push_back({.op = op, .before = data});
      if (op == Op::Update) out.list.push_back({op, whole_old_row(old, data, out), data});
    }
  }

  Changes::RowId whole_old_row(Changes::RowId old, Changes::RowId data, Changes& out) const {
    if (old == Changes::kNoRow || data == Changes::kNoRow)
      return dialect_.omits_empty_old ? data : Changes::kNoRow;
    for (std::size_t cell = 0; cell < out.image_cell(); ++cell) {
      if (out.get(old, cell).empty()) out.copy(data, old, cell);
    }
    return old;
  }

  const Dialect& dialect_;
  TableFilter filter_;
  JsonRowReader data_reader_;
  JsonRowReader old_reader_;
  EnvelopeMetadata metadata_;
  TableNames tables_;
  JsonShortcut<Envelope> shortcut_;
};

class DataAndOldFormat : public JsonFormat {
 public:
  DataAndOldFormat(OptionReader& options, const std::string& prefix, const Dialect& dialect,
                   TableFilter filter)
      : JsonFormat(options, prefix, dialect.addition, dialect.removal),
        dialect_(dialect),
        filter_(std::move(filter)) {}

  bool is_changelog() const override { return true; }
  Schema metadata() const override { return schema_of(dialect_.metadata); }

  std::unique_ptr<Decoder> make_decoder(const DecoderSpec& spec) const override {
    return std::make_unique<DataAndOldDecoder>(dialect_, filter_, spec);
  }

 private:
  const Dialect& dialect_;
  TableFilter filter_;
};

}  // namespace

FormatPtr make_canal_json_format(OptionReader& options, const std::string& prefix) {
  const TableFilter filter{NamePattern(options, prefix + "database.include"),
                           NamePattern(options, prefix + "table.include")};
  return std::make_shared<DataAndOldFormat>(options, prefix, canal(), filter);
}

FormatPtr make_maxwell_json_format(OptionReader& options, const std::string& prefix) {
  return std::make_shared<DataAndOldFormat>(options, prefix, maxwell(), TableFilter());
}

}  // namespace millrace
