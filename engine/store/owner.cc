#include "store/owner.h"

#include <fcntl.h>
#include <rocksdb/env.h>
#include <rocksdb/file_system.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <tuple>

namespace priorstream::store {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

class InheritingFileSystem : public rocksdb::FileSystemWrapper {
 public:
  InheritingFileSystem() : FileSystemWrapper(Default()) {}
  const char* Name() const override { return "InheritingFileSystem"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    return Made(path, target()->NewWritableFile(path, options, file, debug));
  }
  IOStatus ReopenWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                              std::unique_ptr<rocksdb::FSWritableFile>* file,
                              IODebugContext* debug) override {
    return Made(path, target()->ReopenWritableFile(path, options, file, debug));
  }
  IOStatus CreateDir(const std::string& path, const IOOptions& options,
                     IODebugContext* debug) override {
    return Made(path, target()->CreateDir(path, options, debug));
  }
  IOStatus LockFile(const std::string& path, const IOOptions& options, rocksdb::FileLock** lock,
                    IODebugContext* debug) override {
    return Made(path, target()->LockFile(path, options, lock, debug));
  }

 private:
  static IOStatus Made(const std::string& path, IOStatus status) {
    if (status.ok()) InheritOwner(path);
    return status;
  }
};

}  // namespace

// Where the owner cannot be changed, as on a share that maps root to nobody, the
// file is still good for this process.
void TakeOwnerOf(const std::filesystem::path& model, const std::filesystem::path& path) {
  struct stat wanted {};
  if (geteuid() != 0 || stat(model.c_str(), &wanted) != 0 || wanted.st_uid == 0) return;
  // Through a descriptor, so that the directory's owner cannot slip in a link to
  // some other file of root's.
  const int file = open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC);
  struct stat found {};
  if (fstat(file, &found) == 0 && found.st_uid == 0 &&
      (S_ISDIR(found.st_mode) || found.st_nlink == 1)) {
    std::ignore = fchownat(file, "", wanted.st_uid, wanted.st_gid, AT_EMPTY_PATH);
  }
  if (file >= 0) close(file);
}

void InheritOwner(const std::filesystem::path& path) {
  const std::filesystem::path named = path.has_filename() ? path : path.parent_path();
  TakeOwnerOf(named.has_parent_path() ? named.parent_path() : ".", named);
}

bool MakeDirectories(const std::filesystem::path& path, std::error_code& error) {
  bool made = false;
  std::filesystem::path above;
  for (const std::filesystem::path& part : path) {
    above /= part;
    if (std::filesystem::is_directory(above, error)) continue;
    if (std::filesystem::create_directory(above, error)) InheritOwner(above);
    if (error) return false;
    made = true;
  }
  return made;
}

rocksdb::Env* InheritingEnv() {
  // Never destroyed, like RocksDB's own: an engine may outlive `main`.
  static rocksdb::Env* const kEnv =
      rocksdb::NewCompositeEnv(std::make_shared<InheritingFileSystem>()).release();
  return kEnv;
}

}  // namespace priorstream::store
