#ifndef PRIORSTREAM_LEARN_LINEAR_MIXER_H_
#define PRIORSTREAM_LEARN_LINEAR_MIXER_H_

#include <vector>

#include "absl/types/span.h"
#include "learn/linear/model.h"
#include "learn/linear/task_solver.h"

namespace priorstream::learn::linear {

// Appends each row's prediction to `out`: the average of the forecasts, under
// the hyper-posterior and the task's posterior as they stood before that row.
void Mix(const Model& model, const RowRange& range, const Chunk& chunk,
         absl::Span<const double> levels, v1::Predictions& out);

// For a chunk from `Query`, these append each row's expected label, or a quantile of it.
void Means(const Model& model, const Chunk& chunk, std::vector<double>& out);
void UpperBounds(const Model& model, const Chunk& chunk, double level, std::vector<double>& out);

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_MIXER_H_
