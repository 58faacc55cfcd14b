#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "connectors/files/file.h"
#include "formats/table_decoder.h"

namespace millrace {

// A stretch of a file that is to be read.
struct FileRange {
  std::filesystem::path path;
  std::uint64_t begin = 0;  // 0, or where a record ends.
  std::uint64_t end = 0;
  std::int64_t modified_ms = 0;
  bool complete = true;  // Otherwise a writer may be in the middle of the last record.
};

// Decodes files one after another, in chunks of whole records. Chunks of a big file are decoded
// side by side and handed over in order.
class FileReader {
 public:
  // With no `workers`, the caller's thread does it all.
  FileReader(const TableDecoder& decoder, std::shared_ptr<const Framing> framing,
             std::size_t workers);
  ~FileReader();

  // Requires that the file before is done.
  void start(FileRange range);
  bool done() const { return exhausted_ && busy_.empty(); }

  // Appends the events of the next chunk. Requires !done().
  void read(EventList& out);

  // Of all that has been handed over.
  LoggedTables logged_tables;

  const File& file() const { return *file_; }
  // Everything before this has been handed over.
  std::uint64_t offset() const { return handed_over_; }
  std::uint64_t bytes_left() const { return done() ? 0 : range_.end - handed_over_; }

 private:
  struct Chunk;

  void read_header();
  std::unique_ptr<Chunk> cut_chunk(std::size_t size);
  void decode(Chunk& chunk, EventList& out) const;
  void read_exactly(std::uint64_t offset, std::size_t size, ByteBuffer& out) const;
  [[noreturn]] void fail(std::uint64_t offset, const BadMessage& problem) const;

  const TableDecoder& prototype_;
  std::shared_ptr<const Framing> framing_;
  std::size_t workers_;

  FileRange range_;
  std::unique_ptr<File> file_;
  std::string header_;
  std::string full_path_;
  std::string name_;
  std::vector<Value> metadata_;
  std::uint64_t cut_ = 0;
  std::uint64_t handed_over_ = 0;
  bool exhausted_ = true;

  std::vector<std::unique_ptr<Chunk>> spare_;
  // Last, because its destructor waits for tasks that use the rest.
  std::deque<std::future<std::unique_ptr<Chunk>>> busy_;
};

}  // namespace millrace
