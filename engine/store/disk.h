#ifndef PRIORSTREAM_STORE_DISK_H_
#define PRIORSTREAM_STORE_DISK_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace rocksdb {
class Env;
class RandomRWFile;
class SequentialFile;
class Status;
class WritableFile;
}  // namespace rocksdb

namespace priorstream::store {

// Damage is DataLoss, and any other failure of the disk is Unavailable.
absl::Status FromRocks(const rocksdb::Status& status);

// The DataLoss error for a file, with what is wrong and the remedy.
absl::Status Damaged(const std::string& path, const std::string& what);

// The file system, as RocksDB sees it. Every write of the store goes through
// here, so that a test can put a failing disk in its place.
class Disk {
 public:
  // Null is the real one. `env` must outlive all that is opened through it.
  explicit Disk(rocksdb::Env* env = nullptr);

  rocksdb::Env* env() const { return env_; }

  absl::StatusOr<bool> Exists(const std::string& path) const;
  absl::StatusOr<std::uint64_t> Size(const std::string& path) const;
  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) const;
  absl::StatusOr<std::string> Read(const std::string& path) const;

  // Replaces the file's contents and syncs them, but not its name.
  absl::Status Write(const std::string& path, std::string_view contents) const;
  absl::Status Rename(const std::string& from, const std::string& to) const;
  absl::Status Remove(const std::string& path) const;
  // Makes the directory and syncs its name. Fails if anything is at `path`.
  absl::Status MakeDirectory(const std::string& path) const;
  // Makes the names in the directory durable.
  absl::Status SyncDirectory(const std::string& directory) const;

 private:
  rocksdb::Env* env_;
};

}  // namespace priorstream::store

#endif  // PRIORSTREAM_STORE_DISK_H_
