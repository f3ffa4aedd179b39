#ifndef PRIORSTREAM_LEARN_LINEAR_TRAINER_H_
#define PRIORSTREAM_LEARN_LINEAR_TRAINER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "learn/learner.h"
#include "learn/linear/model.h"
#include "learn/linear/sample.h"
#include "learn/linear/schedule.h"
#include "learn/linear/task_solver.h"

namespace priorstream::learn::exchange {
class Report_Scores;  // NOLINT(readability-identifier-naming)
}

namespace priorstream::learn::linear {

namespace state {
class Learner;
}

// Owns a model and moves it from version to version.
//
// During warm-up, while the sample holds every task, each version is fitted to
// all caches in freshly standardised units. After that the units are frozen, and
// a version is one step on the scores summed since the last.
class Trainer {
 public:
  explicit Trainer(Model model);

  const Model& model() const { return model_; }
  const Schedule& schedule() const { return schedule_; }
  std::uint64_t version() const { return version_; }

  // How many more rows may be learned before `Advance` must be called.
  std::uint64_t Room(const v1::ObserveRequest& request) const;
  // For a chunk that starts when the model has learned so many rows.
  Scoring ScoringAt(std::uint64_t rows, std::uint64_t task_hash);

  void AddFeatures(const std::vector<std::string>& names);
  // Accounts for a learned chunk, whose scores are already in their lane.
  // `attributes` are the task's, and `record` is the task after the chunk.
  void Commit(const RowRange& range, const Chunk& chunk, std::uint64_t task_hash, bool first,
              const std::vector<double>& attributes, const TaskRecord& record);
  // Does what is due at this row count, and says whether a version was published.
  bool Advance(Host& host);

  void Forget(std::uint64_t task_hash, const TaskRecord& record, Host& host);
  void Expire(std::uint64_t task_hash);
  absl::Status SetPrior(const v1::SetPriorRequest& request, TaskScan tasks);
  absl::Status Refit(TaskScan tasks, v1::RefitReply& reply);

  std::string Save() const;
  absl::Status Load(std::string_view saved);
  std::size_t MemoryBytes() const;

  bool warm() const { return warm_; }
  // Whether a feature that the units leave out has varied since the last version.
  bool HasNovelty() const;
  const Sample& sample() const { return sample_; }

  // For a member of a group. After `Follow` the trainer publishes nothing, and samples
  // only the tasks with hashes up to `ceiling`.
  void Follow(std::uint64_t ceiling);
  // The scores and the sample since the last call.
  Sample TakeWork(exchange::Report_Scores& scores);

  // For its leader. `sums` is null if they are under an earlier version, for `StepLate`.
  void AddWork(const exchange::Report_Scores& scores, const meta::Sums* sums);
  void StepLate(const gibbs::FactoredPrior& prior, const meta::Sums& sums);
  // Scores a change of a task. An empty record is no task, here and in `Resample`.
  void Replace(std::uint64_t task_hash, const TaskRecord& before, const TaskRecord& after,
               std::uint64_t rows);
  void Resample(std::uint64_t task_hash, const TaskRecord& record);
  std::uint64_t SampleCeiling() const;
  bool IsVersionDue() const;
  void Publish(Host& host);
  state::Learner WithoutSample() const;

 private:
  // With the counts as of the last `TakeWork`.
  struct Following {
    std::uint64_t ceiling;
    std::uint64_t rows;
    std::uint64_t tasks;
    double log_evidence;
  };

  meta::CacheList Sampled(std::size_t most, gibbs::Threads& threads) const;
  gibbs::Units WithNovelty() const;
  void Install(meta::Ensemble ensemble, gibbs::Units units, bool novel);
  void Survey();

  Model model_;
  Schedule schedule_;
  Sample sample_;
  std::size_t sample_capacity_ = 0;
  // The feature columns that the units leave out, and by column the most that a
  // row has differed from the center since the last version.
  std::vector<Index> idle_;
  std::vector<double> deviations_;
  // Those with evidence in the prior, expired ones included.
  std::uint64_t tasks_ = 0;
  std::uint64_t version_ = 0;
  bool warm_ = true;
  std::optional<Following> following_;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_TRAINER_H_
