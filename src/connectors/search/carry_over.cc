#include "connectors/search/carry_over.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/search/action_writer.h"
#include "connectors/search/document_backup.h"
#include "connectors/search/scroll.h"

namespace millrace::search {
namespace {

struct Carried {
  const Hit* hit;
  std::string address;  // `{"_id":"7"}`
  std::string fields;   // `,"name":value` for each.
  bool whole = false;   // The table never wrote this document.
};

std::string address_of(const Hit& hit, bool routed) {
  ByteBuffer text;
  text.append(R"({"_id":)");
  write_json_string(text, hit.id);
  if (routed && !hit.routing.empty()) {
    text.append(R"(,"routing":)");
    write_json_string(text, hit.routing);
  }
  text.push_back('}');
  return std::string(text.view());
}

class Carrier {
 public:
  Carrier(const SinkParts& sink, const Ownership& ownership, const SinkState& state,
          std::size_t refused, const DocumentStore::Keeps& keeps)
      : sink_(sink),
        ownership_(ownership),
        keeps_(keeps),
        refused_(refused),
        was_routed_(!state.routing.empty()),
        copy_(state.copy),
        path_("/" + url_encode(copy_)) {
    if (sink.indices.server().has_mapping_types())
      path_ += "/" + url_encode(sink.settings.document_type);
  }

  void carry(std::span<const Hit> hits) {
    std::vector<Carried> documents;
    for (const Hit& hit : hits) {
      Carried document = take(hit, !ownership_.wrote(reader_.members(hit.source)));
      if (keeps_ || !document.fields.empty()) documents.push_back(std::move(document));
    }
    if (!documents.empty()) write(documents, read_copies(documents));
  }

 private:
  Carried take(const Hit& hit, bool whole) {
    const auto is_carried = [&](std::string_view name) { return whole || !ownership_.owns(name); };
    return {&hit, address_of(hit, whole || sink_.settings.routing_column),
            write_fields(reader_.members(hit.source), is_carried), whole};
  }

  // As the job knew it when it wrote the old index.
  std::string former_id(const Hit& hit) const {
    ByteBuffer id;
    if (was_routed_) {
      append_routing(id, hit.routing);
      id.push_back('/');
    }
    id.append(hit.id);
    return std::string(id.view());
  }

  bool is_kept(const Hit& hit) const {
    if (!keeps_) return false;
    ByteBuffer routing;
    if (!hit.routing.empty()) append_routing(routing, hit.routing);
    const Address address{sink_.settings.index.declared(), routing.view(), hit.id};
    return keeps_(former_id(hit), write_backup(sink_, address, hit.source));
  }

  static std::string write_fields(std::span<const DocumentReader::Member> members,
                                  const auto& wanted) {
    ByteBuffer text;
    for (const auto& [name, value] : members) {
      if (wanted(name)) append_member(text, name, value);
    }
    return std::string(text.view());
  }

  std::vector<StoredDocument> read_copies(const std::vector<Carried>& documents) {
    std::string request;
    for (const Carried& document : documents) request += "," + document.address;
    HttpResponse response =
        sink_.cluster.call("POST", path_ + "/_mget", R"({"docs":[)" + request.substr(1) + "]}");
    auto copies = read_stored_documents(response.body, documents.size(), {});
    if (!copies) throw refusal("Cannot read index " + copy_, response);
    return std::move(*copies);
  }

  // The table's own fields from the copy, then the carried ones.
  std::string combine(const Carried& document, const StoredDocument& copy) {
    if (copy.other_fields.empty()) return document.fields;
    const auto as_object = [](const std::string& fields) { return "{" + fields.substr(1) + "}"; };
    std::string fields = write_fields(reader_.members(as_object(copy.other_fields)),
                                      [&](auto name) { return ownership_.owns(name); });
    return fields + write_fields(reader_.members(as_object(document.fields)),
                                 [&](auto name) { return !ownership_.owns(name); });
  }

  Error fields_at_risk(const Hit& hit) const {
    return Error(
        {.cause = fmt::format("Index {} refused {} of its documents. It lacks \"{}\", whose "
                              "other writers' fields would be lost with the old index.",
                              copy_, refused_, abbreviate(hit.id)),
         .fix = "See them with `millrace dead-letters JOB.sql list`, correct the rows or "
                "the script, and run the rebuild again."});
  }

  void write(std::vector<Carried>& documents, const std::vector<StoredDocument>& copies) {
    std::string actions;
    std::size_t count = 0;
    for (std::size_t at = 0; at < documents.size(); ++at) {
      Carried& document = documents[at];
      if (!copies[at].found && !document.whole) {
        if (!is_kept(*document.hit)) {
          if (refused_ > 0 && !document.fields.empty()) throw fields_at_risk(*document.hit);
          continue;  // Its row has left the result.
        }
        document = take(*document.hit, /*whole=*/true);
      }
      if (document.fields.empty()) continue;
      actions += fmt::format("{{\"index\":{}}}\n{{{}}}\n", document.address,
                             combine(document, copies[at]).substr(1));
      ++count;
    }
    if (count == 0) return;
    // The documents have been through the index's ingest pipeline already.
    HttpResponse response = sink_.cluster.call("POST", path_ + "/_bulk?pipeline=_none", actions);
    const auto reply = read_bulk_reply(response.body, count);
    if (reply && reply->failures.empty()) return;
    throw Error(
        {.cause = fmt::format("Cannot copy other writers' fields to index {}: {}.", copy_,
                              reply ? reply->failures.front().error.text : describe(response)),
         .fix = "Remove that cause, and run the rebuild again."});
  }

  const SinkParts& sink_;
  const Ownership& ownership_;
  const DocumentStore::Keeps& keeps_;
  const std::size_t refused_;
  const bool was_routed_;
  const std::string& copy_;
  std::string path_;
  DocumentReader reader_;
};

}  // namespace

void carry_over(const SinkParts& sink, const Ownership& ownership, const std::string& old,
                const SinkState& state, std::size_t refused, const DocumentStore::Keeps& keeps) {
  Carrier carrier(sink, ownership, state, refused, keeps);
  scroll_through(sink.settings.connection, sink.stop, old,
                 [&](std::span<const Hit> hits) { carrier.carry(hits); });
}

}  // namespace millrace::search
