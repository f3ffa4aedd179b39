#ifndef PRIORSTREAM_LEARN_LINEAR_SOLVE_H_
#define PRIORSTREAM_LEARN_LINEAR_SOLVE_H_

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "gibbs/filter.h"
#include "gibbs/sites.h"
#include "gibbs/solver.h"
#include "learn/linear/row_terms.h"
#include "learn/linear/rows.h"
#include "learn/linear/snapshot.h"
#include "learn/linear/solved.h"
#include "learn/linear/task.h"

namespace priorstream::learn::linear {

// Where learned rows' scores go: the task's lane of the accumulator.
struct Scoring {
  meta::Accumulator& accumulator;
  std::uint64_t task_hash;

  meta::Sums* Lane(Index candidate) const {
    return accumulator.Lane(candidate, accumulator.LaneOf(task_hash));
  }
};

// Solves one task under a snapshot. Its results are a function of its arguments: it takes
// no lock, and holds only scratch memory.
class TaskSolver {
 public:
  // This thread's.
  static TaskSolver& Local();

  // The most rows that one call of `Learn`, or of `Query`, may be given.
  static int MostLearned(const Snapshot& snapshot);
  static int MostQueried(const Snapshot& snapshot, bool timed);

  // Whether rows i and i + 1 are the two totals of one kind of row: its clicks and its others.
  // Those are learned as one, since neither alone is anywhere near Gaussian. They may always be
  // given together.
  static bool AreTotals(const Snapshot& snapshot, const Rows& rows, int i);
  // Whether a call with the rows from `begin` to `end` would leave the second of two totals out.
  static bool PartsTotals(int begin, int end, absl::FunctionRef<bool(int)> are_totals) {
    int first = end;
    while (first > begin && are_totals(first - 1)) --first;
    return (end - first) % 2 == 1;
  }

  // Forecasts and then learns each row in turn; all have positive weight. One row goes
  // through the task's filters, and several through one elimination.
  // `scoring` is null for rows that are not kept.
  void Learn(const Snapshot& snapshot, const Rows& rows, const Scoring* scoring, Task& task,
             Solved& solved);

  // Forecasts each row from the task as it is.
  void Query(const Snapshot& snapshot, const Rows& rows, const Task& task, Solved& solved);

  // Adds the task's score, times `factor`, and gives the candidates' gains.
  void Rescore(const Snapshot& snapshot, const Scoring& scoring, const Task& task, double factor,
               Solved& solved);

  // The task as its next row would find it, at `time` unless that is NaN.
  const Task& Advanced(const Snapshot& snapshot, double time, const Task& task);
  // The task's potential, with its sites matched under the snapshot.
  const gibbs::Potential& PotentialOf(const Snapshot& snapshot, const Task& task);
  // The same as the prior sees it, and the share that it counts with.
  std::pair<const gibbs::Potential&, double> EvidenceOf(const Snapshot& snapshot, const Task& task);
  // Makes the task what the snapshot would have made of its rows, as far as it keeps them.
  void Refresh(const Snapshot& snapshot, Task& task);
  // In relearn.cc. Learns rows of a trail, which are in `numbers`, and visits them as it goes.
  void Relearn(const Snapshot& snapshot, std::span<Footprint> footprints, const double* numbers,
               Task& task, absl::FunctionRef<void(std::span<Footprint>, const Solved&)> learned);

 private:
  // What one call works on.
  struct Work {
    const Snapshot& snapshot;
    const Rows& rows;
    const Scoring* scoring;
    Solved& solved;

    bool Follows(Index c) const {
      return scoring != nullptr && snapshot.ensemble.Following(c, scoring->task_hash) > 0;
    }
    bool Needs(Index c) const { return snapshot.ensemble.IsUsed(c) || Follows(c); }
    // Whether candidates are credited by their forecasts, and not by the rows' sites.
    bool Predictive() const { return snapshot.likelihood != nullptr && scoring != nullptr; }
    bool Competing() const { return Predictive() || snapshot.ensemble.Competes(); }
  };

  void Renew(const Snapshot& snapshot, Task& task);
  // False, with nothing learned, if there are several rows and one changes how the next is seen.
  bool LearnAtOnce(const Work& work, Task& task);
  void LearnInTurn(const Work& work, Task& task);
  // After the rows have been judged.
  static void NoteShare(const Work& work, const Task& task);
  void WeighExactly(const Work& work);
  void NoteCounts(const Work& work) const;

  // For one row, in solve_row.cc. `scores` is false if the task's old rows change too.
  void LearnRow(const Work& work, bool scores, Task& task);
  const gibbs::Filter& ForecastRow(const Work& work, Task& task);
  void FilterCandidate(const Work& work, Index c, std::span<gibbs::Filter> filters,
                       const gibbs::Tally& before, bool scores);

  // For several, in solve_several.cc.
  bool LearnSeveral(const Work& work, bool scores, Task& task);
  bool JudgeSeveral(const Work& work, Task& task);
  void WeighBySites(const Work& work, Task& task);
  // Makes `all_` the task's rows, which are its first `history_`, followed by `fresh_`.
  void Join(const Task& task);
  // Solves `all_`. If `screened`, `screen_` has done so under the reference.
  void SolveSeveral(const Work& work, bool scores, bool screened = false);
  void AddScore(const Work& work, Index c, const gibbs::MixtureSolver& solver,
                const gibbs::Extent& before, const gibbs::Extent& after, double old_share,
                double new_share) const;
  void AddScores(const Work& work, const gibbs::Potential& potential, double factor);

  // For both. Adds the forecast of a candidate's component, whose rows `SetCell` fills.
  static ForecastCell* AddForecast(const Work& work, Index c, double log_mass);
  void SetCell(const Work& work, Index c, Index row, const gibbs::Moments& linear, double gain,
               ForecastCell& cell) const;
  // After the candidate's forecasts, from `first` on.
  static void EndForecasts(const Work& work, Index c, Index first);

  // The new rows, the task's rows with them, and the task before it changed.
  gibbs::Potential fresh_;
  gibbs::Potential joined_;
  gibbs::Potential before_;
  std::vector<RowTerms> terms_;
  const gibbs::Potential* all_ = nullptr;
  gibbs::Extent history_;
  gibbs::MixtureSolver solver_;
  gibbs::MixtureSolver screen_;
  Solved turn_;
  // Whether the rows at hand credit the candidates by their sites, and not by their forecasts.
  bool by_sites_ = false;
  gibbs::Solver starter_;
  // The first `attached_` are in use.
  std::vector<gibbs::Filter> filters_;
  std::size_t attached_ = 0;
  std::vector<double> was_;
  std::vector<double> is_;
  gibbs::Propagation propagation_;
  Task copy_;
};

// After a task has learned rows and added them to its trail: moves some to pages, or drops pages.
void TurnPages(const Snapshot& snapshot, Task& task, std::vector<Page>& pages);

inline ForecastCell* TaskSolver::AddForecast(const Work& work, Index c, double log_mass) {
  Solved& solved = work.solved;
  const std::size_t first = solved.forecasts.size() * solved.rows;
  solved.forecasts.push_back(
      {c, work.snapshot.ensemble.candidates()[c].published->user_noise(), log_mass});
  if (solved.cells.size() < first + solved.rows) solved.cells.resize(first + solved.rows);
  return solved.cells.data() + first;
}

// `gain` is the solver's, for the row as it was weighed.
inline void TaskSolver::SetCell(const Work& work, Index c, Index row, const gibbs::Moments& linear,
                                double gain, ForecastCell& cell) const {
  const Snapshot& snapshot = work.snapshot;
  const meta::Candidate& candidate = snapshot.ensemble.candidates()[c];
  const gibbs::FactoredPrior& prior = *candidate.published;
  const RowTerms& terms = terms_[row];
  gibbs::Moments& score = cell.score = terms.Score(linear, prior.user_noise());
  // A row far outside all earlier ones shows that its feature's spread was taken too
  // small, and so its slope too large. In the right units the effect would be shrunk
  // by about the excess variance, so that is done here, until the next version.
  const bool far = score.variance > snapshot.wild_variance && candidate.family->learns();
  if (far) {
    const double center = terms.shift + terms.scale * prior.center()[gibbs::kTarget];
    score.mean = center + (score.mean - center) * snapshot.wild_variance / score.variance;
    // Through a link, the variance moves the mean too.
    if (snapshot.likelihood != nullptr) score.variance = snapshot.wild_variance;
  }
  cell.label.mean = NAN;
  if (work.solved.weights.empty()) return;
  const double weight = terms.verdict.count;
  if (snapshot.likelihood == nullptr) {
    cell.gain = gain - 0.5 * weight * prior.log_normaliser();
  } else if (!far && terms.HasLogMass(linear)) {
    cell.gain = terms.log_mass;
    cell.label = terms.label;
  } else if (work.Competing()) {
    const double power = snapshot.options().alpha() * weight;
    cell.gain = power == 0 ? 0 : snapshot.likelihood->LogMass(work.rows[row].label, power, score);
  }
}

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_SOLVE_H_
