#include "formats/avro/avro_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "formats/avro/avro_value_reader.h"

namespace millrace {
namespace {

using Kind = AvroType::Kind;

// Looks at the next value without passing it.
void append_image(ByteBuffer& image, const ImageColumn& column, const AvroType& declared,
                  AvroInput in) {
  const AvroType& type = read_branch(declared, in);
  if (type.kind == Kind::Null) return column.append_null(image);
  if (type.kind == Kind::String || type.kind == Kind::Bytes) {
    return append_text_image(image, column, in.bytes());
  }
  const std::string_view start = in.rest();
  skip_value(type, in);
  const std::string_view bytes = start.substr(0, start.size() - in.rest().size());
  if (bytes.find(kUnavailableValue) != std::string_view::npos) return column.append_unknown(image);
  const Kind spelling = type.kind == Kind::Int ? Kind::Long : type.kind;
  column.append(image, bytes, static_cast<std::uint8_t>(spelling),
                bytes.find_first_not_of('\0') == std::string_view::npos);
}

const AvroType* record_in(const AvroType& envelope, std::string_view field) {
  const AvroType::Part* part = envelope.find(field);
  if (part == nullptr || part->type->without_null().kind != Kind::Record) return nullptr;
  return &part->type->without_null();
}

}  // namespace

class AvroReader::RowPlan {
 public:
  RowPlan(const AvroType& record, const AvroType* declared, const DecoderSpec& spec, bool key_only)
      : record_(record) {
    Schema wanted;
    for (const FieldSpec& field : spec.fields) {
      if (!(key_only ? field.in_key : field.used)) continue;
      wanted.push_back({field.name, field.type});
      fields_.push_back(field);
    }
    root_ = AvroValueReader(record, declared, Type::row(wanted), {});
    for (std::size_t at = 0; at < fields_.size(); ++at) {
      if (!fields_[at].not_null || root_.is_written(at) || !root_.fallback(at).empty()) continue;
      throw BadMessage{fmt::format("Its schema lacks the field \"{}\".", fields_[at].name),
                       "Check the column's name, including its letter case, or let it be NULL."};
    }
    if (spec.before != DecoderSpec::Before::Image) return;
    for (const AvroType::Part& field : record.parts) {
      image_columns_.emplace_back(field.name, field.type->without_null().encoding.form());
    }
  }

  // A field that the writer lacks is ordinary, so it takes a second sign: a similar one.
  void warn_of_misnamed(const DecoderSpec& spec) const {
    std::vector<std::string> undeclared;
    for (const AvroType::Part& field : record_.parts) {
      if (std::ranges::count(spec.fields, field.name, &FieldSpec::name) == 0)
        undeclared.push_back(field.name);
    }
    for (std::size_t at = 0; at < fields_.size(); ++at) {
      if (root_.is_written(at) || !root_.fallback(at).empty()) continue;
      const std::string hint = suggest(fields_[at].name, undeclared);
      if (hint.empty()) continue;
      log::warning(R"(An Avro schema has no field "{}", so that column is NULL. {})",
                   fields_[at].name, hint);
    }
  }

  // kNoRow for the null of a union.
  Changes::RowId read(const AvroType& type, AvroInput& in, Changes& out) {
    const AvroType& branch = read_branch(type, in);
    if (branch.kind == Kind::Null) return Changes::kNoRow;
    if (&branch != &record_) AvroInput::fail();
    const Changes::RowId row = out.add_row();
    image_.clear();
    for (std::size_t at = 0; at < record_.parts.size(); ++at) {
      const AvroType& field = *record_.parts[at].type;
      if (!image_columns_.empty()) append_image(image_, image_columns_[at], field, in);
      if (root_.target(at) == AvroValueReader::kSkipped) {
        skip_value(field, in);
        continue;
      }
      const std::size_t begin = out.bytes.size();
      root_.child(at).append(in, out);
      out.set(row, fields_[root_.target(at)].cell, begin);
    }
    for (std::size_t at = 0; at < fields_.size(); ++at) {
      if (!root_.fallback(at).empty()) out.assign(row, fields_[at].cell, root_.fallback(at));
    }
    out.assign(row, out.image_cell(), image_.view());
    return row;
  }

 private:
  const AvroType& record_;
  std::vector<FieldSpec> fields_;
  AvroValueReader root_;
  std::vector<ImageColumn> image_columns_;
  ByteBuffer image_;
};

AvroReader::AvroReader(AvroSchemaPtr writer, const AvroSchema* declared, const DecoderSpec& spec,
                       bool envelope)
    : writer_(std::move(writer)) {
  const AvroType& root = writer_->root().without_null();
  const AvroType* own = declared ? &declared->root().without_null() : nullptr;
  if (!envelope) {
    after_ = std::make_unique<RowPlan>(root, own, spec, false);
    after_->warn_of_misnamed(spec);
    return;
  }
  envelope_.emplace(spec.fields);
  if (own != nullptr) own = record_in(*own, "after");
  if (const AvroType* after = record_in(root, "after")) {
    after_ = std::make_unique<RowPlan>(*after, own, spec, false);
    after_->warn_of_misnamed(spec);
  }
  if (const AvroType* before = record_in(root, "before")) {
    before_ =
        std::make_unique<RowPlan>(*before, own, spec, spec.before == DecoderSpec::Before::Key);
  }
}

AvroReader::~AvroReader() = default;

void AvroReader::read(AvroInput& in, Changes& out) {
  if (envelope_) return read_envelope(read_branch(writer_->root(), in), in, out);
  const Changes::RowId row = after_->read(writer_->root(), in, out);
  if (row != Changes::kNoRow) out.list.push_back({.after = row});
}

void AvroReader::read_envelope(const AvroType& record, AvroInput& in, Changes& out) {
  if (record.kind == Kind::Null) return;
  if (&record != &writer_->root().without_null()) AvroInput::fail();
  Changes::RowId before = Changes::kNoRow;
  Changes::RowId after = Changes::kNoRow;
  std::string_view op;
  for (const AvroType::Part& field : record.parts) {
    if (before_ && field.name == "before") {
      before = before_->read(*field.type, in, out);
    } else if (after_ && field.name == "after") {
      after = after_->read(*field.type, in, out);
    } else if (const AvroType& type = read_branch(*field.type, in);
               field.name == "op" && type.kind == Kind::String) {
      op = in.bytes();
    } else if (type.kind == Kind::Record && field.name == "source") {
      out.table = read_table(type, in);
    } else {
      skip_value(type, in);
    }
  }
  envelope_->add_change(op, before, after, out);
}

std::string_view AvroReader::read_table(const AvroType& source, AvroInput& in) {
  std::string_view database;
  std::string_view schema;
  std::string_view table;
  for (const AvroType::Part& field : source.parts) {
    const AvroType& type = read_branch(*field.type, in);
    if (type.kind != Kind::String) {
      skip_value(type, in);
      continue;
    }
    const std::string_view name = field.name;
    const std::string_view text = in.bytes();
    if (name == "db") database = text;
    if (name == "schema") schema = text;
    if (name == "table") table = text;
  }
  return tables_.of(database, schema, table);
}

}  // namespace millrace
