#include <absl/container/inlined_vector.h>
#include <fmt/core.h>

#include "formats/factories.h"
#include "formats/json/json_format.h"
#include "formats/json/json_shortcut.h"

namespace millrace {
namespace {

class PlainJsonDecoder : public JsonDecoder {
 public:
  PlainJsonDecoder(const DecoderSpec& spec, bool fail_on_missing)
      : reader_(spec.fields, JsonRowReader::Fields::Used) {
    reader_.review_rows();
    for (const FieldSpec& field : spec.fields) {
      if (fail_on_missing && field.used) required_.push_back(field);
    }
  }

 private:
  using Rows = absl::InlinedVector<Changes::RowId, 1>;

  void read(std::string_view message, Changes& out) override {
    const auto parse_rows = [&](JsonRecording& recording) {
      Rows rows;
      ondemand::document& document = parse(message);
      if (document.type() == ondemand::json_type::array) {
        for (ondemand::value element : document.get_array())
          rows.push_back(reader_.read(element.get_object(), out, &recording));
      } else {
        rows.push_back(reader_.read(document.get_object(), out, &recording));
      }
      expect_end();
      return rows;
    };
    for (const Changes::RowId row : shortcut_.read(message, out, parse_rows)) add_row(row, out);
  }

  void add_row(Changes::RowId row, Changes& out) {
    for (const FieldSpec& field : required_) {
      if (!out.get(row, field.cell).empty()) continue;
      throw BadMessage{fmt::format("The field \"{}\" is missing.", field.name),
                       "Without the option fail-on-missing-field it would read as NULL."};
    }
    out.list.push_back({.after = row});
  }

  JsonRowReader reader_;
  JsonShortcut<Rows> shortcut_;
  std::vector<FieldSpec> required_;
};

class PlainJsonFormat : public JsonFormat {
 public:
  PlainJsonFormat(OptionReader& options, const std::string& prefix)
      : JsonFormat(options, prefix),
        fail_on_missing_(options.flag(prefix + "fail-on-missing-field", false)) {
    if (fail_on_missing_ && ignores_parse_errors()) {
      throw options.error(prefix + "fail-on-missing-field",
                          "fail-on-missing-field and ignore-parse-errors cannot both be true.",
                          "Remove one of them.");
    }
  }

  std::unique_ptr<Decoder> make_decoder(const DecoderSpec& spec) const override {
    return std::make_unique<PlainJsonDecoder>(spec, fail_on_missing_);
  }

 private:
  bool fail_on_missing_;
};

}  // namespace

FormatPtr make_json_format(OptionReader& options, const std::string& prefix) {
  return std::make_shared<PlainJsonFormat>(options, prefix);
}

}  // namespace millrace
