#include "store/tables.h"

#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace priorstream::store {
namespace {

// A step of compaction takes no more files once it has this much.
constexpr std::uint64_t kStepBytes = 64 << 20;
// At most, of the level that level 0 is merged into.
constexpr std::uint64_t kBaseLevelBytes = 64 << 20;
// Two checkpoints, which is when that happens.
constexpr std::uint64_t kLevelZeroBytes = 64 << 20;

// RocksDB's own log would hold keys, and so task ids, where a purge cannot reach.
class SilentLogger : public rocksdb::Logger {
 public:
  SilentLogger() : Logger(rocksdb::InfoLogLevel::HEADER_LEVEL) {}
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

// After a failure the engine recovers from the files itself, and RocksDB must not
// go on writing to them.
class NoResuming : public rocksdb::EventListener {
 public:
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* resume) override {
    *resume = false;
  }
};

class TableWatcher : public rocksdb::EventListener {
 public:
  explicit TableWatcher(std::function<void()> changed) : changed_(std::move(changed)) {}

  void OnTableFileCreated(const rocksdb::TableFileCreationInfo& /*info*/) override { changed_(); }
  void OnTableFileDeleted(const rocksdb::TableFileDeletionInfo& /*info*/) override { changed_(); }
  void OnCompactionCompleted(rocksdb::DB* /*db*/,
                             const rocksdb::CompactionJobInfo& /*info*/) override {
    changed_();
  }

 private:
  std::function<void()> changed_;
};

// Levels, each a quarter of the next, and small files: the tables then take a third
// more than their contents, and one step of compaction rewrites only a few of them.
void SetCompaction(rocksdb::Options& options) {
  options.compaction_style = rocksdb::kCompactionStyleLevel;
  options.level_compaction_dynamic_level_bytes = true;
  options.max_bytes_for_level_multiplier = 4;
  options.max_bytes_for_level_base = kBaseLevelBytes;
  options.target_file_size_base = 16 << 20;
  options.target_file_size_multiplier = 2;
  options.max_compaction_bytes = kStepBytes;
  options.max_background_compactions = 1;
  options.max_background_flushes = 1;
  // A checkpoint is one large write, so it waits for compaction, and is not slowed.
  options.level0_file_num_compaction_trigger = 2;
  options.level0_slowdown_writes_trigger = options.level0_stop_writes_trigger = 8;
}

}  // namespace

rocksdb::Options OptionsFor(Disk disk, const std::shared_ptr<rocksdb::Cache>& cache,
                            std::function<void()> tables_changed) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = cache;
  table.checksum = rocksdb::kXXH3;
  table.format_version = 5;
  table.block_size = 8 << 10;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // Indexes and filters grow with the tasks, so they too must fit in the cache.
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  // A key made up to lie between two others may spell the id that was purged there.
  table.index_shortening = rocksdb::BlockBasedTableOptions::IndexShorteningMode::kNoShortening;
  table.partition_filters = true;
  table.cache_index_and_filter_blocks = true;

  rocksdb::Options options;
  options.env = disk.env();
  options.info_log = std::make_shared<SilentLogger>();
  options.db_host_id = "";
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.compression = rocksdb::kNoCompression;  // Doubles do not compress.
  SetCompaction(options);
  // Files take only the room that they fill.
  options.allow_fallocate = false;
  options.arena_block_size = 1 << 20;
  // Spreads a table's writes out, so that no sync of the journal meets them all.
  options.bytes_per_sync = 1 << 20;
  options.max_manifest_file_size = 16 << 20;
  options.max_file_opening_threads = 1;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  // What a failed `Commit` left in memory must stay there.
  options.avoid_flush_during_shutdown = true;
  options.max_bgerror_resume_count = 0;
  options.listeners.push_back(std::make_shared<NoResuming>());
  options.listeners.push_back(std::make_shared<TableWatcher>(std::move(tables_changed)));
  return options;
}

Shape ShapeOf(rocksdb::DB& db) {
  rocksdb::ColumnFamilyMetaData tables;
  db.GetColumnFamilyMetaData(&tables);
  std::uint64_t base = 0;
  db.GetIntProperty(rocksdb::DB::Properties::kBaseLevel, &base);
  Shape shape;
  shape.last = tables.levels.back().size;
  shape.upper = tables.size - shape.last;
  for (const rocksdb::LevelMetaData& level : tables.levels) {
    if (level.level == 0 || std::cmp_equal(level.level, base)) shape.first += level.size;
    for (const rocksdb::SstFileMetaData& file : level.files) {
      if (level.level > 0) shape.largest_file = std::max(shape.largest_file, file.size);
    }
  }
  return shape;
}

bool IsCompacting(rocksdb::DB& db) {
  using Properties = rocksdb::DB::Properties;
  const auto any = [&](const std::string& property) {
    std::uint64_t count = 0;
    return db.GetIntProperty(property, &count) && count > 0;
  };
  return !any(Properties::kBackgroundErrors) &&
         (any(Properties::kCompactionPending) || any(Properties::kNumRunningCompactions));
}

bool CompactionIsBehind(rocksdb::DB& db, const Shape& before) {
  if (!IsCompacting(db)) return false;
  const Shape now = ShapeOf(db);
  return now.first > std::max(before.first, kLevelZeroBytes + kBaseLevelBytes) ||
         now.upper > std::max(before.upper, kLevelZeroBytes + now.last * 2 / 5);
}

std::optional<std::string> EndOfSlice(rocksdb::DB& db, const std::string& begin) {
  rocksdb::ColumnFamilyMetaData tables;
  db.GetColumnFamilyMetaData(&tables);
  const std::vector<rocksdb::SstFileMetaData>& files = tables.levels.back().files;
  for (std::size_t i = 0; i + 1 < files.size(); ++i) {
    if (files[i].largestkey >= begin) return files[i].largestkey;
  }
  return std::nullopt;
}

// A step merges either the first two levels, or one file with what lies under it,
// which may pass `kStepBytes` by a file at each end.
std::uint64_t RoomForCompaction(rocksdb::DB& db) {
  const Shape shape = ShapeOf(db);
  const std::uint64_t live = shape.upper + shape.last;
  const std::uint64_t step =
      std::min(live, std::max(shape.first, kStepBytes + 2 * shape.largest_file));

  // Files that are not yet, or no longer, part of the database.
  std::vector<rocksdb::Env::FileAttributes> files;
  if (!db.GetEnv()->GetChildrenFileAttributes(db.GetName(), &files).ok()) return step;
  std::uint64_t stored = 0;
  for (const rocksdb::Env::FileAttributes& file : files) {
    if (file.name.ends_with(".sst")) stored += file.size_bytes;
  }
  // The first few do not count, so that a small store's reserve is whole at every moment.
  const std::uint64_t passing = stored - std::min(stored, live + kStepBytes / 2);
  return step - std::min(step, passing);
}

}  // namespace priorstream::store
