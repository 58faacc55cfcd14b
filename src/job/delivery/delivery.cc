#include "job/delivery/delivery.h"

#include <algorithm>
#include <set>

#include "connectors/document_store.h"
#include "connectors/search/search_sink.h"
#include "job/delivery/outbox_reader.h"
#include "job/delivery/stored_receipts.h"

namespace millrace {

namespace {

// The store copies what it is given several times over.
constexpr std::size_t kUnsavedBytesMax = 256 << 10;

}  // namespace

class Delivery::TrackedShipment : public Shipment {
 public:
  TrackedShipment(Delivery& delivery, std::uint64_t version)
      : delivery_(delivery), version_(version) {}

  std::uint64_t version() const override { return version_; }

  void reject(const Write& write, std::string_view reason) override {
    delivery_.rejections_.add(delivery_.records_, write, reason);
  }

  void suspect(std::string_view id) override {
    const Moment now = delivery_.clocks_();
    if (delivery_.shared_) return delivery_.shared_->suspect(delivery_.records_, id, now);
    delivery_.quarantine_.add(delivery_.records_, id, now);
  }

  void save_on_completion(std::string state) override { final_state = std::move(state); }

  std::optional<std::string> final_state;

 protected:
  Delivery& delivery_;

 private:
  const std::uint64_t version_;
};

class Delivery::GenerationShipment : public TrackedShipment {
 public:
  GenerationShipment(Delivery& delivery, const Outbox::Generation& generation)
      : TrackedShipment(delivery, generation.version),
        reader(delivery.store_, delivery.outbox_.prefix(generation.number), delivery.sink_.kind(),
               delivery.store_.note(delivery.outbox_.name("bookmark")).value_or("")),
        changes_(generation.changes),
        ahead_(reader.next()) {
    if (!delivery.delivered_) return;
    const bool fills = generation.number == 1 && delivery.delivered_->empty();
    recorder_.emplace(*delivery.delivered_, fills);
    receipts_.emplace(*delivery.receipts_, fills, changes_);
  }

  bool empty() const { return !ahead_; }
  std::size_t expected_size() const override { return changes_; }

  std::optional<Write> next() override {
    const std::optional<Write> write = ahead_ ? std::exchange(ahead_, std::nullopt) : reader.next();
    if (!write) return write;
    ++given;
    delivery_.rejections_.supersede(delivery_.records_, *write);
    delivery_.quarantine_.observe(delivery_.records_, *write);
    if (recorder_) recorder_->record(delivery_.records_, *write);
    delivery_.watch_.observe(write->id);
    if (given <= delivery_.inherited_suspects_) suspect(write->id);
    // Only for documents: other sinks' dead letters would be doubled if the shipment came again.
    if (recorder_ && delivery_.records_.size_bytes() > kUnsavedBytesMax) delivery_.save_records();
    return delivery_.to_send(*write);
  }

  Receipts* receipts() override { return receipts_ ? &*receipts_ : nullptr; }

  void confirm(std::size_t count) override {
    record_through(count);
    Store::set_note(delivery_.records_, delivery_.outbox_.name("bookmark"), reader.bookmark(count));
    delivery_.save_records();
    count_as_delivered(count);
  }

  void record_through(std::size_t count) {
    if (!recorder_) return;
    recorder_->flush(delivery_.records_);
    receipts_->confirm(delivery_.records_, count);
  }

  void count_as_delivered(std::size_t count) {
    const std::size_t more = count - std::exchange(confirmed_, count);
    delivery_.writes_delivered_ += more;
  }

  OutboxReader reader;
  std::size_t given = 0;

 private:
  const std::size_t changes_;
  std::optional<Write> ahead_;
  std::optional<DocumentList::Recorder> recorder_;
  std::optional<StoredReceipts> receipts_;
  std::size_t confirmed_ = 0;
};

// Writes that were delivered before, and are still the newest for their ids.
class Delivery::ExtraShipment : public TrackedShipment {
 public:
  ExtraShipment(Delivery& delivery, std::uint64_t version,
                std::function<std::optional<Write>()> next_write)
      : TrackedShipment(delivery, version), next_write_(std::move(next_write)) {}

  std::optional<Write> next() override {
    const std::optional<Write> write = next_write_();
    if (!write) return write;
    if (delivery_.rejections_.count() > 0) accepted_.emplace(write->id);
    return delivery_.to_send(*write);
  }

  void reject(const Write& write, std::string_view reason) override {
    accepted_.erase(std::string(write.id));
    TrackedShipment::reject(write, reason);
  }

  void confirm(std::size_t /*count*/) override {}

  // Unlike a generation, it does not come again after a failure, so letters go only at its end.
  void complete() {
    for (const std::string& id : accepted_)
      delivery_.rejections_.supersede(delivery_.records_, {.id = id});
  }

 private:
  const std::function<std::optional<Write>()> next_write_;
  std::set<std::string> accepted_;
};

Moment read_clocks() {
  return {std::chrono::system_clock::now(), std::chrono::steady_clock::now()};
}

std::string sink_state_note(std::size_t number, const Sink& sink) {
  return Outbox::name(number, "state of " + sink.name());
}

Delivery::Delivery(Store& store, Outbox& outbox, Sink& sink, const TableSpec& table, Clocks clocks)
    : store_(store),
      outbox_(outbox),
      sink_(sink),
      table_(table),
      clocks_(std::move(clocks)),
      state_note_(sink_state_note(table.id, sink)),
      quarantine_(store, outbox.name(""), clocks_()),
      rejections_(store, outbox.name(""), table, sink.kind()),
      inherited_suspects_(
          outbox.ready() && sink.kind() == SinkKind::Documents ? Shipment::kUnconfirmedMax : 0) {
  if (sink.documents() == nullptr) return;
  delivered_.emplace(DocumentList::delivered(store, table.id));
  receipts_.emplace(DocumentList::receipts(store, table.id));
}

void Delivery::share_documents_with(Delivery& earlier) {
  if (shared_ || !delivered_ || !earlier.delivered_ || !write_same_index(table_, earlier.table_))
    return;
  if (!earlier.shared_) {
    earlier.shared_ = std::make_shared<SharedDocuments>();
    earlier.shared_->join(
        {&earlier.table_, earlier.sink_.documents(), &*earlier.delivered_, &earlier.quarantine_},
        records_, clocks_());
  }
  shared_ = earlier.shared_;
  shared_->join({&table_, sink_.documents(), &*delivered_, &quarantine_}, records_, clocks_());
  save_records();
}

std::unique_lock<std::recursive_mutex> Delivery::take_turn() {
  return shared_ ? shared_->take_turn() : std::unique_lock<std::recursive_mutex>();
}

Write Delivery::to_send(const Write& write) {
  return shared_ && write.removal ? shared_->withdraw(table_, write) : write;
}

void Delivery::open() { sink_.open(store_.note(state_note_).value_or(""), state_saver()); }

void Delivery::open_for_rebuild(bool new_index) {
  // The sink may go on to another index, of which they say nothing.
  receipts_->clear(records_);
  save_records();
  sink_.documents()->begin_rebuild(store_.note(state_note_).value_or(""), new_index, state_saver());
  open();
}

std::function<void(const std::string&)> Delivery::state_saver() {
  return [this](const std::string& state) {
    WriteSet writes;
    Store::set_note(writes, state_note_, state);
    store_.write_aside(writes, Store::Sync::Yes);
  };
}

bool Delivery::step() {
  const auto turn = take_turn();
  const std::optional<Outbox::Generation> generation = outbox_.ready();
  if (generation) deliver(*generation, [this](Shipment& shipment) { sink_.deliver(shipment); });
  repeat_due();
  return generation.has_value();
}

void Delivery::repeat_due() {
  const Moment now = clocks_();
  const std::vector<std::string> due = quarantine_.due(now);
  std::vector<std::string> at_risk;
  std::string value;
  std::ranges::copy_if(due, std::back_inserter(at_risk), [&](const std::string& id) {
    return quarantine_.later_writes().get(id, value) || (shared_ && delivered_->find(id));
  });
  if (!at_risk.empty()) {
    quarantine_.begin_repeat(records_, at_risk, now);
    save_records(Store::Sync::Yes);
    shared_ ? resend(at_risk) : repeat(quarantine_.later_writes(), at_risk);
  }
  quarantine_.mark_repeated(records_, due, now);
  save_records();
}

void Delivery::deliver(const Outbox::Generation& generation,
                       const std::function<void(Shipment&)>& send) {
  save_records();  // Those of an attempt that failed, which the next must see.
  GenerationShipment shipment(*this, generation);
  if (!shipment.empty()) send(shipment);
  shipment.record_through(shipment.given);
  shipment.reader.erase(records_);
  Store::set_note(records_, outbox_.name("bookmark"), "");
  Store::set_note(records_, outbox_.name("delivered"), generation.pack());
  if (shipment.final_state) Store::set_note(records_, state_note_, *shipment.final_state);
  // Unsynced: should it be lost, the generation comes again, and no later one can have been sealed.
  save_records();
  inherited_suspects_ = 0;
  shipment.count_as_delivered(shipment.given);
  outbox_.mark_delivered(generation.number);
}

void Delivery::replay_rejected() {
  const auto turn = take_turn();
  step();
  if (sink_.kind() == SinkKind::Documents) repeat(rejections_.stored_writes(), rejections_.ids());
  save_records();
}

void Delivery::drop_rejected() {
  rejections_.drop_all(records_);
  save_records();
}

void Delivery::repeat(const IdTable& stored_writes, const std::vector<std::string>& ids) {
  if (ids.empty()) return;
  std::string value;
  auto id = ids.begin();
  send_extra([&]() -> std::optional<Write> {
    if (id == ids.end()) return std::nullopt;
    MILLRACE_ASSERT(stored_writes.get(*id, value));
    return read_write(*id++, value);
  });
}

void Delivery::resend(std::span<const std::string> ids) {
  const auto turn = take_turn();
  DocumentList::Finder delivered(*delivered_);
  auto id = ids.begin();
  send_extra([&]() -> std::optional<Write> {
    if (id == ids.end()) return std::nullopt;
    const std::optional<Row> row = delivered.find(*id);
    return Write{.id = *id++, .row = row.value_or(""), .removal = !row};
  });
  save_records();
}

void Delivery::send_extra(std::function<std::optional<Write>()> next_write) {
  const auto delivered = Outbox::Generation::unpack(store_.note(outbox_.name("delivered")));
  ExtraShipment shipment(*this, delivered.version, std::move(next_write));
  sink_.deliver(shipment);
  shipment.complete();
}

void Delivery::take_as_delivered() {
  const std::optional<Outbox::Generation> generation = outbox_.ready();
  if (!generation) return;
  inherited_suspects_ = 0;
  deliver(*generation, [](Shipment& shipment) {
    while (shipment.next()) {
    }
  });
}

void Delivery::save_records(Store::Sync sync) {
  if (records_.empty()) return;
  store_.write_aside(records_, sync);
  records_.clear();
  rejections_saved_ = rejections_.added();
}

}  // namespace millrace
