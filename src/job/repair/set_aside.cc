#include "job/repair/set_aside.h"

#include <fmt/core.h>

#include <chrono>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "job/stored/state_directory.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kDocumentsMax = 1000;

}  // namespace

SetAsideDocuments::SetAsideDocuments(const fs::path& state_directory)
    : folder_(StateDirectory::deleted_documents(state_directory)) {}

void SetAsideDocuments::add(std::string_view index, std::string_view id, std::string_view backup) {
  if (++count_ > kDocumentsMax) {
    throw Error(
        {.cause = fmt::format("Over {} documents, such as \"{}\" in {}, are not in the query's "
                              "result, and this job has no record of writing them. They may be "
                              "another program's.",
                              kDocumentsMax, abbreviate(id), index),
         .fix = "Run this again with --unknown-documents keep. If they were left behind, as by "
                "Flink or an earlier job, use --unknown-documents delete."});
  }
  if (!file_) create_file(index);
  file_->write(file_->size(), backup);
  file_->sync();
}

void SetAsideDocuments::discard() {
  std::error_code harmless;
  if (file_) fs::remove(file_->path(), harmless);
}

void SetAsideDocuments::create_file(std::string_view index) {
  fs::create_directory(folder_);
  fs::permissions(folder_, fs::perms::owner_all);
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  file_.emplace(folder_ / fmt::format("{}.ndjson", now.time_since_epoch().count()),
                File::Mode::Write);
  fs::permissions(file_->path(), fs::perms::owner_read | fs::perms::owner_write);
  for (const fs::path& folder : {folder_, folder_.parent_path()})
    File(folder, File::Mode::Read).sync();
  log::warning(
      "This job has no record of writing some extra documents in {}. Before deleting them, it "
      "copies them to {}. If they are another program's, POST that file to /_bulk?pipeline=_none, "
      "and pass "
      "--unknown-documents keep from now on.",
      index, file_->path().string());
}

}  // namespace millrace
