#include "core/task_table.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"

namespace priorstream::core {
namespace {

// What the allocator and the index add to a task.
constexpr std::size_t kTaskOverheadBytes = 56;

std::size_t HashOfId(std::string_view id) { return absl::Hash<std::string_view>()(id); }

std::size_t BytesOf(const TaskEntry& task) {
  const bool inline_id = task.id.capacity() < sizeof(task.id) / 2;
  return sizeof(TaskEntry) + kTaskOverheadBytes + (inline_id ? 0 : task.id.capacity() + 16) +
         task.record.capacity() * sizeof(double);
}

absl::Status DecodeTask(std::string_view value, TaskEntry& task) {
  if (value.size() <= sizeof(task.newest) || value.size() % sizeof(double) != 0) {
    return store::Damaged("the checkpoint", "a task's record has the wrong size");
  }
  std::memcpy(&task.newest, value.data(), sizeof(task.newest));
  value.remove_prefix(sizeof(task.newest));
  task.record.resize(value.size() / sizeof(double));
  std::memcpy(task.record.data(), value.data(), value.size());
  task.stored_newest = task.newest;
  return absl::OkStatus();
}

void ExportTask(Table table, std::uint64_t model, const TaskEntry& task, store::Changes& changes) {
  if (task.newest != task.stored_newest) {
    if (task.stored_newest != kNoTime) {
      changes.Delete(ExpiryKey(model, task.stored_newest, task.id));
    }
    if (task.newest != kNoTime) changes.Put(ExpiryKey(model, task.newest, task.id), "");
  }
  const std::string key = Key(table, model, task.id);
  if (task.record.empty()) {
    changes.Delete(key);
  } else {
    changes.Put(
        key, {reinterpret_cast<const char*>(&task.newest), sizeof(task.newest)},
        {reinterpret_cast<const char*>(task.record.data()), task.record.size() * sizeof(double)});
  }
}

// Not Unavailable, whatever the cause: that code says a request may be sent again
// under the same sequence number.
absl::Status Unreadable(const std::string& what, const absl::Status& cause) {
  if (cause.ok()) return cause;
  return absl::DataLossError(absl::StrCat(what, " cannot be read: ", cause.message()));
}

}  // namespace

TaskTable::TaskTable(std::uint64_t model, const store::Database* database, Draft& draft,
                     std::uint64_t stored)
    : model_(model), database_(database), draft_(draft), on_disk_only_(stored) {}

// So many that any page may be on the disk, however many are overwritten.
TaskTable::TaskTable(std::uint64_t model, const store::Database* database, Draft& draft)
    : TaskTable(model, database, draft, database == nullptr ? 0 : UINT64_MAX / 2) {
  table_ = Table::kPage;
}

absl::StatusOr<const learn::TaskRecord*> TaskTable::Find(std::string_view id,
                                                         TaskEntry& scratch) const {
  const Probe probe{HashOfId(id), id};
  const Shard& shard = index_[ShardOf(probe.hash)];
  const auto found = shard.find(probe);
  if (found != shard.end() && !found->task->cold) return &found->task->record;
  if (on_disk_only_ > 0) {
    scratch.id = id;
    RETURN_IF_ERROR(Fetch(scratch));
  }
  return &scratch.record;
}

TaskEntry* TaskTable::FindOrAdd(const Probe& probe) {
  Shard& shard = index_[ShardOf(probe.hash)];
  if (const auto found = shard.find(probe); found != shard.end()) return found->task;
  if (vacant_.empty()) {
    vacant_.push_back(static_cast<std::uint32_t>(tasks_.size()));
    tasks_.emplace_back();
  }
  const std::uint32_t place = vacant_.back();
  vacant_.pop_back();
  TaskEntry& task = *(tasks_[place] = std::make_unique<TaskEntry>());
  task.id = std::string(probe.id);
  task.place = place;
  task.cold = on_disk_only_ > 0;
  shard.insert(Slot{probe.hash, &task});
  return &task;
}

void TaskTable::Remove(TaskEntry& task) {
  if (task.counted) {
    --in_memory_;
    ++on_disk_only_;
  }
  bytes_ -= task.bytes;
  const std::size_t hash = HashOfId(task.id);
  index_[ShardOf(hash)].erase(Slot{hash, &task});
  vacant_.push_back(task.place);
  tasks_[task.place].reset();
}

void TaskTable::Recount(TaskEntry& task) {
  // The difference may wrap around, and still adds up.
  const std::size_t before = std::exchange(task.bytes, static_cast<std::uint32_t>(BytesOf(task)));
  bytes_ += task.bytes - before;
  if (task.checkpoint == checkpoint_) changed_bytes_ += task.bytes - before;
  if (task.counted) --in_memory_;
  task.counted = !task.record.empty();
  if (task.counted) ++in_memory_;
}

// In three passes over a few ids at a time, so that their misses of the processor's
// cache overlap: the index, the entries, and the records.
void TaskTable::Pin(std::span<const std::string_view> ids, std::span<TaskEntry*> tasks) {
  constexpr std::size_t kTogether = 32;
  std::array<std::size_t, kTogether> hashes{};
  std::unique_lock drafting(draft_.mutex, std::defer_lock);
  for (std::size_t begin = 0; begin < ids.size(); begin += kTogether) {
    const std::size_t count = std::min(kTogether, ids.size() - begin);
    for (std::size_t k = 0; k < count; ++k) {
      hashes[k] = HashOfId(ids[begin + k]);
      index_[ShardOf(hashes[k])].prefetch(Hash{hashes[k]});
    }
    for (std::size_t k = 0; k < count; ++k) {
      const Shard& shard = index_[ShardOf(hashes[k])];
      const auto found = shard.find(Hash{hashes[k]});
      TaskEntry* task = tasks[begin + k] = found == shard.end() ? nullptr : found->task;
      if (task == nullptr) continue;
      __builtin_prefetch(&task->id);
      __builtin_prefetch(&task->pinned);
    }
    for (std::size_t k = 0; k < count; ++k) {
      const std::string_view id = ids[begin + k];
      TaskEntry*& task = tasks[begin + k];
      if (task == nullptr || task->id != id) task = FindOrAdd({hashes[k], id});
      if (std::exchange(task->pinned, true)) continue;
      task->recent = true;
      pinned_.push_back(task);
      __builtin_prefetch(task->record.data());
      if (task->checkpoint == checkpoint_ || IsStored(*task)) continue;
      if (!drafting.owns_lock()) drafting.lock();
      CopyOnce(*task);
    }
  }
}

TaskEntry& TaskTable::Pin(std::string_view id) {
  TaskEntry* task = nullptr;
  Pin({&id, 1}, {&task, 1});
  return *task;
}

absl::Status TaskTable::Fetch(TaskEntry& task) const {
  const absl::Status status =
      database_->Get(Key(table_, model_, task.id),
                     [&](std::string_view value) { return DecodeTask(value, task); });
  return status.ok() ? status : Unreadable("the task", status);
}

void TaskTable::Warm(TaskEntry& task) {
  task.cold = false;
  if (!task.record.empty()) --on_disk_only_;
  Recount(task);
}

void TaskTable::WarmWithoutRecord(TaskEntry& task, std::int64_t newest) {
  task.cold = false;
  task.counted = true;
  task.newest = task.stored_newest = newest;
  --on_disk_only_;
  ++in_memory_;
}

void TaskTable::UnpinAll() {
  for (TaskEntry* task : pinned_) {
    task->pinned = false;
    const bool never_was = task->record.empty() && !task->counted;
    const bool changed = std::exchange(task->changed, false) && !never_was;
    Recount(*task);
    if (changed && database_ != nullptr && task->checkpoint != checkpoint_) {
      task->checkpoint = checkpoint_;
      changed_.push_back(task);
      changed_bytes_ += task->bytes;
    }
    if (task->record.empty() && IsStored(*task)) Remove(*task);
  }
  pinned_.clear();
}

void TaskTable::Overwrite(std::string_view id, const learn::TaskRecord& page) {
  TaskEntry& entry = Pin(id);
  if (entry.cold) WarmWithoutRecord(entry, kNoTime);
  // A new vector, which has no room to spare.
  entry.record = learn::TaskRecord(page);
  entry.changed = true;
  UnpinAll();
}

absl::Status TaskTable::ScanDatabase(learn::TaskVisitor visit) const {
  store::Cursor cursor = database_->Scan(Key(Table::kTask, model_), Key(Table::kTask, model_ + 1));
  TaskEntry task;
  while (cursor.Next()) {
    RETURN_IF_ERROR(DecodeTask(cursor.value(), task));
    visit(cursor.key().substr(kKeyPrefixBytes), task.record);
  }
  return Unreadable("the model's tasks", cursor.status());
}

absl::Status TaskTable::WithScan(absl::FunctionRef<absl::Status()> checkpoint,
                                 absl::FunctionRef<absl::Status(learn::TaskScan)> fit) const {
  // Some fits never scan, so the first scan makes the preparations.
  bool prepared = false;
  std::vector<const TaskEntry*> sorted;
  return fit([&](learn::TaskVisitor visit) {
    const bool first = !std::exchange(prepared, true);
    if (database_ != nullptr) {
      if (first) RETURN_IF_ERROR(checkpoint());
      return ScanDatabase(visit);
    }
    if (first) {
      ForEachInMemory([&](const TaskEntry& task) { sorted.push_back(&task); });
      std::sort(sorted.begin(), sorted.end(), [](auto* a, auto* b) { return a->id < b->id; });
    }
    for (const TaskEntry* task : sorted) visit(task->id, task->record);
    return absl::OkStatus();
  });
}

void TaskTable::Export(store::Changes& changes) const {
  for (const TaskEntry* task : changed_) ExportTask(table_, model_, *task, changes);
  if (database_ != nullptr) return;
  for (const auto& task : tasks_) {
    if (task != nullptr) ExportTask(table_, model_, *task, changes);
  }
}

void TaskTable::Seal() {
  sealed_.swap(changed_);
  changed_.clear();
  changed_bytes_ = 0;
  ++checkpoint_;
}

std::size_t TaskTable::CopyOnce(TaskEntry& task) {
  if (std::exchange(task.copied_checkpoint, checkpoint_ - 1) == checkpoint_ - 1) return 0;
  ExportTask(table_, model_, task, *draft_.changes);
  task.stored_newest = task.newest;
  if (LeavesOnceStored(task)) leaving_.push_back(task.place);
  return task.record.size() * sizeof(double);
}

// In small pieces, since a writer may wait for each.
void TaskTable::CopySealed() {
  constexpr std::size_t kPieceBytes = 64 << 10;
  constexpr std::size_t kBytesOfAVisit = 512;
  for (auto next = sealed_.begin(); next != sealed_.end();) {
    const std::lock_guard lock(draft_.mutex);
    for (std::size_t bytes = 0; bytes < kPieceBytes && next != sealed_.end(); ++next) {
      bytes += kBytesOfAVisit + CopyOnce(**next);
    }
  }
}

bool TaskTable::RemoveSomeStored() {
  for (int left = 512; left > 0 && !leaving_.empty(); --left) {
    TaskEntry* task = tasks_[leaving_.back()].get();
    leaving_.pop_back();
    if (task == nullptr || task->pinned) continue;
    if (LeavesOnceStored(*task) && IsStored(*task)) Remove(*task);
  }
  return !leaving_.empty();
}

// The clock algorithm: a task that was used gets a second chance.
void TaskTable::Evict(std::size_t wanted) {
  const std::size_t target = bytes_ - std::min(bytes_, wanted);
  for (std::size_t left = 2 * tasks_.size(); left > 0 && bytes_ > target; --left) {
    eviction_hand_ = (eviction_hand_ + 1) % tasks_.size();
    TaskEntry* task = tasks_[eviction_hand_].get();
    if (task == nullptr || task->pinned || !task->counted || !IsStored(*task)) continue;
    if (task->recent) {
      task->recent = false;
    } else {
      Remove(*task);
    }
  }
}

}  // namespace priorstream::core
