// Reads the files under a path, in order of name, each from where it was left.
//
// Why there is no gap and no repeat: a batch holds the events of whole records, and its position
// holds for each file the offset after the last of them. That offset means something only while the
// bytes before it stay the same, so the position also holds a fingerprint of them, and a file that
// is shorter or no longer matches stops the job.
#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <map>

#include "base/hash.h"
#include "connectors/files/file_options.h"
#include "connectors/files/file_reader.h"
#include "connectors/files/files.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// How long a watched file must rest before an unterminated last line counts as a record.
constexpr std::chrono::milliseconds kSettleTime = 5s;

// The engine and the commit keep a core each. One worker would only replace the source's thread.
std::size_t count_workers() {
  cpu_set_t cores;
  const int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return count < 4 ? 0 : std::min(count - 2, 6);
}

// Samples both ends, since hashing it all would make every restart read every file again.
std::int64_t fingerprint(const File& file, std::uint64_t size) {
  const std::size_t sample = std::min<std::uint64_t>(size, 16 << 10);
  ByteBuffer bytes;
  file.read(0, sample, bytes);
  file.read(size - sample, sample, bytes);
  return static_cast<std::int64_t>(hash64(bytes.view()));
}

std::chrono::milliseconds since_1970(std::chrono::system_clock::time_point time) {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch());
}

bool is_hidden(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || name.starts_with('_');
}

class FileSource : public Source {
 public:
  FileSource(const TableSpec& table, const ConnectorContext& context)
      : table_(table),
        context_(context),
        options_(table),
        decoder_(table, options_.format, context.plan.time_zone),
        reader_(decoder_, options_.framing, count_workers()) {}

  std::string name() const override { return "files " + options_.path.string(); }

  std::vector<SourceTable> tables() const override {
    return {{table_.id, decoder_.identity(), decoder_.unique_key()}};
  }

  bool rereads_when_finished() const override { return !options_.monitor_interval; }

  void inspect(const std::optional<Position>& position, Findings& findings) override {
    findings.attempt([&] { open(position); });
    for (const auto& file : pending_) {
      findings.attempt([&] { const File readable(file.second.path, File::Mode::Read); });
    }
    if (findings.errors.empty() && files_.empty() && !options_.monitor_interval) {
      findings.warn(fmt::format("There are no files to read in {}.", options_.path.string()),
                    "Names that start with a dot or an underscore are left out.");
    }
  }

  SourceLag lag() override {
    std::uint64_t bytes = reader_.bytes_left();
    for (const auto& [name, range] : pending_) bytes += range.end - range.begin;
    return {.bytes = bytes};
  }

  void open(const std::optional<Position>& position) override {
    if (context_.snapshot_only) options_.monitor_interval.reset();
    if (position) restore(*position);
    if (!files_.empty()) decoder_.tally().assume_proven();
    scan();
    for (const auto& [name, range] : pending_) first_load_bytes_ += range.end - range.begin;
  }

  void poll(SourceBatch& out, std::chrono::milliseconds timeout) override {
    if (caught_up_ && is_drained() && !wait_for_more(timeout)) return;
    const Clock::time_point deadline = Clock::now() + timeout;
    while (!is_drained()) {
      read_chunk(out);
      if (out.full() || Clock::now() > deadline) break;
    }
    if (!reader_.done()) note_progress();
    caught_up_ = caught_up_ || is_drained();
    if (!decoder_.tally().allows_commit(is_drained())) return;
    out.position = position();
    out.caught_up = caught_up_;
    out.finished = caught_up_ && !options_.monitor_interval;
    out.progress = caught_up_
                       ? 1.0
                       : static_cast<double>(bytes_read_) / static_cast<double>(first_load_bytes_);
  }

 private:
  struct Progress {
    std::uint64_t offset = 0;
    std::int64_t fingerprint = 0;
    bool interrupted = false;
    std::optional<fs::file_time_type> checked;  // Not stored: each start checks again.
  };

  bool is_drained() const { return reader_.done() && pending_.empty(); }

  bool wait_for_more(std::chrono::milliseconds timeout) {
    const Clock::time_point due = options_.monitor_interval ? scanned_ + *options_.monitor_interval
                                                            : Clock::time_point::max();
    if (Clock::now() < due) {
      context_.stop.sleep_for(
          std::min(timeout, std::chrono::ceil<std::chrono::milliseconds>(due - Clock::now())));
      return false;
    }
    scan();
    return !pending_.empty();
  }

  void read_chunk(SourceBatch& out) {
    if (reader_.done()) {
      auto next = pending_.extract(pending_.begin());
      current_ = next.key();
      reader_.start(std::move(next.mapped()));
    }
    const std::uint64_t before = reader_.offset();
    if (!reader_.done()) reader_.read(out);
    bytes_read_ += reader_.offset() - before;
    if (reader_.done()) note_progress();
  }

  void note_progress() {
    Progress& progress = files_[current_];
    progress.offset = reader_.offset();
    progress.fingerprint = fingerprint(reader_.file(), reader_.offset());
    progress.interrupted = !reader_.done();
  }

  // By name relative to the path, so that the whole can be moved.
  std::map<std::string, fs::path> list() const {
    const fs::path& root = options_.path;
    if (!fs::is_directory(root)) return {{"", root}};
    std::map<std::string, fs::path> found;
    fs::recursive_directory_iterator entry(root, fs::directory_options::follow_directory_symlink);
    for (; entry != fs::recursive_directory_iterator(); ++entry) {
      const fs::path& path = entry->path();
      if (is_hidden(path)) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file() &&
                 options_.path_pattern.matches(fs::absolute(path).lexically_normal().string())) {
        found.emplace(path.lexically_relative(root), path);
      }
    }
    return found;
  }

  void scan() {
    scanned_ = Clock::now();
    try {
      const std::map<std::string, fs::path> found = list();
      std::erase_if(files_, [&](const auto& file) {
        if (found.contains(file.first)) return false;
        if (file.second.interrupted) fail(options_.path / file.first, "was removed");
        return true;
      });
      for (const auto& [name, path] : found) consider(name, path);
    } catch (const fs::filesystem_error& error) {
      // Files come and go in a watched directory; the next scan will see the rest.
      if (caught_up_ && error.code() == std::errc::no_such_file_or_directory) return;
      throw_file_error(error);
    }
  }

  void consider(const std::string& name, const fs::path& path) {
    if (fs::exists(path) && !fs::is_regular_file(path)) {
      throw Error({.cause = fmt::format("{} is not a regular file.", path.string()),
                   .fix = "A pipe or a device cannot be resumed. Save its content to a file."});
    }
    const std::uint64_t size = fs::file_size(path);
    const fs::file_time_type modified = fs::last_write_time(path);
    Progress& progress = files_[name];
    if (size < progress.offset) fail(path, "shrank");
    if (progress.offset > 0 && progress.checked != modified &&
        fingerprint(File(path, File::Mode::Read), progress.offset) != progress.fingerprint) {
      fail(path, "changed");
    }
    progress.checked = modified;
    if (size == progress.offset) return;

    const auto modified_at = since_1970(std::chrono::file_clock::to_sys(modified));
    const bool settled =
        !options_.monitor_interval || context_.once ||
        abs(since_1970(std::chrono::system_clock::now()) - modified_at) > kSettleTime;
    pending_[name] = {path, progress.offset, size, modified_at.count(), settled};
  }

  [[noreturn]] static void fail(const fs::path& path, std::string_view what) {
    throw Error(
        {.cause = fmt::format("{} {} after the job had read from it.", path.string(), what),
         .fix = "Files may only grow. Put back what was read, or read it all again. "
                "For an index, run `millrace rebuild JOB.sql`, after `millrace drop JOB.sql` if "
                "the job had not finished. For other sinks, drop the job and run it again."});
  }

  Position position() const {
    ByteBuffer bytes;
    for (const auto& [name, progress] : files_) {
      if (progress.offset == 0) continue;
      append_bytes(bytes, name);
      append_integer(bytes, progress.offset);
      append_int64(bytes, progress.fingerprint);
      append_int64(bytes, progress.interrupted ? 1 : 0);
    }
    reader_.logged_tables.append_to(bytes);
    return Position(bytes.view());
  }

  void restore(const Position& position) {
    for (RowReader fields(position); !fields.done();) {
      const FieldView name = fields.next();
      if (name.is_null()) {
        reader_.logged_tables = LoggedTables::read(fields);
        break;
      }
      Progress& progress = files_[std::string(name.bytes())];
      progress.offset = fields.next().int64();
      progress.fingerprint = fields.next().int64();
      progress.interrupted = fields.next().int64() != 0;
    }
  }

  const TableSpec& table_;
  const ConnectorContext& context_;
  FileOptions options_;
  TableDecoder decoder_;
  FileReader reader_;

  std::map<std::string, Progress> files_;
  std::map<std::string, FileRange> pending_;
  std::string current_;
  Clock::time_point scanned_;
  std::uint64_t first_load_bytes_ = 0;
  std::uint64_t bytes_read_ = 0;
  bool caught_up_ = false;
};

}  // namespace

Sources make_file_sources(const std::vector<const TableSpec*>& tables,
                          const ConnectorContext& context) {
  Sources sources;
  for (const TableSpec* table : tables) {
    sources.push_back(std::make_unique<FileSource>(*table, context));
  }
  return sources;
}

}  // namespace millrace
