#include "connectors/postgres/publication.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"

namespace millrace::postgres {
namespace {

constexpr char kDebeziumPublication[] = "dbz_publication";
constexpr char kAllOperations[] = "publish = 'insert, update, delete, truncate'";
constexpr char kViaRoot[] = "publish_via_partition_root = true";
// Longer than it takes autovacuum to give way. Reads and writes do not queue behind this lock.
constexpr char kLockTimeout[] = "SET LOCAL lock_timeout = '5s';";

constexpr char kPublications[] = R"(
  SELECT pubname, oid || ':' || xmin AS version, pubviaroot,
         pubinsert AND pubupdate AND pubdelete AND pubtruncate AS all_operations,
         obj_description(oid, 'pg_publication') AS comment
  FROM pg_publication WHERE pubname = ANY($1::text[]))";

// The view pg_publication_tables has no versions, and locks every published table.
constexpr char kMembers[] = R"(
  SELECT pubname, relation, member <> relation AS through_ancestor, version, listed,
         filtered, numbers, arrival
  FROM pg_publication p, unnest($2::oid[]) relation,
    LATERAL (SELECT relation UNION SELECT relid::oid FROM pg_partition_ancestors(relation)) l(member),
    LATERAL (
      SELECT 'all', false, false, '', '' WHERE puballtables
      UNION ALL
      SELECT r.oid || ':' || r.xmin, true, to_jsonb(r) ->> 'prqual' IS NOT NULL,
             to_jsonb(r) ->> 'prattrs', ''
      FROM pg_publication_rel r WHERE prpubid = p.oid AND prrelid = member
      {}) m(version, listed, filtered, numbers, arrival)
  WHERE pubname = ANY($1::text[]) ORDER BY pubname, relation, member, version)";

// Only SET SCHEMA rewrites a table's dependency on its schema.
constexpr char kSchemaMembers[] = R"(
      UNION ALL
      SELECT n.oid::text, false, false, '', (
        SELECT d.xmin::text FROM pg_depend d WHERE classid = 'pg_class'::regclass AND objid = member
          AND refclassid = 'pg_namespace'::regclass LIMIT 1)
      FROM pg_publication_namespace n, pg_class c
      WHERE pnpubid = p.oid AND pnnspid = relnamespace AND c.oid = member)";

std::string comment_for(const std::string& job_id) { return "Created by millrace job " + job_id; }

// "1 2" or "[1, 2]", depending on the server's version.
std::vector<std::string> split_numbers(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return c < '0' || c > '9'; }, ' ');
  return split_list(text, ' ');
}

bool may_create_publications(Connection& connection) {
  return connection.query_one("SELECT has_database_privilege(current_database(), 'CREATE') AS yes")
      .flag("yes");
}

std::optional<ErrorDetails> find_harm(const Relation& relation, int server_version) {
  for (const Heap& heap : relation.heaps) {
    if (!heap.logged) {
      return ErrorDetails{
          .cause = fmt::format("The table {} is unlogged or foreign, so its changes are not in "
                               "PostgreSQL's log.",
                               heap.name.to_string()),
          .fix = fmt::format("Run ALTER TABLE {} SET LOGGED; or set 'scan.startup.mode' = "
                             "'snapshot'.",
                             quote_name(heap.name))};
    }
    if (!heap.full_identity && heap.identity.empty()) {
      return ErrorDetails{
          .cause = fmt::format("The table {} has no replica identity, so while it is published "
                               "PostgreSQL refuses the application's UPDATE and DELETE.",
                               heap.name.to_string()),
          .fix = fmt::format("Give it a primary key that is not deferrable and the default "
                             "identity, or run ALTER TABLE {} REPLICA IDENTITY FULL;",
                             quote_name(heap.name))};
    }
    const auto generated = std::ranges::find_if(relation.columns, [&](const Column& column) {
      return column.generated &&
             (heap.full_identity || std::ranges::count(heap.identity, column.name) > 0);
    });
    if (server_version >= 180000 && generated != relation.columns.end()) {
      return ErrorDetails{.cause = fmt::format(
                              "The replica identity of {} includes the generated column \"{}\", so "
                              "while it is published PostgreSQL refuses the application's UPDATE "
                              "and DELETE.",
                              heap.name.to_string(), generated->name),
                          .fix = fmt::format("Give it a primary key that is not generated, and run "
                                             "ALTER TABLE {} REPLICA IDENTITY "
                                             "DEFAULT;",
                                             quote_name(heap.name))};
    }
  }
  return std::nullopt;
}

// A partition inherits its parent's primary key, but not its replica identity.
void require_harmless_partitions_to_come(const Relation& relation, const std::string& statement) {
  if (!relation.partitioned || relation.has_primary_key) return;
  throw Error(
      {.cause = fmt::format("The partitioned table {} has no primary key, so while it is "
                            "published PostgreSQL would refuse the application's UPDATE and "
                            "DELETE in each new partition.",
                            relation.name.to_string()),
       .fix = "Add a primary key. Or, if you will give every new partition REPLICA "
              "IDENTITY FULL, publish it yourself:\n  " +
              statement});
}

std::string write_removal(const std::string& publication, const std::string& quoted_table) {
  return fmt::format("ALTER PUBLICATION {} DROP TABLE ONLY {};", quote_identifier(publication),
                     quoted_table);
}

std::string list_tables(std::span<const BoundRelation* const> relations) {
  std::set<std::string> unique;
  for (const BoundRelation* bound : relations)
    unique.insert("ONLY " + quote_name(bound->relation.name));
  return join(std::vector(unique.begin(), unique.end()), ", ");
}

}  // namespace

Publications::Publications(Connection& connection, std::string job_id,
                           std::vector<std::string> names,
                           const std::vector<std::vector<Relation>>& tables)
    : connection_(connection), job_id_(std::move(job_id)), names_(std::move(names)) {
  const std::string listed = array_parameter(names_);
  for (const Record& record : connection.query(kPublications, {listed})) {
    publications_[record.text("pubname")] = {.version = record.text("version"),
                                             .ours = record.text("comment") == comment_for(job_id_),
                                             .all_operations = record.flag("all_operations"),
                                             .via_root = record.flag("pubviaroot")};
  }
  std::set<Oid> oids;
  for (const auto& relations : tables) {
    for (const Relation& relation : relations) oids.insert(relation.oid);
  }
  const std::string sql =
      fmt::format(kMembers, connection.version() >= 150000 ? kSchemaMembers : "");
  for (const Record& record :
       connection.query(sql, {listed, array_parameter(std::vector(oids.begin(), oids.end()))})) {
    if (!publications_.contains(record.text("pubname"))) continue;
    members_[record.oid("relation")].push_back(
        {.publication = record.text("pubname"),
         .version = record.text("version"),
         .arrival = record.text("arrival"),
         .through_ancestor = record.flag("through_ancestor"),
         .listed = record.flag("listed"),
         .filtered = record.flag("filtered"),
         .column_numbers = split_numbers(record.text("numbers"))});
  }
  for (const Oid oid : oids) members_.try_emplace(oid);
}

std::string Publications::membership(std::size_t table, Oid relation) const {
  std::string versions;
  std::string arrivals;
  for (const Member& member : members_.at(relation)) {
    if (member.publication != names_[table]) continue;
    versions += "," + member.version;
    if (!member.arrival.empty()) arrivals += "/" + member.arrival;
  }
  return versions.empty() ? "" : publications_.at(names_[table]).version + versions + arrivals;
}

bool Publications::has_stayed(std::size_t table, Oid relation, const std::string& old) const {
  const std::string now = membership(table, relation);
  return now == old || now.starts_with(old + "/");  // Older positions lack the arrivals.
}

bool Publications::is_listed(Oid relation) const {
  return std::ranges::any_of(members_.at(relation), [](const Member& member) {
    return member.listed && !member.through_ancestor;
  });
}

// These releases made a change of the catalog reach the decoding of transactions that are open.
bool Publications::may_withhold_late_member(Oid relation) const {
  constexpr int kMendedIn[] = {130021, 140018, 150013, 160009, 170005};
  const int version = connection_.version();
  return is_listed(relation) && std::ranges::any_of(kMendedIn, [&](int mended) {
           return version / 10000 == mended / 10000 && version < mended;
         });
}

bool Publications::is_ours(const std::string& name) const {
  return publications_.contains(name) && publications_.at(name).ours;
}

void Publications::require_harmless(const std::vector<std::vector<Relation>>& tables) {
  std::optional<ErrorDetails> first;
  for (const auto& relations : tables) {
    for (const Relation& relation : relations) {
      const std::optional<ErrorDetails> harm = find_harm(relation, connection_.version());
      if (!harm) continue;
      if (!first) first = harm;
      for (const Member& member : std::exchange(members_.at(relation.oid), {})) {
        if (!is_ours(member.publication) || member.through_ancestor) continue;
        connection_.query(kLockTimeout +
                          write_removal(member.publication, quote_name(relation.name)));
        first->fix += fmt::format(
            "\nSo that those writes work, {} is no longer published. Once it is fixed, run "
            "`millrace rebuild JOB.sql`.",
            relation.name.to_string());
      }
    }
  }
  if (first) throw Error(*first);
}

bool Publications::inspect_harm(const Relation& relation, Findings& findings) const {
  std::optional<ErrorDetails> harm = find_harm(relation, connection_.version());
  if (!harm) return true;
  for (const Member& member : members_.at(relation.oid)) {
    if (!is_ours(member.publication) || member.through_ancestor) continue;
    harm->fix += "\nIt is published now. To make those writes work at once, run " +
                 write_removal(member.publication, quote_name(relation.name));
  }
  findings.errors.emplace_back(*harm);
  return false;
}

void Publications::inspect(std::span<const BoundTable> tables, Findings& findings) const {
  for (const auto& entry : list_wanted(tables)) {
    if (needs_defining(entry.first, entry.second)) {
      findings.attempt([&] { write_definition(entry.first, entry.second); });
      continue;
    }
    for (const BoundRelation* bound : entry.second.relations) {
      findings.attempt([&] { require_all_changes(entry.first, *bound); });
    }
  }
}

bool Publications::complete(std::span<const BoundTable> tables) {
  bool changed = false;
  for (const auto& [name, wanted] : list_wanted(tables)) {
    if (!needs_defining(name, wanted)) continue;
    connection_.query(kLockTimeout + write_definition(name, wanted));
    log::info("{} the publication {}.", publications_.contains(name) ? "Updated" : "Created", name);
    changed = true;
  }
  return changed;
}

std::map<std::string, Publications::Wanted> Publications::list_wanted(
    std::span<const BoundTable> tables) const {
  std::map<std::string, Wanted> wanted;
  for (std::size_t table = 0; table < tables.size(); ++table) {
    for (const BoundRelation& bound : tables[table].relations) {
      wanted.try_emplace(names_[table], Wanted{tables[table].options})
          .first->second.relations.push_back(&bound);
    }
  }
  return wanted;
}

bool Publications::needs_defining(const std::string& name, const Wanted& wanted) const {
  if (!is_ours(name)) return !publications_.contains(name);
  const auto is_whole_member = [&](const Member& member) {
    return member.publication == name && !member.filtered && member.column_numbers.empty();
  };
  return !publications_.at(name).all_operations || !publications_.at(name).via_root ||
         std::ranges::any_of(wanted.relations, [&](const BoundRelation* bound) {
           return std::ranges::none_of(members_.at(bound->relation.oid), is_whole_member);
         });
}

// Throws if we may not, or must not, run the statements.
std::string Publications::write_definition(const std::string& name, const Wanted& wanted) const {
  const TableOptions& options = *wanted.options;
  const std::vector<const BoundRelation*>& relations = wanted.relations;
  const std::string quoted = quote_identifier(name);
  const auto existing = publications_.find(name);
  const bool exists = existing != publications_.end();
  std::string statement =
      exists ? fmt::format("ALTER PUBLICATION {} SET TABLE {};", quoted, list_tables(relations))
             : fmt::format("CREATE PUBLICATION {} FOR TABLE {} WITH ({});", quoted,
                           list_tables(relations), kViaRoot);
  for (const BoundRelation* bound : relations) {
    require_harmless_partitions_to_come(bound->relation, statement);
  }
  const bool allowed =
      options.may_create_publication && options.startup != StartupMode::CommittedOffset;
  if (!allowed ||
      !std::ranges::all_of(relations, [](auto* bound) { return bound->relation.owned; }) ||
      (!exists && !may_create_publications(connection_))) {
    throw Error({.cause = fmt::format("The publication {} {}, and {}.", quoted,
                                      exists ? "lacks a table" : "does not exist",
                                      allowed ? "the user lacks the right to publish the tables"
                                              : "the table's options forbid creating it"),
                 .fix = "As the owner of the tables, run:\n  " + statement});
  }
  if (!exists) {
    statement += fmt::format("COMMENT ON PUBLICATION {} IS {};", quoted,
                             quote_literal(comment_for(job_id_)));
  } else if (!existing->second.all_operations || !existing->second.via_root) {
    statement +=
        fmt::format("ALTER PUBLICATION {} SET ({}, {});", quoted, kAllOperations, kViaRoot);
  }
  return statement;
}

void Publications::require_all_changes(std::span<const BoundTable> tables) const {
  for (std::size_t table = 0; table < tables.size(); ++table) {
    for (const BoundRelation& bound : tables[table].relations) {
      require_all_changes(names_[table], bound);
    }
  }
}

void Publications::require_all_changes(const std::string& name, const BoundRelation& bound) const {
  const std::string table = bound.relation.name.to_string();
  const auto refuse = [&](const std::string& publication, const std::string& fault,
                          const std::string& alteration) {
    const std::string quoted = quote_identifier(publication);
    throw Error(
        {.cause =
             fmt::format("The publication {} would hide changes of {}: {}.", quoted, table, fault),
         .fix = alteration.empty() ? "Set 'debezium.publication.name' to another publication."
                                   : fmt::format("As its owner, run ALTER PUBLICATION {} {};",
                                                 quoted, alteration)});
  };
  const std::vector<Member>& members = members_.at(bound.relation.oid);
  if (bound.relation.partitioned && !publications_.at(name).via_root) {
    refuse(name, "it publishes them under the names of partitions",
           fmt::format("SET ({})", kViaRoot));
  }
  if (std::ranges::count(members, name, &Member::publication) == 0) {
    refuse(name, "it does not include the table",
           "ADD TABLE ONLY " + quote_name(bound.relation.name));
  }
  if (!publications_.at(name).all_operations) {
    refuse(name, "it omits some operations", fmt::format("SET ({})", kAllOperations));
  }
  for (const Member& member : members) {
    if (member.through_ancestor && publications_.at(member.publication).via_root) {
      throw Error({.cause = fmt::format("The publication {} gives the changes of the partition {} "
                                        "the name of its parent.",
                                        quote_identifier(member.publication), table),
                   .fix = "Read the parent instead, and choose its rows with WHERE."});
    }
    if (member.filtered) refuse(member.publication, "it has a row filter", "");
    for (const Column& column : bound.fetched) {
      if (!member.column_numbers.empty() &&
          std::ranges::count(member.column_numbers, std::to_string(column.number)) == 0) {
        refuse(member.publication, fmt::format("it omits the column \"{}\"", column.name), "");
      }
    }
  }
}

std::string choose_publication(Connection& connection, const TableOptions& table,
                               const std::string& slot,
                               const std::vector<std::vector<Relation>>& all_tables) {
  const auto exists = [&](const std::string& name) {
    return !connection.query("SELECT FROM pg_publication WHERE pubname = $1", {name}).empty();
  };
  if (table.publication) {
    // Debezium does not quote the name, so PostgreSQL folds it.
    std::string name =
        exists(*table.publication) ? *table.publication : to_lower(*table.publication);
    // Shards share a publication only if none of them creates it, and so none will drop it.
    std::string of_shard = table.shard.own_name(to_lower(name), '_');
    if (table.shard.is_whole() || !table.may_create_publication) return name;
    return exists(name) && !exists(of_shard) ? name : of_shard;
  }
  const std::string own = ("millrace_" + slot).substr(0, 63);
  if (exists(own)) return own;
  if (!table.may_create_publication || table.startup == StartupMode::CommittedOffset) {
    return kDebeziumPublication;
  }
  const bool owns_tables = std::ranges::all_of(all_tables, [](const auto& relations) {
    return std::ranges::all_of(relations, &Relation::owned);
  });
  const bool can_create = owns_tables && may_create_publications(connection);
  return !can_create && exists(kDebeziumPublication) ? kDebeziumPublication : own;
}

void unpublish(Connection& connection, const std::string& job_id, std::span<const Oid> relations) {
  if (relations.empty()) return;
  for (const Record& member : connection.query(
           "SELECT pubname, prrelid::regclass AS name FROM pg_publication p, pg_publication_rel "
           "WHERE prpubid = p.oid AND prrelid = ANY($1::oid[]) "
           "AND obj_description(p.oid, 'pg_publication') = $2",
           {array_parameter(relations), comment_for(job_id)})) {
    connection.query(kLockTimeout + write_removal(member.text("pubname"), member.text("name")));
    log::info("The job no longer reads {}, so it is no longer published.", member.text("name"));
  }
}

void drop_own_publications(Connection& connection, const std::string& job_id,
                           const std::string& name) {
  for (const Record& record : connection.query(
           "SELECT pubname FROM pg_publication WHERE obj_description(oid, 'pg_publication') = $1",
           {comment_for(job_id)})) {
    if (!name.empty() && record.text("pubname") != name) continue;
    connection.query("DROP PUBLICATION IF EXISTS " + quote_identifier(record.text("pubname")));
    log::info("Dropped the publication {}.", record.text("pubname"));
  }
}

}  // namespace millrace::postgres
