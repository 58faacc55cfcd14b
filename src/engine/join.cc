// A symmetric hash join. A change to one side meets the other side as it is at that moment and is
// then stored, so the outputs add up to the join of the sums, in whatever order changes come.
//
// A side whose rows appear by themselves (outer, semi, anti, mark) also stores how many matches
// each row has; such a row comes or goes only when that count leaves or reaches zero. Neighbouring
// changes with one key, such as the halves of an update, are counted together, so that the count
// does not pass through zero on the way.

#include "engine/join.h"

#include <algorithm>
#include <array>

#include "engine/join_parts.h"
#include "engine/join_side.h"

namespace millrace {
namespace {

using Counts = JoinSide::Counts;

struct Side {
  Side(const OperatorContext& context, const LogicalJoin& join, std::size_t side,
       const JoinInput& input)
      : counts_matches(shows_rows_alone(join.kind, side)),
        nulls(input.schema.size(), field_header::kNull),
        keys(join.keys, side),
        rows(context, side == kLeft ? "left" : "right", input.unique_key) {}

  const bool counts_matches;
  const std::string nulls;  // A row of NULLs.
  JoinKeyReader keys;
  JoinSide rows;
};

class Join : public Operator {
 public:
  Join(OperatorContext context, const LogicalJoin& join, const JoinInput& left,
       const JoinInput& right)
      : Operator(std::move(context)),
        kind_(join.kind),
        gives_pairs_(gives_pairs(kind_)),
        sides_{Side(context_, join, kLeft, left), Side(context_, join, kRight, right)},
        residual_(context_, join.residual, left.schema, right.schema) {}

 private:
  struct Change {
    Row row;
    Counts counts;
    std::size_t key_end;
    bool can_match;  // Its key has no NULL that matches nothing.
  };

  // A row of the other side, copied out so that it survives emit().
  struct Partner {
    std::size_t offset;
    std::size_t size;
    Counts counts;
    JoinSide::Place place;
  };

  void process(std::size_t side, const Batch& batch) override {
    read_changes(side, batch);
    std::size_t fetched = 0;
    for (std::size_t begin = 0, end = 0; begin < changes_.size(); begin = end) {
      if (begin >= fetched) {
        const std::size_t count = std::min(kPrefetchedKeys, changes_.size() - begin);
        const auto keys = std::span(keys_).subspan(begin, count);
        sides_[side].rows.prefetch(keys, std::span(places_).subspan(begin, count));
        sides_[1 - side].rows.prefetch(keys);
        fetched = begin + count;
      }
      const auto continues_run = [&](std::size_t at) {
        return keys_[at].hash == keys_[begin].hash &&
               same_bytes(keys_[at].bytes, keys_[begin].bytes) &&
               changes_[at].can_match == changes_[begin].can_match;
      };
      for (++end; end < changes_.size() && continues_run(end);) ++end;
      process_run(side, keys_[begin], std::span(changes_).subspan(begin, end - begin));
      emit_if_full();
    }
  }

  // In separate loops, since reading bytes that were just copied stalls.
  void read_changes(std::size_t side, const Batch& batch) {
    key_bytes_.clear();
    places_.resize(batch.size());
    changes_.resize(batch.size());
    for (std::size_t at = 0; at < batch.size(); ++at) {
      Change& change = changes_[at];
      change.row = batch.row(at);
      change.counts = {.copies = batch.weight(at)};
      places_[at] = sides_[side].rows.place_of(change.row);
      change.can_match = sides_[side].keys.append(change.row, key_bytes_);
      change.key_end = key_bytes_.size();
    }
    keys_.clear();
    std::size_t begin = 0;
    for (const Change& change : changes_) {
      keys_.emplace_back(key_bytes_.view(begin, change.key_end - begin));
      begin = change.key_end;
    }
  }

  void process_run(std::size_t side, const TableKey& key, std::span<Change> run) {
    const bool can_match = run.front().can_match;
    for (bool more = can_match; more;) {
      more = !read_partners(1 - side, key, run);
      if (residual_.exists()) evaluate_residual(side, run);
      for (std::size_t at = 0; at < partners_.size(); ++at) meet(side, key, run, at);
      // Counts change even where no row comes of it.
      more ? relieve() : emit_if_full();
    }
    if (can_match) store_run(sides_[side], key, run);
    if (!sides_[side].counts_matches) return;
    for (const Change& change : run)
      give_alone(side, change.row, change.counts.matches > 0, change.counts.copies);
  }

  void store_run(Side& side, const TableKey& key, std::span<const Change> run) {
    const auto places = std::span(places_).subspan(run.data() - changes_.data());
    for (std::size_t at = 0; at < run.size();) {
      const JoinSide::Place place = places[at];
      side.rows.update(key, place, [&] {
        for (; at < run.size() && places[at] == place; ++at) {
          const Counts& counts = run[at].counts;
          side.rows.change(run[at].row, {counts.copies, side.counts_matches ? counts.matches : 0});
        }
      });
    }
  }

  // Reads as many as give about a batch of pairs. Returns whether they were the last.
  bool read_partners(std::size_t side, const TableKey& key, std::span<const Change> run) {
    partners_.clear();
    partner_rows_.clear();
    const auto run_bytes = static_cast<std::size_t>(run.back().row.end() - run.front().row.begin());
    const auto copy = [&](JoinSide::Place place, Row row, Counts counts) {
      partners_.push_back({partner_rows_.size(), row.size(), counts, place});
      partner_rows_.append(row);
    };
    resume_ = sides_[side].rows.scan(key, resume_, copy, [&] {
      return partners_.size() * run.size() < Batch::kRowsMax &&
             partner_rows_.size() * run.size() + partners_.size() * run_bytes < Batch::kBytesMax;
    });
    return !resume_;
  }

  Row row_of(const Partner& partner) const {
    return partner_rows_.view(partner.offset, partner.size);
  }

  void evaluate_residual(std::size_t side, std::span<const Change> run) {
    residual_.clear();
    for (const Partner& partner : partners_) {
      for (const Change& change : run) residual_.add(side, change.row, row_of(partner));
    }
    residual_.evaluate();
  }

  void meet(std::size_t side, const TableKey& key, std::span<Change> run,
            std::size_t partner_index) {
    const Partner& partner = partners_[partner_index];
    const Row other = row_of(partner);
    Counts after = partner.counts;
    matched_.clear();
    for (std::size_t at = 0; at < run.size(); ++at) {
      Counts& counts = run[at].counts;
      if (!residual_.passes(partner_index * run.size() + at, counts.copies * after.copies))
        continue;
      counts.matches += after.copies;
      after.matches += counts.copies;
      if (gives_pairs_) matched_.push_back(&run[at]);
    }

    Side& other_side = sides_[1 - side];
    const bool recounted = other_side.counts_matches && after.matches != partner.counts.matches;
    const bool flipped = recounted && (after.matches == 0 || partner.counts.matches == 0);
    if (recounted) {
      other_side.rows.update(key, partner.place,
                             [&] { other_side.rows.change(other, {.matches = after.matches}); });
    }
    if (flipped) give_alone(1 - side, other, after.matches == 0, -after.copies);
    for (const Change* change : matched_)
      add_pair(out_, side, change->row, other, change->counts.copies * after.copies);
    if (flipped) give_alone(1 - side, other, after.matches != 0, after.copies);
  }

  void give_alone(std::size_t side, Row row, bool matched, Weight weight) {
    add_alone(out_, kind_, side, row, sides_[1 - side].nulls, matched, weight);
  }

  const JoinKind kind_;
  const bool gives_pairs_;
  std::array<Side, 2> sides_;
  Residual residual_;

  // Scratch space.
  std::vector<Change> changes_;
  ByteBuffer key_bytes_;
  // One of each for every change, in lists of their own for prefetching.
  std::vector<TableKey> keys_;
  std::vector<JoinSide::Place> places_;
  std::vector<Partner> partners_;
  ByteBuffer partner_rows_;
  std::optional<JoinSide::Place> resume_;
  std::vector<const Change*> matched_;
};

}  // namespace

std::unique_ptr<Operator> make_join(OperatorContext context, const LogicalJoin& join,
                                    const JoinInput& left, const JoinInput& right) {
  return std::make_unique<Join>(std::move(context), join, left, right);
}

}  // namespace millrace
