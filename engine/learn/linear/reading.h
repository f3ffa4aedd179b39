#ifndef PRIORSTREAM_LEARN_LINEAR_READING_H_
#define PRIORSTREAM_LEARN_LINEAR_READING_H_

#include "absl/types/span.h"
#include "learn/learner.h"
#include "learn/linear/model.h"
#include "learn/linear/task.h"
#include "learn/linear/task_solver.h"

// The answers that change nothing. Requests have been checked.
namespace priorstream::learn::linear {

// The longest run of rows from `begin`, up to `most`, whose weights are all
// positive or all 0.
RowRange RunOfRows(const v1::Rows& rows, int begin, int most);

// The task with a request's attributes, if not null, and its context rows learned.
Task WithContext(const Model& model, const TaskRecord& record, const v1::NamedFeatures* attributes,
                 const v1::Rows& context);

void PredictRows(const Model& model, const Task& task, const v1::Rows& rows,
                 absl::Span<const double> levels, v1::Predictions& out);

// Under the leading candidate.
double LogPartitionOf(const Model& model, const Task& task);

// The mean and covariance are those of the mixture that predicts.
void DescribePosterior(const Model& model, const Task& task, v1::Posterior& out);
void DescribeCache(const Model& model, const Task& task, v1::Cache& out);
void DescribePrior(const Model& model, v1::GetPriorReply& out);

// One of the Gaussians that a task's posterior mixes.
struct PosteriorPart {
  double weight;
  const gibbs::FactoredPrior* prior;
  Index candidate;
  Index component;
};
std::vector<PosteriorPart> PosteriorParts(const Model& model, const gibbs::Potential& potential);

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_READING_H_
