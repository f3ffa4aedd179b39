#ifndef PRIORSTREAM_LEARN_LINEAR_TRAINER_H_
#define PRIORSTREAM_LEARN_LINEAR_TRAINER_H_

#include <cstdint>
#include <future>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "learn/learner.h"
#include "learn/linear/reading.h"
#include "learn/linear/sample.h"
#include "learn/linear/schedule.h"
#include "learn/linear/solve.h"
#include "learn/linear/sweep.h"

namespace priorstream::learn::linear {

namespace state {
class Learner;
}

// Holds the present snapshot and all that has been learned under it, and moves on from
// snapshot to snapshot. The next is begun at one row count, is made on another thread,
// and takes effect at a later one.
class Trainer {
 public:
  Trainer(Snapshot first, const Tables& tables);

  const Snapshot& snapshot() const { return *snapshot_; }
  Learned learned() const {
    return {*snapshot_, accumulator_, items_, sweep_ ? sweep_->factors() : nullptr,
            snapshot_->features.shares() ? &*effects_ : nullptr};
  }
  SharedTable* items() { return items_; }
  // Null while no column is shared.
  wide::Effects* effects() { return snapshot_->features.shares() ? &*effects_ : nullptr; }
  // Null without items.
  Sweep* sweep() { return sweep_ ? &*sweep_ : nullptr; }
  const Sweep* sweep() const { return sweep_ ? &*sweep_ : nullptr; }
  const Schedule& schedule() const { return schedule_; }
  std::uint64_t version() const { return version_; }

  // For rows, in order: `Count` them, `TaskSolver::Learn` them with this scoring, and `Commit`
  // them. `Advance` follows wherever the schedule has no more room, with all rows committed.
  std::uint64_t Count(std::uint64_t rows, std::span<const std::int64_t> times) {
    return schedule_.Count(*snapshot_, rows, times);
  }
  Scoring ScoringOf(std::uint64_t task_hash) { return {accumulator_, task_hash}; }
  // `item` is the entry that the row's message is for, or null.
  void Commit(std::uint64_t task_hash, const Solved& solved, bool new_task, bool has_news,
              SharedTable::Entry* item);
  // Shows the sample a task that has changed.
  void Offer(std::uint64_t task_hash, const Task& task);
  void Advance(Host& host);
  // For these two, no rows may be waiting to be committed. The first is as `Sweep::Slice`.
  bool SweepOn(const Sweep::Held& held, Host& host) {
    return sweep_ && sweep_->Slice(*snapshot_, schedule_.rows(), tasks_, held, host);
  }
  void Admit(const Newcomers& newcomers);
  // Whether tasks' records should hold their filters.
  bool KeepsFilters() const {
    return !(following_ && warm_) && !snapshot_->options().has_task_half_life();
  }

  void Forget(std::uint64_t task_hash, const TaskRecord& record, Host& host);
  // A task has lost some of its rows.
  void Revise(std::uint64_t task_hash, const Task& before, const Task& after,
              std::span<const Residual> residuals, Host& host);
  // Adds a message to the item of that number, unless the number is negative.
  void Tell(std::int32_t item_number, SharedTable::Message message);
  void Settle(Host& host);
  void Expire(std::uint64_t task_hash);
  absl::Status SetPrior(const v1::SetPriorRequest& request, TaskScan tasks);
  absl::Status Refit(TaskScan tasks, v1::RefitReply& reply);

  // In trainer_stored.cc. They wait for the work that is under way, and store its result.
  std::string Save() const;
  // Without the tasks of the sample and of the residuals, and without the items' priors.
  state::Learner Summary() const;
  absl::Status Load(std::string_view saved);
  // As in `Learner`.
  void Succeed(const v1::ModelOptions& before, std::optional<double> now);
  std::size_t MemoryBytes() const;

  bool warm() const { return warm_; }
  // Whether a new task may make a version due.
  bool WatchesTasks() const { return warm_ && snapshot_->bounded() && snapshot_->learns(); }
  // Whether a feature that the units leave out has varied since the last version.
  bool HasNovelty() const;
  const Sample& sample() const { return sample_; }
  // Makes the next version, and has it take effect at once.
  void Publish(Host& host);

 private:
  // Its parts in a group.
  friend class LinearPeer;
  friend class LinearLead;

  // Warm-up lasts for this many tasks. So many are also enough for a step's information.
  static constexpr std::uint64_t kWarmTasks = 256;

  // A snapshot that has been begun: a version, or a slice of the search.
  struct Work {
    std::shared_future<Snapshot> result;
    bool version;
  };

  // In trainer_stored.cc. `Adopt` takes a leader's state, but for what goes with this one's tables.
  absl::Status Adopt(const state::Learner& stored);
  absl::Status Restore(const state::Learner& stored, Snapshot snapshot);
  // Adds the task's score, times `sign` and its freshness.
  void Rescore(std::uint64_t task_hash, const Task& task, double sign);
  std::uint64_t FittedTasks() const;
  bool HasManyMoreTasks() const;
  // In warm-up, what speaks against taking the sample as it is.
  struct Doubts {
    // The rows that long tasks' bounds leave out.
    std::uint64_t idle_rows = 0;
    // Whether many tasks are on probation or have no share.
    bool shaken = false;
    // Whether most have for good become far noisier than the prior allows.
    bool outgrown = false;
  };
  Doubts DoubtsOfTheSample() const;
  // Lets the categories of shared columns that have shown few values be features too.
  void FindNarrowColumns();
  // Goes back to warm-up, if the rows have long contradicted the prior.
  void HeedAlarm(Host& host);
  // In warm-up: takes the fences from the sample, and learns that again under them.
  void Resurvey(Host& host);
  void BeginVersion(bool at_once, Host& host);
  void BeginSlice();
  // Waits for the work, if there is any, and has it take effect.
  void EndWork(Host& host);
  void InstallVersion(Snapshot next, meta::Accumulator accumulator);
  // Makes it the present one, with what follows from its features and their units.
  void Install(Snapshot snapshot);

  SnapshotPtr snapshot_;
  meta::Accumulator accumulator_;
  SharedTable* items_;
  ItemSums item_sums_;
  std::optional<Sweep> sweep_;
  std::optional<wide::Effects> effects_;
  // As in `Evidence`.
  std::vector<double> deviations_;
  Residuals residuals_;
  // The running sum of the rows' alarms, which does not go below 0.
  double alarm_ = 0;
  // The schedule's age at the last `Resurvey`.
  std::uint64_t surveyed_age_ = 0;
  Schedule schedule_;
  Sample sample_;
  std::size_t sample_capacity_ = 0;
  // Those with evidence in the prior, expired ones included.
  std::uint64_t tasks_ = 0;
  std::uint64_t version_ = 0;
  bool warm_ = true;
  // Whether the present version may have evidence of a task that was forgotten.
  bool unsettled_ = false;
  std::optional<Work> work_;
  // A member of a group makes no versions, and samples only the tasks with hashes up to `ceiling_`.
  bool following_ = false;
  std::uint64_t ceiling_ = UINT64_MAX;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_TRAINER_H_
