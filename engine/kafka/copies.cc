#include "kafka/copies.h"

#include <atomic>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "core/keys.h"
#include "store/database.h"
#include "store/owner.h"

namespace priorstream::kafka {
namespace {

class MemoryCopies final : public Copies {
 public:
  absl::Status Find(int number, std::string_view key,
                    absl::FunctionRef<void(std::string_view)> show) const override {
    const std::shared_lock lock(mutex_);
    if (const auto copy = copies_.find(number); copy != copies_.end()) {
      const auto found = copy->second.find(absl::string_view(key.data(), key.size()));
      if (found != copy->second.end()) show(found->second);
    }
    return absl::OkStatus();
  }

  absl::Status Scan(int number, Visitor visit) const override {
    const std::shared_lock lock(mutex_);
    if (const auto copy = copies_.find(number); copy != copies_.end()) {
      for (const auto& [key, value] : copy->second) visit(key, value);
    }
    return absl::OkStatus();
  }

  std::size_t MemoryBytes() const override { return bytes_; }

  void Put(int number, std::string_view key, std::string_view value) override {
    const std::lock_guard lock(mutex_);
    auto& copy = copies_[number];
    const auto entry = copy.try_emplace(std::string(key)).first;
    bytes_ += value.size() - entry->second.size();
    entry->second = value;
    if (value.empty()) copy.erase(entry);
  }

  void Drop(int number) override {
    std::unique_lock lock(mutex_);
    const auto copy = copies_.extract(number);
    lock.unlock();
    if (copy.empty()) return;
    for (const auto& [key, value] : copy.mapped()) bytes_ -= value.size();
  }

  absl::Status Apply() override { return absl::OkStatus(); }
  absl::Status Save() override { return absl::OkStatus(); }

 private:
  mutable std::shared_mutex mutex_;
  std::map<int, absl::flat_hash_map<std::string, std::string>> copies_;
  std::atomic<std::size_t> bytes_ = 0;
};

absl::Status InDirectory(const std::string& directory, const absl::Status& status) {
  if (status.ok()) return status;
  return absl::DataLossError(
      absl::StrCat("cannot use ", Quote(directory), ": ", status.message(),
                   ". It holds only copies of what is in Kafka, so if no other worker uses it, it "
                   "can be deleted"));
}

class DiskCopies final : public Copies {
 public:
  DiskCopies(std::string directory, std::unique_ptr<store::Database> database)
      : directory_(std::move(directory)), database_(std::move(database)) {}

  absl::Status Find(int number, std::string_view key,
                    absl::FunctionRef<void(std::string_view)> show) const override {
    return InDirectory(directory_, database_->Get(KeyOf(number, key), [&](auto value) {
      show(value);
      return absl::OkStatus();
    }));
  }

  absl::Status Scan(int number, Visitor visit) const override {
    store::Cursor cursor = database_->Scan(KeyOf(number), KeyOf(number + 1));
    while (cursor.Next()) visit(cursor.key().substr(core::kKeyPrefixBytes), cursor.value());
    return InDirectory(directory_, cursor.status());
  }

  std::size_t MemoryBytes() const override { return database_->MemoryBytes(); }

  void Put(int number, std::string_view key, std::string_view value) override {
    value.empty() ? Pending().Delete(KeyOf(number, key)) : Pending().Put(KeyOf(number, key), value);
  }
  void Drop(int number) override { Pending().DeleteRange(KeyOf(number), KeyOf(number + 1)); }

  absl::Status Apply() override {
    const std::unique_ptr<store::Changes> changes = std::move(changes_);
    return changes == nullptr ? absl::OkStatus()
                              : InDirectory(directory_, database_->Write(*changes));
  }
  absl::Status Save() override {
    return InDirectory(directory_, database_->Commit(store::Changes()));
  }

 private:
  static std::string KeyOf(int number, std::string_view key = {}) {
    return core::Key(core::Table::kTask, static_cast<std::uint64_t>(number), key);
  }

  store::Changes& Pending() {
    if (changes_ == nullptr) changes_ = std::make_unique<store::Changes>();
    return *changes_;
  }

  const std::string directory_;
  const std::unique_ptr<store::Database> database_;
  std::unique_ptr<store::Changes> changes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Copies>> Copies::Open(const std::string& directory,
                                                     std::size_t cache_bytes) {
  if (directory.empty()) return std::make_unique<MemoryCopies>();
  const std::string path = directory + "/changelogs";
  std::error_code error;
  store::MakeDirectories(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create " + Quote(path));
  auto database = store::Database::OpenOrCreate(store::Disk(), path, cache_bytes);
  RETURN_IF_ERROR(InDirectory(path, database.status()));
  return std::make_unique<DiskCopies>(path, *std::move(database));
}

absl::StatusOr<std::string> Copies::Get(int number, std::string_view key) const {
  std::string found;
  RETURN_IF_ERROR(Find(number, key, [&](std::string_view value) { found = value; }));
  return found;
}

absl::Status Copies::GetNumbers(int number, std::string_view key,
                                learn::TaskRecord& numbers) const {
  bool whole = true;
  numbers.clear();
  RETURN_IF_ERROR(Find(number, key, [&](std::string_view bytes) {
    whole = bytes.size() % sizeof(double) == 0;
    const std::size_t size = bytes.size() / sizeof(double);
    // A record that is read is about to grow.
    numbers.reserve(size + size / 4);
    numbers.resize(size);
    if (size > 0) std::memcpy(numbers.data(), bytes.data(), size * sizeof(double));
  }));
  if (whole) return absl::OkStatus();
  return absl::DataLossError("the changelog's record " + Quote(key) + " is damaged");
}

}  // namespace priorstream::kafka
