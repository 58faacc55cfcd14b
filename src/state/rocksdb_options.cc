#include "state/rocksdb_options.h"

#include <rocksdb/cache.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/merge_operator.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <thread>

#include "base/log.h"
#include "state/change_pages.h"
#include "state/disk_key.h"

namespace millrace {
namespace {

class PageAdder : public rocksdb::MergeOperator {
 public:
  const char* Name() const override { return "millrace.ChangePages"; }

  bool FullMergeV2(const MergeOperationInput& in, MergeOperationOutput* out) const override {
    if (in.existing_value == nullptr && in.operand_list.size() == 1) {
      out->existing_operand = in.operand_list.front();
    } else {
      add(in.existing_value != nullptr ? *in.existing_value : "", in.operand_list, out->new_value);
    }
    return true;
  }

  bool PartialMergeMulti(const rocksdb::Slice& /*key*/, const std::deque<rocksdb::Slice>& operands,
                         std::string* sum, rocksdb::Logger* /*logger*/) const override {
    add("", operands, *sum);
    return true;
  }

 private:
  static void add(const rocksdb::Slice& first, const auto& others, std::string& sum) {
    thread_local ByteBuffer buffer;
    sum = first.ToStringView();
    for (const rocksdb::Slice& next : others) {
      buffer.clear();
      add_pages(buffer, sum, next.ToStringView());
      sum = buffer.view();
    }
  }
};

// In place of RocksDB's own log file, on which a full disk fails an assertion in Debian's build.
class WarningLogger : public rocksdb::Logger {
 public:
  WarningLogger() : Logger(rocksdb::WARN_LEVEL) {}

  using Logger::Logv;
  void LogHeader(const char* /*format*/, va_list /*arguments*/) override {}
  void Logv(const char* format, va_list arguments) override {
    std::array<char, 1024> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    log::debug("RocksDB: {}", text.data());
  }
};

rocksdb::BlockBasedTableOptions table_options(std::size_t cache_bytes) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(cache_bytes, 2, false, 0.6);
  table.block_size = 4 << 10;
  table.checksum = rocksdb::kXXH3;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));

  // Indexes and filters grow with the data, so they too must fit the cache, piece by piece.
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  return table;
}

}  // namespace

rocksdb::Options rocksdb_options(std::size_t memory_bytes) {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.merge_operator = std::make_shared<PageAdder>();
  options.prefix_extractor.reset(rocksdb::NewFixedPrefixTransform(kKeyPrefixSize));
  options.table_factory.reset(
      rocksdb::NewBlockBasedTableFactory(table_options(memory_bytes / 4 * 3)));
  options.write_buffer_size = std::min<std::size_t>(memory_bytes / 8, 32 << 20);
  // Unpacking a block took longer than the rest of a lookup.
  options.compression = rocksdb::kNoCompression;
  // Keys are hashed, so every file overlaps every other, and levels would be rewritten whole.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.compaction_options_universal.max_size_amplification_percent = 150;
  options.compaction_options_universal.size_ratio = 20;
  options.level0_file_num_compaction_trigger = kLevel0FilesMax / 3 * 2;
  options.target_file_size_base = 256 << 20;
  options.level0_slowdown_writes_trigger = kLevel0FilesMax + 8;
  options.level0_stop_writes_trigger = kLevel0FilesMax * 2;
  options.max_background_jobs =
      static_cast<int>(std::clamp(std::thread::hardware_concurrency() / 2, 2U, 8U));
  options.max_open_files = 512;
  options.max_file_opening_threads = 1;
  // A torn last write is a crash; anything else is damage, and must not pass for an older state.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.allow_fallocate = false;
  options.max_manifest_file_size = 16 << 20;
  options.info_log = std::make_shared<WarningLogger>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

rocksdb::Options without_key_filters(rocksdb::Options options) {
  auto table = *options.table_factory->GetOptions<rocksdb::BlockBasedTableOptions>();
  table.whole_key_filtering = false;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

std::unordered_map<std::string, std::string> options_for_reads() {
  return {{"level0_file_num_compaction_trigger", "10"}};
}

}  // namespace millrace
