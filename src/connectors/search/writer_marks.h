#pragma once

#include <string>

#include "connectors/connector_context.h"
#include "connectors/search/mapping.h"

namespace millrace::search {

// The list in a mapping's _meta that says which job writes which columns. It has one mark for each
// set of columns, which names a job until a second one comes, and from then on none.
//
// A job knows its mark by its id, which outlasts a change of script, or by a digest of its query
// and sources, which outlasts its state and is the same in all shards.
class WriterMarks {
 public:
  static constexpr const char* kKey = "millrace_writers";

  WriterMarks(const TableSpec& table, const ConnectorContext& context)
      : table_(table), context_(context) {}

  // The list with this table in it. Call it before writing. With `renew`, the job's marks also
  // take its present id and script; twins that did so all the time would never agree.
  Json signed_list(const Json& marks, bool renew) const;

  // Whether another job writes a field by which this table tells its documents.
  bool shows_rival(const Json& marks) const;
  bool shows_this_job(const Json& marks) const;
  // Whether another job has numbers that the server's update would round.
  bool shows_wide_decimals(const Json& marks) const;

 private:
  bool lists_stranger(const Json& mark) const;
  bool is_own(const Json& mark) const;
  const std::string& script() const;

  const TableSpec& table_;
  const ConnectorContext& context_;
  mutable std::string script_;
};

}  // namespace millrace::search
