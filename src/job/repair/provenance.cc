#include "job/repair/provenance.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "job/stored/job_record.h"

namespace millrace {
namespace {

constexpr std::string_view kFormerPrefix = "former documents/";
constexpr std::size_t kCommitBytes = 8 << 20;

void add_ids(const DocumentList& from, Store& store, const DocumentList& to) {
  WriteSet writes;
  DocumentList::Reader reader(from);
  while (const std::optional<Write> document = reader.next()) {
    to.add(writes, document->id);
    if (writes.size_bytes() < kCommitBytes) continue;
    store.commit(writes);
    writes.clear();
  }
  store.commit(writes);
}

}  // namespace

Provenance::Verdict Provenance::judge(std::string_view id) const {
  const auto has_it = [&](const DocumentList& list) { return list.find(id).has_value(); };
  if (otherwise == Verdict::Delete || std::ranges::any_of(written, has_it)) return Verdict::Delete;
  return otherwise;
}

Provenance::Verdict Provenance::for_unwritten(UnknownDocuments choice, bool sole_writer,
                                              bool partial) {
  if (choice == UnknownDocuments::Delete) return Verdict::Delete;
  if (choice == UnknownDocuments::Keep || partial) return Verdict::Keep;
  return sole_writer ? Verdict::SetAside : Verdict::Unknown;
}

Error unknown_document_error(std::string_view index, std::string_view id) {
  return Error(
      {.cause = fmt::format(
           "Another job or program may write the same columns to {}. It has documents, such "
           "as \"{}\", that this job has no record of writing.",
           index, abbreviate(id)),
       .fix = "Run this again with --unknown-documents keep. If no other writer's documents are "
              "wanted there, use --unknown-documents delete."});
}

void FormerDocuments::remember(Store& store) {
  const std::vector<std::string> destinations = JobRecord(store).destinations();
  for (std::size_t sink = 0; sink < destinations.size(); ++sink)
    add_ids(DocumentList::delivered(store, sink), store, of(store, destinations[sink]));
}

void FormerDocuments::copy(Store& from, Store& to, std::string_view destination) {
  add_ids(of(from, destination), to, of(to, destination));
}

DocumentList FormerDocuments::of(Store& store, std::string_view destination) {
  return {store, std::string(kFormerPrefix).append(destination)};
}

bool FormerDocuments::owns_table(std::string_view name) { return name.starts_with(kFormerPrefix); }

void FormerDocuments::forget(Store& store) {
  WriteSet writes;
  store.erase_tables(writes, owns_table);
  store.commit(writes);
}

}  // namespace millrace
