#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "connectors/sink.h"
#include "job/delivery/document_list.h"
#include "job/delivery/outbox.h"
#include "job/delivery/quarantine.h"
#include "job/delivery/rejections.h"
#include "job/delivery/shared_documents.h"
#include "job/delivery/write_watch.h"

namespace millrace {

using Clock = std::function<WallTime()>;
using Clocks = std::function<Moment()>;

Moment read_clocks();

// The name under which a sink's own state is stored.
std::string sink_state_note(std::size_t number, const Sink& sink);

// Takes one sink through its outbox's sealed generations, and records how far it got. It has no
// thread of its own; the sink's errors pass through, after which open() starts over.
class Delivery {
 public:
  Delivery(Store& store, Outbox& outbox, Sink& sink, const TableSpec& table, Clocks clocks);

  // If the two write to one index, makes them take turns. Call it before either delivers.
  void share_documents_with(Delivery& earlier);

  void open();

  // Delivers the sealed generation, and what the quarantine has due. Returns whether there was a
  // generation.
  bool step();

  // Sends the refused documents again.
  void replay_rejected();
  void drop_rejected();

  // Sends what was last delivered for each id, or its removal if nothing was. Only for a sink that
  // can be read back.
  void resend(std::span<const std::string> ids);
  WriteWatch& watch() { return watch_; }

  // For a rebuild: records the sealed generation as delivered without sending it.
  void take_as_delivered();
  void open_for_rebuild(bool new_index);

  // Any thread may ask.
  std::size_t writes_delivered() const { return writes_delivered_; }
  std::size_t writes_rejected() const { return rejections_.count(); }

  // Grows when a new rejection has been stored.
  std::size_t rejections_saved() const { return rejections_saved_; }

 private:
  class TrackedShipment;
  class GenerationShipment;
  class ExtraShipment;

  void deliver(const Outbox::Generation& generation, const std::function<void(Shipment&)>& send);
  void send_extra(std::function<std::optional<Write>()> next_write);
  std::function<void(const std::string&)> state_saver();
  void repeat(const IdTable& stored_writes, const std::vector<std::string>& ids);
  void repeat_due();
  Write to_send(const Write& write);
  std::unique_lock<std::recursive_mutex> take_turn();
  void save_records(Store::Sync sync = Store::Sync::No);

  Store& store_;
  Outbox& outbox_;
  Sink& sink_;
  const TableSpec& table_;
  const Clocks clocks_;
  const std::string state_note_;
  Quarantine quarantine_;
  Rejections rejections_;
  std::optional<DocumentList> delivered_;
  std::optional<DocumentList> receipts_;
  std::shared_ptr<SharedDocuments> shared_;  // Null unless other tables write to the index.
  WriteWatch watch_;
  // How many of the next writes the process before this one may have had under way.
  std::size_t inherited_suspects_;
  WriteSet records_;  // Not saved yet.
  std::atomic<std::size_t> writes_delivered_ = 0;
  std::atomic<std::size_t> rejections_saved_ = 0;
};

}  // namespace millrace
