#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "connectors/connector_context.h"
#include "connectors/findings.h"
#include "connectors/search/cluster.h"
#include "connectors/search/mapping.h"
#include "connectors/search/sink_state.h"
#include "connectors/search/writer_marks.h"

namespace millrace::search {

struct IndexDescription;

// Index names, each with whether documents are to be written there, rather than only deleted.
using IndexUses = std::map<std::string, bool, std::less<>>;
using IndexNames = std::set<std::string, std::less<>>;

// Creates and maps the indices of one table, notices when one is deleted or swapped, and decides
// whether documents may be replaced whole.
//
// The creator of an index leaves a claim in the mapping's _meta, and replaces only while the claim
// stands and the mapping shows no other fields. A job with other columns marks the claim, then
// waits for its holder to finish the requests under way and withdraw it.
class IndexWatch {
 public:
  // `siblings` are the job's other tables that write to the same index.
  IndexWatch(const TableSpec& table, Settings& settings, const ConnectorContext& context,
             Cluster& cluster, std::span<const TableSpec* const> siblings);

  // Changes nothing on the server. Warnings that it gives are not logged again later.
  void inspect(const std::string& state, Findings& findings);
  void open(const std::string& state, std::function<void(const std::string&)> save);

  // Call before each request. Returns those that do not exist and were needed only for deleting.
  // Throws if an index is no longer the one that was written to.
  IndexNames check(const IndexUses& uses);
  // Checks the fixed index, or those written to since the last call.
  void check_again();

  // As of the last check.
  bool may_replace() const { return may_replace_; }
  // Stamps mean nothing in another index, and a blind user would not notice one.
  bool may_assume() const {
    return picks_method_ && !may_replace_ && !blind_ && server().takes_stamps();
  }
  bool has_others_wide_decimals() const { return has_others_wide_decimals_; }
  const ServerVersion& server() const { return style_.server; }

  // Withdraw only while no replacing request is under way.
  bool has_claims_to_withdraw() const { return !to_withdraw_.empty(); }
  void withdraw_claims();

  // For verifying and rebuilding, which may come without open(). Call identify() first.
  void identify();
  std::optional<IndexDescription> find(const std::string& name);
  IndexDescription describe_existing(const std::string& name);
  // What composable templates would give a new index. Older ones cannot be previewed.
  IndexDescription from_templates(const std::string& name);
  // An index that succeeds the one with this mapping is claimed only if that was.
  void create(const std::string& name, Json mapping, const Json& settings,
              bool has_predecessor = false);
  // Of a pattern, only those that match it, and that this table or a job with this pattern has
  // written to.
  IndexNames written_indices();
  // Whether those indices show that no other job writes the table's columns.
  bool is_sole_writer();
  // A state that describes the present script, and knows no index.
  SinkState present_layout() const;
  const SinkState& state() const { return state_; }
  void move_on(const SinkState& state);

 private:
  using Description = IndexDescription;

  void take_state(const SinkState& state);
  ServerVersion identify_server();
  // Leaves out missing indices.
  std::map<std::string, Description> describe_all(const std::vector<std::string>& names);
  Description read_description(const std::string& name, const Json& indices) const;

  void inspect_mapping(const std::string& name, const Json& mapping);
  void inspect_write_mode(const std::string& name, const Json& mapping);
  void inspect_leftovers(const std::string& name);
  void warn(const std::string& message);

  Description adopt(const std::string& name, Description index);
  Description add_missing_fields(const std::string& name, Description index);
  Description settle_claim(const std::string& name, Description index);
  void sign(const std::string& name, const Description& index, bool renew);
  void review(const std::string& name, const Description& index);
  void require_same(const std::string& name, const Description* index) const;

  bool wants_claim() const { return may_replace_ && settings_.write_mode == WriteMode::Auto; }
  std::string writer() const;
  Json own_claim() const;
  bool holds_claim(const Description& index) const;
  bool is_claimed_alike(const Json& mapping) const;
  // Returns false if the user may not.
  bool write_meta(const std::string& name, const Description& index, const char* key,
                  const Json& value);
  HttpResponse put_mapping(const std::string& name, const Json& mapping);

  const TableSpec& table_;
  Settings& settings_;
  const ConnectorContext& context_;
  Cluster& cluster_;
  const Schema columns_;
  const WriterMarks marks_;
  MappingStyle style_;
  std::function<void(const std::string&)> save_;

  const bool picks_method_;
  bool may_replace_;
  bool blind_ = false;  // The user may not read mappings.
  bool has_others_wide_decimals_ = false;
  bool may_sign_ = true;
  SinkState state_;
  Findings* findings_ = nullptr;  // Set during inspect().
  IndexNames adopted_;
  IndexNames recent_;
  IndexNames to_withdraw_;
};

}  // namespace millrace::search
