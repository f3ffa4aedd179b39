#include "store/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/write_batch.h>

#include <array>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>

#include "api/status_macros.h"
#include "store/torn_manifest.h"

namespace priorstream::store {
namespace {

constexpr std::chrono::milliseconds kPollPeriod(5);

// However RocksDB words it, a database that was there and cannot be read is damaged.
absl::Status OpenFailure(const std::string& directory, const rocksdb::Status& status) {
  absl::Status failure = FromRocks(status);
  if (status.IsIOError() || absl::IsDataLoss(failure)) return failure;
  return Damaged(directory, std::string(failure.message()));
}

}  // namespace

Changes::Changes(std::size_t reserved_bytes)
    : batch_(std::make_unique<rocksdb::WriteBatch>(reserved_bytes)) {}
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

void Changes::DiscardRange(std::string_view begin, std::string_view end) {
  DeleteRange(begin, end);
  discarded_.emplace_back(begin, end);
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

bool Cursor::Find(std::string_view key) {
  rocksdb::Iterator& at = *parts_->iterator;
  const bool started = std::exchange(parts_->started, true);
  // A step is much cheaper than a search.
  if (started && at.Valid() && this->key() < key) at.Next();
  if (!started || (at.Valid() && this->key() < key)) at.Seek(key);
  return at.Valid() && this->key() == key;
}

std::string_view Cursor::key() const { return parts_->iterator->key().ToStringView(); }
std::string_view Cursor::value() const { return parts_->iterator->value().ToStringView(); }
absl::Status Cursor::status() const { return FromRocks(parts_->iterator->status()); }

Database::Database(Disk disk, std::string directory, std::size_t cache_bytes, Reserve* reserve)
    : disk_(disk),
      cutting_env_(CuttingManifestsShort(*disk.env())),
      directory_(std::move(directory)),
      cache_(rocksdb::NewLRUCache(cache_bytes, /*num_shard_bits=*/2)),
      reserve_(reserve) {}

// RocksDB calls `UpdateReserve` until it is closed.
Database::~Database() {
  if (writer_closed_.valid()) rocksdb::CancelAllBackgroundWork(handle_.get(), /*wait=*/true);
  const std::shared_ptr<rocksdb::DB> last = std::move(handle_);
}

absl::StatusOr<std::unique_ptr<Database>> Database::Create(Disk disk,
                                                           const std::string& directory) {
  RETURN_IF_ERROR(disk.MakeDirectory(directory));
  std::unique_ptr<Database> database(new Database(disk, directory, std::size_t{8} << 20));
  RETURN_IF_ERROR(database->Connect(Mode::kCreate));
  return database;
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(Disk disk, const std::string& directory,
                                                         std::size_t cache_bytes,
                                                         Reserve& reserve) {
  std::unique_ptr<Database> database(new Database(disk, directory, cache_bytes, &reserve));
  RETURN_IF_ERROR(database->Connect(Mode::kRead));
  reserve.Need(Reserve::kCompaction, RoomForCompaction(*database->handle()));
  return database;
}

absl::StatusOr<std::unique_ptr<Database>> Database::OpenOrCreate(Disk disk,
                                                                 const std::string& directory,
                                                                 std::size_t cache_bytes) {
  std::unique_ptr<Database> database(new Database(disk, directory, cache_bytes));
  RETURN_IF_ERROR(database->Connect(Mode::kCreate));
  return database;
}

absl::StatusOr<std::unique_ptr<Database>> Database::InMemory() {
  std::unique_ptr<rocksdb::Env> memory(rocksdb::NewMemEnv(rocksdb::Env::Default()));
  ASSIGN_OR_RETURN(auto database,
                   OpenOrCreate(Disk(memory.get()), "/state", std::size_t{32} << 20));
  database->memory_ = std::move(memory);
  return database;
}

absl::Status Database::Connect(Mode mode) {
  rocksdb::Options options = OptionsFor(disk_, cache_, [this] { UpdateReserve(); });
  options.disable_auto_compactions = !compacting_;
  options.create_if_missing = mode == Mode::kCreate;
  rocksdb::DB* opened = nullptr;
  const auto open = [&] {
    return mode == Mode::kRead ? rocksdb::DB::OpenForReadOnly(options, directory_, &opened)
                               : rocksdb::DB::Open(options, directory_, &opened);
  };
  rocksdb::Status status = open();
  if (MayBeTornManifest(status)) {
    options.env = cutting_env_.get();
    status = open();
  }
  std::shared_ptr<rocksdb::DB> handle;
  if (mode == Mode::kRead) {
    if (!status.ok()) return OpenFailure(directory_, status);
    handle.reset(opened);
  } else {
    RETURN_IF_ERROR(FromRocks(status));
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

absl::Status Database::KeysOf(const Changes& changes,
                              absl::FunctionRef<void(std::string_view)> visit) const {
  struct Lister : rocksdb::WriteBatch::Handler {
    using Slice = rocksdb::Slice;
    Lister(const Database& database, absl::FunctionRef<void(std::string_view)> visit)
        : database(database), visit(visit) {}
    void Put(const Slice& key, const Slice& /*value*/) override { visit(key.ToStringView()); }
    void Delete(const Slice& key) override { visit(key.ToStringView()); }
    rocksdb::Status DeleteRangeCF(std::uint32_t /*family*/, const Slice& begin,
                                  const Slice& end) override {
      Cursor cursor = database.Scan(begin.ToStringView(), end.ToStringView());
      while (cursor.Next()) visit(cursor.key());
      return cursor.parts_->iterator->status();
    }
    const Database& database;
    absl::FunctionRef<void(std::string_view)> visit;
  } lister(*this, visit);
  return FromRocks(changes.batch_->Iterate(&lister));
}

std::size_t Database::MemoryBytes() const { return cache_->GetUsage(); }

// If the reserve cannot grow, the next change finds that out.
void Database::UpdateReserve() {
  const std::lock_guard lock(reserve_mutex_);
  const std::shared_ptr<rocksdb::DB> db = handle();
  if (reserve_ == nullptr || db == nullptr) return;
  reserve_->Need(Reserve::kCompaction, RoomForCompaction(*db));
  reserve_->Hold().IgnoreError();
}

absl::Status Database::Reopen() {
  if (writer_closed_.valid()) {
    RETURN_IF_ERROR(StopWriting());
    writer_closed_.get();
  }
  RETURN_IF_ERROR(Connect(Mode::kWrite));
  shape_ = ShapeOf(*handle());
  UpdateReserve();
  // Or a power cut could bring back the files that were deleted.
  return disk_.SyncDirectory(directory_);
}

absl::Status Database::StartCompacting() {
  compacting_ = true;
  const std::shared_ptr<rocksdb::DB> db = handle();
  return FromRocks(db->EnableAutoCompaction({db->DefaultColumnFamily()}));
}

absl::Status Database::Write(const Changes& changes) {
  RETURN_IF_ERROR(changes.status());
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  return FromRocks(handle()->Write(options, changes.batch_.get()));
}

absl::Status Database::Commit(const Changes& changes) {
  while (compacting_ && CompactionIsBehind(*handle(), shape_)) {
    std::this_thread::sleep_for(kPollPeriod);
  }
  shape_ = ShapeOf(*handle());
  RETURN_IF_ERROR(Write(changes));
  rocksdb::FlushOptions flush;
  flush.allow_write_stall = true;
  RETURN_IF_ERROR(FromRocks(handle()->Flush(flush)));
  RETURN_IF_ERROR(FreeDiscarded(changes));
  UpdateReserve();
  return absl::OkStatus();
}

absl::Status Database::FreeDiscarded(const Changes& changes) {
  if (changes.discarded_.empty()) return absl::OkStatus();
  const std::shared_ptr<rocksdb::DB> db = handle();
  // A file that goes may have held part of the deletion itself.
  Changes again;
  for (const auto& [begin, end] : changes.discarded_) {
    const rocksdb::Slice first(begin);
    const rocksdb::Slice after(end);
    RETURN_IF_ERROR(FromRocks(rocksdb::DeleteFilesInRange(db.get(), db->DefaultColumnFamily(),
                                                          &first, &after, /*include_end=*/false)));
    again.DeleteRange(begin, end);
  }
  return Commit(again);
}

absl::Status Database::Compact(const std::atomic<bool>& cancelled) {
  if (ShapeOf(*handle()).upper == 0) return absl::OkStatus();
  return CompactInSlices(/*rewrite=*/false, cancelled);
}

absl::Status Database::Rewrite() {
  const std::atomic<bool> never = false;
  // RocksDB stops at the lowest level that had files when it began, and compaction
  // in the background may take some below that meanwhile.
  if (ShapeOf(*handle()).last == 0) RETURN_IF_ERROR(Compact(never));
  return CompactInSlices(/*rewrite=*/true, never);
}

// Given all keys at once, RocksDB may merge two small files far apart with everything
// that lies between them, in one step.
absl::Status Database::CompactInSlices(bool rewrite, const std::atomic<bool>& cancelled) {
  const std::shared_ptr<rocksdb::DB> db = handle();
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.allow_write_stall = true;
  if (rewrite) options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForce;
  for (std::string begin; !cancelled;) {
    // The compaction that writes rest on goes first, but not for ever.
    for (int waits = 400; waits > 0 && compacting_ && IsCompacting(*db); --waits) {
      std::this_thread::sleep_for(kPollPeriod);
    }
    const std::optional<std::string> end = EndOfSlice(*db, begin);
    const rocksdb::Slice first(begin);
    const rocksdb::Slice last = end ? rocksdb::Slice(*end) : rocksdb::Slice();
    RETURN_IF_ERROR(FromRocks(db->CompactRange(options, &first, end ? &last : nullptr)));
    if (!end) break;
    begin = *end + '\0';
  }
  return absl::OkStatus();
}

// Readers move to a handle of their own, and the writer's closes after its last cursor.
absl::Status Database::StopWriting() {
  if (!writer_closed_.valid()) return absl::OkStatus();
  rocksdb::CancelAllBackgroundWork(handle().get(), /*wait=*/true);
  return Connect(Mode::kRead);
}

}  // namespace priorstream::store
