// A trainer's part in a group, as a member's or as the leader's. Its ensemble then
// has one candidate, of one component.

#include <algorithm>
#include <utility>

#include "learn/group/exchange.pb.h"
#include "learn/linear/trainer.h"
#include "meta/stored.h"

namespace priorstream::learn::linear {

void Trainer::Follow(std::uint64_t ceiling) {
  following_ =
      Following{ceiling, schedule_.rows(), tasks_, model_.ensemble.candidates()[0].log_evidence};
  schedule_.Suspend();
}

Sample Trainer::TakeWork(exchange::Report_Scores& scores) {
  const meta::Candidate& candidate = model_.ensemble.candidates()[0];
  const meta::Sums sums = model_.ensemble.TakeSums(0);
  scores.set_epoch(model_.ensemble.epoch());
  *scores.mutable_prior() =
      meta::Stored(candidate.published->units(), candidate.published->prior());
  scores.mutable_sums()->Assign(sums.values().begin(), sums.values().end());
  scores.set_log_evidence(candidate.log_evidence - following_->log_evidence);
  scores.set_rows(schedule_.rows() - following_->rows);
  scores.set_tasks(static_cast<std::int64_t>(tasks_ - following_->tasks));
  if (HasNovelty()) scores.mutable_deviations()->Assign(deviations_.begin(), deviations_.end());
  Follow(following_->ceiling);
  return std::exchange(sample_, {});
}

void Trainer::AddWork(const exchange::Report_Scores& scores, const meta::Sums* sums) {
  if (sums != nullptr) *model_.ensemble.Lane(0, 0) += *sums;
  const double gain = scores.log_evidence();
  model_.ensemble.Credit({&gain, 1});
  schedule_.Count(scores.rows());
  tasks_ += scores.tasks();
  for (const Index j : idle_) {
    if (j >= scores.deviations_size()) break;
    deviations_[j] = std::max(deviations_[j], scores.deviations(static_cast<int>(j)));
  }
}

void Trainer::StepLate(const gibbs::FactoredPrior& prior, const meta::Sums& sums) {
  gibbs::Threads alone;
  model_.ensemble.StepLate(0, prior, sums, Sampled(sample_capacity_, alone));
}

void Trainer::Replace(std::uint64_t task_hash, const TaskRecord& before, const TaskRecord& after,
                      std::uint64_t rows) {
  Task task;
  Chunk chunk;
  for (const auto& [record, sign] : {std::pair(&before, -1), {&after, 1}}) {
    if (record->empty()) continue;
    task.Unpack(*record);
    TaskSolver::Local().Rescore(model_, ScoringAt(0, task_hash), task, sign, chunk);
    model_.ensemble.Credit(chunk.gains);
    tasks_ += sign;
  }
  Resample(task_hash, after);
  schedule_.Count(rows);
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
