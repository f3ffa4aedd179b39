#ifndef PRIORSTREAM_CORE_TASK_TABLE_H_
#define PRIORSTREAM_CORE_TASK_TABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "core/draft.h"
#include "core/keys.h"
#include "learn/learner.h"
#include "store/database.h"

namespace priorstream::core {

// A task in memory. With an empty record it stands for no task: it was dropped,
// and the database does not know yet, or it is about to be made.
struct TaskEntry {
  std::string id;
  learn::TaskRecord record;
  // The checkpoint that covers its last change; 0 if it is as it was read.
  std::uint32_t checkpoint = 0;
  // Its share of the table's bytes, and whether it counts as a task.
  std::uint32_t bytes = 0;
  bool counted = false;
  // The writer is using it, and has changed it.
  bool pinned = false;
  bool changed = false;
  // It is pinned, and its record may still be in the database only.
  bool cold = false;
  // It was used since eviction last came by.
  bool recent = false;
  std::uint32_t place = 0;
  // The last checkpoint that has a copy of it. Needs the draft's lock.
  std::uint32_t copied_checkpoint = 0;
  // Its latest event time, if tasks expire, and the one that the database has.
  std::int64_t newest = kNoTime;
  std::int64_t stored_newest = kNoTime;
};

// One model's tasks: those in memory, over those in the database. A task that has
// changed stays in memory until a checkpoint has stored it, so the database is
// right about every task that is not in memory.
//
// Const methods may run concurrently. The writer's steps are `Pin`, then for a
// cold task `Fetch` and `Warm`, then `UnpinAll`.
//
// A second table holds the tasks' pages, each as a task under its `PageId`. Those are
// seldom read, so they leave memory as soon as they are stored, and are not counted.
class TaskTable {
 public:
  // `database` may be null, and otherwise holds `stored` tasks of this model.
  TaskTable(std::uint64_t model, const store::Database* database, Draft& draft,
            std::uint64_t stored);
  // Of pages.
  TaskTable(std::uint64_t model, const store::Database* database, Draft& draft);

  std::uint64_t size() const { return in_memory_ + on_disk_only_; }
  std::uint64_t in_memory() const { return in_memory_; }
  std::size_t bytes() const { return bytes_; }
  // Of the tasks that changed since `Seal`.
  std::size_t changed_bytes() const { return changed_bytes_; }

  // The task's record, which is empty if there is no such task. One that is only
  // on disk is read into `scratch`, and does not stay in memory.
  absl::StatusOr<const learn::TaskRecord*> Find(std::string_view id, TaskEntry& scratch) const;

  // Fills in `tasks`, one for each id. An id may come many times. A task that was
  // sealed is copied to the draft first.
  void Pin(std::span<const std::string_view> ids, std::span<TaskEntry*> tasks);
  TaskEntry& Pin(std::string_view id);
  // Each once.
  std::span<TaskEntry* const> pinned() const { return pinned_; }
  // Reads a cold task's record. Readers do not look at a cold task, so they may
  // run meanwhile.
  absl::Status Fetch(TaskEntry& task) const;
  void Warm(TaskEntry& task);
  // In place of both, for a cold task that counts as stored and will be dropped or replaced.
  void WarmWithoutRecord(TaskEntry& task, std::int64_t newest);
  // The tasks may be gone afterwards.
  void UnpinAll();
  // All those steps for a page, without reading the disk. An empty one drops it.
  void Overwrite(std::string_view id, const learn::TaskRecord& page);

  // Runs `fit` with a scan of the tasks, whose records must not change meanwhile.
  // `checkpoint` has to bring the database up to date.
  absl::Status WithScan(absl::FunctionRef<absl::Status()> checkpoint,
                        absl::FunctionRef<absl::Status(learn::TaskScan)> fit) const;

  template <class Visit>
  void ForEachInMemory(Visit visit) const {
    for (const auto& task : tasks_) {
      if (task != nullptr) visit(*task);
    }
  }

  // The tasks that changed since `Seal`. Without a database, that is every task.
  void Export(store::Changes& changes) const;

  // A checkpoint's steps. `Seal` takes no time, and fixes the tasks that changed as they are.
  void Seal();
  // Copies them to the draft. It may run beside any other method.
  void CopySealed();
  // The draft is in the database.
  void Stored() { stored_checkpoint_ = checkpoint_ - 1; }
  // Frees a few of the entries that only waited for that. False after the last.
  bool RemoveSomeStored();

  // Frees about `wanted` bytes, from the stored tasks that were used least lately.
  void Evict(std::size_t wanted);

 private:
  // With its hash beside it, so that the index grows without touching a task.
  struct Slot {
    std::size_t hash;
    TaskEntry* task;
  };
  struct Probe {
    std::size_t hash;
    std::string_view id;
  };
  // Finds a slot without touching its task.
  struct Hash {
    std::size_t hash;
  };
  struct SlotHash {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    template <class Hashed>
    std::size_t operator()(const Hashed& hashed) const {
      return hashed.hash;
    }
  };
  struct SlotEqual {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    bool operator()(Slot a, Slot b) const { return a.task == b.task; }
    bool operator()(Slot slot, const Probe& probe) const {
      return slot.hash == probe.hash && slot.task->id == probe.id;
    }
    bool operator()(const Probe& probe, Slot slot) const { return (*this)(slot, probe); }
    bool operator()(Slot slot, Hash wanted) const { return slot.hash == wanted.hash; }
    bool operator()(Hash wanted, Slot slot) const { return slot.hash == wanted.hash; }
  };
  using Shard = absl::flat_hash_set<Slot, SlotHash, SlotEqual>;
  static constexpr int kShardBits = 6;

  static std::size_t ShardOf(std::size_t hash) { return hash >> (8 * sizeof(hash) - kShardBits); }
  TaskEntry* FindOrAdd(const Probe& probe);
  void Remove(TaskEntry& task);
  bool LeavesOnceStored(const TaskEntry& task) const {
    return task.record.empty() || table_ == Table::kPage;
  }
  void Recount(TaskEntry& task);
  // Needs the draft's lock. Returns the bytes that it has copied.
  std::size_t CopyOnce(TaskEntry& task);
  bool IsStored(const TaskEntry& task) const { return task.checkpoint <= stored_checkpoint_; }
  absl::Status ScanDatabase(learn::TaskVisitor visit) const;

  Table table_ = Table::kTask;
  const std::uint64_t model_;
  const store::Database* const database_;
  Draft& draft_;

  // Null at the `vacant_` places.
  std::deque<std::unique_ptr<TaskEntry>> tasks_;
  std::vector<std::uint32_t> vacant_;
  // In parts, so that no one write waits for the whole index to grow.
  std::array<Shard, 1 << kShardBits> index_;
  std::vector<TaskEntry*> pinned_;
  std::size_t eviction_hand_ = 0;

  std::uint32_t checkpoint_ = 1;
  std::uint32_t stored_checkpoint_ = 0;
  std::vector<TaskEntry*> changed_;
  // Those of the checkpoint that is being stored, and the places of those that then leave.
  std::vector<TaskEntry*> sealed_;
  std::vector<std::uint32_t> leaving_;

  std::uint64_t in_memory_ = 0;
  std::uint64_t on_disk_only_;
  std::size_t bytes_ = 0;
  std::size_t changed_bytes_ = 0;
};

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_TASK_TABLE_H_
