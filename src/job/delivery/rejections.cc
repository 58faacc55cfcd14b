#include "job/delivery/rejections.h"

#include <fmt/core.h>

#include <bit>

#include "engine/dead_letters.h"
#include "types/binary_text.h"

namespace millrace {
namespace {

constexpr std::size_t kLoggedInFull = 10;

std::pair<std::uint64_t, std::uint64_t> digest_of(std::string_view id) {
  const Digest made = digest(id);
  return {made.low, made.high};
}

}  // namespace

Rejections::Rejections(Store& store, const std::string& name, const TableSpec& table, SinkKind kind)
    : letters_(store, store.table(name + "rejected")),
      origin_("table " + table.name),
      schema_(table.schema()),
      kind_(kind) {
  letters_.for_each([&](std::string_view id, std::string_view) { digests_.insert(digest_of(id)); });
  count_ = digests_.size();
}

std::string Rejections::identify(const Write& write) const {
  return kind_ == SinkKind::Documents ? std::string(write.id) : digest(write.row).hex();
}

std::string Rejections::unused_id() {
  while (digests_.contains(digest_of(std::to_string(next_number_)))) ++next_number_;
  return std::to_string(next_number_++);
}

void Rejections::add(WriteSet& writes, const Write& write, std::string_view reason) {
  const bool readable_id = !write.id.empty() && is_valid_utf8(write.id);
  const std::string origin =
      readable_id ? fmt::format("{}, document {}", origin_, write.id) : origin_;
  const std::string letter = describe_dead_letter(origin, reason, write.row, schema_);
  ByteBuffer value;
  append_write(value, write);
  append_bytes(value, letter);
  const std::string id = kind_ == SinkKind::AppendOnly ? unused_id() : identify(write);
  letters_.put(writes, id, value.view());
  digests_.insert(digest_of(id));
  count_ = digests_.size();
  if (++added_ <= kLoggedInFull || std::has_single_bit(added_)) log_dead_letter(letter);
}

void Rejections::supersede(WriteSet& writes, const Write& write) {
  if (digests_.empty() || kind_ == SinkKind::AppendOnly) return;
  const std::string id = identify(write);
  if (digests_.erase(digest_of(id)) == 0) return;
  letters_.erase(writes, id);
  count_ = digests_.size();
}

void Rejections::drop_all(WriteSet& writes) {
  letters_.for_each([&](std::string_view id, std::string_view) { letters_.erase(writes, id); });
  digests_.clear();
  count_ = 0;
}

std::vector<std::string> Rejections::ids() const {
  std::vector<std::string> all;
  letters_.for_each([&](std::string_view id, std::string_view) { all.emplace_back(id); });
  return all;
}

void Rejections::list(const Store& store, const std::string& name,
                      const std::function<void(std::string_view)>& visit) {
  if (const auto table = store.find_table(name + "rejected")) {
    IdTable(store, *table).for_each([&](std::string_view, std::string_view value) {
      visit(field_at(value, 2).bytes());
    });
  }
}

}  // namespace millrace
