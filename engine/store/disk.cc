#include "store/disk.h"

#include <rocksdb/env.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "store/owner.h"

namespace priorstream::store {

absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const std::string text = absl::CHexEscape(status.ToString());
  if (status.IsCorruption() || status.IsPathNotFound()) {
    return Damaged("a stored file", text);
  }
  return absl::UnavailableError(text);
}

absl::Status Damaged(const std::string& path, const std::string& what) {
  return absl::DataLossError(
      absl::StrCat(absl::CHexEscape(path), " is damaged (", what, "); restore from a good backup"));
}

Disk::Disk(rocksdb::Env* env) : env_(env == nullptr ? InheritingEnv() : env) {}

absl::StatusOr<bool> Disk::Exists(const std::string& path) const {
  const rocksdb::Status status = env_->FileExists(path);
  if (status.IsNotFound()) return false;
  RETURN_IF_ERROR(FromRocks(status));
  return true;
}

absl::StatusOr<std::uint64_t> Disk::Size(const std::string& path) const {
  std::uint64_t size = 0;
  RETURN_IF_ERROR(FromRocks(env_->GetFileSize(path, &size)));
  return size;
}

absl::StatusOr<std::vector<std::string>> Disk::List(const std::string& directory) const {
  std::vector<std::string> names;
  RETURN_IF_ERROR(FromRocks(env_->GetChildren(directory, &names)));
  return names;
}

absl::StatusOr<std::string> Disk::Read(const std::string& path) const {
  std::string contents;
  RETURN_IF_ERROR(FromRocks(rocksdb::ReadFileToString(env_, path, &contents)));
  return contents;
}

absl::Status Disk::Write(const std::string& path, std::string_view contents) const {
  return FromRocks(rocksdb::WriteStringToFile(env_, contents, path, /*should_sync=*/true));
}

absl::Status Disk::Rename(const std::string& from, const std::string& to) const {
  return FromRocks(env_->RenameFile(from, to));
}

absl::Status Disk::Remove(const std::string& path) const {
  return FromRocks(env_->DeleteFile(path));
}

absl::Status Disk::MakeDirectory(const std::string& path) const {
  RETURN_IF_ERROR(FromRocks(env_->CreateDir(path)));
  return SyncDirectory(path + "/..");
}

absl::Status Disk::SyncDirectory(const std::string& directory) const {
  std::unique_ptr<rocksdb::Directory> handle;
  RETURN_IF_ERROR(FromRocks(env_->NewDirectory(directory, &handle)));
  return FromRocks(handle->Fsync());
}

}  // namespace priorstream::store
