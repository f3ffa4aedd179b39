#include "core/task_table.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"

namespace priorstream::core {
namespace {

// What the allocator and the index add to a task.
constexpr std::size_t kTaskOverheadBytes = 48;

std::size_t BytesOf(const Task& task) {
  const bool inline_id = task.id.capacity() < sizeof(task.id) / 2;
  return sizeof(Task) + kTaskOverheadBytes + (inline_id ? 0 : task.id.capacity() + 16) +
         task.record.capacity() * sizeof(double);
}

absl::Status DecodeTask(std::string_view value, Task& task) {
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

void ExportTask(std::uint64_t model, const Task& task, store::Changes& changes) {
  if (task.newest != task.stored_newest) {
    if (task.stored_newest != kNoTime) {
      changes.Delete(ExpiryKey(model, task.stored_newest, task.id));
    }
    if (task.newest != kNoTime) changes.Put(ExpiryKey(model, task.newest, task.id), "");
  }
  const std::string key = Key(Table::kTask, model, task.id);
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

TaskTable::TaskTable(std::uint64_t model, const store::Database* database, std::uint64_t stored)
    : model_(model),
      database_(database),
      index_(0, SlotHash(), SlotEqual{this}),
      on_disk_only_(stored) {}

TaskTable::Probe TaskTable::ProbeFor(std::string_view id) {
  return {id, static_cast<std::uint32_t>(absl::Hash<std::string_view>()(id))};
}

absl::StatusOr<const learn::TaskRecord*> TaskTable::Find(std::string_view id, Task& scratch) const {
  const auto found = index_.find(ProbeFor(id));
  if (found != index_.end() && !tasks_[found->place]->cold) return &tasks_[found->place]->record;
  if (on_disk_only_ > 0) {
    scratch.id = id;
    RETURN_IF_ERROR(Fetch(scratch));
  }
  return &scratch.record;
}

std::uint32_t TaskTable::Add(std::string_view id) {
  if (vacant_.empty()) {
    vacant_.push_back(static_cast<std::uint32_t>(tasks_.size()));
    tasks_.emplace_back();
  }
  const std::uint32_t place = vacant_.back();
  vacant_.pop_back();
  Task& task = *(tasks_[place] = std::make_unique<Task>());
  task.id = std::string(id);
  task.place = place;
  task.cold = on_disk_only_ > 0;
  return place;
}

void TaskTable::Remove(Task& task) {
  bytes_ -= task.bytes;
  index_.erase(Slot{task.place, ProbeFor(task.id).hash});
  vacant_.push_back(task.place);
  tasks_[task.place].reset();
}

void TaskTable::Recount(Task& task) {
  // The difference may wrap around, and still adds up.
  const std::size_t before = std::exchange(task.bytes, static_cast<std::uint32_t>(BytesOf(task)));
  bytes_ += task.bytes - before;
  if (task.epoch == epoch_) changed_bytes_ += task.bytes - before;
  if (task.counted) --in_memory_;
  task.counted = !task.record.empty();
  if (task.counted) ++in_memory_;
}

void TaskTable::Prefetch(std::span<const std::string_view> ids) const {
  absl::InlinedVector<Hash, 16> hashes;
  for (const std::string_view id : ids)
    index_.prefetch(hashes.emplace_back(Hash{ProbeFor(id).hash}));
  absl::InlinedVector<const std::unique_ptr<Task>*, 16> tasks;
  for (const Hash hash : hashes) {
    const auto found = index_.find(hash);
    if (found != index_.end()) __builtin_prefetch(tasks.emplace_back(&tasks_[found->place]));
  }
  for (const std::unique_ptr<Task>* task : tasks) {
    __builtin_prefetch(&(*task)->id);
    __builtin_prefetch(&(*task)->place);
    asm volatile("");  // Or GCC takes the loop for one without effect.
  }
}

Task* TaskTable::Pin(std::string_view id) {
  const Probe probe = ProbeFor(id);
  const Slot slot = *index_.lazy_emplace(probe, [&](const auto& construct) {
    construct(Slot{Add(id), probe.hash});
  });
  Task& task = *tasks_[slot.place];
  if (task.pinned) return nullptr;
  task.pinned = true;
  task.recent = true;
  return &task;
}

absl::Status TaskTable::Fetch(Task& task) const {
  const absl::Status status =
      database_->Get(Key(Table::kTask, model_, task.id),
                     [&](std::string_view value) { return DecodeTask(value, task); });
  return status.ok() ? status : Unreadable("the task", status);
}

void TaskTable::Warm(Task& task) {
  task.cold = false;
  if (!task.record.empty()) --on_disk_only_;
  Recount(task);
}

void TaskTable::WarmWithoutRecord(Task& task, std::int64_t newest) {
  task.cold = false;
  task.counted = true;
  task.newest = task.stored_newest = newest;
  --on_disk_only_;
  ++in_memory_;
}

void TaskTable::Unpin(Task& task, bool changed) {
  task.pinned = false;
  const bool never_was = task.record.empty() && !task.counted;
  Recount(task);
  if (changed && !never_was && database_ != nullptr && task.epoch != epoch_) {
    task.epoch = epoch_;
    changed_.push_back(task.place);
    changed_bytes_ += task.bytes;
  }
  if (task.record.empty() && IsStored(task)) Remove(task);
}

absl::Status TaskTable::ScanDatabase(learn::TaskVisitor visit) const {
  store::Cursor cursor = database_->Scan(Key(Table::kTask, model_), Key(Table::kTask, model_ + 1));
  Task task;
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
  std::vector<const Task*> sorted;
  return fit([&](learn::TaskVisitor visit) {
    const bool first = !std::exchange(prepared, true);
    if (database_ != nullptr) {
      if (first) RETURN_IF_ERROR(checkpoint());
      return ScanDatabase(visit);
    }
    if (first) {
      for (const Slot slot : index_) sorted.push_back(tasks_[slot.place].get());
      std::sort(sorted.begin(), sorted.end(), [](auto* a, auto* b) { return a->id < b->id; });
    }
    for (const Task* task : sorted) visit(task->id, task->record);
    return absl::OkStatus();
  });
}

void TaskTable::ForEachChanged(absl::FunctionRef<void(const Task&)> visit) const {
  for (const std::uint32_t place : changed_) visit(*tasks_[place]);
}

void TaskTable::Export(store::Changes& changes) const {
  ForEachChanged([&](const Task& task) { ExportTask(model_, task, changes); });
  if (database_ != nullptr) return;
  for (const auto& task : tasks_) {
    if (task != nullptr) ExportTask(model_, *task, changes);
  }
}

void TaskTable::Seal() {
  for (const std::uint32_t place : changed_) {
    Task& task = *tasks_[place];
    task.stored_newest = task.newest;
    if (task.record.empty()) sealed_drops_.push_back(place);
  }
  changed_.clear();
  changed_bytes_ = 0;
  ++epoch_;
}

void TaskTable::Stored() {
  stored_epoch_ = epoch_ - 1;
  for (const std::uint32_t place : sealed_drops_) {
    if (IsStored(*tasks_[place])) Remove(*tasks_[place]);
  }
  sealed_drops_.clear();
}

// The clock algorithm: a task that was used gets a second chance.
void TaskTable::Evict(std::size_t wanted) {
  const std::size_t target = bytes_ - std::min(bytes_, wanted);
  for (std::size_t left = 2 * tasks_.size(); left > 0 && bytes_ > target; --left) {
    eviction_hand_ = (eviction_hand_ + 1) % tasks_.size();
    Task* task = tasks_[eviction_hand_].get();
    if (task == nullptr || task->pinned || !IsStored(*task)) continue;
    if (task->recent) {
      task->recent = false;
    } else {
      --in_memory_;
      ++on_disk_only_;
      Remove(*task);
    }
  }
}

}  // namespace priorstream::core
