#ifndef PRIORSTREAM_REPLAY_EVALUATION_ODDS_H_
#define PRIORSTREAM_REPLAY_EVALUATION_ODDS_H_

#include <cstdint>
#include <map>
#include <vector>

#include "gibbs/random.h"

namespace priorstream::replay::evaluation {

// A policy's probabilities of filling one slot with each of the items numbered below `pool`.
struct Odds {
  std::uint32_t pool = 0;
  // Each has this, plus what it has in `extra`, which may be negative.
  double base = 0;
  std::map<std::uint32_t, double> extra;

  static Odds Even(std::uint32_t pool) { return {pool, 1.0 / pool, {}}; }
  double Of(std::uint32_t item) const;
  std::uint32_t Draw(gibbs::Random& random) const;
};

// Slots are filled in turn with the best item that is left or, with probability `exploration`,
// evenly from those left. Entry r is the probability that `slot` gets the item of rank r, both from
// 0. The last entry, at slot + 1, is for each later rank. Needs slot < pool, and costs O(slot^2).
std::vector<double> OddsByRank(std::uint32_t slot, std::uint32_t pool, double exploration);

}  // namespace priorstream::replay::evaluation

#endif  // PRIORSTREAM_REPLAY_EVALUATION_ODDS_H_
