#include "store/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <array>
#include <utility>

#include "api/status_macros.h"

namespace priorstream::store {
namespace {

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

rocksdb::Options OptionsFor(Disk disk, const std::shared_ptr<rocksdb::Cache>& cache) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = cache;
  table.checksum = rocksdb::kXXH3;
  table.format_version = 5;
  table.block_size = 8 << 10;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // Indexes and filters grow with the tasks, so they too must fit in the cache.
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  table.cache_index_and_filter_blocks = true;

  rocksdb::Options options;
  options.env = disk.env();
  options.info_log = std::make_shared<SilentLogger>();
  options.db_host_id = "";
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.compression = rocksdb::kNoCompression;  // Doubles do not compress.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.level0_file_num_compaction_trigger = 8;
  options.compaction_options_universal.min_merge_width = 4;
  options.target_file_size_base = 256 << 20;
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
  return options;
}

// However RocksDB words it, a database that was there and cannot be read is damaged.
absl::Status OpenFailure(const std::string& directory, const rocksdb::Status& status) {
  absl::Status failure = FromRocks(status);
  if (status.IsIOError() || absl::IsDataLoss(failure)) return failure;
  return Damaged(directory, std::string(failure.message()));
}

}  // namespace

// The memory is touched here, so that whoever fills it under a lock does not wait for pages.
Changes::Changes(std::size_t reserved_bytes)
    : Changes(std::move(std::string(reserved_bytes, 0).assign(rocksdb::WriteBatch().Data()))) {}
Changes::Changes(std::string bytes)
    : batch_(std::make_unique<rocksdb::WriteBatch>(std::move(bytes))) {}
Changes::~Changes() = default;

void Changes::Put(std::string_view key, std::string_view head, std::string_view tail) {
  const rocksdb::Slice key_part(key);
  const std::array<rocksdb::Slice, 2> value{head, tail};
  status_.Update(FromRocks(batch_->Put({&key_part, 1}, {value.data(), 2})));
}

void Changes::Delete(std::string_view key) { status_.Update(FromRocks(batch_->Delete(key))); }

void Changes::DeleteRange(std::string_view begin, std::string_view end) {
  status_.Update(FromRocks(batch_->DeleteRange(begin, end)));
}

std::string_view Changes::bytes() const { return batch_->Data(); }

struct Cursor::Parts {
  std::shared_ptr<rocksdb::DB> handle;
  std::string begin;
  std::string end;
  rocksdb::Slice bound;
  std::unique_ptr<rocksdb::Iterator> iterator;
  bool started = false;
};

Cursor::Cursor(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Cursor::Cursor(Cursor&&) noexcept = default;
Cursor::~Cursor() = default;

bool Cursor::Next() {
  if (std::exchange(parts_->started, true)) {
    parts_->iterator->Next();
  } else {
    parts_->iterator->Seek(parts_->begin);
  }
  return parts_->iterator->Valid();
}

std::string_view Cursor::key() const { return parts_->iterator->key().ToStringView(); }
std::string_view Cursor::value() const { return parts_->iterator->value().ToStringView(); }
absl::Status Cursor::status() const { return FromRocks(parts_->iterator->status()); }

Database::Database(Disk disk, std::string directory, std::size_t cache_bytes)
    : disk_(disk),
      directory_(std::move(directory)),
      cache_(rocksdb::NewLRUCache(cache_bytes, /*num_shard_bits=*/2)) {}

Database::~Database() = default;

absl::StatusOr<std::unique_ptr<Database>> Database::Create(Disk disk,
                                                           const std::string& directory) {
  RETURN_IF_ERROR(disk.MakeDirectory(directory));
  std::unique_ptr<Database> database(new Database(disk, directory, std::size_t{8} << 20));
  RETURN_IF_ERROR(database->Connect(Mode::kCreate));
  return database;
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(Disk disk, const std::string& directory,
                                                         std::size_t cache_bytes) {
  std::unique_ptr<Database> database(new Database(disk, directory, cache_bytes));
  RETURN_IF_ERROR(database->Connect(Mode::kRead));
  return database;
}

absl::StatusOr<std::unique_ptr<Database>> Database::OpenOrCreate(Disk disk,
                                                                 const std::string& directory,
                                                                 std::size_t cache_bytes) {
  std::unique_ptr<Database> database(new Database(disk, directory, cache_bytes));
  RETURN_IF_ERROR(database->Connect(Mode::kCreate));
  return database;
}

absl::Status Database::Connect(Mode mode) {
  rocksdb::Options options = OptionsFor(disk_, cache_);
  options.create_if_missing = mode == Mode::kCreate;
  rocksdb::DB* opened = nullptr;
  std::shared_ptr<rocksdb::DB> handle;
  if (mode == Mode::kRead) {
    const rocksdb::Status status = rocksdb::DB::OpenForReadOnly(options, directory_, &opened);
    if (!status.ok()) return OpenFailure(directory_, status);
    handle.reset(opened);
  } else {
    RETURN_IF_ERROR(FromRocks(rocksdb::DB::Open(options, directory_, &opened)));
    auto closed = std::make_shared<std::promise<void>>();
    writer_closed_ = closed->get_future();
    handle.reset(opened, [closed](rocksdb::DB* db) {
      delete db;
      closed->set_value();
    });
  }
  const std::lock_guard lock(mutex_);
  handle_.swap(handle);
  return absl::OkStatus();
}

std::shared_ptr<rocksdb::DB> Database::handle() const {
  const std::lock_guard lock(mutex_);
  return handle_;
}

absl::Status Database::Get(std::string_view key,
                           absl::FunctionRef<absl::Status(std::string_view)> use) const {
  const std::shared_ptr<rocksdb::DB> db = handle();
  rocksdb::PinnableSlice value;
  const rocksdb::Status status = db->Get({}, db->DefaultColumnFamily(), key, &value);
  if (status.IsNotFound()) return absl::OkStatus();
  RETURN_IF_ERROR(FromRocks(status));
  return use(value.ToStringView());
}

Cursor Database::Scan(std::string_view begin, std::string_view end) const {
  auto parts = std::make_unique<Cursor::Parts>();
  parts->handle = handle();
  parts->begin = begin;
  parts->end = end;
  parts->bound = parts->end;
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &parts->bound;
  options.fill_cache = false;
  parts->iterator.reset(parts->handle->NewIterator(options));
  return Cursor(std::move(parts));
}

std::size_t Database::MemoryBytes() const { return cache_->GetUsage(); }

absl::Status Database::Reopen() {
  if (writer_closed_.valid()) {
    // Readers move to a handle of their own while the writer's is closed.
    StopWriting();
    RETURN_IF_ERROR(Connect(Mode::kRead));
    writer_closed_.get();
  }
  RETURN_IF_ERROR(Connect(Mode::kWrite));
  // Or a power cut could bring back the files that were deleted.
  return disk_.SyncDirectory(directory_);
}

absl::Status Database::Write(const Changes& changes) {
  RETURN_IF_ERROR(changes.status());
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  return FromRocks(handle()->Write(options, changes.batch_.get()));
}

absl::Status Database::Commit(const Changes& changes) {
  RETURN_IF_ERROR(Write(changes));
  rocksdb::FlushOptions flush;
  flush.allow_write_stall = true;
  return FromRocks(handle()->Flush(flush));
}

absl::Status Database::Compact() {
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForce;
  return FromRocks(handle()->CompactRange(options, nullptr, nullptr));
}

void Database::StopWriting() {
  if (writer_closed_.valid()) rocksdb::CancelAllBackgroundWork(handle().get(), /*wait=*/true);
}

}  // namespace priorstream::store
