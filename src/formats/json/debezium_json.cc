#include <algorithm>
#include <map>

#include "base/text.h"
#include "formats/debezium.h"
#include "formats/factories.h"
#include "formats/json/envelope_metadata.h"
#include "formats/json/json_format.h"
#include "formats/json/json_shortcut.h"
#include "formats/logged_tables.h"

namespace millrace {
namespace {

constexpr Encoding kUndescribed{.kind = Encoding::Kind::Undescribed};
constexpr std::size_t kSchemaMetadata = 0;

const std::vector<EnvelopeField>& metadata_fields() {
  static const std::vector<EnvelopeField> kFields = {
      {"schema", Type::string(), ""},
      {"ingestion-timestamp", Type::timestamp_ltz(3), "ts_ms"},
      {"source.timestamp", Type::timestamp_ltz(3), "source", "ts_ms"},
      {"source.database", Type::string(), "source", "db"},
      {"source.schema", Type::string(), "source", "schema"},
      {"source.table", Type::string(), "source", "table"},
      {"source.properties", Type::map(Type::string(), Type::string()), "source"},
  };
  return kFields;
}

// Reads what Kafka Connect's JSON converter writes: a payload, alone or as {"schema", "payload"}.
class ConnectJsonDecoder : public JsonDecoder {
 protected:
  // Returns false if the object turns out to be a wrapper, which only `outermost` can be.
  virtual bool read_payload(std::string_view json, bool outermost, Changes& out) = 0;
  virtual void describe(const ConnectSchema* schema) = 0;

  std::string_view schema_text() const { return schema_ ? schema_->first : std::string_view(); }

 private:
  using Schemas = std::map<std::string, ConnectSchema, std::less<>>;
  static constexpr std::size_t kSchemasMax = 256;

  void read(std::string_view message, Changes& out) final {
    if (message == "null") return;  // A tombstone, as Kafka's console consumer prints it.
    // The schema is most of a message and seldom changes, so compare it instead of parsing it.
    if (!prefix_.empty() && message.starts_with(prefix_) && message.ends_with('}')) {
      try {
        return read_wrapped(message.substr(prefix_.size(), message.size() - prefix_.size() - 1),
                            out);
      } catch (const simdjson::simdjson_error&) {
        out.clear();  // More may follow the payload; the long way tells.
      }
    }
    if (!message.starts_with(R"({"schema":{)")) {
      use_schema(nullptr);
      if (read_payload(message, true, out)) return;
      out.clear();
    }
    unwrap(message, out);
  }

  void unwrap(std::string_view message, Changes& out) {
    std::string_view schema = "null";
    std::optional<std::string_view> payload;
    for (ondemand::field field : parse(message).get_object()) {
      if (has_name(field, "schema")) schema = json_of(field.value());
      if (has_name(field, "payload")) payload = json_of(field.value());
    }
    expect_end();
    use_schema(payload && schema != "null" ? &find_schema(schema) : nullptr);
    prefix_.clear();
    if (schema_ && schema.data() < payload->data()) prefix_.assign(message.data(), payload->data());
    read_wrapped(payload.value_or(message), out);
  }

  void read_wrapped(std::string_view payload, Changes& out) {
    if (trim(payload) != "null") read_payload(isolate(payload, payload_), false, out);
  }

  const Schemas::value_type& find_schema(std::string_view text) {
    if (const auto found = schemas_.find(text); found != schemas_.end()) return *found;
    if (schemas_.size() == kSchemasMax) {
      use_schema(nullptr);
      schemas_.clear();
    }
    return *schemas_.emplace(text, parse_connect_schema(text)).first;
  }

  void use_schema(const Schemas::value_type* schema) {
    if (schema == schema_) return;
    schema_ = schema;
    prefix_.clear();
    describe(schema ? &schema->second : nullptr);
  }

  ByteBuffer payload_;
  Schemas schemas_;
  const Schemas::value_type* schema_ = nullptr;
  std::string prefix_;  // What came before the payload in the last message with `schema_`.
};

class DebeziumJsonDecoder : public ConnectJsonDecoder {
 public:
  explicit DebeziumJsonDecoder(const DecoderSpec& spec)
      : before_(spec.fields, JsonRowReader::of_old_row(spec.before), kUndescribed),
        after_(spec.fields, JsonRowReader::of_new_row(spec.before), kUndescribed),
        envelope_(spec.fields),
        metadata_(metadata_fields(), spec.metadata) {
    after_.review_rows();
    for (const MetadataBinding& column : spec.metadata) {
      if (column.index() == kSchemaMetadata) schema_columns_.push_back(column);
    }
  }

 private:
  struct Payload {
    Changes::RowId before = Changes::kNoRow;
    Changes::RowId after = Changes::kNoRow;
    std::string op;
    std::string_view table;
    bool is_wrapper = false;
  };

  Payload parse_payload(std::string_view json, bool outermost, JsonRecording& recording,
                        Changes& out) {
    Payload payload;
    for (ondemand::field field : parse(json).get_object()) {
      if (has_name(field, "before")) {
        payload.before = before_.read_or_null(field.value(), out, recording);
      } else if (has_name(field, "after")) {
        payload.after = after_.read_or_null(field.value(), out, recording);
      } else if (has_name(field, "op")) {
        payload.op = string_of(recording.pin(field.value()));
      } else if (has_name(field, "source")) {
        payload.table = parse_table(field.value(), recording);
      } else if (has_name(field, "payload")) {
        recording.stop();
        if (outermost) return {.is_wrapper = true};
      }
    }
    expect_end();
    return payload;
  }

  std::string_view parse_table(ondemand::value& source, JsonRecording& recording) {
    if (!token_of(source).starts_with('{')) return {};
    std::string_view database;
    std::string_view schema;
    std::string_view table;
    const auto read_text = [&](ondemand::value& value, std::string_view& text) {
      const std::string_view token = token_of(value);
      if (token.starts_with('{') || token.starts_with('[')) return;
      recording.pin(value);
      if (token.starts_with('"')) text = string_of(value);
    };
    for (ondemand::field field : source.get_object()) {
      if (has_name(field, "db")) read_text(field.value(), database);
      if (has_name(field, "schema")) read_text(field.value(), schema);
      if (has_name(field, "table")) read_text(field.value(), table);
    }
    return tables_.of(database, schema, table);
  }

  bool read_payload(std::string_view json, bool outermost, Changes& out) override {
    const Payload& payload = shortcut_.read(json, out, [&](JsonRecording& recording) {
      return parse_payload(json, outermost, recording, out);
    });
    if (payload.is_wrapper) return false;
    envelope_.add_change(payload.op, payload.before, payload.after, out);
    out.table = payload.table;
    metadata_.fill(json, out);
    for (const MetadataBinding& column : schema_columns_) {
      const std::size_t begin = out.bytes.size();
      column.append(out.bytes, schema_text().empty() ? Value() : Value::of_bytes(schema_text()));
      out.set(Changes::kMetadata, column.cell(), begin);
    }
    return true;
  }

  void describe(const ConnectSchema* schema) override {
    shortcut_.forget();
    before_.describe(schema ? schema->find("before") : nullptr);
    after_.describe(schema ? schema->find("after") : nullptr);
  }

  JsonRowReader before_;
  JsonRowReader after_;
  TableNames tables_;
  JsonShortcut<Payload> shortcut_;
  DebeziumEnvelope envelope_;
  EnvelopeMetadata metadata_;
  std::vector<MetadataBinding> schema_columns_;
};

class DebeziumKeyDecoder : public ConnectJsonDecoder {
 public:
  explicit DebeziumKeyDecoder(const DecoderSpec& spec)
      : reader_(spec.fields, JsonRowReader::Fields::Used, kUndescribed) {}

 private:
  bool read_payload(std::string_view json, bool /*outermost*/, Changes& out) override {
    out.list.push_back({.after = reader_.read(parse(json).get_object(), out)});
    expect_end();
    return true;
  }

  void describe(const ConnectSchema* schema) override { reader_.describe(schema); }

  JsonRowReader reader_;
};

class DebeziumJsonFormat : public JsonFormat {
 public:
  DebeziumJsonFormat(OptionReader& options, const std::string& prefix)
      : JsonFormat(options, prefix, {R"({"before":null,"after":)", R"(,"op":"c"})"},
                   {R"({"before":)", R"(,"after":null,"op":"d"})"}) {
    // Reading recognises the wrapper by itself.
    if (const std::string key = prefix + "schema-include"; options.flag(key, false)) {
      schema_refusal_ = options.error(key, "Debezium's schema can be read, but not written.",
                                      "Remove the option from this sink.");
    }
  }

  bool is_changelog() const override { return true; }
  bool is_replayed() const override { return true; }
  std::string_view stable_key(std::string_view key) const override {
    constexpr std::string_view kPayload = R"(,"payload":)";
    const bool wrapped = key.starts_with(R"({"schema":)") && key.ends_with('}');
    const std::size_t at = wrapped ? key.find(kPayload) : std::string_view::npos;
    if (at != std::string_view::npos)
      key = key.substr(0, key.size() - 1).substr(at + kPayload.size());
    return key == "null" ? std::string_view() : key;
  }
  std::optional<std::int64_t> sequence(std::string_view message) const override {
    simdjson::dom::parser parser;
    const auto document = parser.parse(message.data(), message.size());
    for (const char* pointer : {"/ts_ns", "/payload/ts_ns"}) {
      if (std::int64_t nanos = 0; document.at_pointer(pointer).get(nanos) == 0) return nanos;
    }
    return std::nullopt;
  }
  Schema metadata() const override { return schema_of(metadata_fields()); }

  std::unique_ptr<Decoder> make_decoder(const DecoderSpec& spec) const override {
    return std::make_unique<DebeziumJsonDecoder>(spec);
  }
  std::unique_ptr<Decoder> make_key_decoder(const DecoderSpec& spec) const override {
    return std::make_unique<DebeziumKeyDecoder>(spec);
  }
  std::unique_ptr<Encoder> make_encoder(const EncoderSpec& spec) const override {
    if (schema_refusal_) throw Error(*schema_refusal_);
    return JsonFormat::make_encoder(spec);
  }

 private:
  std::optional<Error> schema_refusal_;
};

}  // namespace

FormatPtr make_debezium_json_format(OptionReader& options, const std::string& prefix) {
  return std::make_shared<DebeziumJsonFormat>(options, prefix);
}

}  // namespace millrace
