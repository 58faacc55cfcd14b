#include "connectors/oracle/oracle_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "base/text.h"
#include "connectors/oracle/reader.h"

namespace millrace::oracle {
namespace {

using namespace std::chrono_literals;

// Calls to Oracle block, so they all run on other threads, where they can be interrupted.
class OracleSource final : public Source {
 public:
  OracleSource(Settings settings, const ConnectorContext& context)
      : settings_(std::move(settings)), context_(context), client_(settings_.login) {}

  ~OracleSource() override {
    queue_.close();
    client_.interrupt();
  }

  const Settings& settings() const { return settings_; }

  void add(DeclaredTable table) {
    tables_.push_back({.id = table.spec->id});
    declared_.push_back(std::move(table));
  }

  std::string name() const override {
    std::vector<std::string> parts = {"Oracle " + settings_.database};
    if (!settings_.pdb.empty()) parts[0] += "/" + settings_.pdb;
    for (const DeclaredTable& table : declared_)
      parts.push_back(table.pattern.written().to_string());
    return join(parts, ", ");
  }

  std::vector<SourceTable> tables() const override { return tables_; }

  void inspect(const std::optional<Position>& position, Findings& findings) override {
    reader_.emplace(client_, settings_, declared_, context_, position);
    // The work may outlast this call if it is stopped, so it has findings of its own.
    await([this] { findings_.attempt([&] { reader_->inspect(findings_); }); });
    std::ranges::copy(findings_.errors, std::back_inserter(findings.errors));
    std::ranges::copy(findings_.warnings, std::back_inserter(findings.warnings));
    if (!reader_->sources().empty()) tables_ = reader_->sources();
  }

  bool gives_whole_tables() const override { return settings_.loads_tables(); }

  SourceLag lag() override { return {.time = reader_ ? reader_->lag() : std::nullopt}; }

  void open(const std::optional<Position>& position) override {
    reader_.emplace(client_, settings_, declared_, context_, position);
    await([this] { reader_->open(); });
    tables_ = reader_->sources();
    work_ = std::async(std::launch::async, [this] {
      try {
        reader_->run(queue_);
      } catch (...) {
        queue_.close(std::current_exception());
      }
    });
  }

  void poll(SourceBatch& out, std::chrono::milliseconds timeout) override {
    queue_.pop(out, timeout);
  }

 private:
  void await(std::function<void()> work) {
    work_ = std::async(std::launch::async, std::move(work));
    while (work_.wait_for(100ms) != std::future_status::ready) {
      if (context_.stop.requested()) throw Stopped();
    }
    work_.get();
  }

  const Settings settings_;
  const ConnectorContext& context_;
  std::vector<DeclaredTable> declared_;
  std::vector<SourceTable> tables_;
  Client client_;
  BatchQueue queue_;
  Findings findings_;
  std::optional<Reader> reader_;
  std::future<void> work_;  // Last, since destroying it waits for the work.
};

}  // namespace
}  // namespace millrace::oracle

namespace millrace {

Sources make_oracle_sources(const std::vector<const TableSpec*>& tables,
                            const ConnectorContext& context) {
  std::vector<std::unique_ptr<oracle::OracleSource>> sources;
  for (const TableSpec* table : tables) {
    OptionReader options(table->options);
    const oracle::Settings settings = oracle::read_settings(options);
    TablePattern pattern(options, "schema-name", "table-name");
    options.finish();
    for (const ColumnSpec& column : table->columns) {
      // Refuses unknown metadata before any server is asked.
      if (!column.metadata_key.empty())
        std::ignore = MetadataColumn(column, context.plan.time_zone);
    }
    auto source = std::ranges::find_if(
        sources, [&](const auto& other) { return other->settings().shares_reader_with(settings); });
    if (source == sources.end()) {
      source = sources.insert(source, std::make_unique<oracle::OracleSource>(settings, context));
    }
    (*source)->add({table, std::move(pattern)});
  }
  return {std::make_move_iterator(sources.begin()), std::make_move_iterator(sources.end())};
}

}  // namespace millrace
