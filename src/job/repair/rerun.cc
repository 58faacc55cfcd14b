#include "job/repair/rerun.h"

#include <algorithm>

#include "base/log.h"
#include "connectors/document_store.h"
#include "job/pipeline.h"
#include "job/repair/provenance.h"
#include "plan/shard.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kDeletionsAtOnce = 10'000;

// A spent state also makes way for another script of the same name, and for another shard.
bool is_same_job(OpenedJob& job) {
  const fs::path owner = StateDirectory::noted_script(job.directory().path());
  std::error_code gone;
  if (fs::is_regular_file(owner, gone) && !fs::equivalent(owner, job.options().script, gone))
    return false;
  return job.record().shard() == shard_of(job.connectors.source_context.plan);
}

bool reads_same_sources(OpenedJob& job) {
  const std::vector<SourceLayout> present = job.connectors.source_layouts();
  return std::ranges::all_of(job.record().source_layouts(), [&](const SourceLayout& old) {
    return std::ranges::count(present, old.name, &SourceLayout::name) > 0;
  });
}

bool has_former_documents(Store& store, const Sink& sink) {
  return !FormerDocuments::of(store, sink.name()).empty();
}

std::string former_state_note(const Sink& sink) { return "former state of " + sink.name(); }

// The sink's state as of the oldest run whose documents are still to be seen to.
std::string oldest_sink_state(OpenedJob& job, const Sink& sink) {
  if (has_former_documents(job.store(), sink))
    return job.store().note(former_state_note(sink)).value_or("");
  const std::vector<std::string> destinations = job.record().destinations();
  const auto number = std::ranges::find(destinations, sink.name()) - destinations.begin();
  return job.store().note(sink_state_note(number, sink)).value_or("");
}

// One that has been replaced holds none of the job's documents.
bool is_same_index(Store& store, std::size_t number, Sink& sink) {
  return sink.documents()->is_same_destination(
      store.note(sink_state_note(number, sink)).value_or(""),
      store.note(former_state_note(sink)).value_or(""));
}

// Returns how many there were, or nothing on a stop.
std::optional<std::size_t> delete_from(Store& store, std::size_t sink, Outlet& outlet,
                                       const StopSignal& stop) {
  DocumentList::Finder delivered(DocumentList::delivered(store, sink));
  DocumentList::Reader former(FormerDocuments::of(store, outlet.sink.name()));
  std::size_t count = 0;
  for (std::vector<std::string> ids;; ids.clear()) {
    while (ids.size() < kDeletionsAtOnce) {
      const std::optional<Write> document = former.next();
      if (!document) break;
      if (!delivered.find(document->id)) ids.emplace_back(document->id);
    }
    if (stop.requested()) return std::nullopt;
    if (count == 0 && !ids.empty()) outlet.delivery.open();
    if (!ids.empty()) outlet.delivery.resend(ids);
    count += ids.size();
    if (ids.size() < kDeletionsAtOnce) break;
  }
  if (count > 0) outlet.sink.finish();
  return count;
}

}  // namespace

bool stage_rerun(OpenedJob& job, const fs::path& directory) {
  std::vector<Sink*> indices;
  for (const auto& sink : job.connectors.sinks) {
    if (sink->documents() != nullptr) indices.push_back(sink.get());
  }
  if (indices.empty() || !is_same_job(job) || !reads_same_sources(job)) return false;
  WriteSet notes;
  for (const Sink* sink : indices)
    Store::set_note(notes, former_state_note(*sink), oldest_sink_state(job, *sink));
  job.store().commit(notes);
  FormerDocuments::remember(job.store());
  std::erase_if(indices, [&](Sink* sink) { return !has_former_documents(job.store(), *sink); });
  if (indices.empty()) return false;

  fs::create_directory(directory);
  Store staged(directory, job.memory.store);
  notes.clear();
  for (const Sink* sink : indices) {
    FormerDocuments::copy(job.store(), staged, sink->name());
    Store::set_note(notes, former_state_note(*sink), oldest_sink_state(job, *sink));
  }
  staged.commit(notes);
  return true;
}

bool delete_leftovers(OpenedJob& job, const StopSignal& stop) {
  const auto has_work = [&](const std::unique_ptr<Sink>& sink) {
    return sink->documents() != nullptr && has_former_documents(job.store(), *sink);
  };
  if (std::ranges::none_of(job.connectors.sinks, has_work)) return true;
  // Those of the run have been told to stop.
  Connectors connectors(job.connectors.source_context.plan);
  job.prepare(connectors);
  const Outlets outlets = make_outlets(job.store(), connectors.sink_context.plan, connectors.sinks);
  for (std::size_t sink = 0; sink < outlets.size(); ++sink) {
    if (!has_work(connectors.sinks[sink])) continue;
    if (!is_same_index(job.store(), sink, *connectors.sinks[sink])) {
      log::info("Deleting nothing from {}, which is not the index that the last run wrote.",
                connectors.sinks[sink]->name());
      continue;
    }
    const std::optional<std::size_t> count = delete_from(job.store(), sink, *outlets[sink], stop);
    if (!count) return false;
    // With a sibling, the count includes the documents that only it wrote, and which stay.
    if (*count > 0 && connectors.siblings_of(sink).empty())
      log::info("Documents of the last run deleted from {}, as their rows are gone: {}.",
                connectors.sinks[sink]->name(), *count);
  }
  FormerDocuments::forget(job.store());
  return true;
}

}  // namespace millrace
