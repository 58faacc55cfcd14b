#include "job/repair/index_copy.h"

#include <algorithm>
#include <deque>

namespace millrace {

namespace {

constexpr std::size_t kDifferencesPerChunk = 50'000;
constexpr std::size_t kCommitBytesMax = 64 << 20;

// Says whether a list has each of some ids, which must come in rising order.
class ListWalker {
 public:
  explicit ListWalker(const DocumentList& list) : reader_(list), next_(reader_.next()) {}

  bool has(std::string_view id) {
    while (next_ && next_->id < id) next_ = reader_.next();
    return next_ && next_->id == id;
  }

 private:
  DocumentList::Reader reader_;
  std::optional<Write> next_;
};

}  // namespace

std::vector<std::string> ids_of(const std::vector<Difference>& differences) {
  std::vector<std::string> ids;
  for (const Difference& difference : differences) ids.push_back(difference.id);
  return ids;
}

IndexCopy::IndexCopy(const std::filesystem::path& directory, std::size_t memory_bytes,
                     DocumentStore& index)
    : index_(index),
      store_(directory, memory_bytes / 2),
      found_(store_, "found"),
      elsewhere_(store_, "elsewhere") {
  WriteSet writes;
  index.scan([&](std::string_view id, std::string_view body, bool elsewhere) {
    ++size_;
    if (elsewhere) elsewhere_.add(writes, id);
    found_.add(writes, id, body);
    if (writes.size_bytes() < std::min(memory_bytes / 2, kCommitBytesMax)) return;
    store_.commit(writes);
    writes.clear();
  });
  store_.commit(writes);
}

std::string IndexCopy::backup_of(std::string_view id) const {
  return index_.backup_of(id, found_.find(id).value());
}

bool IndexCopy::has_leftovers(std::string_view body, const TableSpec& table,
                              std::span<const TableSpec* const> holders) const {
  return std::ranges::any_of(table.columns, [&](const ColumnSpec& column) {
    const auto writes_it = [&](const TableSpec* holder) {
      return std::ranges::count(holder->columns, column.name, &ColumnSpec::name) > 0;
    };
    return std::ranges::none_of(holders, writes_it) && index_.has_value(body, column.name);
  });
}

void IndexCopy::compare(const TableDocuments& expected, std::span<const TableDocuments> siblings,
                        const Provenance& provenance, const Visitor& visit) const {
  std::vector<Difference> chunk;

  const auto add = [&](Difference::Kind kind, std::string_view id) {
    chunk.push_back({kind, std::string(id)});
    if (chunk.size() == kDifferencesPerChunk) visit(std::exchange(chunk, {}));
  };

  std::deque<ListWalker> others;
  for (const TableDocuments& sibling : siblings) others.emplace_back(sibling.documents);
  std::vector<const TableSpec*> holders;
  const auto check_unwanted = [&](const Write& document) {
    holders.clear();
    for (std::size_t at = 0; at < siblings.size(); ++at) {
      if (others[at].has(document.id)) holders.push_back(&siblings[at].table);
    }
    if (!holders.empty()) {
      if (has_leftovers(document.row, expected.table, holders))
        add(Difference::Kind::Stale, document.id);
      return;
    }
    Provenance::Verdict verdict = provenance.judge(document.id);
    if (verdict == Provenance::Verdict::SetAside && elsewhere_.find(document.id))
      verdict = Provenance::Verdict::Unknown;
    if (verdict == Provenance::Verdict::Delete) add(Difference::Kind::Extra, document.id);
    if (verdict == Provenance::Verdict::SetAside) add(Difference::Kind::Unwritten, document.id);
    if (verdict == Provenance::Verdict::Unknown) add(Difference::Kind::Unknown, document.id);
  };

  DocumentList::Reader wanted_reader(expected.documents);
  DocumentList::Reader found_reader(found_);
  std::optional<Write> wanted = wanted_reader.next();
  std::optional<Write> found = found_reader.next();
  while (wanted || found) {
    const int order = wanted && found ? wanted->id.compare(found->id) : (wanted ? -1 : 1);
    if (order < 0) {
      add(Difference::Kind::Missing, wanted->id);
    } else if (order == 0) {
      if (!index_.matches(wanted->row, found->row)) add(Difference::Kind::Stale, wanted->id);
    } else {
      check_unwanted(*found);
    }
    if (order <= 0) wanted = wanted_reader.next();
    if (order >= 0) found = found_reader.next();
  }
  if (!chunk.empty()) visit(std::move(chunk));
}

}  // namespace millrace
