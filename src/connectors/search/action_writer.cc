#include "connectors/search/action_writer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/search/document_text.h"
#include "connectors/search/mapping.h"
#include "types/number_text.h"

namespace millrace::search {
namespace {

constexpr std::size_t kIdBytesMax = 512;
constexpr Int128 kDoubleLimit = 1'000'000'000'000'000;

bool has_wide_digits(Int128 unscaled) {
  if (unscaled < 0) unscaled = -unscaled;
  while (unscaled >= kDoubleLimit && unscaled % 10 == 0) unscaled /= 10;
  return unscaled >= kDoubleLimit;
}

bool writes_wide_decimals(const TableSpec* table) {
  return can_hold_wide_decimal(Type::row(table->schema()));
}

// The parts of every nested value take the types of its fields in turn.
bool holds_wide_decimal(Row parts, const Type& type) {
  std::size_t at = 0;
  for (RowReader reader(parts); !reader.done(); ++at) {
    const FieldView part = reader.next();
    const Type& part_type = type.fields[at % type.fields.size()].type;
    if (part.is_null() || part.is_fault()) continue;
    if (part_type.id == TypeId::Decimal && has_wide_digits(part.int128())) return true;
    if (part_type.is_nested() && holds_wide_decimal(part.bytes(), part_type)) return true;
  }
  return false;
}

// The source is constant, so the server compiles it once.
std::string make_script_opening(const Schema& columns, const JsonStyle& style) {
  const auto is_object = [](const Field& column) {
    return column.type.is_nested() && column.type.id != TypeId::Array;
  };
  if (!style.omit_null_fields && std::ranges::none_of(columns, is_object)) return {};
  ByteBuffer opening;
  opening.append(R"({"scripted_upsert":true,"upsert":{},"script":{"source":")");
  if (style.omit_null_fields) {
    opening.append(
        R"js(for (c in params.c) { ctx._source.remove(c) } ctx._source.putAll(params.d)",)js");
    std::string_view separator = R"("params":{"c":[)";
    for (const Field& column : columns) {
      opening.append(std::exchange(separator, ","));
      write_json_string(opening, column.name);
    }
    opening.append(R"(],"d":)");
  } else {
    opening.append(R"js(ctx._source.putAll(params.d)","params":{"d":)js");
  }
  return std::string(opening.view());
}

// `out` ends with our object, which starts at `begin`.
void add_other_fields(ByteBuffer& out, std::size_t begin, std::string_view fields) {
  if (fields.empty()) return;
  out.truncate(out.size() - 1);
  out.append(out.size() == begin + 1 ? fields.substr(1) : fields);
  out.push_back('}');
}

}  // namespace

void append_routing(ByteBuffer& out, std::string_view text) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  for (const char byte : text) {
    const auto code = static_cast<unsigned char>(byte);
    if (code >= ' ' && byte != '/' && byte != '"' && byte != '\\') {
      out.push_back(byte);
      continue;
    }
    out.append("\\u00");
    out.push_back(kHexDigits[code / 16]);
    out.push_back(kHexDigits[code % 16]);
  }
}

ActionWriter::ActionWriter(const TableSpec& table, const Settings& settings,
                           std::span<const TableSpec* const> siblings)
    : settings_(settings),
      row_type_(Type::row(table.schema())),
      json_(row_type_, settings.json),
      has_siblings_(!siblings.empty()),
      others_write_decimals_(std::ranges::any_of(siblings, writes_wide_decimals)),
      has_wide_decimals_(can_hold_wide_decimal(row_type_)),
      script_opening_(make_script_opening(row_type_.fields, settings.json)) {
  for (const ColumnSpec& column : table.columns) column_names_.push_back(column.name);
}

void ActionWriter::append_place(Row row, ByteBuffer& out) const {
  if (!settings_.index.is_fixed()) {
    settings_.index.append(row, out);
    out.push_back('/');
  }
  if (!settings_.routing_column) return;
  const Value value = field_at(row, *settings_.routing_column)
                          .value(row_type_.fields[*settings_.routing_column].type);
  if (value.kind() == Value::Kind::Integer) {
    format_integer(out, value.int64());
  } else {  // The server takes an empty routing for none.
    append_routing(out, value.is_present() && !value.bytes().empty() ? value.bytes() : "null");
  }
  out.push_back('/');
}

Address ActionWriter::address(const Write& write) const {
  std::string_view rest = write.id;
  const auto take_part = [&] {
    const std::string_view part = rest.substr(0, rest.find('/'));
    rest.remove_prefix(part.size() + 1);
    return part;
  };
  return {.index = settings_.index.is_fixed() ? std::string_view(settings_.index.declared())
                                              : take_part(),
          .routing = settings_.routing_column ? take_part() : "",
          .id = rest};
}

std::string ActionWriter::address_fault(const Write& write) const {
  const auto [index, routing, id] = address(write);
  if (id.empty()) return "The document id is empty.";
  if (id.size() > kIdBytesMax) {
    return fmt::format("The document id has {} bytes, and the server takes at most {}.", id.size(),
                       kIdBytesMax);
  }
  const std::string_view fault = settings_.index.is_fixed() ? "" : index_name_fault(index);
  if (fault.empty()) return {};
  return fmt::format("'{}' is not a valid index name: {}.", abbreviate(index), fault);
}

bool ActionWriter::must_read(const Write& write, const Method& method) const {
  if (write.removal) return settings_.routing_column.has_value();
  if (method.replace) return false;
  return settings_.routing_column.has_value() || others_write_decimals_ || method.exact ||
         (!method.scripts && !script_opening_.empty()) ||
         (has_wide_decimals_ && !is_withdrawal(write.row) &&
          holds_wide_decimal(write.row, row_type_));
}

bool ActionWriter::is_needless(const Write& write, const StoredDocument& stored) const {
  if (!write.removal) return false;
  ByteBuffer routing;
  append_routing(routing, stored.routing);
  return !stored.found || routing.view() != address(write).routing;
}

std::string ActionWriter::append(ByteBuffer& out, const Write& write, const Method& method,
                                 const StoredDocument* stored) const {
  const std::size_t action_begin = out.size();
  const std::string_view ending = begin_action(out, write, method, stored);
  if (write.removal) return {};
  const std::size_t object_begin = out.size();
  if (is_withdrawal(write.row)) {
    write_withdrawal(out, write.row);
  } else if (const std::string_view reason = json_.write_row(out, write.row); !reason.empty()) {
    out.truncate(action_begin);
    return explain_fault(write.row, reason);
  }
  if (stored) add_other_fields(out, object_begin, stored->other_fields);
  out.append(ending);
  return {};
}

std::string_view ActionWriter::begin_action(ByteBuffer& out, const Write& write,
                                            const Method& method,
                                            const StoredDocument* stored) const {
  const bool updates = !write.removal && !method.replace && !stored;
  out.append(write.removal              ? R"({"delete":)"
             : updates                  ? R"({"update":)"
             : stored && !stored->found ? R"({"create":)"
                                        : R"({"index":)");
  open_address(out, write, method);
  if (updates) {
    out.append(",\"retry_on_conflict\":3}}\n");
    out.append(script_opening_.empty() ? std::string_view(R"({"doc_as_upsert":true,"doc":)")
                                       : script_opening_);
    return script_opening_.empty() ? "}\n" : "}}}\n";
  }
  if (stored && stored->found) {
    out.append(R"(,"if_seq_no":)");
    format_integer(out, stored->stamp.sequence_number);
    out.append(R"(,"if_primary_term":)");
    format_integer(out, stored->stamp.primary_term);
  } else if (method.replace && method.version != 0) {
    out.append(R"(,"version_type":"external_gte","version":)");
    format_integer(out, static_cast<std::int64_t>(method.version));
  }
  out.append("}}\n");
  return "\n";
}

void ActionWriter::open_address(ByteBuffer& out, const Write& write, const Method& method) const {
  const auto [index, routing, id] = address(write);
  out.append(R"({"_id":)");
  write_json_string(out, id);
  if (!routing.empty()) {
    out.append(R"(,"routing":")");
    out.append(routing);
    out.push_back('"');
  }
  if (settings_.index.is_fixed()) return;
  out.append(R"(,"_index":)");
  write_json_string(out, index);
  if (!method.typed) return;
  out.append(R"(,"_type":)");
  write_json_string(out, settings_.document_type);
}

std::string ActionWriter::path(const Method& method) const {
  if (!settings_.index.is_fixed()) return {};
  const std::string index = "/" + url_encode(settings_.index.pattern());
  return method.typed ? index + "/" + url_encode(settings_.document_type) : index;
}

bool ActionWriter::is_withdrawal(Row row) const {
  return has_siblings_ && count_fields(row) > column_names_.size();
}

// Values are copied as text, since the tables may give a field different types or styles.
void ActionWriter::write_withdrawal(ByteBuffer& out, Row row) const {
  std::vector<std::string> values(column_names_.size(),
                                  settings_.json.omit_null_fields ? "" : "null");
  thread_local DocumentReader reader;
  RowReader bodies(row);
  for (bodies.skip(values.size()); !bodies.done();) {
    for (const auto& [name, value] : reader.members(bodies.next().bytes())) {
      const auto column = std::ranges::find(column_names_, name);
      if (column != column_names_.end()) values[column - column_names_.begin()] = value;
    }
  }
  ByteBuffer members;
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (!values[at].empty()) append_member(members, column_names_[at], values[at]);
  }
  const std::size_t begin = out.size();
  out.append("{}");
  add_other_fields(out, begin, members.view());
}

std::string ActionWriter::explain_fault(Row row, std::string_view reason) const {
  RowReader reader(row);
  for (const Field& column : row_type_.fields) {
    ByteBuffer ignored;
    const Value value = reader.next().value(column.type);
    if (!JsonWriter(column.type, settings_.json).write(ignored, value).empty()) {
      return fmt::format("Column \"{}\": {}", column.name, reason);
    }
  }
  return std::string(reason);
}

}  // namespace millrace::search
