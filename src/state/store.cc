#include "state/store.h"

#include <fmt/core.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/utilities/checkpoint.h>

#include <atomic>
#include <fstream>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "state/change_pages.h"
#include "state/commit_count.h"
#include "state/rocksdb_options.h"
#include "state/row_changes.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDatabase = "db";
constexpr std::string_view kRollback = "rollback";
constexpr std::string_view kTrash = "trash";
constexpr std::string_view kIncoming = "incoming";
// An empty file beside the database, which tells one that was lost from one that is yet to be made.
constexpr std::string_view kMadeMark = "db.made";

// From this many writes or bytes on, a sorted file costs less than the memtable.
constexpr std::size_t kSortedFileWritesMin = 16384;
constexpr std::size_t kSortedFileBytesMin = 2 << 20;
constexpr std::size_t kLongWriteBytes = 1024;
// The disk takes a file in parts of this size while it is made, which leaves little for its sync.
constexpr std::size_t kWriteBehindBytes = 2 << 20;

// A job that commits this often is past its load. Each file that it flushes may hold the same rows
// again, so merging no longer waits, or a small state would take many times its size on disk.
constexpr int kCommitsBeforeEagerMerging = 500;

// Each spill and commit adds one to this key of the notes' table, so the loss of any one shows.
const std::string kWriteCountKey = key_prefix(0, 1);
// Present while the database holds parts of a commit.
constexpr std::string_view kSpillNote = "spilled";

Error damaged(const std::string& symptom) {
  return Error({.cause = fmt::format("The job's state is damaged: {}.", symptom),
                .fix = "Run `millrace restore` with a backup. Or remove the state directory, and "
                       "any slot that the job has in PostgreSQL, and run `millrace rebuild`."});
}

[[noreturn]] void fail(const rocksdb::Status& status) {
  if (status.IsCorruption() || status.IsPathNotFound()) throw damaged(status.ToString());
  throw Error(
      {.cause = fmt::format("Cannot use the job's state: {}.", status.ToString()),
       .fix = "Check the state directory's disk for space and permissions, then run again."});
}

void check(const rocksdb::Status& status) {
  if (!status.ok()) fail(status);
}

void sync_directory(const fs::path& path) {
  std::unique_ptr<rocksdb::Directory> directory;
  check(rocksdb::Env::Default()->NewDirectory(path, &directory));
  check(directory->Fsync());
}

void move_durably(const fs::path& from, const fs::path& to) {
  fs::rename(from, to);
  sync_directory(to.parent_path());
}

// The state directory may be a volume that others can enter. Files of another owner stay as they
// are.
void make_private(const fs::path& path) {
  std::error_code not_ours;
  fs::permissions(path, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove,
                  not_ours);
}

fs::path committed_database(const fs::path& directory) {
  return directory / (fs::exists(directory / kRollback) ? kRollback : kDatabase);
}

std::int64_t count_writes(rocksdb::DB& database) {
  std::string changes;
  const rocksdb::Status status = database.Get({}, kWriteCountKey, &changes);
  if (!status.IsNotFound()) check(status);
  return changes.empty() ? 0 : total_weight(field_at(changes, 1).bytes());
}

void link_database(rocksdb::DB& database, const fs::path& to, std::int64_t writes_committed) {
  // A log up to this size is copied, so that frequent links do not make many tiny files.
  constexpr std::uint64_t kLogBytesMax = 4 << 20;
  rocksdb::Checkpoint* made = nullptr;
  check(rocksdb::Checkpoint::Create(&database, &made));
  check(std::unique_ptr<rocksdb::Checkpoint>(made)->CreateCheckpoint(to, kLogBytesMax));
  make_private(to);
  CommitCount(to).record(writes_committed);
}

void remove_atomically(const fs::path& folder) {
  const fs::path trash = folder.parent_path() / kTrash;
  fs::remove_all(trash);
  if (!fs::exists(folder)) return;
  move_durably(folder, trash);
  fs::remove_all(trash);
}

void roll_back_if_needed(const fs::path& directory) {
  fs::remove_all(directory / (std::string(kRollback) + ".tmp"));
  if (!fs::exists(directory / kRollback)) return;
  remove_atomically(directory / kDatabase);
  move_durably(directory / kRollback, directory / kDatabase);
}

// After a crash, some may still be links to files of the database.
void remove_incoming_files(const fs::path& directory) {
  std::error_code no_directory;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, no_directory)) {
    if (entry.path().filename().string().starts_with(kIncoming) &&
        entry.path().extension() == ".sst")
      fs::remove(entry);
  }
}

std::unique_ptr<rocksdb::DB> open_database(const rocksdb::Options& options, const fs::path& path,
                                           Store::Access access) {
  rocksdb::DB* database = nullptr;
  check(access == Store::Access::ReadOnly ? rocksdb::DB::OpenForReadOnly(options, path, &database)
                                          : rocksdb::DB::Open(options, path, &database));
  return std::unique_ptr<rocksdb::DB>(database);
}

// `target` is a WriteBatch or an SstFileWriter.
void copy_sorted(const WriteSet& writes, auto& target) {
  for_each_stored(
      writes, [&](WriteSet::Action action, std::string_view key, std::string_view value) {
        if (action == WriteSet::Action::Put) return check(target.Put(key, value));
        check(action == WriteSet::Action::Erase ? target.Delete(key) : target.Merge(key, value));
      });
}

rocksdb::WriteBatch to_batch(WriteSet& writes) {
  rocksdb::WriteBatch batch;
  for (const auto& [begin, end] : writes.erased_ranges()) check(batch.DeleteRange(begin, end));
  copy_sorted(writes, batch);
  return batch;
}

void write_batch(rocksdb::DB& database, rocksdb::WriteBatch& batch, Store::Sync sync) {
  rocksdb::WriteOptions options;
  options.sync = sync == Store::Sync::Yes;
  check(database.Write(options, &batch));
}

}  // namespace

struct Cursor::Impl {
  Impl(rocksdb::DB& database, rocksdb::ReadOptions options, std::string_view begin,
       std::string end_key)
      : end(std::move(end_key)), bound(end) {
    options.iterate_upper_bound = &bound;
    iterator.reset(database.NewIterator(options));
    iterator->Seek(begin);
  }

  std::string end;
  rocksdb::Slice bound;
  std::unique_ptr<rocksdb::Iterator> iterator;
};

Cursor::Cursor(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Cursor::Cursor(Cursor&&) noexcept = default;
Cursor::~Cursor() = default;

bool Cursor::valid() const {
  if (impl_->iterator->Valid()) return true;
  check(impl_->iterator->status());
  return false;
}

std::string_view Cursor::key() const { return impl_->iterator->key().ToStringView(); }
std::string_view Cursor::value() const { return impl_->iterator->value().ToStringView(); }
void Cursor::next() { impl_->iterator->Next(); }
void Cursor::seek(std::string_view key) { impl_->iterator->Seek(key); }

struct Store::Impl {
  void write(WriteSet& writes, Sync sync, Turn await_turn) {
    ByteBuffer one;
    append_row_change(one, "", 1);
    writes.add(WriteSet::Action::Merge, kWriteCountKey, one.view());
    const bool large =
        writes.size() >= kSortedFileWritesMin || writes.size_bytes() >= kSortedFileBytesMin;
    if (large && writes.erased_ranges().empty()) {
      const std::string path = make_file(writes);
      await_turn();
      ingest(path);
    } else {
      rocksdb::WriteBatch batch = to_batch(writes);
      await_turn();
      write_batch(*database, batch, sync);
    }
    ++writes_made;
  }

  std::string make_file(const WriteSet& writes) {
    std::string path = directory / fmt::format("{}-{}.sst", kIncoming, ++files_made);
    // Long values would fill the page cache with bytes that mostly nobody reads.
    const bool drops_pages =
        !expects_reads && writes.size_bytes() > writes.size() * kLongWriteBytes;
    rocksdb::EnvOptions writing;
    if (!drops_pages) writing.bytes_per_sync = kWriteBehindBytes;  // Dropping them does the same.
    rocksdb::SstFileWriter file(writing, expects_reads ? options : without_key_filters(options),
                                nullptr, drops_pages);
    check(file.Open(path));
    make_private(path);
    copy_sorted(writes, file);
    check(file.Finish());
    return path;
  }

  void ingest(const std::string& path) {
    // Ingestion bypasses the log, and must not outlive earlier writes that are not synced yet.
    check(database->SyncWAL());
    wait_for_compaction();
    rocksdb::IngestExternalFileOptions ingestion;
    ingestion.move_files = true;
    ingestion.write_global_seqno = false;
    check(database->IngestExternalFile({path}, ingestion));
  }

  void wait_for_compaction() const {
    std::string files;
    std::uint64_t failures = 0;
    while (database->GetProperty("rocksdb.num-files-at-level0", &files) &&
           parse_integer(files) >= kLevel0FilesMax &&
           database->GetIntProperty("rocksdb.background-errors", &failures) && failures == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  rocksdb::DB& opened_rollback() {
    if (!rollback) {
      rocksdb::Options idle = options;
      idle.disable_auto_compactions = true;
      rollback = open_database(idle, directory / kRollback, Access::ReadWrite);
    }
    return *rollback;
  }

  fs::path directory;
  rocksdb::Options options;
  std::unique_ptr<rocksdb::DB> database;

  std::int64_t commits_since_open = 0;
  std::int64_t writes_made = 0;
  std::int64_t writes_committed = 0;  // Under rollback_mutex.
  std::optional<CommitCount> commit_count;

  std::atomic<bool> expects_reads = false;
  std::atomic<std::uint64_t> files_made = 0;

  std::mutex rollback_mutex;
  bool has_rollback = false;
  std::unique_ptr<rocksdb::DB> rollback;  // Opened only when write_aside() needs it.
};

Store::Store(const fs::path& directory, std::size_t memory_bytes, Access access)
    : impl_(std::make_unique<Impl>()) {
  impl_->directory = directory;
  impl_->options = rocksdb_options(memory_bytes);
  if (access == Access::ReadWrite) roll_back_if_needed(directory);

  const fs::path path = committed_database(directory);
  if (fs::exists(directory / kMadeMark) && (!fs::exists(path) || fs::is_empty(path)))
    throw damaged(path.string() + " is missing or empty");
  // RocksDB would make a new database, and delete the files of this one.
  if (exists(directory) && !fs::exists(path / "CURRENT"))
    throw damaged((path / "CURRENT").string() + " is missing");
  const std::int64_t expected = CommitCount::read(path).value_or(0);
  impl_->database = open_database(impl_->options, path, access);
  impl_->writes_made = impl_->writes_committed = count_writes(*impl_->database);
  if (impl_->writes_made < expected)
    throw damaged(fmt::format("a file in {} is missing or cut short", path.string()));
  if (note(kSpillNote)) throw damaged((directory / kRollback).string() + " is missing");
  if (access == Access::ReadOnly) return;
  make_private(path);
  remove_incoming_files(directory);
  impl_->commit_count.emplace(path);
  std::ofstream(directory / kMadeMark).close();
}

Store::~Store() { rocksdb::CancelAllBackgroundWork(impl_->database.get()); }

bool Store::exists(const fs::path& directory) {
  return fs::exists(directory / kDatabase / "CURRENT") ||
         CommitCount::exists(directory / kDatabase) || fs::exists(directory / kRollback) ||
         fs::exists(directory / kMadeMark);
}

void Store::destroy(const fs::path& directory) {
  roll_back_if_needed(directory);
  fs::remove(directory / kMadeMark);
  remove_atomically(directory / kDatabase);
  remove_incoming_files(directory);
}

void Store::copy(const fs::path& from, const fs::path& to) {
  const fs::path partial = to / "partial";
  fs::create_directory(partial);
  for (const fs::directory_entry& file : fs::directory_iterator(committed_database(from))) {
    const fs::path copied = partial / file.path().filename();
    fs::copy_file(file, copied);
    std::unique_ptr<rocksdb::WritableFile> opened;
    check(rocksdb::Env::Default()->ReopenWritableFile(copied, &opened, {}));
    check(opened->Fsync());
  }
  sync_directory(partial);
  move_durably(partial, to / kDatabase);
}

void Store::replace(const fs::path& directory, const fs::path& source) {
  roll_back_if_needed(directory);
  move_durably(committed_database(source), directory / kRollback);
  roll_back_if_needed(directory);
}

void Store::link_committed(const fs::path& directory) {
  fs::create_directory(directory);
  const std::lock_guard lock(impl_->rollback_mutex);
  link_database(impl_->has_rollback ? impl_->opened_rollback() : *impl_->database,
                directory / kDatabase, impl_->writes_committed);
}

void Store::verify_checksums() const { check(impl_->database->VerifyChecksum()); }

void Store::expect_reads() {
  if (!impl_->expects_reads.exchange(true)) check(impl_->database->SetOptions(options_for_reads()));
}

void Store::tidy() {
  std::uint64_t bytes = 0;
  impl_->database->GetIntProperty(rocksdb::DB::Properties::kCurSizeActiveMemTable, &bytes);
  if (bytes < impl_->options.write_buffer_size / 4) return;
  rocksdb::FlushOptions flush;
  flush.wait = false;
  flush.allow_write_stall = true;  // Or this call could wait for merges.
  check(impl_->database->Flush(flush));
}

bool Store::get(std::string_view key, std::string& value) const {
  const rocksdb::Status status = impl_->database->Get({}, key, &value);
  if (status.IsNotFound()) return false;
  check(status);
  return true;
}

Cursor Store::scan(std::string_view prefix, std::string_view from, Reuse reuse) const {
  rocksdb::ReadOptions options;
  options.prefix_same_as_start = true;
  options.fill_cache = reuse == Reuse::Likely;
  return Cursor(std::make_unique<Cursor::Impl>(*impl_->database, options,
                                               std::string(prefix).append(from),
                                               after_prefix(std::string(prefix))));
}

Cursor Store::scan_table(TableId table) const {
  rocksdb::ReadOptions options;
  options.total_order_seek = true;
  options.fill_cache = false;
  return Cursor(std::make_unique<Cursor::Impl>(*impl_->database, options, key_prefix(table, 0),
                                               key_prefix(table + 1, 0)));
}

std::uint64_t Store::estimate_bytes(TableId table) const {
  const std::string begin = key_prefix(table, 0);
  const std::string end = key_prefix(table + 1, 0);
  const rocksdb::Range range(begin, end);
  std::uint64_t bytes = 0;
  check(impl_->database->GetApproximateSizes(
      {.include_memtables = true}, impl_->database->DefaultColumnFamily(), &range, 1, &bytes));
  return bytes;
}

void Store::spill(WriteSet& writes, Turn await_turn) {
  set_note(writes, kSpillNote, "");
  impl_->write(writes, Sync::No, [&] {
    await_turn();
    const std::lock_guard lock(impl_->rollback_mutex);
    if (impl_->has_rollback) return;
    link_database(*impl_->database, impl_->directory / kRollback, impl_->writes_committed);
    impl_->has_rollback = true;
  });
}

void Store::commit(WriteSet& writes, Turn await_turn) {
  erase_note(writes, kSpillNote);
  impl_->write(writes, Sync::Yes, await_turn);
  if (++impl_->commits_since_open == kCommitsBeforeEagerMerging) expect_reads();
  const std::lock_guard lock(impl_->rollback_mutex);
  if (impl_->has_rollback) {
    // What was written aside is about to lose its second copy.
    check(impl_->database->SyncWAL());
    impl_->rollback.reset();
    remove_atomically(impl_->directory / kRollback);
    impl_->has_rollback = false;
  }
  impl_->writes_committed = impl_->writes_made;
  impl_->commit_count->record(impl_->writes_committed);
}

void Store::write_aside(WriteSet& writes, Sync sync) {
  rocksdb::WriteBatch batch = to_batch(writes);
  const std::lock_guard lock(impl_->rollback_mutex);
  if (impl_->has_rollback) write_batch(impl_->opened_rollback(), batch, sync);
  write_batch(*impl_->database, batch, sync);
}

}  // namespace millrace
