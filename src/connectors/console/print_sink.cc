// Prints changes as Flink's print connector does. A write is confirmed only once it is flushed, so
// after a kill lines may come again, but none is lost.
#include <fmt/core.h>

#include <cstdio>

#include "connectors/console/console.h"
#include "types/key_text.h"
#include "types/number_text.h"
#include "types/temporal.h"

namespace millrace {
namespace {

constexpr std::size_t kBufferBytes = 64 << 10;

void append_java_text(ByteBuffer& out, FieldView field, const Type& type);

void append_parts(ByteBuffer& out, Row parts, const Type& type) {
  const bool is_map = type.id == TypeId::Map || type.id == TypeId::Multiset;
  out.push_back(is_map ? '{' : '[');
  RowReader reader(parts);
  for (std::size_t at = 0; !reader.done(); ++at) {
    if (at > 0) out.append(is_map && at % 2 == 1 ? "=" : ", ");
    const Type& part = type.fields[at % type.fields.size()].type;
    append_java_text(out, reader.next(), part);
  }
  out.push_back(is_map ? '}' : ']');
}

void append_byte_list(ByteBuffer& out, std::string_view bytes) {
  out.push_back('[');
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (at > 0) out.append(", ");
    format_integer(out, static_cast<std::int8_t>(bytes[at]));
  }
  out.push_back(']');
}

// As the Java object that Flink would make of the value prints itself.
void append_java_text(ByteBuffer& out, FieldView field, const Type& type) {
  if (field.is_null()) return out.append("null");
  if (type.is_binary()) return append_byte_list(out, field.bytes());
  if (type.id == TypeId::Row) out.append("+I");
  if (type.is_nested()) return append_parts(out, field.bytes(), type);
  if (type.id == TypeId::IntervalYearMonth)
    return out.append(field.int64() == 0 ? "P0D" : fmt::format("P{}M", field.int64()));
  append_key_text(out, field, type);
  if (type.id == TypeId::TimestampLtz)
    out.append(field.int128() % kNanosPerMinute == 0 ? ":00Z" : "Z");
}

class PrintSink : public Sink {
 public:
  explicit PrintSink(const TableSpec& table) : type_(Type::row(table.schema())) {
    OptionReader options(table.options);
    if (const auto identifier = options.text("print-identifier")) prefix_ = *identifier + "> ";
    stream_ = options.flag("standard-error", false) ? stderr : stdout;
    options.accept({"sink.parallelism"});
    options.finish();
  }

  std::string name() const override { return "print"; }
  SinkKind kind() const override { return SinkKind::Changelog; }

  void open(const std::string& /*state*/,
            std::function<void(const std::string&)> /*save*/) override {}

  void deliver(Shipment& shipment) override {
    ByteBuffer lines;
    std::size_t count = 0;
    while (const std::optional<Write> write = shipment.next()) {
      lines.append(prefix_);
      lines.append(write->removal ? "-D" : "+I");
      append_parts(lines, write->row, type_);
      lines.push_back('\n');
      ++count;
      if (lines.size() < kBufferBytes) continue;
      flush(lines);
      shipment.confirm(count);
    }
    flush(lines);
  }

 private:
  // One call, so that the lines of several sinks do not mix.
  void flush(ByteBuffer& lines) const {
    if (lines.empty()) return;
    if (std::fwrite(lines.data(), 1, lines.size(), stream_) != lines.size() ||
        std::fflush(stream_) != 0) {
      throw system_error("Cannot print the result");
    }
    lines.clear();
  }

  Type type_;
  std::string prefix_;
  std::FILE* stream_;
};

}  // namespace

std::unique_ptr<Sink> make_print_sink(const TableSpec& table, const ConnectorContext& /*context*/) {
  return std::make_unique<PrintSink>(table);
}

}  // namespace millrace
