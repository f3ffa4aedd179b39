// How a state keeps room on its disk, and makes more.

#include <shared_mutex>

#include "api/status_macros.h"
#include "core/state.h"

namespace priorstream::core {

// The checkpoint's table is written once, and again by the compaction after it,
// which also has the room of the journal.
std::size_t State::RoomForChanges() const {
  const std::size_t table = commons_.changed_bytes + commons_.changed_learner_bytes;
  return 2 * table - std::min<std::size_t>(table, commons_.log.bytes);
}

// Forgetting a task changes its model's learner, when the reserve may no longer grow.
void State::UpdateReserve() {
  reserve().Need(store::Reserve::kCheckpoint, RoomForChanges() + sealed_room_ + largest_learner_);
}

void State::Resume() {
  if (!cramped()) return;
  reason_ = reserve().HoldWithRoomToSpare();
  if (reason_.ok()) reason_ = database_->StartCompacting();
  refusing_ = !reason_.ok();
  reserve().Lend(refusing_);
}

bool State::TryResuming() {
  if (!reserve().HoldWithRoomToSpare().ok()) return false;
  // A disk that cannot take a checkpoint would only fail again.
  const std::lock_guard lock(checkpoint_mutex_);
  if (!CheckpointLocked().ok() || !SpoilOnError(database_->StartCompacting()).ok()) return false;
  reserve().Lend(false);
  refusing_ = false;
  return true;
}

void State::MakeRoom(bool insist, const std::atomic<bool>& cancelled) {
  const std::lock_guard compacting(compaction_mutex_);
  const auto fits = [&](store::Reserve::Use use) {
    return !spoiled() && (insist || reserve().held() >= reserve().need(use));
  };
  if (!cramped() || TryResuming()) return;
  // It frees the journal.
  if (commons_.log.bytes > 0 && fits(store::Reserve::kCheckpoint)) {
    if (!Checkpoint().ok() || TryResuming()) return;
  }
  if (fits(store::Reserve::kCompaction) && SpoilOnError(database_->Compact(cancelled)).ok()) {
    TryResuming();
  }
}

// The checkpoint trims the journal, the tables are rewritten, and reopening
// replaces the manifest, which names each table's first and last key.
absl::Status State::Purge() {
  if (journal_ == nullptr) return reason_;
  const std::lock_guard compacting(compaction_mutex_);
  RETURN_IF_ERROR(Checkpoint());
  RETURN_IF_ERROR(SpoilOnError(database_->Rewrite()));
  // Reopening waits for cursors, and checkpoints must not wait with it.
  const std::lock_guard no_scans(commons_.scans);
  const std::lock_guard lock(checkpoint_mutex_);
  if (spoiled()) return journal_->failure();
  return SpoilOnError(database_->Reopen());
}

}  // namespace priorstream::core
