#ifndef PRIORSTREAM_LEARN_LINEAR_READING_H_
#define PRIORSTREAM_LEARN_LINEAR_READING_H_

#include <span>

#include "api/row_block.h"
#include "learn/factors/factors.h"
#include "learn/learner.h"
#include "learn/linear/snapshot.h"
#include "learn/linear/solve.h"
#include "learn/linear/task.h"
#include "learn/wide/effects.h"

// The answers that change nothing. Requests have been checked.
namespace priorstream::learn::linear {

// All that they rest on, beside the task.
struct Learned {
  const Snapshot& snapshot;
  // For the candidates' present weights.
  const meta::Accumulator& accumulator;
  // Null without items.
  const SharedTable* items;
  // Null without them.
  const factors::Factors* factors;
  // Null while no column is shared.
  const wide::Effects* effects;

  const meta::Candidate& best() const {
    return snapshot.ensemble.candidates()[snapshot.ensemble.Best(accumulator)];
  }
};

// The end of the rows from `begin`, up to `limit`, whose weights are all positive or all 0.
inline int EndOfRun(const RowColumns& rows, int begin, int limit) {
  if (rows.weights.empty()) return limit;
  int end = begin + 1;
  while (end < limit && (rows.weights[end] > 0) == (rows.weights[begin] > 0)) ++end;
  return end;
}

// Rows [begin, end) with their items and effects as the task would find them, until this thread's
// next call.
Rows ResolveRows(const Learned& learned, const Task& task, const RowColumns& rows, int begin,
                 int end);

void SetAttributes(const Snapshot& snapshot, const v1::NamedFeatures& attributes, Task& task);
// The task with a request's attributes, if not null, and its context rows learned.
Task WithContext(const Learned& learned, const TaskRecord& record,
                 const v1::NamedFeatures* attributes, const RowColumns& context);

// Forecasts rows [begin, end), a few at a time, and visits those with the first one's index.
void ForecastRows(const Learned& learned, const Task& task, const RowColumns& rows, int begin,
                  int end, absl::FunctionRef<void(int first, const Rows&, const Solved&)> visit);
// `out` has room for all of `rows`.
void PredictRows(const Learned& learned, const Task& task, const RowColumns& rows, int begin,
                 int end, std::span<const double> levels, const PredictionColumns& out);
void PredictRows(const Learned& learned, const Task& task, const v1::Rows& rows,
                 std::span<const double> levels, v1::Predictions& out);

// Under the leading candidate.
double LogPartitionOf(const Learned& learned, const Task& task);

// The mean and covariance are those of the mixture that predicts.
void DescribePosterior(const Learned& learned, const Task& task, v1::Posterior& out);
// That mean alone, by column.
std::vector<double> Coefficients(const Learned& learned, const Task& task);
// The constant, and each number's mean over the rows. Categories are 0.
std::vector<double> UsualRow(const Snapshot& snapshot);
void DescribeCache(const Snapshot& snapshot, const Task& task, v1::Cache& out);
void DescribePrior(const Learned& learned, v1::GetPriorReply& out);

// One of the Gaussians that a task's posterior mixes.
struct PosteriorPart {
  double weight;
  const gibbs::FactoredPrior* prior;
  Index candidate;
  Index component;
};
std::vector<PosteriorPart> PosteriorParts(const Learned& learned,
                                          const gibbs::Potential& potential);

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_READING_H_
