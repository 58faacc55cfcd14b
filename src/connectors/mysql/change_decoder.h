#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "connectors/mysql/memory.h"
#include "connectors/mysql/row_encoder.h"

namespace millrace::mysql {

// Turns the binary log into events, and keeps the tables' layouts in step with it. A table whose
// changes it cannot give is marked as broken or outdated. It needs no connection.
class ChangeDecoder final : private LogListener {
 public:
  // Events go to `out`; `hand_over` must empty it, and is called when it fills within a
  // transaction. The references must outlive the decoder.
  ChangeDecoder(Memory& memory, TimeZone job_zone, bool has_checksums, EventList& out,
                std::function<void()> hand_over);

  LogParser& parser() { return parser_; }

  // Must be called after a table's layout has been replaced.
  void forget_layouts() { mapped_.clear(); }
  // Whether what is stored of some table has changed, since the last call.
  bool take_news() { return std::exchange(has_news_, false); }

 private:
  struct Target {
    CapturedTable* table;
    RowEncoder encoder;
    bool fits = false;
  };
  struct Descendant {
    CapturedTable* table;
    const Ancestor* ancestor;
  };
  // One of the server's tables, as its latest map describes it.
  struct Mapped {
    std::string description;
    TableName name;
    std::vector<LoggedColumn> columns;
    std::vector<Target> targets;
    std::vector<Descendant> descendants;
  };

  void describe(std::string_view table_map) override;
  bool follows(std::uint64_t table_id) const override;
  void on_rows(const RowsEvent& rows) override;
  void on_statement(const Statement& statement) override;
  void on_partial_rollback() override;
  void on_gap(const std::string& reason) override;

  bool is_live(const CapturedTable& table);
  bool is_in_layout(const CapturedTable& table) const;
  void note_cascade(CapturedTable& table, const Ancestor& ancestor);
  void read_rows(const Mapped& mapped, Target& target, const RowsEvent& rows);
  void add_keyed(Target& target, RowsEvent::Kind kind);
  void add_images(Target& target, RowsEvent::Kind kind);
  bool may_cascade(const Mapped& mapped, const Ancestor& ancestor, const RowsEvent& rows);
  void apply(CapturedTable& table, const Statement& statement, const TableName& name);
  void apply_to_relation(CapturedTable& table, Relation& relation, const Statement& statement);
  void apply_to_ancestor(CapturedTable& table, Ancestor& ancestor, const Statement& statement);
  void mark(std::string& flag, const std::string& reason);

  Memory& memory_;
  TimeZone job_zone_;
  EventList& out_;
  std::function<void()> hand_over_;
  LogParser parser_;
  std::unordered_map<std::uint64_t, Mapped> mapped_;
  std::uint64_t mapped_for_ = 0;           // The transaction that described a table last.
  std::vector<std::uint64_t> touched_by_;  // For each table, 1 + its latest transaction.
  bool has_news_ = false;
  std::vector<Cell> first_image_;
  std::vector<Cell> second_image_;
};

}  // namespace millrace::mysql
