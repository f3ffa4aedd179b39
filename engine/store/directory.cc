#include "store/directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "api/status_macros.h"
#include "store/journal.h"
#include "store/owner.h"

namespace priorstream::store {
namespace {

constexpr std::string_view kFirstSegmentKey = "j";

std::string Named(const std::string& path) {
  return absl::StrCat("data directory \"", absl::CHexEscape(path), "\"");
}

absl::Status Unusable(const std::string& path, std::error_code error) {
  const bool missing = error == std::errc::no_such_file_or_directory;
  return {missing ? absl::StatusCode::kNotFound : absl::StatusCode::kFailedPrecondition,
          absl::StrCat(Named(path), " cannot be used: ", error.message())};
}

std::string LineOf(const std::string& kind, int version) {
  return absl::StrCat("priorstream ", kind, " ", version, "\n");
}

}  // namespace

std::string FormatLine(const std::string& kind) { return LineOf(kind, kFormatVersion); }

absl::Status CheckFormatLine(const std::string& line, const std::string& kind,
                             const std::string& path) {
  for (int known = 1; known <= kFormatVersion; ++known) {
    if (line == LineOf(kind, known)) return absl::OkStatus();
  }
  absl::string_view rest = line;
  int version = 0;
  if (absl::ConsumePrefix(&rest, absl::StrCat("priorstream ", kind, " ")) &&
      absl::SimpleAtoi(rest, &version) && version > kFormatVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat(absl::CHexEscape(path), " has format version ", version,
                     ", and this release reads up to ", kFormatVersion, "; use a newer release"));
  }
  return Damaged(path, "it does not name a format");
}

absl::StatusOr<std::uint64_t> GetFirstSegment(const Database& database) {
  std::string text;
  RETURN_IF_ERROR(database.Get(kFirstSegmentKey, [&](std::string_view value) {
    text = value;
    return absl::OkStatus();
  }));
  std::uint64_t segment = 0;
  if (!absl::SimpleAtoi(text, &segment)) return Damaged("the checkpoint", "no journal position");
  return segment;
}

void SetFirstSegment(std::uint64_t segment, Changes& changes) {
  changes.Put(kFirstSegmentKey, std::to_string(segment));
}

Directory::Directory(Disk disk, std::string path, int lock)
    : disk_(disk), path_(std::move(path)), lock_(lock) {}

Directory::~Directory() {
  // Closing alone would leave it locked by a forked child's copy of the descriptor.
  flock(lock_, LOCK_UN);
  close(lock_);
}

absl::StatusOr<std::unique_ptr<Directory>> Directory::Lock(Disk disk, const std::string& path,
                                                           bool create) {
  std::error_code error;
  // Absolute, so that the program may change its working directory.
  const std::string absolute = std::filesystem::absolute(path, error);
  if (create && !error && MakeDirectories(absolute, error)) {
    RETURN_IF_ERROR(disk.SyncDirectory(absolute + "/.."));
  }
  if (error) return Unusable(path, error);

  const int lock = open(absolute.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock < 0) return Unusable(path, {errno, std::generic_category()});
  std::unique_ptr<Directory> directory(new Directory(disk, absolute, lock));
  if (flock(lock, LOCK_EX | LOCK_NB) == 0) return directory;
  if (errno != EWOULDBLOCK) return Unusable(path, {errno, std::generic_category()});
  return absl::FailedPreconditionError(
      absl::StrCat(Named(path),
                   " is locked: it is in use by another process or engine; stop or close that one "
                   "first, or if it is a server, go through it (--server)"));
}

absl::StatusOr<std::unique_ptr<Directory>> Directory::Open(Disk disk, const std::string& path,
                                                           bool create) {
  ASSIGN_OR_RETURN(auto directory, Lock(disk, path, create));
  const std::string format = directory->format_path();
  ASSIGN_OR_RETURN(const bool used, disk.Exists(format));
  if (!used) {
    ASSIGN_OR_RETURN(const bool half_filled, disk.Exists(directory->filled_marker()));
    if (half_filled) {
      return absl::FailedPreconditionError(Named(path) +
                                           " holds an unfinished restore; run the restore again");
    }
    if (!create) return absl::NotFoundError(Named(path) + " holds no data: it has no FORMAT file");
    RETURN_IF_ERROR(
        directory->SetUp(directory->empty_marker(), [](Database&) { return absl::OkStatus(); }));
  }
  ASSIGN_OR_RETURN(const std::string line, disk.Read(format));
  RETURN_IF_ERROR(CheckFormatLine(line, "data", format));
  return directory;
}

absl::Status Directory::Upgrade() {
  if (upgraded_) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string line, disk_.Read(format_path()));
  if (line != FormatLine("data")) {
    const std::string next = format_path() + ".next";
    RETURN_IF_ERROR(disk().Write(next, FormatLine("data")));
    RETURN_IF_ERROR(disk_.Rename(next, format_path()));
  }
  // Also after a process that died just before this.
  RETURN_IF_ERROR(disk_.SyncDirectory(path_));
  upgraded_ = true;
  return absl::OkStatus();
}

absl::Status Directory::Create(Disk disk, const std::string& path, const std::string& source,
                               Filler fill) {
  ASSIGN_OR_RETURN(const auto directory, Lock(disk, path, /*create=*/true));
  ASSIGN_OR_RETURN(const bool used, disk.Exists(directory->format_path()));
  if (used) return absl::AlreadyExistsError(Named(path) + " holds data already; name a new one");
  if (std::error_code error; std::filesystem::is_empty(directory->path(), error)) {
    InheritOwner(directory->path());
    TakeOwnerOf(source, directory->path());
  }
  return directory->SetUp(directory->filled_marker(), fill);
}

absl::Status Directory::ClearUnfinishedSetUp() const {
  ASSIGN_OR_RETURN(const bool was_empty, disk_.Exists(empty_marker()));
  ASSIGN_OR_RETURN(const bool was_filled, disk_.Exists(filled_marker()));
  for (const std::string& part : {database_path(), journal_path()}) {
    ASSIGN_OR_RETURN(const bool exists, disk_.Exists(part));
    if (!exists) continue;
    if (!was_empty && !was_filled) {
      return absl::DataLossError(absl::StrCat(Named(path_), " has no FORMAT file, but has ",
                                              absl::CHexEscape(part),
                                              "; name a new directory, or restore from a backup"));
    }
    std::error_code error;
    std::filesystem::remove_all(part, error);
    if (error) return Unusable(path_, error);
  }
  return was_empty ? disk_.Remove(empty_marker()) : absl::OkStatus();
}

// FORMAT is written first under another name, which marks the rest as ours to
// delete, and gets its own name last.
absl::Status Directory::SetUp(const std::string& marker, Filler fill) const {
  RETURN_IF_ERROR(ClearUnfinishedSetUp());
  RETURN_IF_ERROR(disk_.Write(marker, FormatLine("data")));
  RETURN_IF_ERROR(disk_.SyncDirectory(path_));

  RETURN_IF_ERROR(Journal::Create(disk_, journal_path()));
  ASSIGN_OR_RETURN(const auto database, Database::Create(disk_, database_path()));
  RETURN_IF_ERROR(fill(*database));
  Changes changes;
  SetFirstSegment(Journal::kFirstSegment, changes);
  RETURN_IF_ERROR(database->Commit(changes));

  RETURN_IF_ERROR(disk_.Rename(marker, format_path()));
  return disk_.SyncDirectory(path_);
}

}  // namespace priorstream::store
