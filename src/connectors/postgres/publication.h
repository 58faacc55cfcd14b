#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "connectors/postgres/binding.h"
#include "connectors/postgres/connection.h"

namespace millrace::postgres {

// The publications through which a source's tables reach the log, as they are now.
//
// Publishing a table that lacks a replica identity makes PostgreSQL refuse the application's
// updates and deletes, so every table is checked before it joins one. Only publications that
// carry this job's comment are ever altered or dropped.
class Publications {
 public:
  // `names` and `tables` have an entry for each table of the script, as do the arguments below.
  Publications(Connection& connection, std::string job_id, std::vector<std::string> names,
               const std::vector<std::vector<Relation>>& tables);

  // Changes whenever the relation may have been unpublished for a while. Empty if it is now.
  std::string membership(std::size_t table, Oid relation) const;
  bool has_stayed(std::size_t table, Oid relation, const std::string& old) const;

  // Whether a publication has it by name. Only that keeps it from being made unlogged.
  bool is_listed(Oid relation) const;

  // Whether the server may go on taking a relation that has just joined for unpublished, in a
  // stream that has passed a transaction which wrote to it and was open as it joined.
  bool may_withhold_late_member(Oid relation) const;

  // Throws, naming the fix, if publishing any table breaks or would break the application's
  // writes. First removes such tables from our own publications.
  void require_harmless(const std::vector<std::vector<Relation>>& tables);

  // Creates missing publications and completes our own, or throws with the SQL that the owner must
  // run. Returns whether it changed anything, which makes this object out of date.
  bool complete(std::span<const BoundTable> tables);

  // Throws, naming the fix, unless every change of every table is published.
  void require_all_changes(std::span<const BoundTable> tables) const;

  // These note what the three above would throw, and change nothing. The first returns whether the
  // relation passed.
  bool inspect_harm(const Relation& relation, Findings& findings) const;
  void inspect(std::span<const BoundTable> tables, Findings& findings) const;

 private:
  struct Wanted {
    const TableOptions* options = nullptr;
    std::vector<const BoundRelation*> relations;
  };
  struct Publication {
    std::string version;
    bool ours = false;
    bool all_operations = false;
    bool via_root = false;
  };
  struct Member {
    std::string publication;
    std::string version;
    std::string arrival;  // In its published schema.
    bool through_ancestor = false;
    bool listed = false;  // And not just one of all tables, or of its schema.
    bool filtered = false;
    std::vector<std::string> column_numbers;  // Empty for all.
  };

  bool is_ours(const std::string& name) const;
  std::map<std::string, Wanted> list_wanted(std::span<const BoundTable> tables) const;
  bool needs_defining(const std::string& name, const Wanted& wanted) const;
  std::string write_definition(const std::string& name, const Wanted& wanted) const;
  void require_all_changes(const std::string& name, const BoundRelation& bound) const;

  Connection& connection_;
  std::string job_id_;
  std::vector<std::string> names_;
  std::map<std::string, Publication> publications_;
  std::map<Oid, std::vector<Member>> members_;
};

// The publication for a table: the script's, else the job's own, else Debezium's default.
std::string choose_publication(Connection& connection, const TableOptions& table,
                               const std::string& slot,
                               const std::vector<std::vector<Relation>>& all_tables);

// Takes the relations out of the job's own publications, where they are members.
void unpublish(Connection& connection, const std::string& job_id, std::span<const Oid> relations);

// All of them, or just the one called `name`.
void drop_own_publications(Connection& connection, const std::string& job_id,
                           const std::string& name = {});

}  // namespace millrace::postgres
