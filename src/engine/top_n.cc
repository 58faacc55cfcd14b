// Top-N and deduplication. A partition's state lists its leading rows, as few as reach the last
// wanted place. The others wait in a bag that is read only to refill the list, and that is not kept
// at all if rows never go. Rows that tie sort by their bytes, so the result depends on their
// history only if the query orders by arrival.

#include <algorithm>

#include "engine/bag.h"
#include "engine/group_operator.h"
#include "engine/group_operators.h"

namespace millrace {
namespace {

constexpr std::size_t kLeadersBytesMax = 32 << 20;

// Walks a list one copy at a time.
class Places {
 public:
  explicit Places(Row list) : reader_(list) { next(); }

  bool done() const { return entry_.count == 0; }
  std::string_view member() const { return entry_.bytes; }

  void next() {
    if (entry_.count > 0) --entry_.count;
    if (entry_.count == 0 && !reader_.done()) entry_ = read_counted(reader_);
  }

 private:
  RowReader reader_;
  Counted entry_;
};

class TopN : public GroupOperator {
 public:
  TopN(OperatorContext context, TimeContext& time, const LogicalTopN& top, Schema input,
       bool append_only)
      : GroupOperator(std::move(context), time, {top.partition, top.window}),
        top_(top),
        input_(std::move(input)) {
    for (const SortColumn& sort : top.order_by)
      fields_.resize(std::max(fields_.size(), sort.column + 1));
    if (!append_only) rest_.emplace(context_, "rest");
    if (top.arrival != LogicalTopN::Arrival::Ignored)
      arrivals_.emplace(context_, "arrivals", append_only);
  }

 private:
  Outcome update(const Group& group, std::span<const Change> changes, ByteBuffer& next) override {
    const Row before = load(group);
    for (const Change& change : changes) {
      if (!arrivals_) {
        note(change.row, 0, change.weight);
        continue;
      }
      arrivals_->number({change.row, change.weight}, [&](std::int64_t number, Weight weight) {
        note(change.row, number, weight);
      });
    }
    apply(before, changes_.take());
    if (leaders_.size() > kLeadersBytesMax) throw too_many_leaders();
    if (!rest_ && group.saved && before == leaders_.view()) return Outcome::Unchanged;
    if (!windowed()) add_difference(before, leaders_.view());
    if (leaders_.empty()) {
      clear();
      return Outcome::Empty;
    }
    if (rest_) rest_->save(next);
    if (arrivals_) arrivals_->save(next);
    next.append(leaders_.view());
    return Outcome::Changed;
  }

  void close(const Group& group) override {
    const Row leaders = load(group);
    if (windowed()) add_difference({}, leaders);
    clear();
  }

  Error too_many_leaders() const {
    return Error({.cause = "The " + context_.origin + " ranks more than 32 MiB of rows together.",
                  .fix = "Lower the LIMIT or the bound on ROW_NUMBER, or partition more finely."});
  }

  // Returns the list of leaders.
  Row load(const Group& group) {
    static constexpr char kBlank[3] = {};
    RowReader saved(group.saved.value_or(Row(kBlank, sizeof kBlank)));
    if (rest_) rest_->load(group.key, saved.next());
    if (arrivals_) arrivals_->load(group.key, saved);
    return group.saved ? saved.rest() : Row();
  }

  void clear() {
    if (rest_) rest_->clear();
    if (arrivals_) arrivals_->clear();
  }

  void note(Row row, std::int64_t arrival, Weight weight) {
    ByteBuffer& member = changes_.next_member();
    const std::size_t begin = member.size();
    split_row(row, fields_);
    for (const SortColumn& sort : top_.order_by) {
      const Type& type = input_[sort.column].type;
      append_sort_key(member, fields_[sort.column].value(type), type, sort.order);
    }
    if (arrivals_)
      append_number_key(member, arrival, top_.arrival == LogicalTopN::Arrival::NewestFirst);
    if (!rest_ && top_.last == 1) {
      // Sort keys are no prefixes of each other, and rows never go, so this one cannot win.
      if (begin > 0 && member.view(begin) > best_key_.view()) return member.truncate(begin);
      best_key_.clear();
      best_key_.append(member.view(begin));
    }
    append_payload(member, row);
    changes_.finish_member(weight);
  }

  // Builds `leaders_` and updates the rest, all of whose members follow the last leader.
  void apply(Row before, std::span<const Counted> changes) {
    std::string_view boundary;
    auto behind = changes.end();
    if (rest_ && !rest_->empty()) {
      for (RowReader reader(before); !reader.done();) boundary = read_counted(reader).bytes;
      behind = std::ranges::upper_bound(changes, boundary, {}, &Counted::bytes);
    }
    leaders_.clear();
    Weight open_places = top_.last;
    moved_.clear();
    const auto place = [&](const Counted& entry) {
      if (entry.count == 0) return;
      if (open_places <= 0) return moved_.push_back(entry);
      append_counted(leaders_, entry);
      open_places -= entry.count;
    };
    merge_counted(
        before, {changes.begin(), behind},
        [&](Row run) {
          for (RowReader reader(run); !reader.done();) place(read_counted(reader));
        },
        [&](std::string_view member, Weight /*old_count*/, Weight count) {
          place({member, count});
        });
    if (!rest_) return;
    moved_.insert(moved_.end(), behind, changes.end());
    rest_->apply(moved_);
    if (open_places > 0) refill(boundary, open_places);
  }

  // Starting at the old boundary skips whatever was erased before it.
  void refill(std::string_view boundary, Weight open_places) {
    rest_->scan(boundary, [&](const Counted& entry) {
      append_counted(leaders_, entry);
      changes_.add({entry.bytes, -entry.count});
      return (open_places -= entry.count) > 0;
    });
    rest_->apply(changes_.take());
  }

  void add_difference(Row before, Row after) {
    if (before == after) return;
    if (top_.with_number || top_.first == top_.last) return add_changed_places(before, after);
    add_missing(before, after, -1);
    add_missing(after, before, 1);
  }

  Places wanted_places(Row list) const {
    Places places(list);
    for (std::int64_t place = 1; place < top_.first && !places.done(); ++place) places.next();
    return places;
  }

  void add_changed_places(Row before, Row after) {
    Places old = wanted_places(before);
    Places now = wanted_places(after);
    for (std::int64_t place = top_.first; place <= top_.last && !(old.done() && now.done());
         ++place) {
      if (old.done() || now.done() || old.member() != now.member()) {
        if (!old.done()) add_row(old.member(), place, -1);
        if (!now.done()) add_row(now.member(), place, 1);
        relieve();
      }
      old.next();
      now.next();
    }
  }

  // Adds the wanted rows of `list` that are not among those of `other_list`.
  void add_missing(Row list, Row other_list, Weight weight) {
    Places other = wanted_places(other_list);
    std::int64_t other_place = top_.first;
    const auto in_other = [&] { return !other.done() && other_place <= top_.last; };
    Places own = wanted_places(list);
    for (std::int64_t place = top_.first; place <= top_.last && !own.done(); ++place, own.next()) {
      for (; in_other() && other.member() < own.member(); ++other_place) other.next();
      if (in_other() && other.member() == own.member()) {
        other.next();
        ++other_place;
      } else {
        add_row(own.member(), place, weight);
        relieve();
      }
    }
  }

  void add_row(std::string_view member, std::int64_t place, Weight weight) {
    out_.next_row().append(payload_of(member));
    if (top_.with_number) append_int64(out_.next_row(), place);
    out_.finish_row(weight);
  }

  const LogicalTopN top_;
  const Schema input_;
  std::optional<Bag> rest_;
  std::optional<Arrivals> arrivals_;

  // Scratch space.
  std::vector<FieldView> fields_;
  BagChanges changes_;
  ByteBuffer best_key_;  // Of the changes noted so far.
  ByteBuffer leaders_;
  std::vector<Counted> moved_;
};

}  // namespace

std::unique_ptr<Operator> make_top_n(OperatorContext context, TimeContext& time,
                                     const LogicalTopN& top, const Schema& input,
                                     bool input_is_append_only) {
  return std::make_unique<TopN>(std::move(context), time, top, input, input_is_append_only);
}

}  // namespace millrace
