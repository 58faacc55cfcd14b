// Why live writes raise no false alarm. The job lists the ids that it writes from before the index
// and the sources are read until it has caught up with a later moment. A document that is not on
// the list held still all that time, and so did its row, unless the row changed and changed back
// so quickly that the job had nothing to write. A difference is therefore reported only if a second
// reading of the sources shows it too.
//
// A repair only names ids. The job sends what it last delivered for each, so a repair can never put
// older content over newer, nor content that the job would not know to replace.

#include "job/repair/verify.h"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <map>

#include "base/log.h"
#include "job/control/requests.h"
#include "job/control/watched_ids.h"
#include "job/delivery/id_table.h"
#include "job/repair/expected_result.h"
#include "job/repair/index_copy.h"
#include "job/repair/set_aside.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kKindNames[] = {"missing", "stale", "extra", "extra", "extra"};

// Runs a stopped job for as long as a repair needs it.
class BorrowedJob {
 public:
  BorrowedJob(const Plan& plan, const JobOptions& options) {
    job_ =
        std::async(std::launch::async, [this, &plan, options] { serve_job(plan, options, stop_); });
  }

  void wait_until_it_listens(const fs::path& state_directory) {
    while (!ask_running_job(state_directory, control::kStatus)) {
      if (job_.wait_for(std::chrono::milliseconds(20)) == std::future_status::ready) job_.get();
    }
  }

  ~BorrowedJob() {
    stop_.request();
    try {
      if (job_.valid()) job_.get();
    } catch (const std::exception& error) {
      log::write(log::Level::Error, error.what());
    }
  }

 private:
  StopSignal stop_;
  std::future<void> job_;
};

class WorkFolder {
 public:
  explicit WorkFolder(const fs::path& parent) {
    std::string name = parent / "millrace-verify-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr)
      throw system_error("Cannot create a folder in " + parent.string());
    path = name;
  }
  ~WorkFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

class Verification {
 public:
  Verification(const Plan& plan, const JobOptions& options, UnknownDocuments unknown,
               const StopSignal& stop)
      : plan_(plan),
        options_(options),
        unknown_(unknown),
        stop_(stop),
        connectors_(plan),
        folder_(Store::exists(options.state_directory)
                    ? StateDirectory::scratch(options.state_directory)
                    : fs::temp_directory_path()),
        suspects_store_(folder_.path, MemoryShares(options.memory_bytes).store / 4) {
    connectors_.prepare(options, "", folder_.path);
    for (const PlannedSink& sink : plan.sinks) {
      if (connectors_.sinks[sink.table.id]->documents() != nullptr) sinks_.push_back(sink.table.id);
    }
    if (sinks_.empty())
      throw script_error({}, "The script writes to no index, so there is nothing to verify.");
  }

  std::uint64_t run(bool repair, const DifferenceVisitor& visit) {
    live_ = ask(control::kWatchWrites, {.owner = owner()}).has_value();
    if (Store::exists(options_.state_directory)) read_state();
    std::future<void> scanned = std::async(std::launch::async, [this] { scan_indices(); });
    read_sources();
    scanned.get();
    for (const std::size_t sink : sinks_) {
      const std::string& limitation = expected_->limitation(sink);
      if (limitation.empty()) continue;
      if (outdated_) throw *outdated_;
      log::info("Comparing {} with what the job has written, not with its sources: {}.", name(sink),
                limitation);
    }

    std::uint64_t count = 0;
    std::optional<Error> doubt;
    SetAsideDocuments set_aside(options_.state_directory);
    const auto report = [&](std::size_t sink, const Difference& difference) {
      if (difference.kind == Difference::Kind::Unknown && !doubt)
        doubt = unknown_document_error(name(sink), difference.id);
      if (doubt && repair) throw *doubt;
      if (repair && difference.kind == Difference::Kind::Unwritten)
        set_aside.add(name(sink), difference.id, copies_.at(sink).backup_of(difference.id));
      ++count;
      visit(kKindNames[static_cast<int>(difference.kind)], plan_.sinks[sink].table, difference.id);
    };
    try {
      repair || !live_ ? for_each_difference(report) : for_each_lasting_difference(report);
    } catch (...) {
      set_aside.discard();
      throw;
    }
    if (doubt) log::warning("{}", doubt->what());
    if (repair) repair_state_and_indices(count > 0);
    if (live_) ask(control::kWatchWrites, {});
    std::size_t documents = 0;
    for (const auto& [sink, copy] : copies_) documents += copy.size();
    log::info("Documents read: {}. {}: {}.", documents, repair ? "Sent for repair" : "Different",
              count);
    return count;
  }

 private:
  using Report = std::function<void(std::size_t sink, const Difference&)>;

  std::string owner() const { return folder_.path.filename(); }
  std::string name(std::size_t sink) const { return connectors_.sinks[sink]->name(); }

  std::optional<std::string> ask(std::string_view command, const WatchedIds& argument = {}) const {
    if (stop_.requested()) throw Stopped();
    std::optional<std::string> answer =
        ask_running_job(options_.state_directory, command, argument.pack(), &stop_);
    if (!answer && live_)
      throw Error({.cause = "The job stopped during the verify.", .fix = "Run verify again."});
    return answer;
  }

  void read_state() {
    StateSnapshot state(options_);
    const JobRecord record(state.store());
    connectors_.prepare(options_, record.job_id(), folder_.path);
    partial_ = record.is_partial();
    if (partial_ && unknown_ != UnknownDocuments::Delete)
      log::info(
          "The job did not read its sources from their beginning, so no document counts as extra.");
    if (const std::optional<Error> refused = connectors_.refusal(record)) throw *refused;
    // A running job looks at its files itself.
    if (!live_) outdated_ = find_changed_files(record);
  }

  // What the job has written says nothing of files that are no longer those that it read.
  std::optional<Error> find_changed_files(const JobRecord& record) {
    const std::vector<SourceLayout> layouts = connectors_.source_layouts();
    for (std::size_t number = 0; number < layouts.size(); ++number) {
      const std::optional<Position> position = record.position(number);
      if (layouts[number].server != "filesystem" || !position) continue;
      Source& files = *connectors_.sources[number];
      Findings findings;
      files.inspect(position, findings);
      if (!findings.errors.empty()) return findings.errors.front();
      if (record.phase() != JobRecord::Phase::Ended || files.lag().bytes == 0U) continue;
      return Error(
          {.cause = fmt::format("There is more in {} than the job has read.", files.name()),
           .fix = "Run the job again."});
    }
    return std::nullopt;
  }

  void scan_indices() {
    for (const std::size_t sink : sinks_) {
      const fs::path directory = folder_.path / ("index-" + std::to_string(sink));
      fs::create_directory(directory);
      copies_.try_emplace(sink, directory,
                          MemoryShares(options_.memory_bytes).store / sinks_.size(),
                          *connectors_.sinks[sink]->documents());
    }
  }

  void read_sources() {
    expected_.reset();
    fs::remove_all(folder_.path / "expected");
    // The copies of the indices need the rest.
    JobOptions smaller = options_;
    smaller.memory_bytes = options_.memory_bytes / 4 * 3;
    expected_.emplace(plan_, smaller, folder_.path / "expected", stop_);
  }

  Provenance provenance_in(std::size_t sink) {
    const bool sole_writer = connectors_.sinks[sink]->documents()->is_sole_writer();
    Provenance provenance{.otherwise = Provenance::for_unwritten(unknown_, sole_writer, partial_)};
    std::vector<std::size_t> writers = connectors_.siblings_of(sink);
    writers.push_back(sink);
    for (const std::size_t writer : writers) {
      if (const auto written = expected_->delivered(writer)) provenance.written.push_back(*written);
    }
    return provenance;
  }

  void for_each_chunk(const std::function<void(std::size_t sink, std::vector<Difference>)>& visit) {
    if (live_) ask(control::kCatchUp);
    for (const std::size_t sink : sinks_) {
      std::vector<TableDocuments> siblings;
      for (const std::size_t other : connectors_.siblings_of(sink))
        siblings.push_back({plan_.sinks[other].table, expected_->documents(other)});
      copies_.at(sink).compare(
          {plan_.sinks[sink].table, expected_->documents(sink)}, siblings, provenance_in(sink),
          [&](std::vector<Difference> chunk) { visit(sink, std::move(chunk)); });
    }
  }

  void for_each_difference(const Report& report) {
    for_each_chunk([&](std::size_t sink, const std::vector<Difference>& chunk) {
      const std::string written =
          live_ ? *ask(control::kWhichWereWritten, {owner(), sink, ids_of(chunk)})
                : std::string(chunk.size(), '0');
      for (std::size_t at = 0; at < chunk.size(); ++at) {
        if (written[at] == '0') report(sink, chunk[at]);
      }
    });
  }

  void for_each_lasting_difference(const Report& report) {
    const auto key = [](std::size_t sink, const Difference& difference) {
      return fmt::format("{}/{}", sink, difference.id);
    };
    const IdTable suspects(suspects_store_, suspects_store_.table("suspects"));
    WriteSet writes;
    bool any = false;
    for_each_difference([&](std::size_t sink, const Difference& difference) {
      any = true;
      suspects.put(writes, key(sink, difference), "");
      if (writes.size() < Shipment::kUnconfirmedMax) return;
      suspects_store_.commit(writes);
      writes.clear();
    });
    if (!any) return;
    suspects_store_.commit(writes);
    read_sources();
    std::string value;
    for_each_difference([&](std::size_t sink, const Difference& difference) {
      if (suspects.get(key(sink, difference), value)) report(sink, difference);
    });
  }

  // The state comes first, since the job sends what it holds.
  void repair_state_and_indices(bool any_differences) {
    ask(control::kResnapshot);
    if (!any_differences) return;
    for_each_chunk([&](std::size_t sink, std::vector<Difference> chunk) {
      std::erase_if(chunk, [](const auto& each) { return each.kind == Difference::Kind::Unknown; });
      ask(control::kRepair, {owner(), sink, ids_of(chunk)});
    });
  }

  const Plan& plan_;
  const JobOptions options_;
  const UnknownDocuments unknown_;
  const StopSignal& stop_;
  Connectors connectors_;
  const WorkFolder folder_;
  Store suspects_store_;
  std::vector<std::size_t> sinks_;  // Those that can be read back.
  bool live_ = false;
  bool partial_ = false;
  std::optional<Error> outdated_;
  std::map<std::size_t, IndexCopy> copies_;
  std::optional<ExpectedResult> expected_;
};

}  // namespace

std::uint64_t verify_job(const Plan& plan, const JobOptions& options, bool repair,
                         UnknownDocuments unknown, const StopSignal& stop,
                         const DifferenceVisitor& visit) {
  std::optional<BorrowedJob> borrowed;
  if (repair) require_state(options);
  if (repair && !StateDirectory::is_in_use(options.state_directory))
    borrowed.emplace(plan, options).wait_until_it_listens(options.state_directory);
  // A job that is starting holds its lock a moment before it listens.
  while (StateDirectory::is_in_use(options.state_directory) &&
         !ask_running_job(options.state_directory, control::kCatchUp, {}, &stop)) {
    if (!stop.sleep_for(std::chrono::milliseconds(50))) throw Stopped();
  }
  return Verification(plan, options, unknown, stop).run(repair, visit);
}

}  // namespace millrace
