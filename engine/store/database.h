#ifndef PRIORSTREAM_STORE_DATABASE_H_
#define PRIORSTREAM_STORE_DATABASE_H_

#include <atomic>
#include <cstddef>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "store/disk.h"
#include "store/reserve.h"
#include "store/tables.h"

namespace rocksdb {
class Cache;
class DB;
class Env;
class Iterator;
class WriteBatch;
}  // namespace rocksdb

namespace priorstream::store {

// Writes that take effect in order, all or none.
class Changes {
 public:
  explicit Changes(std::size_t reserved_bytes = 0);
  // From another's `bytes`.
  explicit Changes(std::string bytes);
  ~Changes();

  // The value is the concatenation of `head` and `tail`.
  void Put(std::string_view key, std::string_view head, std::string_view tail = {});
  void Delete(std::string_view key);
  // Deletes the keys from `begin` up to, and without, `end`.
  void DeleteRange(std::string_view begin, std::string_view end);
  // The same for keys that are never used again. `Commit` frees their files at once.
  void DiscardRange(std::string_view begin, std::string_view end);

  std::string_view bytes() const;
  // Not OK if a write was too large to hold.
  const absl::Status& status() const { return status_; }

 private:
  friend class Database;
  std::unique_ptr<rocksdb::WriteBatch> batch_;
  std::vector<std::pair<std::string, std::string>> discarded_;
  absl::Status status_;
};

// Keys and values in order, as they were when the cursor was made.
class Cursor {
 public:
  Cursor(Cursor&&) noexcept;
  ~Cursor();

  // Moves to the first key, and then to each next one. After false, see `status`.
  bool Next();
  // In place of `Next`: whether there is such a key. Each must come after the last.
  bool Find(std::string_view key);
  std::string_view key() const;
  std::string_view value() const;
  absl::Status status() const;

 private:
  friend class Database;
  struct Parts;
  explicit Cursor(std::unique_ptr<Parts> parts);
  std::unique_ptr<Parts> parts_;
};

// The checkpointed state: RocksDB, without a log of its own. Reads are
// thread-safe and wait for no write. `Compact` or `Rewrite` may run beside `Commit`;
// the other writing methods must take turns.
class Database {
 public:
  static absl::StatusOr<std::unique_ptr<Database>> Create(Disk disk, const std::string& directory);
  // For reading only, so that the files can be checked before any is touched. Once
  // it writes, it tells `reserve` what the next step of compaction needs.
  static absl::StatusOr<std::unique_ptr<Database>> Open(Disk disk, const std::string& directory,
                                                        std::size_t cache_bytes, Reserve& reserve);
  // For reading and writing at once; it is made if it is missing. The directory exists.
  static absl::StatusOr<std::unique_ptr<Database>> OpenOrCreate(Disk disk,
                                                                const std::string& directory,
                                                                std::size_t cache_bytes);
  // The same, with its files in memory.
  static absl::StatusOr<std::unique_ptr<Database>> InMemory();
  ~Database();

  // Calls `use` on the value, if the key has one.
  absl::Status Get(std::string_view key,
                   absl::FunctionRef<absl::Status(std::string_view)> use) const;
  // From `begin` up to, and without, `end`.
  Cursor Scan(std::string_view begin, std::string_view end) const;
  // Those that `changes` would write or delete.
  absl::Status KeysOf(const Changes& changes,
                      absl::FunctionRef<void(std::string_view)> visit) const;
  std::size_t MemoryBytes() const;

  // Opens the files for writing, afresh: RocksDB then forgets the keys that it
  // had noted of files now gone. Waits for the cursors that are open.
  absl::Status Reopen();
  // After `Open`, tables are compacted in the background only from this call on.
  absl::Status StartCompacting();
  // A crash may lose these changes, and then loses all later ones too.
  absl::Status Write(const Changes& changes);
  // Returns once the changes, and all before them, are on the disk. It first
  // waits for compaction, if that is behind.
  absl::Status Commit(const Changes& changes);
  // Frees the space of what was deleted or overwritten, unless `cancelled` is set
  // meanwhile. Like all compaction, it goes in steps that each need little room.
  absl::Status Compact(const std::atomic<bool>& cancelled);
  // Rewrites every table, so that none keeps even the key of what was deleted.
  absl::Status Rewrite();
  // Stops all writing, also in the background, until `Reopen`. Reads go on.
  absl::Status StopWriting();

 private:
  enum class Mode { kCreate, kRead, kWrite };
  Database(Disk disk, std::string directory, std::size_t cache_bytes, Reserve* reserve = nullptr);
  // Opens a handle and puts it in place of the current one.
  absl::Status Connect(Mode mode);
  std::shared_ptr<rocksdb::DB> handle() const;
  absl::Status FreeDiscarded(const Changes& changes);
  absl::Status CompactInSlices(bool rewrite, const std::atomic<bool>& cancelled);
  void UpdateReserve();

  // What `disk_` is, in memory.
  std::unique_ptr<rocksdb::Env> memory_;
  const Disk disk_;
  // Over `disk_`, for opening a database whose manifest is torn.
  const std::unique_ptr<rocksdb::Env> cutting_env_;
  const std::string directory_;
  const std::shared_ptr<rocksdb::Cache> cache_;
  Reserve* const reserve_;
  std::mutex reserve_mutex_;
  bool compacting_ = reserve_ == nullptr;
  // Before the last `Commit`.
  Shape shape_;
  mutable std::mutex mutex_;
  std::shared_ptr<rocksdb::DB> handle_;
  // Ready once the handle for writing has been closed.
  std::future<void> writer_closed_;
};

}  // namespace priorstream::store

#endif  // PRIORSTREAM_STORE_DATABASE_H_
