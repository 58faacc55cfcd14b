#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "job/delivery/document_list.h"
#include "job/repair/unknown_documents.h"

namespace millrace {

// Decides about a document that has a table's columns, but is not in the query's result. It is the
// job's to delete if the job wrote it. If not, and no other job writes those columns to the index,
// it is taken for a ghost; but it may be another program's, so it is set aside first.
struct Provenance {
  enum class Verdict { Delete, SetAside, Keep, Unknown };

  std::vector<DocumentList> written;
  // For the documents that are in none of those lists.
  Verdict otherwise = Verdict::Unknown;

  Verdict judge(std::string_view id) const;

  // A `partial` job lacks earlier rows, whose documents it must not take for ghosts.
  static Verdict for_unwritten(UnknownDocuments choice, bool sole_writer, bool partial);
};

Error unknown_document_error(std::string_view index, std::string_view id);

// The ids that a job had written to one destination when a rebuild or a rerun began. They outlast
// its reset of the state, and an interruption.
class FormerDocuments {
 public:
  // Adds what each sink of the stored script has delivered.
  static void remember(Store& store);
  static void copy(Store& from, Store& to, std::string_view destination);
  static DocumentList of(Store& store, std::string_view destination);
  static bool owns_table(std::string_view name);
  static void forget(Store& store);
};

}  // namespace millrace
