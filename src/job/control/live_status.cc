#include "job/control/live_status.h"

#include "types/row.h"

namespace millrace {
namespace {

void append_figure(ByteBuffer& out, std::optional<std::uint64_t> figure) {
  figure ? append_integer(out, *figure) : append_null(out);
}

std::optional<std::uint64_t> read_figure(RowReader& reader) {
  const FieldView field = reader.next();
  return field.is_null() ? std::nullopt : std::optional<std::uint64_t>(field.int128());
}

}  // namespace

std::string LiveStatus::pack() const {
  ByteBuffer out;
  for (const std::uint64_t count : {changes_read, writes_delivered, late_rows, lags.size()})
    append_figure(out, count);
  for (std::size_t source = 0; source < lags.size(); ++source) {
    const SourceLag& lag = lags[source];
    lag.time ? append_int64(out, lag.time->count()) : append_null(out);
    for (const auto& figure : {lag.bytes, lag.messages, lag.retained_bytes})
      append_figure(out, figure);
    append_bytes(out, source_outages[source]);
  }
  for (const std::string& outage : sink_outages) append_bytes(out, outage);
  return std::string(out.view());
}

LiveStatus LiveStatus::unpack(std::string_view packed) {
  RowReader reader(packed);
  LiveStatus status{*read_figure(reader), *read_figure(reader), *read_figure(reader)};
  status.lags.resize(*read_figure(reader));
  for (SourceLag& lag : status.lags) {
    if (const auto time = read_figure(reader)) lag.time.emplace(*time);
    for (auto* figure : {&lag.bytes, &lag.messages, &lag.retained_bytes})
      *figure = read_figure(reader);
    status.source_outages.emplace_back(reader.next().bytes());
  }
  while (!reader.done()) status.sink_outages.emplace_back(reader.next().bytes());
  return status;
}

}  // namespace millrace
