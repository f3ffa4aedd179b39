#ifndef PRIORSTREAM_LEARN_LINEAR_MIXER_H_
#define PRIORSTREAM_LEARN_LINEAR_MIXER_H_

#include <span>
#include <vector>

#include "api/row_block.h"
#include "learn/linear/rows.h"
#include "learn/linear/snapshot.h"
#include "learn/linear/solved.h"

namespace priorstream::learn::linear {

// Makes room for `count` more rows, each with so many levels.
PredictionColumns Extend(v1::Predictions& predictions, int count, std::size_t levels,
                         bool labelled);

// The room from a later row on.
inline PredictionColumns From(const PredictionColumns& all, int row, std::size_t levels) {
  const bool labelled = all.loss != nullptr;
  return {all.mean + row, all.sd + row, labelled ? all.log_density + row : nullptr,
          labelled ? all.loss + row : nullptr, all.quantiles + row * levels};
}

// Writes each row's prediction: the average of the forecasts, under the hyper-posterior
// and the task's posterior as they stood before that row.
void Mix(const Snapshot& snapshot, const Rows& rows, const Solved& solved,
         std::span<const double> levels, const PredictionColumns& out);

// For rows from `Query`, these append each one's linear score, its expected label, or a quantile of
// that.
void Scores(const Snapshot& snapshot, const Solved& solved, std::vector<gibbs::Moments>& out);
void Means(const Snapshot& snapshot, const Solved& solved, std::vector<double>& out);
void UpperBounds(const Snapshot& snapshot, const Solved& solved, double level,
                 std::vector<double>& out);

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_MIXER_H_
