#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "connectors/document_store.h"
#include "job/delivery/document_list.h"
#include "job/repair/provenance.h"
#include "plan/table_spec.h"

namespace millrace {

struct Difference {
  // The last two are extra too, but the job has no record of writing them. An unwritten one must
  // be set aside before it is deleted, and an unknown one may be another job's.
  enum class Kind { Missing, Stale, Extra, Unwritten, Unknown };

  Kind kind;
  std::string id;
};

std::vector<std::string> ids_of(const std::vector<Difference>& differences);

// What one table should have written.
struct TableDocuments {
  const TableSpec& table;
  DocumentList documents;
};

// The documents that a scan of an index found, on disk, to compare with lists of expected ones.
class IndexCopy {
 public:
  // Uses `directory` for as long as it lives.
  IndexCopy(const std::filesystem::path& directory, std::size_t memory_bytes, DocumentStore& index);

  std::size_t size() const { return size_; }
  // See DocumentStore. The scan must have found the id.
  std::string backup_of(std::string_view id) const;

  // Gives the differences in chunks. A document is not extra if one of `siblings`, which are those
  // of other tables that write to the same index, holds it, nor if `provenance` keeps it.
  // One that only siblings hold is stale if it has a value in a column that they lack.
  using Visitor = std::function<void(std::vector<Difference>)>;
  void compare(const TableDocuments& expected, std::span<const TableDocuments> siblings,
               const Provenance& provenance, const Visitor& visit) const;

 private:
  bool has_leftovers(std::string_view body, const TableSpec& table,
                     std::span<const TableSpec* const> holders) const;

  DocumentStore& index_;
  Store store_;
  DocumentList found_;
  DocumentList elsewhere_;  // Ids alone. See DocumentStore::scan().
  std::size_t size_ = 0;
};

}  // namespace millrace
