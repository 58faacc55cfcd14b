#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>

#include "connectors/search/document_text.h"
#include "plan/table_spec.h"

namespace millrace::search {

// Tells a table's fields and documents from those of other writers.
class Ownership {
 public:
  explicit Ownership(const TableSpec& table) {
    for (const ColumnSpec& column : table.columns) is_key_[column.name] = false;
    // Others write the key too, so it proves nothing unless there is nothing else.
    if (table.primary_key.size() == table.columns.size()) return;
    for (const std::size_t key : table.primary_key) is_key_[table.columns[key].name] = true;
  }

  void add_former_column(const std::string& name) { is_key_.emplace(name, false); }

  bool owns(std::string_view field) const { return is_key_.contains(field); }

  // Whether a document with this field is taken for the table's.
  bool tells_by(std::string_view field) const {
    const auto column = is_key_.find(field);
    return column != is_key_.end() && !column->second;
  }

  bool wrote(std::span<const DocumentReader::Member> document) const {
    bool has_other_fields = false;
    for (const DocumentReader::Member& member : document) {
      if (tells_by(member.name)) return true;
      has_other_fields |= !owns(member.name);
    }
    return !has_other_fields;
  }

 private:
  std::map<std::string, bool, std::less<>> is_key_;
};

}  // namespace millrace::search
