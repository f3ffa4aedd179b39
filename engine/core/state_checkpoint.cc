// When a state takes a checkpoint, and how changes go on beside it.

#include <algorithm>
#include <chrono>
#include <new>
#include <thread>
#include <utility>
#include <vector>

#include "api/status_macros.h"
#include "core/state.h"

namespace priorstream::core {
namespace {

// The changed tasks that make a checkpoint due on a disk with little room.
constexpr std::size_t kSmallCheckpoint = 32 * kMiB;

template <class Used, class Limit>
double ShareOf(Used used, Limit limit) {
  return static_cast<double>(used) / static_cast<double>(limit);
}

}  // namespace

// At its worst, a checkpoint that is twice as late takes 16 times this of the disk.
void State::UpdateChangedLimit() {
  const std::size_t budget = setting_.options.memory_budget;
  const std::size_t by_disk =
      std::clamp<std::size_t>(reserve().Free() / 32, kSmallCheckpoint, kLargeCheckpoint);
  changed_limit_ = budget == 0 ? by_disk : std::clamp(budget / 16, kMiB / 4, by_disk);
}

// A checkpoint writes each task and learner that changed whole, however little it
// changed. So the larger it would be, the longer the journal may grow first.
double State::Backlog() const {
  constexpr double kLongestForTasks = 4;
  const Tuning& tuning = setting_.tuning;
  const std::size_t changed = commons_.changed_bytes;
  const std::size_t limit = changed_limit_;
  const double stretch =
      std::max({1.0, ShareOf(fixed_bytes_.load(), kSmallCheckpoint),
                std::min(ShareOf(std::min(changed, limit), kSmallCheckpoint), kLongestForTasks)});
  return std::max({ShareOf(changed, limit),
                   ShareOf(commons_.log.bytes.load(), tuning.journal_bytes) / stretch,
                   ShareOf(commons_.busy_nanoseconds.load(), tuning.busy_time.count()) / stretch});
}

// While a checkpoint is due and cannot begin, each step pauses in proportion to what it
// added, and the longer the nearer the backlog is to 2. There it waits.
void State::Throttle(double before) {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  constexpr Seconds kPatience(2);
  constexpr Seconds kLongestPause(0.01);
  constexpr Seconds kShortestPause(50e-6);
  constexpr Seconds kPoll(0.001);

  const double after = Backlog();
  if (after < 1 || refusing_) return;
  if (!woken_.exchange(true)) setting_.wake();
  const double lateness = (after - 1) / std::max(2 - after, 1e-9);
  const Seconds pause = std::min(kLongestPause, (after - before) * lateness * kPatience);
  const Clock::time_point start = Clock::now();
  for (double backlog = after; backlog >= 1 && !spoiled(); backlog = Backlog()) {
    const Seconds left = backlog >= 2 ? kPoll : pause - Seconds(Clock::now() - start);
    if (left < kShortestPause) return;
    std::this_thread::sleep_for(std::min(left, kPoll));
    if (!woken_.exchange(true)) setting_.wake();
  }
}

void State::Maintain() {
  woken_ = false;
  if (refusing_) return;
  const std::lock_guard lock(checkpoint_mutex_);
  if (Backlog() >= 1) CheckpointLocked().IgnoreError();
}

absl::Status State::Checkpoint() {
  if (journal_ == nullptr) return reason_;
  const std::lock_guard lock(checkpoint_mutex_);
  return CheckpointLocked();
}

absl::Status State::Finish() { return commons_.log.bytes == 0 ? absl::OkStatus() : Checkpoint(); }

absl::Status State::CheckpointLocked() {
  try {
    return SpoilOnError(WriteCheckpoint());
  } catch (const std::bad_alloc&) {
    return SpoilOnError(absl::UnavailableError("there is no memory for a checkpoint"));
  }
}

// Changes stop only for the instants in which the gate is held.
absl::Status State::WriteCheckpoint() {
  std::unique_lock gate(commons_.gate);
  if (spoiled()) return journal_->failure();
  journal_->Cut();
  fixed_bytes_ = commons_.changed_learner_bytes.load();
  sealed_room_ = RoomForChanges();
  const std::vector<std::shared_ptr<Model>> models = catalog_.Seal();
  largest_learner_ = catalog_.LargestLearnerBytes();
  commons_.log.bytes = 0;
  commons_.busy_nanoseconds = 0;
  gate.unlock();

  for (const auto& model : models) model->CopyShared();
  ASSIGN_OR_RETURN(const std::uint64_t segment, journal_->Rotate());
  for (const auto& model : models) model->CopyTasks();
  // A writer that failed while it copied has spoiled the state before it leaves the gate.
  gate.lock();
  if (spoiled()) return journal_->failure();
  std::unique_ptr<store::Changes> changes = std::move(commons_.draft.changes);
  gate.unlock();

  store::SetFirstSegment(segment, *changes);
  RETURN_IF_ERROR(database_->Commit(*changes));
  changes.reset();
  for (const auto& model : models) model->Stored();
  EvictExcess();
  RETURN_IF_ERROR(journal_->Trim(segment));
  sealed_room_ = 0;
  UpdateReserve();
  reserve().Hold().IgnoreError();
  UpdateChangedLimit();
  return absl::OkStatus();
}

}  // namespace priorstream::core
