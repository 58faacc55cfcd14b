#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "types/row.h"

namespace millrace {

struct DocumentQuery {
  std::string_view text;  // Words, with no syntax. Empty for all documents.
  std::size_t skip = 0;
  std::size_t count = 0;
};

struct FoundDocuments {
  struct Document {
    std::string index;
    std::string id;
    std::string body;  // Empty if the index does not keep it.
  };

  std::uint64_t total = 0;
  bool partial = false;  // Not everything was searched.
  std::vector<Document> documents;
};

// What verify, rebuild and the status page need of a sink whose documents can be read back. The
// calls throw Error.
class DocumentStore {
 public:
  virtual ~DocumentStore() = default;

  // Gives every document that this table may have written, with the id that Sink::append_id() gives
  // or would give it, including all whose writes were acknowledged. A missing index has none. It
  // needs no open() and changes nothing, but after open() it reads where the sink writes.
  //
  // A document is `elsewhere` if it has a routing that the id does not hold, so that a write with
  // that id may miss it.
  using Visitor = std::function<void(std::string_view id, std::string_view body, bool elsewhere)>;
  virtual void scan(const Visitor& visit) = 0;

  // Whether the destination shows that no other job writes documents like the table's to it. A job
  // shows there before its first write, so ask after scan().
  virtual bool is_sole_writer() = 0;

  // Whether two states that the sink has saved do not show that its destination was replaced.
  virtual bool is_same_destination(const std::string& state, const std::string& other) const = 0;

  // The lines with which a user can put back a document that scan() gave.
  virtual std::string backup_of(std::string_view id, std::string_view body) const = 0;

  // Finds the documents that have the text as their id, or each of its words at the start of one of
  // theirs, the last written first. It needs no open() and changes nothing.
  virtual FoundDocuments search(const DocumentQuery& query) = 0;

  // Whether writing `row` over this document would change nothing. Others' fields do not count.
  virtual bool matches(Row row, std::string_view body) = 0;

  // The document that `row` gives. Any thread may ask.
  //
  // A row of NULLs that is followed by such bodies from other tables is a withdrawal. Writing it
  // gives each column the value that they have for it, and clears the rest.
  virtual std::string body_of(Row row) const = 0;

  // Whether the document has this field, with a value other than null.
  virtual bool has_value(std::string_view body, std::string_view field) = 0;

  // Throws if a rebuild cannot have a `new_index`. It asks no server.
  virtual void require_replaceable() const = 0;

  // A rebuild calls begin_rebuild(), opens the sink with what that saved, corrects the documents
  // that scan() shows, and calls end_rebuild(), after which the sink's saved state serves `run`. If
  // it is interrupted, it starts again with the state last saved.
  //
  // Until end_rebuild(), searches go on seeing a whole index: where the present one cannot be
  // corrected in place, or with `new_index`, the sink writes to a copy and then swaps that in.
  // `keeps`, unless it is null, is asked about each document that scan() would show in the old
  // index and that the copy lacks; see backup_of(). It may throw, and nothing is swapped then.
  using Keeps = std::function<bool(std::string_view id, std::string_view backup)>;
  using Save = std::function<void(const std::string& state)>;
  virtual void begin_rebuild(const std::string& state, bool new_index, const Save& save) = 0;
  virtual void end_rebuild(std::size_t documents_refused, const Keeps& keeps) = 0;
};

}  // namespace millrace
