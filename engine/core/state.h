#ifndef PRIORSTREAM_CORE_STATE_H_
#define PRIORSTREAM_CORE_STATE_H_

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "core/catalog.h"
#include "core/thread_pool.h"
#include "core/tuning.h"
#include "store/database.h"
#include "store/directory.h"
#include "store/journal.h"

namespace priorstream::core {

inline constexpr std::size_t kMiB = std::size_t{1} << 20;
// The changed tasks that make a checkpoint due where memory and the disk are ample.
inline constexpr std::size_t kLargeCheckpoint = 512 * kMiB;

// The part of a memory budget that tasks, items and learners may take.
std::size_t ResidentLimit(std::size_t budget);
// `data_dir` is empty in memory.
absl::Status CheckBackupDirectory(const std::string& directory, const std::string& data_dir);

// Whether the request asks for space on the disk to be freed before its reply.
inline bool Reclaims(const v1::Request& request) {
  return request.has_delete_model() || request.forget_task().purge();
}

// What outlasts a `State`.
struct Setting {
  EngineOptions options;
  Tuning tuning;
  ThreadPool* pool = nullptr;
  // Null in memory.
  store::Directory* directory = nullptr;
  // Asks for a call of `Maintain`, from another thread.
  std::function<void()> wake;
};

// The models, kept in step with a data directory if there is one. Thread-safe.
//
// Changes are applied first and committed later, in groups. So when the disk
// fails, memory may hold changes that were never acknowledged: the state is then
// spoiled, and its owner replaces it with one that is recovered from the disk.
//
// A recovered state is read-only. After `StartWriting` it is cramped: it takes only
// the changes that free space, and lends them the directory's reserve. After
// `Resume` it takes any, for as long as the reserve can grow with them.
class State {
 public:
  // A state that reads what is stored, up to `limit`, and refuses changes for
  // `reason`. In memory, it is empty and takes changes.
  static absl::StatusOr<std::shared_ptr<State>> Recover(const Setting& setting,
                                                        std::optional<store::JournalPosition> limit,
                                                        absl::Status reason);
  explicit State(const Setting& setting);

  // Only before other threads see the state. If it fails, that becomes the reason.
  absl::Status StartWriting();
  // Likewise.
  void Resume();

  // Answers requests from the front, and returns how many. It stops short, maybe
  // at the first, if the state is spoiled; and after a backup, purge or deletion.
  std::size_t Run(std::span<const v1::Request> requests, std::span<v1::Reply> replies);
  // As in `BlockService`.
  bool Observe(const std::string& model, RowBlock& block) {
    return database_ == nullptr && catalog_.Observe(model, block);
  }

  // Takes a checkpoint if one is due.
  void Maintain();
  // Stores all changes in the database, and trims the journal.
  absl::Status Checkpoint();
  // Leaves no file with anything that was dropped.
  absl::Status Purge();
  // Resumes a cramped state if there is room, and otherwise first frees what it can.
  // Unless it is to `insist`, it starts no work that might not fit.
  void MakeRoom(bool insist, const std::atomic<bool>& cancelled);

  // The last checkpoint, if there is anything to store.
  absl::Status Finish();

  bool read_only() const { return database_ != nullptr && journal_ == nullptr; }
  bool cramped() const { return journal_ != nullptr && refusing_; }
  bool spoiled() const { return journal_ != nullptr && journal_->failed(); }
  // Why changes are refused, or OK.
  absl::Status refusal() const;
  // Ends all use of the disk for writing, and returns the end of the changes that
  // count. The state must be spoiled.
  store::JournalPosition Stop();

 private:
  absl::Status Load(std::optional<store::JournalPosition> limit);

  // Answers one request, or a batch of changes, and returns how many.
  std::size_t Step(std::span<const v1::Request> requests, std::span<v1::Reply> replies,
                   bool refusing);
  absl::Status Unavailable() const;
  absl::Status Read(const v1::Request& request, v1::Reply& reply);
  // Keeps memory and the journal within their bounds, after a step that began at this backlog.
  void Relieve(double before);
  void EvictExcess() { catalog_.EvictDownTo(resident_limit_); }

  // The work since the last checkpoint, where 1 makes the next one due.
  double Backlog() const;
  void Throttle(double before);
  absl::Status CheckpointLocked();
  absl::Status WriteCheckpoint();
  void UpdateChangedLimit();

  store::Reserve& reserve() const { return setting_.directory->reserve(); }
  // The disk space that it takes to store the changes since the last checkpoint.
  std::size_t RoomForChanges() const;
  void UpdateReserve();
  bool TryResuming();

  absl::Status Backup(const v1::BackupRequest& request, v1::BackupReply& reply);
  // A failure to write spoils the state.
  absl::Status SpoilOnError(absl::Status status);

  const Setting& setting_;
  // The shares of the memory budget.
  const std::size_t cache_bytes_;
  const std::size_t resident_limit_;

  std::unique_ptr<store::Database> database_;
  std::unique_ptr<store::Journal> journal_;
  // Where the stored journal ended.
  store::JournalPosition end_;
  // Whether changes are refused, and why.
  std::atomic<bool> refusing_ = false;
  absl::Status reason_;

  Commons commons_;
  Catalog catalog_{commons_};

  // Locked in this order, with `Commons::scans` between them, after a model's
  // writer lock and before the gate.
  std::mutex compaction_mutex_;
  std::mutex checkpoint_mutex_;
  std::atomic<bool> woken_ = false;
  // The bytes of changed tasks that make a checkpoint due.
  std::atomic<std::size_t> changed_limit_ = SIZE_MAX;
  // Of the learners in the last checkpoint.
  std::atomic<std::size_t> fixed_bytes_ = 0;
  // `RoomForChanges` of the checkpoint that is being written.
  std::atomic<std::size_t> sealed_room_ = 0;
  // As of the last checkpoint.
  std::atomic<std::size_t> largest_learner_ = 0;
};

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_STATE_H_
