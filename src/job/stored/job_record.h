#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "connectors/source.h"
#include "job/stored/source_layout.h"
#include "plan/shard.h"
#include "state/store.h"

namespace millrace {

// What a store says about its job as a whole.
class JobRecord {
 public:
  enum class Phase : char {
    New = '0',      // No source has reported a position.
    Loading = '1',  // Nothing may be published yet.
    Following = '2',
    Ended = '3',  // Every source has finished and all is delivered, or a first load failed.
  };

  // Refuses a store of a newer format.
  explicit JobRecord(Store& store);
  // Call before writing to a store of an older format, whose release would misread it afterwards.
  void upgrade();

  // Why the job with this fingerprint cannot go on from this state, if it cannot.
  std::optional<Error> refusal(const std::string& wanted) const;
  // Makes the store serve that job, or throws the refusal.
  void claim(const std::string& fingerprint, const std::vector<SourceLayout>& layouts);
  // The same without asking, for a store whose derived state is empty.
  void adopt(const std::string& fingerprint, const std::vector<SourceLayout>& layouts);
  bool matches(const std::string& fingerprint) const;
  std::string fingerprint() const;  // Empty if no job has claimed the store.

  // See zone_note(). Empty in a state that has not run since zones are noted.
  std::string zone() const;
  void set_zone(const std::string& note);

  // How a fingerprint says where a table's rows go.
  static std::string destination_line(std::string_view table, std::string_view destination);
  // Those of the stored script's sinks, in their order.
  std::vector<std::string> destinations() const;
  // Whether the job with that fingerprint writes to any place that this one does.
  bool shares_destination(const std::string& other) const;
  // Where this job writes, for a message.
  std::string describe_destinations() const;

  // How a shard's fingerprint starts.
  static std::string shard_line(Shard shard);
  Shard shard() const;
  // Why this is not the state of that shard, if it is not.
  std::optional<Error> shard_refusal(Shard wanted) const;

  // From now on, refuses every job for this reason. An empty one lifts that.
  void demand_rebuild(std::string_view reason);
  std::string rebuild_reason() const;

  std::vector<SourceLayout> source_layouts() const;

  std::string job_id() const;
  void set_job_id(const std::string& id);

  // Whether a source started past the beginning of its tables. Documents that the job does not know
  // may then be of earlier rows, and must not be deleted.
  bool is_partial() const;
  void set_partial(bool partial);

  Phase phase() const;
  static void set_phase(WriteSet& writes, Phase phase);

  std::optional<Position> position(std::size_t source) const;
  static void set_position(WriteSet& writes, std::size_t source, const Position& position);

  static void erase_position(WriteSet& writes, std::size_t source);

  // The tables as their source described them when the job started, indexed like Plan::sources.
  // They decide how state is laid out. Empty while the job is new.
  std::vector<SourceTable> tables() const;
  static void set_tables(WriteSet& writes, const std::vector<SourceTable>& tables);

 private:
  Store& store_;
};

}  // namespace millrace
