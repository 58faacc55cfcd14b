#pragma once

#include "connectors/document_store.h"
#include "connectors/search/action_writer.h"
#include "connectors/search/document_text.h"
#include "connectors/search/index_rebuild.h"
#include "connectors/search/index_watch.h"
#include "connectors/search/text_search.h"

namespace millrace::search {

class SearchStore final : public DocumentStore {
 public:
  SearchStore(const SinkParts& sink, const ActionWriter& actions);

  void scan(const Visitor& visit) override;
  bool is_sole_writer() override { return sink_.indices.is_sole_writer(); }
  bool is_same_destination(const std::string& state, const std::string& other) const override;
  std::string backup_of(std::string_view id, std::string_view body) const override;
  FoundDocuments search(const DocumentQuery& query) override { return search_text(sink_, query); }
  bool matches(Row row, std::string_view body) override;
  std::string body_of(Row row) const override;
  bool has_value(std::string_view body, std::string_view field) override;

  void require_replaceable() const override { require_replaceable_index(sink_); }
  void begin_rebuild(const std::string& state, bool new_index, const Save& save) override {
    begin_index_rebuild(sink_, state, new_index, save);
  }
  void end_rebuild(std::size_t refused, const Keeps& keeps) override {
    end_index_rebuild(sink_, refused, keeps);
  }

 private:
  SinkParts sink_;
  const ActionWriter& actions_;
  const Ownership ownership_;
  const JsonWriter json_;
  ByteBuffer expected_;
  DocumentReader expected_reader_;
  DocumentReader stored_reader_;
};

}  // namespace millrace::search
