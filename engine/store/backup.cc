#include "store/backup.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>
#include <random>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "store/directory.h"
#include "store/owner.h"

namespace priorstream::store {
namespace {

constexpr std::uint64_t kBackupSalt = 0;
constexpr std::size_t kBackupBatchBytes = std::size_t{16} << 20;
constexpr const char* kPartialPrefix = ".priorstream-partial-";

std::string BackupPath(const std::string& directory) { return directory + "/priorstream.backup"; }

std::string NamedBackup(const std::string& directory) {
  return absl::StrCat("directory = \"", absl::CHexEscape(directory), "\"");
}

absl::Status CheckUnused(const std::string& directory) {
  std::error_code error;
  if (!std::filesystem::exists(std::filesystem::symlink_status(directory, error))) {
    return absl::OkStatus();
  }
  return absl::AlreadyExistsError(NamedBackup(directory) +
                                  " exists already; a backup needs a new one");
}

// A descriptor, or -1 if another has the lock.
int LockPartial(const std::string& partial) {
  const int lock = open(partial.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) == 0) return lock;
  close(lock);
  return -1;
}

void RemovePartial(const std::string& partial, int lock) {
  std::error_code ignored;
  std::filesystem::remove(BackupPath(partial), ignored);
  std::filesystem::remove(partial, ignored);
  if (lock >= 0) close(lock);
}

// A writer takes its lock before it makes its file.
void RemoveAbandoned(Disk disk, const std::string& parent) {
  for (const std::string& name : disk.List(parent).value_or(std::vector<std::string>())) {
    const std::string partial = absl::StrCat(parent, "/", name);
    if (!name.starts_with(kPartialPrefix) || !disk.Exists(BackupPath(partial)).value_or(false)) {
      continue;
    }
    if (const int lock = LockPartial(partial); lock >= 0) RemovePartial(partial, lock);
  }
}

absl::Status ReadBackup(Disk disk, const std::string& path,
                        absl::FunctionRef<absl::Status(const Changes&)> use) {
  ASSIGN_OR_RETURN(const auto reader, RecordReader::Open(disk, path, kBackupSalt));
  for (bool first = true;; first = false) {
    std::string payload;
    ASSIGN_OR_RETURN(const bool more, reader->Next(payload));
    if (!more) break;
    RETURN_IF_ERROR(first ? CheckFormatLine(payload, "backup", path)
                          : use(Changes(std::move(payload))));
  }
  if (reader->finished() && reader->offset() > 0) return absl::OkStatus();
  return Damaged(path, absl::StrCat("cut short or changed after byte ", reader->offset()));
}

}  // namespace

BackupWriter::BackupWriter(Disk disk, std::string directory, std::string partial, int lock)
    : disk_(disk), directory_(std::move(directory)), partial_(std::move(partial)), lock_(lock) {}

BackupWriter::~BackupWriter() { RemovePartial(partial_, lock_); }

absl::StatusOr<std::unique_ptr<BackupWriter>> BackupWriter::Create(Disk disk,
                                                                   const std::string& directory) {
  std::filesystem::path path = directory;
  if (!path.has_filename()) path = path.parent_path();
  RETURN_IF_ERROR(CheckUnused(path));
  const std::string parent = path.has_parent_path() ? path.parent_path().string() : ".";
  RemoveAbandoned(disk, parent);

  const std::string partial = absl::StrCat(parent, "/", kPartialPrefix, std::random_device()());
  if (std::error_code error; !std::filesystem::create_directory(partial, error)) {
    return absl::FailedPreconditionError(
        absl::StrCat(NamedBackup(directory), " cannot be made: ", error.message()));
  }
  InheritOwner(partial);
  std::unique_ptr<BackupWriter> writer(new BackupWriter(disk, path, partial, LockPartial(partial)));
  ASSIGN_OR_RETURN(writer->file_, RecordWriter::Open(disk, BackupPath(partial), kBackupSalt, 0));
  RETURN_IF_ERROR(writer->file_->Append(FormatLine("backup")));
  return writer;
}

absl::Status BackupWriter::Add(Cursor cursor) {
  for (bool more = cursor.Next(); more;) {
    Changes changes;
    for (; more && changes.bytes().size() < kBackupBatchBytes; more = cursor.Next()) {
      changes.Put(cursor.key(), cursor.value());
    }
    RETURN_IF_ERROR(Add(changes));
  }
  return cursor.status();
}

absl::Status BackupWriter::Add(const Changes& changes) {
  RETURN_IF_ERROR(changes.status());
  RETURN_IF_ERROR(file_->Append(changes.bytes()));
  // In pieces, so that no sync of the journal waits behind the whole backup.
  return file_->Sync();
}

absl::StatusOr<std::uint64_t> BackupWriter::Finish() {
  RETURN_IF_ERROR(file_->Finish());
  RETURN_IF_ERROR(disk_.SyncDirectory(partial_));
  // Should another backup take the name even after this, the renaming fails.
  RETURN_IF_ERROR(CheckUnused(directory_));
  RETURN_IF_ERROR(disk_.Rename(partial_, directory_));
  RETURN_IF_ERROR(disk_.SyncDirectory(directory_ + "/.."));
  return file_->size();
}

absl::Status RestoreBackup(Disk disk, const std::string& backup, const std::string& data_dir) {
  const std::string path = BackupPath(backup);
  ASSIGN_OR_RETURN(const bool exists, disk.Exists(path));
  if (!exists) {
    return absl::NotFoundError(absl::StrCat(
        absl::CHexEscape(path), " does not exist; name a directory that a backup made"));
  }
  RETURN_IF_ERROR(ReadBackup(disk, path, [](const Changes&) { return absl::OkStatus(); }));
  return Directory::Create(disk, data_dir, path, [&](Database& database) {
    return ReadBackup(disk, path, [&](const Changes& changes) { return database.Commit(changes); });
  });
}

}  // namespace priorstream::store
