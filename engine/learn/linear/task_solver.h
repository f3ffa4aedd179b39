#ifndef PRIORSTREAM_LEARN_LINEAR_TASK_SOLVER_H_
#define PRIORSTREAM_LEARN_LINEAR_TASK_SOLVER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "gibbs/sites.h"
#include "gibbs/solver.h"
#include "learn/linear/model.h"
#include "learn/linear/task.h"

namespace priorstream::learn::linear {

// Rows [begin, end) of a message.
struct RowRange {
  const v1::Rows& rows;
  int begin;
  int end;

  int size() const { return end - begin; }
};

// A row's score is shift + scale (x'theta), for its row x of the potential, plus
// the item's and the mood's uncertainty, given relative to the noise.
struct RowTerms {
  double shift = 0;
  double scale = 1;
  double item_variance = 0;
  double mood_variance = 0;
};

// What one component of one candidate says of each row, given the earlier ones.
struct Forecast {
  Index candidate = 0;
  double noise = 1;
  // Its candidate's, before the chunk.
  double log_weight = 0;
  // The log of its weight times the partition of the task's earlier rows.
  double log_mass = 0;
  std::vector<gibbs::Moments> scores;
  // What each row adds to `log_mass`. Empty if there is no need to know. Without
  // squared loss it is from the row's true likelihood, since the sites fit only the
  // leading prior, and where events are rare would flatter any wider one.
  std::vector<double> gains;
};

// The outcome of solving a few consecutive rows of one task.
struct Chunk {
  // The first `size` are in use, by candidate. The rest keep their memory.
  std::vector<Forecast> forecasts;
  Index size = 0;
  // The task's weight before the chunk, and what each learned row adds to it.
  double earlier_weight = 0;
  std::vector<double> weights;
  // By candidate, after learning: the task's log-partition, and the change in that
  // times w_t. NaN where the candidate skipped the task.
  std::vector<double> log_partitions;
  std::vector<double> gains;
  ItemNews news;
};

// Gives the forecasts their candidates' present weights.
inline void WeighForecasts(const meta::Ensemble& ensemble, Chunk& chunk) {
  for (Forecast& forecast : std::span(chunk.forecasts).first(chunk.size)) {
    forecast.log_weight = ensemble.candidates()[forecast.candidate].log_weight;
  }
}

// Where a learned chunk's scores go.
struct Scoring {
  meta::Ensemble& ensemble;
  int lane;
  std::uint64_t task_hash;
};

// Solves one task under a model. It changes nothing in the model but the lane of
// scores that it is given, and holds only scratch memory.
class TaskSolver {
 public:
  // This thread's.
  static TaskSolver& Local();

  // The most rows that one call of `Learn`, or of `Query`, may be given.
  static int MostLearned(const Model& model);
  static int MostQueried(const Model& model, const v1::Rows& rows);

  // Forecasts and then learns each row in turn; all have positive weight.
  // `scoring` is null for rows that are not kept.
  void Learn(const Model& model, const RowRange& range, const Scoring* scoring, Task& task,
             Chunk& chunk);

  // Forecasts each row from the task as it is.
  void Query(const Model& model, const RowRange& range, const Task& task, Chunk& chunk);

  // Adds the task's score, times `factor`, and gives the candidates' gains.
  void Rescore(const Model& model, const Scoring& scoring, const Task& task, double factor,
               Chunk& chunk);

  // The task as its next row would find it, at the latest time in `range`.
  const Task& Advanced(const Model& model, const RowRange& range, const Task& task);
  // The task's potential, with its sites matched under the present version.
  const gibbs::Potential& PotentialOf(const Model& model, const Task& task);
  // The rows, each of weight 0, as they would join the potential of an advanced task.
  const gibbs::Potential& Encode(const Model& model, const RowRange& range, const Task& task);
  const std::vector<RowTerms>& terms() const { return terms_; }

 private:
  void Refresh(const Model& model, Task& task);
  void WeighExactly(const RowRange& range, const Chunk& chunk);
  void WeighBySites(const Model& model, const RowRange& range, const Chunk& chunk, Task& task);
  void WeighWithItems(const Model& model, const RowRange& range, Task& task, Chunk& chunk);
  // Solves `joined_`, which has the extent `history`, followed by `fresh_`.
  void SolveAll(const Model& model, const RowRange& range, const gibbs::Extent& history,
                const Scoring* scoring, Chunk& chunk);
  void AddScore(const Model& model, const Scoring& scoring, Index c, const gibbs::Extent& before,
                const gibbs::Extent& after, double factor, Chunk& chunk) const;
  void AddForecasts(const Model& model, const RowRange& range, Index candidate,
                    const gibbs::Extent& history, bool competing, Chunk& chunk) const;
  void AddScores(const Model& model, const Scoring& scoring, const gibbs::Potential& potential,
                 double factor, Chunk& chunk);

  // The new rows, the task's rows with them, and the task before it changed.
  gibbs::Potential fresh_;
  gibbs::Potential joined_;
  gibbs::Potential before_;
  std::vector<RowTerms> terms_;
  gibbs::MixtureSolver solver_;
  gibbs::Solver cavity_;
  gibbs::Propagation propagation_;
  Task copy_;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_TASK_SOLVER_H_
