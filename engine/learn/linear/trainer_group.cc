// A trainer's part in a group, as a member's or as the leader's. Its ensemble then
// has one candidate, of one component.

#include <algorithm>
#include <utility>

#include "learn/group/exchange.pb.h"
#include "learn/linear/task_caches.h"
#include "learn/linear/trainer.h"
#include "meta/stored.h"

namespace priorstream::learn::linear {

void Trainer::Follow(std::uint64_t ceiling) {
  following_ = Following{ceiling, schedule_.rows(), tasks_};
  accumulator_.Take();
  schedule_.Suspend();
}

Sample Trainer::TakeWork(exchange::Report_Scores& scores) {
  const gibbs::FactoredPrior& prior = snapshot_->reference();
  const meta::Sums sums = accumulator_.Total(0);
  scores.set_epoch(snapshot_->ensemble.epoch());
  *scores.mutable_prior() = meta::Stored(prior.units(), prior.prior());
  scores.mutable_sums()->Assign(sums.values().begin(), sums.values().end());
  scores.set_log_evidence(accumulator_.Gained(0).log_evidence);
  scores.set_rows(schedule_.rows() - following_->rows);
  scores.set_tasks(static_cast<std::int64_t>(tasks_ - following_->tasks));
  if (HasNovelty()) scores.mutable_deviations()->Assign(deviations_.begin(), deviations_.end());
  Follow(following_->ceiling);
  return std::exchange(sample_, {});
}

void Trainer::AddWork(const exchange::Report_Scores& scores, const meta::Sums* sums) {
  if (sums != nullptr) *accumulator_.Lane(0, 0) += *sums;
  const double gain = scores.log_evidence();
  accumulator_.Credit({&gain, 1}, 0);
  schedule_.Count(*snapshot_, scores.rows());
  tasks_ += scores.tasks();
  for (const Index j : snapshot_->idle) {
    if (j >= scores.deviations_size()) break;
    deviations_[j] = std::max(deviations_[j], scores.deviations(static_cast<int>(j)));
  }
}

void Trainer::StepLate(const gibbs::FactoredPrior& prior, const meta::Sums& sums) {
  gibbs::Threads alone;
  Snapshot stepped = *snapshot_;
  stepped.ensemble.StepLate(0, prior, sums,
                            CachesOf(stepped, schedule_, sample_.Records(sample_capacity_), alone));
  Install(std::move(stepped));
}

void Trainer::Replace(std::uint64_t task_hash, const TaskRecord& before, const TaskRecord& after,
                      std::uint64_t rows) {
  Task task;
  Solved solved;
  for (const auto& [record, sign] : {std::pair(&before, -1), {&after, 1}}) {
    if (record->empty()) continue;
    task.Unpack(*record);
    TaskSolver::Local().Rescore(*snapshot_, ScoringOf(task_hash), task, sign, solved);
    accumulator_.Credit(solved.gains, 0);
    tasks_ += sign;
  }
  Resample(task_hash, after);
  schedule_.Count(*snapshot_, rows);
}

void Trainer::Resample(std::uint64_t task_hash, const TaskRecord& record) {
  record.empty() ? sample_.Remove(task_hash) : sample_.Offer(task_hash, record, sample_capacity_);
}

// Forgotten tasks leave room, which is filled only once half of it is empty.
std::uint64_t Trainer::SampleCeiling() const {
  const bool full = !sample_.complete() && 2 * sample_.tasks().size() >= sample_capacity_;
  return full ? sample_.tasks().rbegin()->first : UINT64_MAX;
}

bool Trainer::IsVersionDue() const { return schedule_.RowsToVersion() == 0 || HasNovelty(); }

}  // namespace priorstream::learn::linear
