#ifndef PRIORSTREAM_LEARN_LINEAR_FENCES_H_
#define PRIORSTREAM_LEARN_LINEAR_FENCES_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "gibbs/potential.h"
#include "gibbs/prior.h"

namespace priorstream::learn::linear {

// How far a row or a task may lie from all the others. It is taken from quantiles of the
// sample, which a few wild rows do not move.
struct Fences {
  static constexpr double kFewTasks = 32;

  // By column, with `Snapshot::Size` in the target's. A column past the last has no fence.
  std::vector<double> center;
  std::vector<double> reach;
  double weight = HUGE_VAL;
  // A task with more rows than this is a long one.
  double long_rows = 256;
  double tasks = 0;
  double items = 0;
  // Whether the prior has had enough rows for its predictions to tell what is wild.
  bool settled = false;

  // The same for a task's row after so many. A few tasks do not tell how far the next may differ.
  bool IsSettled(std::uint64_t rows) const { return settled && (tasks >= kFewTasks || rows >= 16); }

  // A task's rows count in full for the prior up to this many, and twice as many in all.
  double TaskRows() const { return std::max(long_rows, std::min(tasks / 2, 256.0)); }
  // Likewise for the items. A task with more rows than there are items has repeated itself.
  double ItemRows() const { return std::max(long_rows, std::min(items, 8 * TaskRows())); }
  // The share of the rows that one task may have, and be no bot.
  double Part() const { return std::max(0.02, 4 / (tasks + 1)); }
  // For shared columns, which may have few tasks or one.
  double SharedRows(double all_rows) const { return std::max(ItemRows(), Part() * all_rows); }

  // How many times the reach a value is from the center.
  double Excess(gibbs::Index column, double value) const {
    return column < std::ssize(reach) ? std::abs(value - center[column]) / reach[column] : 0;
  }

  // Sets the fences from `rows`, which have their labels and weights. Those that are set
  // already are replaced, only widen, or stay.
  enum class Change : std::uint8_t { kAnew, kWiden, kAdd };
  void Survey(const gibbs::Potential& rows, Change change);
  // Widens the fences from column `first` on, to take in nearly all of `count` sets of rows.
  // Those that are not among `spreads` are inside already.
  void Follow(std::span<const gibbs::Units> spreads, std::size_t count, gibbs::Index first);
};

// What a task's next row counts for, after so many, when they count in full up to `limit`.
inline double Influence(double rows, double limit) {
  return rows <= limit ? 1 : limit * limit / (rows * rows);
}
// The mean of that over its rows.
inline double MeanInfluence(double rows, double limit) {
  return rows <= limit ? 1 : limit * (2 - limit / rows) / rows;
}

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_FENCES_H_
