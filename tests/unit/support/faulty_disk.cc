#include "support/faulty_disk.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <filesystem>
#include <limits>
#include <mutex>
#include <random>
#include <utility>

namespace priorstream::test {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;

struct Inode {
  std::string written;
  std::string synced;
};
// One directory's files by name.
using Names = std::map<std::string, std::shared_ptr<Inode>>;

struct Folder {
  Names now;
  Names synced;
};

// What has been written and synced, and whether the disk works.
struct Ledger {
  Folder& FolderAt(const std::filesystem::path& path) {
    return folders[(path / "").lexically_normal()];
  }
  Names& NamesBeside(const std::filesystem::path& file) { return FolderAt(file.parent_path()).now; }
  std::shared_ptr<Inode>& InodeAt(const std::filesystem::path& file) {
    return NamesBeside(file)[file.filename()];
  }
  void Unlink(const std::filesystem::path& file) { NamesBeside(file).erase(file.filename()); }

  // Does `operation` unless the disk has failed.
  IOStatus Attempt(const std::function<IOStatus()>& operation) {
    const std::lock_guard lock(mutex);
    if (std::exchange(fails_once, false)) return IOStatus::NoSpace("simulated full disk");
    if (--operations_left >= 0) return operation();
    return fault == FaultyDisk::Fault::kFull ? IOStatus::NoSpace("simulated full disk")
                                             : IOStatus::IOError("simulated failure");
  }

  IOStatus Sync(const std::string& path, Inode& inode) {
    if (on_sync) on_sync(path);
    return Attempt([&] {
      inode.synced = inode.written;
      return IOStatus::OK();
    });
  }

  std::mutex mutex;
  std::map<std::string, Folder> folders;
  std::int64_t operations_left = std::numeric_limits<std::int64_t>::max();
  FaultyDisk::Fault fault = FaultyDisk::Fault::kError;
  bool fails_once = false;
  std::function<void(const std::string&)> on_sync;
};

class AppendedFile : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  AppendedFile(std::unique_ptr<FSWritableFile> file, Ledger& ledger, const std::string& path)
      : FSWritableFileOwnerWrapper(std::move(file)),
        ledger_(ledger),
        path_(path),
        inode_(ledger.InodeAt(path)) {}

  // In two halves, so that a failure can leave part of it.
  IOStatus Append(const Slice& data, const IOOptions& options, IODebugContext* debug) override {
    const std::string_view bytes = data.ToStringView();
    for (const auto half : {bytes.substr(0, bytes.size() / 2), bytes.substr(bytes.size() / 2)}) {
      IOStatus status = ledger_.Attempt([&] {
        inode_->written += half;
        return target()->Append(half, options, debug);
      });
      if (!status.ok()) return status;
    }
    return IOStatus::OK();
  }
  IOStatus Append(const Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& /*info*/, IODebugContext* debug) override {
    return Append(data, options, debug);
  }
  IOStatus Truncate(std::uint64_t size, const IOOptions& options, IODebugContext* debug) override {
    return ledger_.Attempt([&] {
      inode_->written.resize(size);
      return target()->Truncate(size, options, debug);
    });
  }
  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return ledger_.Sync(path_, *inode_);
  }
  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
    return Sync(options, debug);
  }

 private:
  Ledger& ledger_;
  std::string path_;
  std::shared_ptr<Inode> inode_;
};

class RewrittenFile : public rocksdb::FSRandomRWFileOwnerWrapper {
 public:
  RewrittenFile(std::unique_ptr<FSRandomRWFile> file, Ledger& ledger, const std::string& path)
      : FSRandomRWFileOwnerWrapper(std::move(file)),
        ledger_(ledger),
        path_(path),
        inode_(ledger.InodeAt(path)) {}

  IOStatus Write(std::uint64_t offset, const Slice& data, const IOOptions& options,
                 IODebugContext* debug) override {
    return ledger_.Attempt([&] {
      inode_->written.replace(offset, data.size(), data.ToStringView());
      return FSRandomRWFileOwnerWrapper::Write(offset, data, options, debug);
    });
  }
  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return ledger_.Sync(path_, *inode_);
  }

 private:
  Ledger& ledger_;
  std::string path_;
  std::shared_ptr<Inode> inode_;
};

class OpenFolder : public rocksdb::FSDirectory {
 public:
  OpenFolder(Ledger& ledger, std::string path) : ledger_(ledger), path_(std::move(path)) {}

  IOStatus Fsync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return ledger_.Attempt([&] {
      Folder& folder = ledger_.FolderAt(path_);
      // The store deletes an unfinished directory without going through this layer.
      std::erase_if(folder.now, [&](const auto& file) {
        return !std::filesystem::exists(path_ + "/" + file.first);
      });
      folder.synced = folder.now;
      return IOStatus::OK();
    });
  }
  IOStatus Close(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return IOStatus::OK();
  }

 private:
  Ledger& ledger_;
  std::string path_;
};

std::string Survivor(const Inode& inode, std::mt19937_64& random) {
  if (random() % 2 == 0 || inode.written == inode.synced) return inode.synced;
  if (!inode.written.starts_with(inode.synced)) return inode.written;
  const std::size_t later = inode.written.size() - inode.synced.size();
  std::string kept = inode.written.substr(0, inode.synced.size() + 1 + random() % later);
  if (random() % 2 == 0) kept.back() ^= 1;
  return kept;
}

}  // namespace

class FaultyDisk::Layer : public rocksdb::FileSystemWrapper {
 public:
  explicit Layer(std::string path) : FileSystemWrapper(Default()), root(std::move(path)) {
    for (const auto& [name, contents] : ReadTree(root)) {
      ledger.InodeAt(root + "/" + name) = std::make_shared<Inode>(Inode{contents, contents});
    }
    for (auto& [name, folder] : ledger.folders) folder.synced = folder.now;
  }
  const char* Name() const override { return "FaultyDisk"; }

  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    return ledger.Attempt([&] {
      ledger.Unlink(path);
      return Wrap(target()->NewWritableFile(path, options, file, debug), path, *file);
    });
  }
  IOStatus ReopenWritableFile(const std::string& path, const FileOptions& options,
                              std::unique_ptr<rocksdb::FSWritableFile>* file,
                              IODebugContext* debug) override {
    return ledger.Attempt([&] {
      return Wrap(target()->ReopenWritableFile(path, options, file, debug), path, *file);
    });
  }
  IOStatus NewRandomRWFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<rocksdb::FSRandomRWFile>* file,
                           IODebugContext* debug) override {
    return ledger.Attempt([&] {
      IOStatus status = target()->NewRandomRWFile(path, options, file, debug);
      if (status.ok()) *file = std::make_unique<RewrittenFile>(std::move(*file), ledger, path);
      return status;
    });
  }
  IOStatus NewDirectory(const std::string& path, const IOOptions& /*options*/,
                        std::unique_ptr<rocksdb::FSDirectory>* folder,
                        IODebugContext* /*debug*/) override {
    *folder = std::make_unique<OpenFolder>(ledger, path);
    return IOStatus::OK();
  }
  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    return ledger.Attempt([&] {
      IOStatus status = target()->RenameFile(from, to, options, debug);
      // A directory has no inode here.
      if (status.ok() && ledger.InodeAt(from)) ledger.InodeAt(to) = ledger.InodeAt(from);
      ledger.Unlink(from);
      return status;
    });
  }
  IOStatus DeleteFile(const std::string& path, const IOOptions& options,
                      IODebugContext* debug) override {
    return ledger.Attempt([&] {
      ledger.Unlink(path);
      return target()->DeleteFile(path, options, debug);
    });
  }

  const std::string root;
  Ledger ledger;

 private:
  IOStatus Wrap(IOStatus opened, const std::string& path,
                std::unique_ptr<rocksdb::FSWritableFile>& file) {
    if (!opened.ok()) return opened;
    if (auto& inode = ledger.InodeAt(path); inode == nullptr) inode = std::make_shared<Inode>();
    file = std::make_unique<AppendedFile>(std::move(file), ledger, path);
    return opened;
  }
};

FaultyDisk::FaultyDisk(const std::string& root)
    : layer_(std::make_shared<Layer>(root)), env_(rocksdb::NewCompositeEnv(layer_)) {}

FaultyDisk::~FaultyDisk() = default;

void FaultyDisk::FailAfter(std::int64_t operations, Fault fault) {
  const std::lock_guard lock(layer_->ledger.mutex);
  layer_->ledger.operations_left = operations;
  layer_->ledger.fault = fault;
}

void FaultyDisk::FailOnce() {
  const std::lock_guard lock(layer_->ledger.mutex);
  layer_->ledger.fails_once = true;
}

void FaultyDisk::Mend() { FailAfter(std::numeric_limits<std::int64_t>::max()); }

bool FaultyDisk::has_failed() const {
  const std::lock_guard lock(layer_->ledger.mutex);
  return layer_->ledger.operations_left < 0;
}

void FaultyDisk::OnSync(std::function<void(const std::string&)> hook) {
  layer_->ledger.on_sync = std::move(hook);
}

Tree FaultyDisk::AfterPowerCut(std::uint64_t seed) const {
  const std::lock_guard lock(layer_->ledger.mutex);
  std::mt19937_64 random(seed);
  Tree tree;
  for (const auto& [path, folder] : layer_->ledger.folders) {
    for (const auto& [name, inode] : seed != 0 && random() % 2 == 0 ? folder.now : folder.synced) {
      tree[std::filesystem::path(path + name).lexically_relative(layer_->root)] =
          seed == 0 ? inode->synced : Survivor(*inode, random);
    }
  }
  return tree;
}

}  // namespace priorstream::test
