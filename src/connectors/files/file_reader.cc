#include "connectors/files/file_reader.h"

#include <fmt/core.h>

#include <algorithm>

namespace millrace {
namespace {

// Small enough to stay in the processor's cache between being read and being parsed.
constexpr std::size_t kInlineChunkBytes = 256 << 10;
// Large enough that handing it to a thread costs next to nothing.
constexpr std::size_t kWorkerChunkBytes = 2 << 20;

// A place in a file whose line is known.
struct LineMark {
  std::uint64_t offset = 0;
  std::uint64_t line = 1;
};

// Lines are counted only when a message needs them, so chunks need not know where they start.
class FileOrigin final : public Origin {
 public:
  // Counts on from `mark`, which it moves.
  FileOrigin(const File& file, const Framing& framing, std::uint64_t offset, LineMark& mark)
      : file_(file), framing_(framing), offset_(offset), mark_(mark) {}

  std::string describe() const override {
    if (!framing_.is_text()) return fmt::format("{}, byte {}", file_.path().string(), offset_);
    ByteBuffer bytes;
    while (mark_.offset < offset_) {
      const std::size_t size = std::min<std::uint64_t>(kInlineChunkBytes, offset_ - mark_.offset);
      bytes.clear();
      file_.read(mark_.offset, size, bytes);
      mark_.line += std::ranges::count(bytes.view(), '\n');
      mark_.offset += size;
    }
    return fmt::format("{}, line {}", file_.path().string(), mark_.line);
  }

 private:
  const File& file_;
  const Framing& framing_;
  std::uint64_t offset_;
  LineMark& mark_;
};

void append_events(const EventList& from, EventList& to) {
  const std::uint32_t shift = to.add(from.bytes.view()).offset;
  for (Event event : from.events) {
    for (Slice* slice : {&event.key, &event.row, &event.extra}) slice->offset += shift;
    to.events.push_back(event);
  }
}

}  // namespace

struct FileReader::Chunk {
  TableDecoder decoder;
  std::uint64_t offset = 0;
  ByteBuffer bytes;
  EventList events;
  LineMark mark;
};

FileReader::FileReader(const TableDecoder& decoder, std::shared_ptr<const Framing> framing,
                       std::size_t workers)
    : prototype_(decoder), framing_(std::move(framing)), workers_(workers) {}

FileReader::~FileReader() = default;

void FileReader::start(FileRange range) {
  MILLRACE_ASSERT(done());
  range_ = std::move(range);
  for (const std::unique_ptr<Chunk>& chunk : spare_) chunk->mark = {};
  file_ = std::make_unique<File>(range_.path, File::Mode::Read);
  full_path_ = std::filesystem::absolute(range_.path).lexically_normal();
  name_ = range_.path.filename();
  metadata_ = {Value::of_bytes(full_path_), Value::of_bytes(name_), Value::of_integer(range_.end),
               timestamp_from_millis(range_.modified_ms)};
  handed_over_ = cut_ = range_.begin;
  exhausted_ = false;
  try {
    read_header();
  } catch (const BadMessage& problem) {
    fail(0, problem);
  }
}

void FileReader::read_header() {
  ByteBuffer start;
  for (std::size_t size = 256; size <= kMessageBytesMax; size *= 4) {
    start.clear();
    read_exactly(0, std::min<std::uint64_t>(size, range_.end), start);
    if (const std::optional<std::size_t> header = framing_->header_size(start.view())) {
      header_ = start.view(0, *header);
      cut_ = std::max<std::uint64_t>(cut_, *header);
      return;
    }
    if (size >= range_.end) break;
  }
  if (range_.complete) throw BadMessage{"The file ends inside its header."};
  exhausted_ = true;
}

void FileReader::read(EventList& out) {
  std::unique_ptr<Chunk> chunk;
  if (busy_.empty() && (workers_ == 0 || range_.end - cut_ <= kWorkerChunkBytes)) {
    chunk = cut_chunk(kInlineChunkBytes);
    decode(*chunk, out);
  } else {
    while (!exhausted_ && busy_.size() < workers_) {
      auto task = [this, next = cut_chunk(kWorkerChunkBytes)]() mutable {
        next->events.events.clear();
        next->events.bytes.clear();
        decode(*next, next->events);
        return std::move(next);
      };
      busy_.push_back(std::async(std::launch::async, std::move(task)));
    }
    chunk = busy_.front().get();
    busy_.pop_front();
    append_events(chunk->events, out);
  }
  chunk->decoder.merge_tables_into(logged_tables);
  handed_over_ = chunk->offset + chunk->bytes.size();
  spare_.push_back(std::move(chunk));
}

std::unique_ptr<FileReader::Chunk> FileReader::cut_chunk(std::size_t size) {
  if (spare_.empty()) spare_.push_back(std::make_unique<Chunk>(Chunk{prototype_}));
  std::unique_ptr<Chunk> chunk = std::move(spare_.back());
  spare_.pop_back();
  chunk->offset = cut_;
  ByteBuffer& bytes = chunk->bytes;
  bytes.clear();
  try {
    std::size_t whole = 0;
    for (; whole == 0 && !exhausted_; size *= 2) {
      if (bytes.size() > kMessageBytesMax) {
        throw BadMessage{fmt::format("It exceeds the limit of {} MiB.", kMessageBytesMax >> 20),
                         "Each record must end with a line break, outside any quotes."};
      }
      const std::uint64_t wanted = std::min<std::uint64_t>(size, range_.end - cut_);
      read_exactly(cut_ + bytes.size(), wanted - bytes.size(), bytes);
      exhausted_ = cut_ + wanted == range_.end;
      whole = exhausted_ && range_.complete ? wanted : framing_->whole_records_size(bytes.view());
    }
    bytes.truncate(whole);
  } catch (const BadMessage& problem) {
    fail(cut_, problem);
  }
  std::memset(bytes.room(kMessagePadding), 0, kMessagePadding);
  cut_ += bytes.size();
  return chunk;
}

void FileReader::decode(Chunk& chunk, EventList& out) const {
  std::size_t at = 0;
  try {
    chunk.decoder.begin_file(header_);
    while (at < chunk.bytes.size()) {
      const std::string_view rest = chunk.bytes.view(at);
      const std::size_t size = framing_->record_size(rest);
      if (size == 0 && !framing_->is_text()) throw BadMessage{"The file ends inside a block."};
      const std::string_view record = size == 0 ? rest : rest.substr(0, size);
      const Message message{
          .value = framing_->content(record), .padded = true, .metadata = metadata_};
      if (message.value)
        chunk.decoder.decode(message, FileOrigin(*file_, *framing_, chunk.offset + at, chunk.mark),
                             out);
      at += record.size();
    }
  } catch (const BadMessage& problem) {
    fail(chunk.offset + at, problem);
  }
}

void FileReader::read_exactly(std::uint64_t offset, std::size_t size, ByteBuffer& out) const {
  if (file_->read(offset, size, out) == size) return;
  throw Error(
      {.cause = fmt::format("{} shrank while it was being read.", range_.path.string()),
       .fix = "Write a file under a name that starts with a dot, and rename it when done."});
}

void FileReader::fail(std::uint64_t offset, const BadMessage& problem) const {
  LineMark start;
  throw unreadable(FileOrigin(*file_, *framing_, offset, start), problem);
}

}  // namespace millrace
