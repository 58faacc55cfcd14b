// Why the index ends up equal to the query.
//
// A shipment holds each id once, and the next starts only when this one is complete. So requests
// can overlap and be retried in any order, and no older content is ever sent after newer. Every
// action is idempotent, and a write is confirmed only once its own status has been read.
//
// That leaves requests that got no answer and land late. Replacing actions carry the shipment's
// version, so the server refuses a late one, except that it forgets the version of a deleted
// document after a minute. Updates cannot carry a version at all. Therefore each id of such a
// request is reported, and the job writes it again after a quarantine. That also covers the
// conditional actions of assumptions.h, which may create a document that has since been deleted.
//
// A write creates a missing index, and answers do not say which index took it. So the index's UUID
// is stored, and compared before each request, while idle, and at the end.

#include "connectors/search/search_sink.h"

#include <fmt/core.h>

#include <algorithm>

#include "connectors/search/delivery.h"
#include "connectors/search/document_id.h"
#include "connectors/search/search_store.h"
#include "connectors/search/siblings.h"

namespace millrace::search {
namespace {

void refuse_metadata_columns(const TableSpec& table) {
  for (const ColumnSpec& column : table.columns) {
    if (column.metadata_key.empty()) continue;
    throw script_error(column.location,
                       fmt::format("The connector '{}' has no metadata columns.", table.connector),
                       "Remove METADATA to make this a field of the document.");
  }
}

class SearchSink final : public Sink {
 public:
  SearchSink(const TableSpec& table, const ConnectorContext& context)
      : context_(context),
        settings_(read_settings(table, context.plan.time_zone)),
        siblings_(find_siblings(table, context.plan)),
        id_(table, settings_.key_delimiter),
        actions_(table, settings_, siblings_),
        cluster_(settings_.connection, context.stop),
        indices_(table, settings_, context, cluster_, siblings_),
        destination_{settings_, actions_, cluster_, indices_},
        store_({table, settings_, context.stop, cluster_, indices_, !siblings_.empty(),
                plan_sharding(context.plan)},
               actions_) {
    refuse_metadata_columns(table);
  }

  std::string name() const override { return "index " + settings_.index.declared(); }
  SinkKind kind() const override { return SinkKind::Documents; }

  void append_id(Row row, ByteBuffer& out) override {
    actions_.append_place(row, out);
    id_.append(row, out);
  }

  std::string_view id_ambiguity(std::string_view id) const override {
    if (!id_.is_ambiguous(actions_.address({id}).id)) return {};
    return "Set 'document-id.key-delimiter' to a text that no key contains.";
  }

  DocumentStore* documents() override { return &store_; }

  void inspect(const std::string& state, Findings& findings) override {
    indices_.inspect(state, findings);
  }

  void open(const std::string& state, std::function<void(const std::string&)> save) override {
    destination_.throttle.fit_in(context_.memory_bytes);
    indices_.open(state, std::move(save));
  }

  void deliver(Shipment& shipment) override { deliver_in_bulk(destination_, shipment); }

  void idle() override {
    indices_.check_again();
    indices_.withdraw_claims();
  }

  void finish() override { idle(); }

 private:
  const ConnectorContext& context_;
  Settings settings_;
  const std::vector<const TableSpec*> siblings_;
  const DocumentId id_;
  const ActionWriter actions_;
  Cluster cluster_;
  IndexWatch indices_;
  Destination destination_;
  SearchStore store_;
};

}  // namespace
}  // namespace millrace::search

namespace millrace {

std::unique_ptr<Sink> make_search_sink(const TableSpec& table, const ConnectorContext& context) {
  return std::make_unique<search::SearchSink>(table, context);
}

bool write_same_index(const TableSpec& one, const TableSpec& other) {
  const std::vector<std::string> ours = search::index_addresses(one);
  return std::ranges::find_first_of(ours, search::index_addresses(other)) != ours.end();
}

}  // namespace millrace
