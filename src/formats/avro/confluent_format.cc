// The formats 'avro-confluent' and 'debezium-avro-confluent': a zero byte, the big-endian id of a
// schema in a registry, and a datum of that schema.
#include <fmt/core.h>

#include <map>

#include "formats/avro/avro_reader.h"
#include "formats/avro/avro_writer.h"
#include "formats/avro/schema_registry.h"
#include "formats/factories.h"

namespace millrace {
namespace {

constexpr std::size_t kPrefixBytes = 5;
constexpr std::size_t kReadersMax = 1000;

using RegistryPtr = std::shared_ptr<const SchemaRegistry>;

class ConfluentDecoder : public Decoder {
 public:
  ConfluentDecoder(RegistryPtr registry, AvroSchemaPtr declared, DecoderSpec spec, bool envelope)
      : registry_(std::move(registry)),
        declared_(std::move(declared)),
        spec_(std::move(spec)),
        envelope_(envelope) {}

  void decode(std::string_view message, Changes& out) override {
    if (message.empty()) return;
    if (message.size() < kPrefixBytes || message[0] != 0) {
      throw BadMessage{"It does not start with a zero byte and a schema id.",
                       message[0] == '{' ? "It looks like JSON: check the table's format."
                                         : "For Avro without a registry, use the format 'avro'."};
    }
    AvroInput in(message.substr(kPrefixBytes));
    reader_for(__builtin_bswap32(load_raw<std::uint32_t>(message.data() + 1))).read(in, out);
    if (!in.rest().empty()) AvroInput::fail();
  }

 private:
  AvroReader& reader_for(std::uint32_t id) {
    if (const auto found = readers_.find(id); found != readers_.end()) return found->second;
    if (readers_.size() == kReadersMax) readers_.clear();
    const AvroSchemaPtr writer = registry_->fetch(id);
    return readers_.try_emplace(id, writer, declared_.get(), spec_, envelope_).first->second;
  }

  RegistryPtr registry_;
  AvroSchemaPtr declared_;
  DecoderSpec spec_;
  bool envelope_;
  std::map<std::uint32_t, AvroReader> readers_;
};

class ConfluentEncoder : public Encoder {
 public:
  ConfluentEncoder(RegistryPtr registry, AvroSchemaPtr schema, const EncoderSpec& spec,
                   bool envelope)
      : registry_(std::move(registry)),
        schema_(std::move(schema)),
        subject_(spec.subject),
        writer_(make_avro_writer(schema_, spec.fields, envelope)) {}

  std::string_view encode(Row row, bool removal, ByteBuffer& out) override {
    if (!id_) id_ = registry_->add(subject_, schema_->json());
    out.push_back(0);
    out.append_raw(__builtin_bswap32(*id_));
    return writer_->encode(row, removal, out);
  }

 private:
  RegistryPtr registry_;
  AvroSchemaPtr schema_;
  std::string subject_;
  std::unique_ptr<Encoder> writer_;
  std::optional<std::uint32_t> id_;
};

class ConfluentFormat : public Format {
 public:
  ConfluentFormat(OptionReader& options, const std::string& prefix, bool envelope)
      : registry_(std::make_shared<SchemaRegistry>(options, prefix)), envelope_(envelope) {
    for (const std::string& start : {prefix + "schema-registry.", prefix}) {
      subject_ = options.text(start + "subject", subject_);
      const std::optional<std::string> schema = options.text(start + "schema");
      try {
        if (schema) declared_ = std::make_shared<AvroSchema>(*schema);
      } catch (const BadMessage& problem) {
        throw options.error(start + "schema", problem.cause);
      }
    }
  }

  bool is_changelog() const override { return envelope_; }
  bool is_replayed() const override { return envelope_; }
  std::string_view stable_key(std::string_view key) const override {
    return key.size() > kPrefixBytes && key[0] == 0 ? key.substr(kPrefixBytes) : key;
  }

  std::unique_ptr<Decoder> make_decoder(const DecoderSpec& spec) const override {
    return std::make_unique<ConfluentDecoder>(registry_, declared_, spec, envelope_);
  }
  std::unique_ptr<Decoder> make_key_decoder(const DecoderSpec& spec) const override {
    return std::make_unique<ConfluentDecoder>(registry_, nullptr, spec, false);
  }
  std::unique_ptr<Encoder> make_encoder(const EncoderSpec& spec) const override {
    const std::string& subject = subject_.empty() ? spec.subject : subject_;
    if (subject.empty()) {
      throw script_error(
          {}, "A sink without a single topic has no subject to register its schema under.",
          "Set the format's option subject.");
    }
    return std::make_unique<ConfluentEncoder>(
        registry_, declared_ ? declared_ : derive_avro_schema(spec.fields, {.envelope = envelope_}),
        EncoderSpec{spec.fields, subject}, envelope_);
  }
  std::unique_ptr<Framing> make_framing(const EncoderSpec& /*spec*/) const override {
    return nullptr;
  }

 private:
  RegistryPtr registry_;
  bool envelope_;
  std::string subject_;
  AvroSchemaPtr declared_;
};

}  // namespace

FormatPtr make_avro_confluent_format(OptionReader& options, const std::string& prefix) {
  return std::make_shared<ConfluentFormat>(options, prefix, false);
}

FormatPtr make_debezium_avro_format(OptionReader& options, const std::string& prefix) {
  return std::make_shared<ConfluentFormat>(options, prefix, true);
}

}  // namespace millrace
