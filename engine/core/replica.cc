#include "core/replica.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <utility>
#include <vector>

#include "api/messages.h"
#include "api/status_macros.h"
#include "core/checks.h"
#include "core/state.h"
#include "store/backup.h"

namespace priorstream::core {
namespace {

constexpr std::string_view kPositionKey = "zp";
constexpr std::string_view kEndOfLists = "zm";

// Each checkpoint lists its keys, under the offset by which they had changed.
std::string ListKey(std::int64_t offset) {
  std::string key = "zl";
  AppendBigEndian(static_cast<std::uint64_t>(offset), key);
  return key;
}

}  // namespace

absl::Status Replica::Snapshot::ChangesSince(std::int64_t offset, Visitor visit) {
  std::vector<std::string> keys;
  const auto drop_repeats = [&] {
    std::ranges::sort(keys);
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    return keys.size();
  };
  const std::string first = ListKey(offset + 1);
  stored::Keys list;
  for (std::size_t distinct = 1 << 20; lists.Next();) {
    if (lists.key() < first) continue;
    if (!list.ParseFromArray(lists.value().data(), static_cast<int>(lists.value().size()))) {
      return store::Damaged("the checkpoint", "a malformed list of keys");
    }
    keys.insert(keys.end(), list.keys().begin(), list.keys().end());
    if (keys.size() > 2 * distinct) distinct = std::max(distinct, drop_repeats());
  }
  RETURN_IF_ERROR(lists.status());
  drop_repeats();
  for (const std::string& key : keys) {
    const bool found = state.Find(key);
    RETURN_IF_ERROR(state.status());
    RETURN_IF_ERROR(visit(key, found ? std::optional(state.value()) : std::nullopt));
  }
  return absl::OkStatus();
}

absl::StatusOr<Replica::Position> Replica::PositionOf(const store::Database& database) {
  Position position;
  RETURN_IF_ERROR(database.Get(kPositionKey, [&](std::string_view value) {
    if (value.size() != sizeof(position)) return store::Damaged("the checkpoint", "no position");
    std::memcpy(&position, value.data(), sizeof(position));
    return absl::OkStatus();
  }));
  return position;
}

void Replica::SetPosition(const Position& position, store::Changes& changes) {
  changes.Put(kPositionKey, {reinterpret_cast<const char*>(&position), sizeof(position)});
}

absl::Status Replica::Complete(store::Database& copy) {
  constexpr std::size_t kBatchBytes = std::size_t{4} << 20;
  auto changes = std::make_unique<store::Changes>();
  store::Cursor tasks = copy.Scan(Key(Table::kTask, 0), Key(Table::kTask, UINT64_MAX));
  while (tasks.Next()) {
    std::int64_t newest = kNoTime;
    if (tasks.value().size() > sizeof(newest)) {
      std::memcpy(&newest, tasks.value().data(), sizeof(newest));
    }
    if (newest == kNoTime) continue;
    changes->Put(ExpiryKey(ModelOfKey(tasks.key()), newest, tasks.key().substr(kKeyPrefixBytes)),
                 "");
    if (changes->bytes().size() < kBatchBytes) continue;
    RETURN_IF_ERROR(copy.Write(*std::exchange(changes, std::make_unique<store::Changes>())));
  }
  RETURN_IF_ERROR(tasks.status());
  return copy.Write(*changes);
}

Replica::Replica(store::Database& database, const EngineOptions& options)
    : database_(database),
      data_dir_(options.data_dir),
      resident_limit_(ResidentLimit(options.memory_budget)),
      changed_limit_(options.memory_budget == 0
                         ? kLargeCheckpoint
                         : std::clamp(options.memory_budget / 16, kMiB / 4, kLargeCheckpoint)),
      pool_(options.threads) {
  commons_.pool = &pool_;
  commons_.make_learner = learn::MakeLearner;
  commons_.database = &database;
  commons_.checkpoint = [this] {
    const std::lock_guard lock(storing_);
    return Store(nullptr);
  };
}

absl::StatusOr<std::unique_ptr<Replica>> Replica::Load(store::Database& database,
                                                       const EngineOptions& options) {
  std::unique_ptr<Replica> replica(new Replica(database, options));
  ASSIGN_OR_RETURN(replica->position_, PositionOf(database));
  RETURN_IF_ERROR(replica->catalog_.Load());
  // All replicas must refuse the same changes.
  replica->catalog_.LimitModels(EngineOptions().max_models);
  return replica;
}

absl::Status Replica::Apply(std::span<const v1::Request> requests,
                            std::span<const Position> positions, std::span<v1::Reply> replies) {
  std::unique_lock applying(applying_);
  for (std::size_t i = 0; i < requests.size(); ++i) StartReply(requests[i], replies[i]);
  for (std::size_t done = 0; done < requests.size();) {
    // Another replica may have stored keys of the model that this one has only in memory.
    if (requests[done].has_delete_model()) RETURN_IF_ERROR(commons_.checkpoint());
    std::size_t count = 1;
    if (const absl::Status status = CheckEnvelope(requests[done]); status.ok()) {
      count = catalog_.Change(requests.subspan(done), replies.subspan(done));
    } else {
      SetError(status, replies[done]);
    }
    for (const v1::Reply& reply : replies.subspan(done, count)) {
      // These come of this replica's disk, where the others have applied the change.
      const auto code = static_cast<absl::StatusCode>(reply.code());
      if (code == absl::StatusCode::kDataLoss || code == absl::StatusCode::kUnavailable) {
        commons_.log.Abandon(StatusOf(reply));
      }
    }
    RETURN_IF_ERROR(commons_.log.abandoned());
    done += count;
    position_ = positions[done - 1];
  }
  if (commons_.changed_bytes >= changed_limit_ + changed_limit_ / 2) {
    const std::lock_guard lock(storing_);
    RETURN_IF_ERROR(Store(&applying));
  }
  EvictExcess();
  return absl::OkStatus();
}

void Replica::Advance(const Position& position) {
  const std::lock_guard applying(applying_);
  position_ = position;
}

void Replica::Read(const v1::Request& request, v1::Reply& reply) {
  StartReply(request, reply);
  absl::Status status = CheckEnvelope(request);
  if (status.ok()) {
    status = request.has_backup() ? Backup(request.backup().directory(), *reply.mutable_backup())
                                  : catalog_.Read(request, reply);
  }
  if (!status.ok()) return SetError(status, reply);
  if (request.has_stats()) {
    reply.mutable_stats()->set_memory_bytes(commons_.bytes + database_.MemoryBytes());
  }
}

absl::Status Replica::Backup(const std::string& directory, v1::BackupReply& reply) {
  RETURN_IF_ERROR(CheckBackupDirectory(directory, data_dir_));
  ASSIGN_OR_RETURN(const auto backup, store::BackupWriter::Create(store::Disk(), directory));
  ASSIGN_OR_RETURN(Snapshot snapshot, Checkpoint());
  RETURN_IF_ERROR(backup->Add(std::move(snapshot.state)));
  ASSIGN_OR_RETURN(const std::uint64_t bytes, backup->Finish());
  reply.set_bytes(bytes);
  return absl::OkStatus();
}

absl::StatusOr<Replica::Snapshot> Replica::Checkpoint() {
  std::unique_lock applying(applying_);
  const std::lock_guard lock(storing_);
  const Position position = position_;
  ASSIGN_OR_RETURN(const Position stored, PositionOf(database_));
  if (stored.offset != position.offset) RETURN_IF_ERROR(Store(&applying));
  RETURN_IF_ERROR(commons_.log.abandoned());
  return Snapshot{position, database_.Scan("", kEndKey), database_.Scan(ListKey(0), kEndOfLists)};
}

absl::Status Replica::Store(std::unique_lock<std::mutex>* applying) {
  RETURN_IF_ERROR(commons_.log.abandoned());
  const Position position = position_;
  std::unique_lock gate(commons_.gate);
  const std::vector<std::shared_ptr<Model>> models = catalog_.Seal();
  gate.unlock();
  if (applying != nullptr) applying->unlock();
  for (const auto& model : models) model->CopyShared();
  for (const auto& model : models) model->CopyTasks();
  gate.lock();
  const std::unique_ptr<store::Changes> changes = std::move(commons_.draft.changes);
  gate.unlock();

  absl::Status status = commons_.log.abandoned();
  // A change that asks for a checkpoint may have begun, in ways that it would begin again.
  status.Update(ListKeys(position.offset + (applying == nullptr ? 1 : 0), *changes));
  SetPosition(position, *changes);
  if (status.ok()) status = database_.Commit(*changes);
  if (!status.ok()) commons_.log.Abandon(status);
  RETURN_IF_ERROR(status);
  for (const auto& model : models) model->Stored();
  EvictExcess();
  return absl::OkStatus();
}

absl::Status Replica::ListKeys(std::int64_t offset, store::Changes& changes) const {
  constexpr int kKeysInList = 4096;
  std::vector<std::string> lists;
  stored::Keys list;
  const auto add = [&](std::string_view key) {
    if (key.starts_with(static_cast<char>(Table::kExpiry))) return;
    list.add_keys(key.data(), key.size());
    if (list.keys_size() < kKeysInList) return;
    lists.push_back(list.SerializeAsString());
    list.Clear();
  };
  RETURN_IF_ERROR(database_.KeysOf(changes, add));
  lists.push_back(list.SerializeAsString());
  // One offset may have several checkpoints, even in several runs.
  std::random_device device;
  std::uint64_t name = std::uniform_int_distribution<std::uint64_t>()(device);
  for (const std::string& value : lists) {
    std::string key = ListKey(offset);
    AppendBigEndian(name++, key);
    changes.Put(key, value);
  }
  return absl::OkStatus();
}

absl::Status Replica::Settle(std::int64_t offset) {
  const std::lock_guard lock(storing_);
  store::Changes changes;
  store::Cursor lists = database_.Scan(ListKey(0), ListKey(offset + 1));
  while (lists.Next()) changes.Delete(lists.key());
  RETURN_IF_ERROR(lists.status());
  return database_.Write(changes);
}

}  // namespace priorstream::core
