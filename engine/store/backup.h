#ifndef PRIORSTREAM_STORE_BACKUP_H_
#define PRIORSTREAM_STORE_BACKUP_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "store/database.h"
#include "store/disk.h"
#include "store/record_file.h"

// A backup is a directory with one record file: the format's line, and then
// batches of changes that rebuild the state. Every byte is under a checksum.
namespace priorstream::store {

// Writes into a hidden directory beside the one that was named, which gets its name
// in `Finish`, and is otherwise removed: by the next backup there, if this process dies.
class BackupWriter {
 public:
  // Whatever is at `directory` already is refused and left alone.
  static absl::StatusOr<std::unique_ptr<BackupWriter>> Create(Disk disk,
                                                              const std::string& directory);
  ~BackupWriter();

  absl::Status Add(Cursor cursor);
  absl::Status Add(const Changes& changes);
  // Makes the backup complete and durable, and returns its size in bytes.
  absl::StatusOr<std::uint64_t> Finish();

 private:
  BackupWriter(Disk disk, std::string directory, std::string partial, int lock);

  const Disk disk_;
  const std::string directory_;
  const std::string partial_;
  // On `partial_`, to show that its writer lives.
  const int lock_;
  std::unique_ptr<RecordWriter> file_;
};

// Checks the whole backup, and then builds a new data directory from it.
absl::Status RestoreBackup(Disk disk, const std::string& backup, const std::string& data_dir);

}  // namespace priorstream::store

#endif  // PRIORSTREAM_STORE_BACKUP_H_
