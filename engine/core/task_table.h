#ifndef PRIORSTREAM_CORE_TASK_TABLE_H_
#define PRIORSTREAM_CORE_TASK_TABLE_H_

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
#include "core/keys.h"
#include "learn/learner.h"
#include "store/database.h"

namespace priorstream::core {

// A task in memory. With an empty record it stands for no task: it was dropped,
// and the database does not know yet, or it is about to be made.
struct Task {
  std::string id;
  learn::TaskRecord record;
  // Its latest event time, if tasks expire, and the one that the database has.
  std::int64_t newest = kNoTime;
  std::int64_t stored_newest = kNoTime;
  // The checkpoint that covers its last change; 0 if it is as it was read.
  std::uint32_t epoch = 0;
  // Its share of the table's bytes, and whether it counts as a task.
  std::uint32_t bytes = 0;
  bool counted : 1 = false;
  // The writer is using it.
  bool pinned : 1 = false;
  // It is pinned, and its record may still be in the database only.
  bool cold : 1 = false;
  // It was used since eviction last came by.
  bool recent : 1 = false;
  std::uint32_t place = 0;
};

// One model's tasks: those in memory, over those in the database. A task that has
// changed stays in memory until a checkpoint has stored it, so the database is
// right about every task that is not in memory.
//
// Const methods may run concurrently. The writer's steps are `Pin`, then for a
// cold task `Fetch` and `Warm`, then `Unpin`.
class TaskTable {
 public:
  // `database` may be null, and otherwise holds `stored` tasks of this model.
  TaskTable(std::uint64_t model, const store::Database* database, std::uint64_t stored);

  std::uint64_t size() const { return in_memory_ + on_disk_only_; }
  std::uint64_t in_memory() const { return in_memory_; }
  std::size_t bytes() const { return bytes_; }
  // Of the tasks that changed since `Seal`.
  std::size_t changed_bytes() const { return changed_bytes_; }

  // The task's record, which is empty if there is no such task. One that is only
  // on disk is read into `scratch`, and does not stay in memory.
  absl::StatusOr<const learn::TaskRecord*> Find(std::string_view id, Task& scratch) const;

  // Makes a `Pin` of these tasks quicker: their misses of the processor's cache overlap.
  void Prefetch(std::span<const std::string_view> ids) const;
  // Null if the task is pinned already.
  Task* Pin(std::string_view id);
  // Reads a cold task's record. Readers do not look at a cold task, so they may
  // run meanwhile.
  absl::Status Fetch(Task& task) const;
  void Warm(Task& task);
  // In place of both, for a cold task that is known to exist and will be dropped.
  void WarmWithoutRecord(Task& task, std::int64_t newest);
  // The task may be gone afterwards.
  void Unpin(Task& task, bool changed);

  // Runs `fit` with a scan of the tasks, which must not change meanwhile.
  // `checkpoint` has to bring the database up to date.
  absl::Status WithScan(absl::FunctionRef<absl::Status()> checkpoint,
                        absl::FunctionRef<absl::Status(learn::TaskScan)> fit) const;

  // A checkpoint: `Export` and `Seal` at one instant, and `Stored` once the
  // changes are in the database. Without a database, `Export` gives every task.
  void Export(store::Changes& changes) const;
  void Seal();
  void Stored();
  void ForEachChanged(absl::FunctionRef<void(const Task&)> visit) const;

  // Frees about `wanted` bytes, from the stored tasks that were used least lately.
  void Evict(std::size_t wanted);

 private:
  // With its hash beside it, so that the index grows without touching a task.
  struct Slot {
    std::uint32_t place;
    std::uint32_t hash;
  };
  struct Probe {
    std::string_view id;
    std::uint32_t hash;
  };
  // Finds a slot without touching its task.
  struct Hash {
    std::uint32_t hash;
  };
  struct SlotHash {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    template <class Hashed>
    std::size_t operator()(const Hashed& hashed) const {
      return std::uint64_t{hashed.hash} * 0x100000001;
    }
  };
  struct SlotEqual {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    bool operator()(Slot a, Slot b) const { return a.place == b.place; }
    bool operator()(Slot slot, const Probe& probe) const {
      return slot.hash == probe.hash && table->tasks_[slot.place]->id == probe.id;
    }
    bool operator()(const Probe& probe, Slot slot) const { return (*this)(slot, probe); }
    bool operator()(Slot slot, Hash wanted) const { return slot.hash == wanted.hash; }
    bool operator()(Hash wanted, Slot slot) const { return slot.hash == wanted.hash; }
    const TaskTable* table = nullptr;
  };

  static Probe ProbeFor(std::string_view id);
  std::uint32_t Add(std::string_view id);
  void Remove(Task& task);
  void Recount(Task& task);
  bool IsStored(const Task& task) const { return task.epoch <= stored_epoch_; }
  absl::Status ScanDatabase(learn::TaskVisitor visit) const;

  const std::uint64_t model_;
  const store::Database* const database_;

  // Null at the `vacant_` places.
  std::deque<std::unique_ptr<Task>> tasks_;
  std::vector<std::uint32_t> vacant_;
  absl::flat_hash_set<Slot, SlotHash, SlotEqual> index_;
  std::size_t eviction_hand_ = 0;

  std::uint32_t epoch_ = 1;
  std::uint32_t stored_epoch_ = 0;
  std::vector<std::uint32_t> changed_;
  // Dropped tasks of the checkpoint that is being stored.
  std::vector<std::uint32_t> sealed_drops_;

  std::uint64_t in_memory_ = 0;
  std::uint64_t on_disk_only_;
  std::size_t bytes_ = 0;
  std::size_t changed_bytes_ = 0;
};

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_TASK_TABLE_H_
