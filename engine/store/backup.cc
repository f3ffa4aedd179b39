#include "store/backup.h"

#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "store/directory.h"

namespace priorstream::store {
namespace {

constexpr std::uint64_t kBackupSalt = 0;
constexpr std::size_t kBackupBatchBytes = std::size_t{16} << 20;

std::string BackupPath(const std::string& directory) { return directory + "/priorstream.backup"; }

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

BackupWriter::BackupWriter(Disk disk, std::string directory)
    : disk_(disk), directory_(std::move(directory)) {}

BackupWriter::~BackupWriter() {
  if (finished_) return;
  std::error_code ignored;
  std::filesystem::remove(BackupPath(directory_), ignored);
  std::filesystem::remove(directory_, ignored);
}

absl::StatusOr<std::unique_ptr<BackupWriter>> BackupWriter::Create(Disk disk,
                                                                   const std::string& directory) {
  const std::string named = absl::StrCat("directory = \"", absl::CHexEscape(directory), "\"");
  std::error_code error;
  if (!std::filesystem::create_directory(directory, error)) {
    if (!error || error == std::errc::file_exists) {
      return absl::AlreadyExistsError(named + " exists already; a backup needs a new one");
    }
    return absl::FailedPreconditionError(absl::StrCat(named, " cannot be made: ", error.message()));
  }
  std::unique_ptr<BackupWriter> writer(new BackupWriter(disk, directory));
  ASSIGN_OR_RETURN(writer->file_, RecordWriter::Open(disk, BackupPath(directory), kBackupSalt, 0));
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
  RETURN_IF_ERROR(disk_.SyncDirectory(directory_));
  RETURN_IF_ERROR(disk_.SyncDirectory(directory_ + "/.."));
  finished_ = true;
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
  return Directory::Create(disk, data_dir, [&](Database& database) {
    return ReadBackup(disk, path, [&](const Changes& changes) { return database.Commit(changes); });
  });
}

}  // namespace priorstream::store
