#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/byte_buffer.h"
#include "connectors/findings.h"
#include "types/row.h"

namespace millrace {

class DocumentStore;

struct Write {
  std::string_view id;  // Empty unless the sink holds documents.
  Row row;              // Empty for the removal of a document.
  bool removal = false;
};

// What a sink wants to know of a document when it next writes it. A receipt may be out of date,
// since a crash loses those of unconfirmed writes, and repeated writes bring none.
class Receipts {
 public:
  virtual ~Receipts() = default;

  // Empty if there is none. It lasts until the next call.
  virtual std::string_view find(std::string_view id) = 0;
  // For the unconfirmed write at this place in the shipment. An empty receipt is none.
  virtual void keep(std::size_t position, std::string_view id, std::string_view receipt) = 0;
};

// Committed writes that take a sink from one result of the query to a later one. For documents it
// holds each id at most once, so its writes may go in any order and at the same time. The next
// shipment starts only when this one is complete. One that was interrupted comes again, from its
// first unconfirmed write, with the same version and content.
class Shipment {
 public:
  // A document sink never has writes under way that are further than this past those confirmed.
  static constexpr std::size_t kUnconfirmedMax = 65536;

  virtual ~Shipment() = default;

  // Greater than that of every earlier shipment, and at least the clock in microseconds.
  virtual std::uint64_t version() const = 0;

  // About how many writes it has, or zero if that is unknown. It may be far off.
  virtual std::size_t expected_size() const { return 0; }

  // The write's views last until the next call.
  virtual std::optional<Write> next() = 0;

  // The first `count` writes that next() gave are applied or rejected, and need not come again.
  virtual void confirm(std::size_t count) = 0;

  // The destination will never take this write, for a reason that lies in the write itself. It
  // becomes a dead letter.
  virtual void reject(const Write& write, std::string_view reason) = 0;

  // A request with this id got no answer, so it may still land after later ones. The job will
  // write the id again after a quarantine. Call this before retrying.
  virtual void suspect(std::string_view id) = 0;

  // Null if the shipment only repeats earlier writes, or the sink cannot be read back.
  virtual Receipts* receipts() { return nullptr; }

  // Stores `state` for the next open(), atomically with the completion of this shipment.
  virtual void save_on_completion(std::string state) = 0;
};

enum class SinkKind {
  // The latest row for each id. With no primary key, the job makes up the ids.
  Documents,
  // Additions and removals of whole rows, in order.
  Changelog,
  // Additions only; a query that can update is refused.
  AppendOnly,
};

// Constructing a sink checks its options and touches nothing outside. One thread calls it, except
// where noted. Any call may throw Error: after Retry::Later the job waits, then calls open() again.
class Sink {
 public:
  virtual ~Sink() = default;

  // For messages, and to notice that a script now writes somewhere else: "index orders". It names
  // the data, not the host that serves it.
  virtual std::string name() const = 0;

  virtual SinkKind kind() const = 0;

  // For documents; the engine's thread calls both, also before open().
  // Appends the id for `row`, whose key has no NULL. Without a primary key, the job adds to it.
  virtual void append_id(Row /*row*/, ByteBuffer& /*out*/) {}
  // If another key could give the same id, the advice that avoids it; otherwise empty.
  virtual std::string_view id_ambiguity(std::string_view /*id*/) const { return {}; }

  // Null unless the sink's documents can be read back.
  virtual DocumentStore* documents() { return nullptr; }

  // Instead of open(): notes every problem that open(state) and writing would meet, each with the
  // command that fixes it, and changes nothing.
  virtual void inspect(const std::string& /*state*/, Findings& /*findings*/) {}

  // `state` is what the sink last saved, or empty. `save` stores it durably at once, and stays
  // valid for the life of the sink.
  virtual void open(const std::string& state, std::function<void(const std::string&)> save) = 0;

  // Returns when every write is durably applied or rejected.
  virtual void deliver(Shipment& shipment) = 0;

  // Called about once a second while there is nothing to deliver.
  virtual void idle() {}

  // Called when the job ends with everything delivered.
  virtual void finish() {}
};

}  // namespace millrace
