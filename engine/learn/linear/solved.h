#ifndef PRIORSTREAM_LEARN_LINEAR_SOLVED_H_
#define PRIORSTREAM_LEARN_LINEAR_SOLVED_H_

#include <cmath>
#include <utility>
#include <vector>

#include "gibbs/likelihood.h"
#include "learn/linear/items.h"
#include "learn/linear/noise.h"
#include "learn/wide/lesson.h"
#include "meta/accumulator.h"

namespace priorstream::learn::linear {

// What one component of one candidate says of the rows.
struct Forecast {
  gibbs::Index candidate = 0;
  double noise = 1;
  // The log of its weight times the partition of the task's earlier rows.
  double log_mass = 0;
  // Its candidate's, before the rows; see `Solved::Weigh`.
  double log_weight = 0;
};

// And of one row, given the earlier ones.
struct ForecastCell {
  gibbs::Moments score;
  // What a learned row adds to `log_mass`, where that matters. Without squared loss it is
  // from the row's true likelihood, since the sites fit only the leading prior, and where
  // events are rare would flatter any wider one.
  double gain = 0;
  // Its mean is NaN unless the row's site has found it already.
  gibbs::Moments label = {NAN, NAN};

  gibbs::Moments Label(const gibbs::Likelihood& likelihood) const {
    return std::isnan(label.mean) ? likelihood.Label(score) : label;
  }
};

// What made a learned row wild. The column is the target's for its label, and the
// constant's for its weight.
struct WildValue {
  // The task's rows before it.
  std::uint64_t history;
  gibbs::Index column;
  double value;
};

// The outcome of solving a few consecutive rows of one task. Reusing one reuses its memory.
struct Solved {
  gibbs::Index rows = 0;
  // By candidate. Forecast f has the `rows` cells from f * rows on.
  std::vector<Forecast> forecasts;
  std::vector<ForecastCell> cells;
  // The task's weight before the rows, and what each learned row adds to it.
  double earlier_weight = 0;
  std::vector<double> weights;
  // Whether there is one row, and its cells' gains are its label's log probabilities.
  bool has_densities = false;
  // By row, relative to a forecast's noise. Empty if each is that noise, and normal.
  std::vector<RowNoise> noises;

  // The rest is what learned rows change outside their task, beside its lane of scores.
  // By candidate: the task's log-partition, and the change in that times w_t. NaN where
  // the candidate skipped the task.
  std::vector<double> log_partitions;
  std::vector<double> gains;
  ItemNews news;
  wide::Lesson lesson;
  // Idle columns in which a row differs from the center, and by how much.
  std::vector<std::pair<gibbs::Index, double>> deviations;
  // What the task counted for in the prior before the rows, and does after, and what they do.
  double old_share = 1;
  double new_share = 1;
  double influence = 1;
  // The sum of their verdicts' alarms.
  double alarm = 0;
  // Those that the noise's shape is fitted to.
  std::vector<Residual> residuals;
  std::vector<WildValue> wild;

  const ForecastCell& cell(gibbs::Index forecast, gibbs::Index row) const {
    return cells[forecast * rows + row];
  }
  // Gives the forecasts their candidates' present weights.
  void Weigh(const meta::Accumulator& now) {
    for (Forecast& forecast : forecasts) {
      forecast.log_weight = now.standing(forecast.candidate).log_weight;
    }
  }
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_SOLVED_H_
