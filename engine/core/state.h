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

// What outlasts a `State`.
struct Setting {
  EngineOptions options;
  Tuning tuning;
  ThreadPool* pool = nullptr;
  // Null in memory.
  const store::Directory* directory = nullptr;
  // Asks for a call of `Maintain`, from another thread.
  std::function<void()> wake;
};

// The models, kept in step with a data directory if there is one. Thread-safe.
//
// Changes are applied first and committed later, in groups. So when the disk
// fails, memory may hold changes that were never acknowledged: the state is then
// spoiled, and its owner replaces it with one that is recovered from the disk.
class State {
 public:
  // A state that reads what is stored, up to `limit`, and refuses changes for
  // `reason` until `StartWriting`. In memory, it is empty and takes changes.
  static absl::StatusOr<std::shared_ptr<State>> Recover(const Setting& setting,
                                                        std::optional<store::JournalPosition> limit,
                                                        absl::Status reason);
  explicit State(const Setting& setting);

  // Only before other threads see the state. If it fails, that becomes the reason.
  absl::Status StartWriting();

  // Answers requests from the front, and returns how many. It stops short, maybe
  // at the first, if the state is spoiled; and after a backup or purge.
  std::size_t Run(std::span<const v1::Request> requests, std::span<v1::Reply> replies);

  // Takes a checkpoint if one is due.
  void Maintain();
  // Stores all changes in the database, and trims the journal.
  absl::Status Checkpoint();

  // The last checkpoint, if there is anything to store.
  absl::Status Finish();

  bool read_only() const { return !reason_.ok(); }
  bool spoiled() const { return journal_ != nullptr && journal_->failed(); }
  // Why changes are refused, or OK.
  absl::Status refusal() const;
  // Ends all use of the disk for writing, and returns the end of the changes that
  // count. The state must be spoiled.
  store::JournalPosition Stop();

 private:
  absl::Status Load(std::optional<store::JournalPosition> limit);

  // Answers one request, or a batch of changes, and returns how many.
  std::size_t Step(std::span<const v1::Request> requests, std::span<v1::Reply> replies);
  absl::Status Read(const v1::Request& request, v1::Reply& reply);
  // Keeps memory and the journal within their bounds.
  void Relieve();
  void EvictExcess();
  // The work since the last checkpoint, where 1 makes the next one due.
  double Backlog() const;
  absl::Status CheckpointLocked();

  absl::Status Purge();
  absl::Status Backup(const v1::BackupRequest& request, v1::BackupReply& reply);
  // A failure to write spoils the state.
  absl::Status SpoilOnError(absl::Status status);

  const Setting& setting_;
  // The shares of the memory budget.
  const std::size_t cache_bytes_;
  const std::size_t changed_limit_;
  const std::size_t resident_limit_;

  std::unique_ptr<store::Database> database_;
  std::unique_ptr<store::Journal> journal_;
  // Without a journal: where the stored one ends, and why it is not written.
  store::JournalPosition end_;
  absl::Status reason_;

  Commons commons_;
  Catalog catalog_{commons_};

  // Locked in this order, after a model's writer lock and before the gate.
  std::mutex purge_mutex_;
  std::mutex checkpoint_mutex_;
  std::atomic<bool> woken_ = false;
  // The part of the last checkpoint that was not tasks.
  std::atomic<std::size_t> fixed_bytes_ = 0;
};

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_STATE_H_
