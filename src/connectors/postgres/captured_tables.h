#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "connectors/connector_context.h"
#include "connectors/postgres/binding.h"
#include "connectors/postgres/connection.h"
#include "connectors/postgres/position.h"
#include "connectors/postgres/publication.h"

namespace millrace::postgres {

// Tables whose stored rows may differ from the database's, by their place in the source, each with
// a reason: "a partition of public.orders was attached".
using StaleTables = std::map<std::size_t, std::string>;

using BoundTables = std::shared_ptr<const std::vector<BoundTable>>;

// Keeps a source's tables bound to the catalog and published, and notices what happens to them
// that the log does not show.
class CapturedTables {
 public:
  // All arguments must outlive it. It maintains memory.tables.
  CapturedTables(Connection& connection, std::span<const TableOptions> options,
                 const ConnectorContext& context, Memory& memory);

  // Takes the tables as they are, forgetting how they were. `to_read` says which must be readable.
  void start_over(const std::set<std::size_t>& to_read);

  // Compares the tables with how they were, then takes them as they are. Throws if changes may
  // have bypassed the log, or if a table has lost something that the job needs.
  StaleTables refresh();

  // A log-only table's new file can be made good if the log shows a TRUNCATE, so refresh() judges
  // it only once told that the log is read up to verdict_position(), which is otherwise 0.
  void note_log(Lsn read_until, const std::set<Oid>& truncated);
  Lsn verdict_position() const;

  // Whether reading it again gives what the job should hold. That is so for a log-only table too
  // once it has been truncated, since all its rows have then come after the job's start.
  bool is_whole(std::size_t table) const;

  // Whether, since the last call, refresh() has found that the log must be taken up at a new
  // snapshot of all tables.
  bool take_spoilt_log() { return std::exchange(spoilt_log_, false); }

  // Notes what start_over() would throw, or refresh() if `resuming`, and changes nothing upstream.
  void inspect(bool resuming, const std::set<std::size_t>& to_read, Findings& findings);

  // As of the last call. Earlier results stay valid for those who hold them.
  const BoundTables& bound() const { return bound_; }

 private:
  using Catalog = std::vector<std::vector<Relation>>;

  std::vector<BoundTable> bind(const Catalog& catalog) const;
  std::optional<SourceTable> promised(std::size_t table) const;
  std::vector<std::string> choose_publications(const Catalog& catalog);
  Publications read_publications(const Catalog& catalog);
  void adopt(std::vector<BoundTable> tables, const Publications* publications);
  void unpublish_departed(const Catalog& catalog);
  void require_no_hole(const Catalog& catalog, const Publications& publications) const;
  void require_columns_kept(const Catalog& catalog) const;
  void defer_new_files(std::size_t table, const TableMemory& old, const Publications& publications);
  void note_late_member(const Relation& relation, const Publications& publications);
  // `arrivals` says whether to count changes that only bring rows.
  std::string find_change(const BoundTable& table, const std::map<std::string, RelationMarks>& old,
                          const std::map<std::string, RelationMarks>& now,
                          const std::optional<Publications>& publications, bool arrivals);
  std::string find_partition_change(const BoundTable& table, const Relation& relation,
                                    const RelationMarks& old, const RelationMarks& now,
                                    bool arrivals);
  bool never_had_rows(const Heap& heap);

  Connection& connection_;
  std::span<const TableOptions> options_;
  const ConnectorContext& context_;
  const std::string& job_id_;
  Memory& memory_;
  BoundTables bound_;
  Lsn read_until_ = 0;
  bool spoilt_log_ = false;
  std::set<Oid> truncated_;
  std::map<Oid, Lsn> verdicts_;  // By where the log must have explained each new file.
};

}  // namespace millrace::postgres
