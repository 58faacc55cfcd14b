#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <string_view>

#include "base/hash.h"
#include "connectors/sink.h"
#include "state/store.h"

namespace millrace {

// An uncached table by document id, for what delivery remembers.
class IdTable {
 public:
  IdTable(const Store& store, TableId table) : store_(store), table_(table) {}

  void put(WriteSet& writes, std::string_view id, std::string_view value) const {
    writes.add(WriteSet::Action::Put, key(id), value);
  }
  void erase(WriteSet& writes, std::string_view id) const {
    writes.add(WriteSet::Action::Erase, key(id));
  }
  bool get(std::string_view id, std::string& value) const { return store_.get(key(id), value); }

  void for_each(absl::FunctionRef<void(std::string_view id, std::string_view value)> visit) const {
    for (Cursor cursor = store_.scan_table(table_); cursor.valid(); cursor.next()) {
      visit(cursor.key().substr(kKeyPrefixSize), cursor.value());
    }
  }

 private:
  std::string key(std::string_view id) const { return key_prefix(table_, hash64(id)).append(id); }

  const Store& store_;
  const TableId table_;
};

// A write as a stored value: two fields, which others may follow.
inline void append_write(ByteBuffer& out, const Write& write) {
  append_int64(out, write.removal);
  append_bytes(out, write.row);
}

inline Write read_write(std::string_view id, std::string_view value) {
  return {.id = id, .row = field_at(value, 1).bytes(), .removal = field_at(value, 0).int64() != 0};
}

}  // namespace millrace
