#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "state/store.h"
#include "types/batch.h"

namespace millrace {

// One sink's writes on their way out, in numbered generations.
//
// The engine adds to the open generation, where changes to one document id net out. A commit may
// seal it, but only once the generation before is delivered. A sealed generation never changes, so
// delivery can read it at leisure, send its ids in any order, and repeat it after a crash. However
// long an outage lasts, an id has at most two entries, besides those of a few paged commits.
class Outbox {
 public:
  struct Generation {
    std::uint64_t number = 0;
    std::uint64_t version = 0;
    std::size_t changes = 0;  // See unsealed_changes(). It is not stored.

    std::string pack() const;
    static Generation unpack(const std::optional<std::string>& packed);
  };

  Outbox(Store& store, std::size_t sink);

  // The name of something stored for a sink.
  static std::string name(std::size_t sink, std::string_view what);
  std::string name(std::string_view what) const { return name(sink_, what); }

  // Forgets a sink's generations. Their entries must be erased too.
  static void reset(WriteSet& writes, std::size_t sink);

  // For the engine's thread.

  void add_document(WriteSet& writes, std::string_view id, Row row, Weight weight);
  // The same as removing one row and adding another, which differs.
  void replace_document(WriteSet& writes, std::string_view id, Row removed, Row added);
  // For an id that gets no other kind of change from now on. The old row need not be known.
  void overwrite_document(WriteSet& writes, std::string_view id, Row row);
  void add_changelog(WriteSet& writes, const Batch& batch);
  // Counts up, across restarts.
  std::uint64_t next_sequence() { return sequence_++; }

  bool can_seal() const { return has_unsealed_ && !pending(); }
  // Changes to documents, before netting. It leaves out those of an earlier process.
  std::size_t unsealed_changes() const { return unsealed_changes_; }
  bool drained() const { return !has_unsealed_ && !pending(); }
  // The generation that holds the last write added.
  std::uint64_t newest_generation() const { return sealed_.number + (has_unsealed_ ? 1 : 0); }
  // Adds the outbox's own state to a commit. If it seals, publish() the result once that is
  // durable.
  std::optional<Generation> prepare_commit(WriteSet& writes, bool may_seal,
                                           std::chrono::system_clock::time_point now);

  // For any thread.

  void publish(const Generation& sealed);
  std::optional<Generation> ready() const;
  std::uint64_t delivered() const { return delivered_; }
  void mark_delivered(std::uint64_t number) { delivered_ = number; }

  // Keys start with this. A document's goes on with its id, since an index takes ids faster in
  // order.
  std::string prefix(std::uint64_t generation) const { return key_prefix(table_, generation); }

 private:
  bool pending() const { return delivered_ != sealed_.number; }
  ByteBuffer& begin_key(WriteSet& writes);
  ByteBuffer& begin_changes(WriteSet& writes, std::string_view id);

  const std::size_t sink_;
  const TableId table_;
  Generation sealed_;
  std::uint64_t sequence_ = 0;
  bool has_unsealed_ = false;
  bool added_since_commit_ = false;
  std::size_t unsealed_changes_ = 0;
  std::size_t write_sets_ = 0;  // That have added documents to the open generation.
  std::uint64_t last_write_set_ = 0;
  WriteSet::Action merge_ = WriteSet::Action::Merge;

  std::atomic<std::uint64_t> published_version_ = 0;
  std::atomic<std::size_t> published_changes_ = 0;
  std::atomic<std::uint64_t> published_ = 0;
  std::atomic<std::uint64_t> delivered_ = 0;
};

}  // namespace millrace
