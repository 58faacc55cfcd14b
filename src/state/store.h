#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "state/disk_key.h"
#include "state/write_set.h"

namespace millrace {

// Walks a range of keys as they were when it was made.
class Cursor {
 public:
  struct Impl;

  explicit Cursor(std::unique_ptr<Impl> impl);
  Cursor(Cursor&&) noexcept;
  ~Cursor();

  bool valid() const;
  std::string_view key() const;
  std::string_view value() const;
  void next();
  // To the first key from `key` on, which must have the same prefix.
  void seek(std::string_view key);

 private:
  std::unique_ptr<Impl> impl_;
};

// To the first key from `key` on, unless it is past that. A near one costs far less than a seek.
inline void advance_to(Cursor& cursor, std::string_view key) {
  for (int step = 0; cursor.valid() && cursor.key() < key; ++step)
    step == 0 ? cursor.next() : cursor.seek(key);
}

// A job's durable keys and values, on RocksDB. Any thread may read.
//
// A commit may be far larger than memory: its parts are spilled into the database as they come.
// Before the first, the database is hard-linked into a rollback copy; the commit removes that copy,
// and a store that finds one on opening goes back to it.
class Store {
 public:
  enum class Access { ReadWrite, ReadOnly };

  // Throws Error, as do all calls, if the disk fails or the data is damaged.
  Store(const std::filesystem::path& directory, std::size_t memory_bytes,
        Access access = Access::ReadWrite);
  ~Store();

  static bool exists(const std::filesystem::path& directory);
  // Removes a store that is not open. A crash leaves all of it or none.
  static void destroy(const std::filesystem::path& directory);

  // Both are for stores that are not open for writing. `to` has no store yet; the copy is synced.
  static void copy(const std::filesystem::path& from, const std::filesystem::path& to);
  // Moves the store in `source` to `directory`, in place of any that is there. A crash leaves one
  // of the two.
  static void replace(const std::filesystem::path& directory, const std::filesystem::path& source);

  // Makes `directory` a store of the last commit, out of hard links.
  void link_committed(const std::filesystem::path& directory);
  void verify_checksums() const;

  // The same name always gives the same id.
  TableId table(std::string_view name);
  std::optional<TableId> find_table(std::string_view name) const;

  // The bytes that each table holds, by name: counted if they are few, else estimated.
  std::map<std::string, std::uint64_t> table_sizes() const;

  // Empties the tables whose names `chosen` accepts.
  void erase_tables(WriteSet& writes, absl::FunctionRef<bool(std::string_view)> chosen) const;

  // Until this is called, the store puts off merging its files, which would only speed up reads.
  void expect_reads();
  // For an idle moment: starts to file what small writes have piled up in memory, for which the
  // next large commit or the next start would otherwise wait.
  void tidy();

  bool get(std::string_view key, std::string& value) const;
  // The keys that start with `prefix`, of at least kKeyPrefixSize bytes, and go on with `from` or
  // greater.
  enum class Reuse { Likely, Unlikely };
  Cursor scan(std::string_view prefix, std::string_view from = {},
              Reuse reuse = Reuse::Likely) const;
  Cursor scan_table(TableId table) const;

  // Small named values, apart from all tables.
  std::optional<std::string> note(std::string_view name) const;
  static void set_note(WriteSet& writes, std::string_view name, std::string_view value);

  static void erase_note(WriteSet& writes, std::string_view name);

  // Spilled writes can be read at once, but survive a crash only with the next commit, which is
  // atomic and synced. Several threads may call these two: each sorts its writes, then calls
  // `await_turn`, which must return only once the call before has.
  using Turn = absl::FunctionRef<void()>;
  void spill(WriteSet& writes, Turn await_turn = no_wait);
  void commit(WriteSet& writes, Turn await_turn = no_wait);

  // Applies `writes` atomically, whatever becomes of the commit under way, which must not touch the
  // same keys. Any thread may call it.
  enum class Sync { No, Yes };
  void write_aside(WriteSet& writes, Sync sync);

 private:
  struct Impl;

  static void no_wait() {}
  std::uint64_t estimate_bytes(TableId table) const;

  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace
