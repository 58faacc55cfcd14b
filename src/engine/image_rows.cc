// Keeps a table that declares no key as a set of (message key, image).
//
// Why replays converge: a replay repeats a run of events up to the present. Each addition in it is
// followed by the removal that followed it the first time, if any, and a removal of what is already
// gone does nothing. That needs each removal to find the row that it names, so an old row that is
// incomplete must be told from one that is merely repeated (see check_complete).
//
// That takes all images of a key, so a shard stores those of the other shards too, without rows.
#include "engine/image_rows.h"

#include <fmt/core.h>

#include "engine/row_image.h"
#include "state/grouped_table.h"
#include "state/keyed_table.h"

namespace millrace {
namespace {

constexpr std::size_t kShapeBytes = sizeof(std::uint64_t);
constexpr std::string_view kMatchedFact = "an old row matched";

class ImageRows : public SourceRows {
 public:
  ImageRows(OperatorContext context, const TableSpec& table)
      : SourceRows(std::move(context), table),
        table_name_(table.name),
        foreign_row_(table.columns.size() + 1, field_header::kNull),
        images_(context_.state, context_.table_name("images")),
        counted_(context_.state, context_.table_name("counted")),
        owed_(context_.state, context_.table_name("owed")),
        facts_(context_.state, context_.table_name("facts")) {}

  void replay() override {
    images_.for_each([&](std::string_view /*key*/, std::string_view /*member*/, Row row) {
      add_if_own(row, 1);
      emit_if_full();
    });
    counted_.for_each([&](std::string_view /*key*/, Row row, std::string_view count) {
      add(row, load_raw<Weight>(count.data()));
      emit_if_full();
    });
  }

 private:
  void prefetch(std::span<const TableKey> keys) override { images_.prefetch(keys); }

  void apply_one(const EventList& list, const Event& event, const TableKey& lookup) override {
    if (event.kind == Event::Kind::Truncate) return truncate();
    MILLRACE_ASSERT(event.kind == Event::Kind::Insert || event.kind == Event::Kind::Retract);
    const std::string_view key = lookup.bytes;
    const auto use = static_cast<ImageUse>(list.view(event.extra).front());
    const std::string_view image = list.view(event.extra).substr(1);
    if (use == ImageUse::Add) {
      const Row row = list.view(event.row);
      return insert(key, image, is_foreign(row) ? Row(foreign_row_) : row);
    }
    if (use == ImageUse::Lost) return forget_image(key);
    if (use != ImageUse::Count) return retract(key, image, use);
    if (is_foreign(list.view(event.row))) return;
    event.kind == Event::Kind::Insert ? count_in(key, list.view(event.row)) : count_out(key);
  }

  void add_if_own(Row row, Weight weight) {
    if (row != foreign_row_) add(row, weight);
  }

  // The shape comes first, so that a scan can jump over all images that have it.
  std::string_view member_of(std::string_view image) {
    member_.clear();
    member_.append_big_endian(image_shape(image));
    member_.append(image);
    return member_.view();
  }

  void insert(std::string_view key, std::string_view image, Row row) {
    const std::string_view member = member_of(image);
    bool has_shape = false;
    found_.clear();
    const auto look = [&](std::string_view stored, std::string_view /*row*/) {
      if (stored.starts_with(member.substr(0, kShapeBytes))) {
        has_shape = true;
        return false;
      }
      if (compare_images(stored.substr(kShapeBytes), image).differing == 0) found_ = stored;
      return found_.empty();
    };
    images_.scan(key, {}, look);
    if (has_shape) {
      if (images_.find(key, member)) return;
      const std::uint64_t next_shape = __builtin_bswap64(load_big_endian(member.data()) + 1);
      images_.scan(key, {reinterpret_cast<const char*>(&next_shape), kShapeBytes}, look);
    }
    // The same row from before a schema change. Keeping the newer image takes in the new columns.
    if (!found_.empty()) remove(key, found_);
    images_.put(key, member, row);
    add_if_own(row, 1);
  }

  void retract(std::string_view key, std::string_view image, ImageUse use) {
    if (!remove(key, member_of(image))) {
      std::optional<ImageComparison> nearest;
      images_.scan(key, {}, [&](std::string_view stored, std::string_view /*row*/) {
        const ImageComparison comparison = compare_images(stored.substr(kShapeBytes), image);
        if (!nearest || comparison.differing < nearest->differing) {
          nearest = comparison;
          found_ = stored;
        }
        return comparison.differing != 0;
      });
      if (!nearest) return;
      if (nearest->differing != 0) return check_complete(*nearest, use);
      remove(key, found_);
    }
    if (!facts_.find(kMatchedFact)) facts_.put(kMatchedFact, "yes");
  }

  // After a lost change, the next one names a version that never arrived, and the stored one would
  // stay for ever. An empty image matches any other. Of several rows, none is known to be meant.
  void forget_image(std::string_view key) {
    int rows = 0;
    std::string row;
    images_.scan(key, {}, [&](std::string_view stored, std::string_view stored_row) {
      found_ = stored;
      row = stored_row;
      return ++rows < 2;
    });
    if (rows != 1) return;
    images_.erase(key, found_);
    images_.put(key, member_of(""), row);
  }

  // An old row matches none of its key's rows. If it is a repeat, it matched when it first came, so
  // in a table where nothing has ever matched it is incomplete. Later on, a delete is still suspect
  // when most of it is blank: the database may have stopped logging whole rows.
  void check_complete(const ImageComparison& nearest, ImageUse use) {
    const bool mostly_blank =
        nearest.blanked == nearest.differing && nearest.blanked >= nearest.agreeing;
    const bool incomplete = facts_.find(kMatchedFact)
                                ? use == ImageUse::Delete && mostly_blank
                                : use == ImageUse::Delete || nearest.blanked > 0;
    if (!incomplete) return;
    throw Error(
        {.cause = fmt::format("A change to table \"{}\" does not say which row it changes: its "
                              "\"before\" is incomplete, and matches no row with its message key.",
                              table_name_),
         .fix = "Declare the table's PRIMARY KEY. Without one, the database must log whole old "
                "rows (in PostgreSQL: ALTER TABLE ... REPLICA IDENTITY FULL)."});
  }

  bool remove(std::string_view key, std::string_view member) {
    const std::optional<Row> row = images_.find(key, member);
    if (!row) return false;
    add_if_own(*row, -1);
    images_.erase(key, member);
    return true;
  }

  // Rows with one key differ only in metadata, which a removal cannot reproduce.
  void count_in(std::string_view key, Row row) {
    if (owed_.count(key) > 0) {
      owed_.add(key, -1);
      return;
    }
    counted_.add(key, row, 1);
    add(row, 1);
  }

  void count_out(std::string_view key) {
    const bool none = counted_.scan(key, {}, [&](Row row, std::string_view /*count*/) {
      found_ = row;
      return false;
    });
    if (none) {
      owed_.add(key, 1);
      return;
    }
    counted_.add(key, found_, -1);
    add(found_, -1);
  }

  void truncate() {
    images_.for_each([&](std::string_view key, std::string_view member, Row /*row*/) {
      remove(key, member);
      emit_if_full();
    });
    counted_.for_each([&](std::string_view key, Row row, std::string_view /*count*/) {
      // add() gives the new count, which is the old one plus one.
      add(row, 1 - counted_.add(key, row, 1));
      counted_.erase(key, row);
      emit_if_full();
    });
    owed_.for_each([&](std::string_view key, std::string_view /*count*/) { owed_.erase(key); });
  }

  const std::string table_name_;
  // Stands for a row of another shard. It has a field too many to be a real one.
  const std::string foreign_row_;
  GroupedTable images_;   // Message key, then shape and image, to the row.
  GroupedTable counted_;  // For ImageUse::Count: key, then row, to a count.
  KeyedTable owed_;       // Removals that came before their row.
  KeyedTable facts_;
  ByteBuffer member_;
  std::string found_;
};

}  // namespace

std::unique_ptr<SourceRows> make_image_rows(OperatorContext context, const TableSpec& table) {
  return std::make_unique<ImageRows>(std::move(context), table);
}

}  // namespace millrace
