#ifndef PRIORSTREAM_LEARN_LINEAR_ROW_TERMS_H_
#define PRIORSTREAM_LEARN_LINEAR_ROW_TERMS_H_

#include <vector>

#include "gibbs/sites.h"
#include "learn/linear/rows.h"
#include "learn/linear/snapshot.h"
#include "learn/linear/solved.h"
#include "learn/linear/task.h"

// How offsets, items, shared columns, moods and half-lives turn a row into a row of a potential.
// The solvers then see nothing else.
namespace priorstream::learn::linear {

// A row's score is shift + scale (x'theta), for its row x of the potential, plus
// the uncertainty of the item, the factors, shared columns, the mood and the task's own level.
// Variances are relative to the noise.
struct RowTerms {
  double shift = 0;
  double scale = 1;
  gibbs::Moments effect = {};
  double factor_variance = 0;
  double shared_variance = 0;
  double mood_variance = 0;
  double level_variance = 0;
  // As in `Guard`.
  double widening = 1;
  Trespass trespass = {};
  // Of a learned row.
  Verdict verdict = {};
  // If it has a site: the `linear` forecast that this was matched under, and what that found.
  gibbs::Moments matched = {};
  double log_mass = NAN;
  gibbs::Moments label = {};

  double variance() const {
    return effect.variance + factor_variance + shared_variance + mood_variance + level_variance;
  }
  bool HasLogMass(const gibbs::Moments& linear) const {
    return !std::isnan(log_mass) && linear.mean == matched.mean &&
           linear.variance == matched.variance;
  }
  gibbs::Outcome OutcomeOf(const Snapshot& snapshot, double label) const {
    return {label, shift, verdict.weight, snapshot.options().alpha() * verdict.count};
  }
  gibbs::Moments Score(const gibbs::Moments& linear, double noise) const {
    return {shift + scale * linear.mean,
            widening * scale * scale * linear.variance + noise * variance()};
  }
};

// The share of a task's evidence that is left at its next row, at `time` unless that is NaN.
double Left(const Snapshot& snapshot, double time, const Task& task);
// Ages the task up to its next row, at `time` unless that is NaN. Returns the share of that
// row's weight that is left: a late row counts as if it had come on time and faded since.
double Age(const Snapshot& snapshot, double time, Task& task);

// Makes `out` the rows, each of weight 0, as they would join the potential of an aged task.
// Notes in `learned`, unless it is null, the idle columns in which they vary.
void Encode(const Snapshot& snapshot, const Rows& rows, const Task& task, gibbs::Potential& out,
            std::vector<RowTerms>& terms, Solved* learned = nullptr);

// Has `guard` judge a row whose task had `history` rows, and notes in `solved` what follows.
// Returns whether the row is plain.
bool Judge(const Snapshot& snapshot, const Row& row, const gibbs::Moments& linear,
           std::uint64_t history, Guard& guard, RowTerms& terms, Solved& solved);

// Gives the one row of `encoded` its target and weight, from its site under `linear`, the
// reference's forecast of x'theta. The row is seen once: its item's effect and the mood stay
// as they are now. Moves the mood on, and returns the site.
gibbs::Site Weigh(const Snapshot& snapshot, const Row& source, const RowTerms& terms,
                  const gibbs::Moments& linear, gibbs::Potential& encoded, Task& task,
                  Solved& solved);

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_ROW_TERMS_H_
