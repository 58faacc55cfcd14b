// A rebuild has three steps, and is safe to start again from the first.
//
// 1. If the script or its zone has changed, one commit erases all that the state has derived. It
//    keeps the rows and positions of the sources that the script still reads in the same way.
// 2. Those rows are fed to the new plan, and the sources are read up to the present. Nothing is
//    sent: the result goes into each index's list of delivered documents.
// 3. Each index is compared with that list and corrected. Ids that were delivered before the
//    rebuild are remembered, to tell the job's own documents from another job's.

#include "job/repair/rebuild.h"

#include <algorithm>

#include "base/log.h"
#include "connectors/document_store.h"
#include "job/delivery/sink_writer.h"
#include "job/repair/expected_result.h"
#include "job/repair/index_copy.h"
#include "job/repair/set_aside.h"
#include "job/run/runner.h"
#include "job/shard_rules.h"
#include "job/stored/zone_rules.h"
#include "plan/connector_facts.h"
#include "plan/history.h"

namespace millrace {
namespace {

constexpr std::string_view kInterrupted = "A rebuild of the job was interrupted.";

void require_readable_sinks(const Connectors& connectors) {
  for (const auto& sink : connectors.sinks) {
    if (sink->documents() != nullptr) continue;
    throw script_error(
        {},
        fmt::format("The job writes to {}, which cannot be read back and corrected.", sink->name()),
        "Run `millrace drop JOB.sql`, empty that destination, and run the job afresh.");
  }
}

class Rebuild {
 public:
  Rebuild(const Plan& plan, const JobOptions& options, UnknownDocuments unknown)
      : plan_(plan),
        options_(options),
        unknown_(unknown),
        job_(plan, options),
        set_aside_(options.state_directory) {}

  void require_replaceable_indices() {
    for (const auto& sink : job_.connectors.sinks) {
      if (sink->documents() != nullptr) sink->documents()->require_replaceable();
    }
  }

  void prepare_state() {
    const JobRecord record = job_.record();
    const Shard shard = shard_of(plan_);
    // A forgotten --shard must not turn one shard into the whole job.
    const bool reshards = was_given_shard(plan_) && record.shard().count != shard.count;
    if (const auto refused = record.shard_refusal(shard); refused && !reshards) throw *refused;
    if (!reshards) require_same_owners(job_.connectors, record.fingerprint());
    if (!job_.connectors.matches(record) || record.phase() < JobRecord::Phase::Following ||
        (record.phase() == JobRecord::Phase::Ended && job_.connectors.only_rereads())) {
      return reset_state();
    }
    for (std::size_t source = 0; source < job_.connectors.sources.size(); ++source)
      look_for_hole(source);
    begin();
    job_.record().set_zone(zone_note(plan_.time_zone));
  }

  void compute(const StopSignal& stop) {
    job_.prepare(job_.connectors);
    job_.connectors.source_context.resnapshot |= has_hole_;
    compute_result(job_, stop, kept_);
  }

  std::uint64_t correct_indices(bool new_index, const StopSignal& stop) {
    const Outlets outlets = make_outlets(job_.store(), plan_, job_.connectors.sinks);
    for (const auto& outlet : outlets) {
      // The next run delivers to the others.
      if (outlet->sink.documents() != nullptr) take_as_delivered(*outlet);
    }
    std::uint64_t dead_letters = 0;
    for (std::size_t sink = 0; sink < outlets.size(); ++sink) {
      if (outlets[sink]->sink.documents() != nullptr)
        correct(sink, *outlets[sink], new_index, stop);
      dead_letters += outlets[sink]->delivery.writes_rejected();
    }
    FormerDocuments::forget(job_.store());
    job_.record().demand_rebuild("");
    DeadLetters::list(job_.store(), [&](std::string_view) { ++dead_letters; });
    return dead_letters;
  }

 private:
  void begin() {
    job_.record().demand_rebuild(kInterrupted);
    FormerDocuments::remember(job_.store());
  }

  void reset_state() {
    require_readable_sinks(job_.connectors);
    const std::vector<SourceLayout> layouts = job_.connectors.source_layouts();
    const std::vector<SourceLayout> stored = job_.record().source_layouts();
    const std::vector<SourceTable> tables = job_.record().tables();
    const bool needs_order = depends_on_order();
    std::vector<bool> afresh(layouts.size());
    for (std::size_t source = 0; source < layouts.size(); ++source) {
      afresh[source] = source >= stored.size() || !stored[source].serves(layouts[source]) ||
                       !stores_rows(source, tables) || (needs_order && gives_order_again(source));
      if (!afresh[source]) keep(source, tables);
    }
    if (const auto incomplete = find_incomplete_source(plan_, options_, scratch(), afresh)) {
      throw Error(
          {.cause = fmt::format(
               "The job would have to read {} again, which does not give all of its rows any more. "
               "A rebuild would delete their documents.",
               *incomplete),
           .fix = "A Kafka table that starts from 'group-offsets', the default, would now start at "
                  "the job's own offsets: set 'scan.startup.mode' = 'earliest-offset'. If its "
                  "beginning has expired, undo the changes to the script, or start a job that has "
                  "no state with `millrace run`."});
    }

    begin();
    WriteSet writes;
    std::vector<bool> kept = afresh;
    kept.flip();
    job_.release_upstream(kept);
    for (std::size_t source = 0; source < stored.size(); ++source) {
      if (source >= kept.size() || !kept[source]) JobRecord::erase_position(writes, source);
    }
    job_.store().erase_tables(writes, [&](std::string_view name) {
      return !DeadLetters::owns_table(name) && !FormerDocuments::owns_table(name) &&
             std::ranges::none_of(kept_, [&](const SourceTable& table) {
               return name.starts_with(source_rows_name(plan_.sources[table.id]) + "/");
             });
    });
    for (const PlannedSink& sink : plan_.sinks) Outbox::reset(writes, sink.table.id);
    JobRecord::set_phase(writes, JobRecord::Phase::New);
    job_.store().commit(writes);
    if (kept_.empty()) job_.record().set_partial(false);
    job_.record().adopt(job_.connectors.fingerprint(), layouts);
    job_.record().set_zone(zone_note(plan_.time_zone));
  }

  std::filesystem::path scratch() const {
    return StateDirectory::scratch(options_.state_directory);
  }

  // Rows come back in no order, which would make most of them late.
  bool stores_rows(std::size_t source, const std::vector<SourceTable>& tables) {
    if (!job_.record().position(source) || job_.connectors.sources[source]->rereads_when_finished())
      return false;
    const bool zone_changed = is_other_zone(job_.record().zone(), plan_.time_zone);
    return std::ranges::all_of(
        job_.connectors.sources[source]->tables(), [&](const SourceTable& table) {
          if (zone_changed && is_read_by_zone(plan_.sources[table.id])) return false;
          return table.id < tables.size() && tables[table.id].identity != RowIdentity::AppendOnly &&
                 std::ranges::count(plan_.watermarks, table.id, &SourceWatermark::table) == 0;
        });
  }

  // Stored rows do not say in which order they came.
  bool depends_on_order() {
    return std::ranges::any_of(plan_.sinks, [&](const PlannedSink& sink) {
      return depends_on_history(plan_, sink) || shares_ids(job_.store(), sink.table.id);
    });
  }

  // A log that is whole does, but no database.
  bool gives_order_again(std::size_t source) {
    const std::size_t table = job_.connectors.sources[source]->tables().front().id;
    if (!facts_of_connector(plan_.sources[table].connector).is_log()) return false;
    std::vector<bool> only(job_.connectors.sources.size());
    only[source] = true;
    const auto incomplete = find_incomplete_source(plan_, options_, scratch(), only);
    if (incomplete)
      log::warning(
          "The order in which the rows of {} came is lost, as it does not give them all again.",
          *incomplete);
    return !incomplete;
  }

  void keep(std::size_t source, const std::vector<SourceTable>& tables) {
    for (const SourceTable& table : job_.connectors.sources[source]->tables())
      kept_.push_back(tables[table.id]);
    look_for_hole(source);
  }

  void look_for_hole(std::size_t source) {
    Connectors probe(plan_);
    job_.prepare(probe);
    Findings findings;
    findings.attempt(
        [&] { probe.sources[source]->inspect(job_.record().position(source), findings); });
    has_hole_ |= !findings.errors.empty();
    if (findings.errors.empty() && !options_.resnapshot)
      log::info("Using the stored rows of {}.", probe.sources[source]->name());
  }

  void take_as_delivered(Outlet& outlet) {
    outlet.delivery.take_as_delivered();
    WriteSet writes;
    const auto sealed =
        outlet.outbox.prepare_commit(writes, /*may_seal=*/true, std::chrono::system_clock::now());
    if (!sealed) return;
    job_.store().commit(writes);
    outlet.outbox.publish(*sealed);
    outlet.delivery.take_as_delivered();
  }

  Provenance provenance_in(Sink& sink) {
    return {{FormerDocuments::of(job_.store(), sink.name())},
            Provenance::for_unwritten(unknown_, sink.documents()->is_sole_writer(),
                                      job_.record().is_partial())};
  }

  std::size_t write_differences(std::size_t sink, Outlet& outlet, const StopSignal& stop) {
    const std::filesystem::path directory = scratch() / ("index-" + std::to_string(sink));
    std::filesystem::create_directory(directory);
    const auto delivered = [&](std::size_t number) {
      return TableDocuments{plan_.sinks[number].table,
                            DocumentList::delivered(job_.store(), number)};
    };
    std::vector<TableDocuments> siblings;
    for (const std::size_t other : job_.connectors.siblings_of(sink))
      siblings.push_back(delivered(other));
    std::size_t corrected = 0;
    std::optional<IndexCopy> copy;
    copy.emplace(directory, job_.memory.state, *outlet.sink.documents());
    const auto write = [&](const std::vector<Difference>& chunk) {
      if (stop.requested()) throw Stopped();
      for (const auto& [kind, id] : chunk) {
        if (kind == Difference::Kind::Unknown) throw unknown_document_error(outlet.sink.name(), id);
        if (kind == Difference::Kind::Unwritten)
          set_aside_.add(outlet.sink.name(), id, copy->backup_of(id));
      }
      outlet.delivery.resend(ids_of(chunk));
      corrected += chunk.size();
    };
    copy->compare(delivered(sink), siblings, provenance_in(outlet.sink), write);
    copy.reset();
    std::filesystem::remove_all(directory);
    return corrected;
  }

  void correct(std::size_t sink, Outlet& outlet, bool new_index, const StopSignal& stop) {
    using enum Provenance::Verdict;
    outlet.delivery.open_for_rebuild(new_index);
    const std::size_t corrected = write_differences(sink, outlet, stop);
    const Provenance provenance = provenance_in(outlet.sink);
    const DocumentStore::Keeps keeps = [&](std::string_view id, std::string_view backup) {
      const Provenance::Verdict verdict = provenance.judge(id);
      if (verdict == Unknown) throw unknown_document_error(outlet.sink.name(), id);
      if (verdict == SetAside) set_aside_.add(outlet.sink.name(), id, backup);
      return verdict == Keep;
    };
    outlet.sink.documents()->end_rebuild(outlet.delivery.writes_rejected(),
                                         provenance.otherwise == Delete ? nullptr : keeps);
    outlet.sink.finish();
    log::info("Rebuilt {}. Documents corrected: {}.", outlet.sink.name(), corrected);
  }

  const Plan& plan_;
  const JobOptions options_;
  const UnknownDocuments unknown_;
  OpenedJob job_;
  SetAsideDocuments set_aside_;
  std::vector<SourceTable> kept_;
  bool has_hole_ = false;
};

}  // namespace

JobOutcome rebuild_job(const Plan& plan, const JobOptions& options, bool new_index,
                       UnknownDocuments unknown, const StopSignal& stop) {
  JobOptions once = options;
  once.once = true;
  Rebuild rebuild(plan, once, unknown);
  if (new_index) rebuild.require_replaceable_indices();
  rebuild.prepare_state();
  rebuild.compute(stop);
  return {.dead_letters = rebuild.correct_indices(new_index, stop)};
}

}  // namespace millrace
