#ifndef PRIORSTREAM_LEARN_PROPENSITIES_H_
#define PRIORSTREAM_LEARN_PROPENSITIES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "learn/catalogue.h"
#include "learn/policy.h"

namespace priorstream::learn {

// The probabilities of a candidate being in one slot, and anywhere in the list.
struct Propensity {
  double slot = 0;
  double list = 0;
};

// Those of the candidates in a list's k slots. One that the scorer does not have is empty there,
// and comes after all that it has. `leaders` has the best k + 1 of each draw, best first, and
// exploration chooses among `pool` candidates.
//
// Given a draw, a candidate has a probability w of its slot: exploration and its own `Chance` are
// summed over exactly. Its propensity p is the mean of w over the draws. The real draw is among
// them, and was picked in proportion to w by the candidate being shown. So p > 0, and
//
//   E[shown / p] = E[w_0 / mean(w)] = P(w > 0 in any draw),
//
// which is what inverse-propensity estimates need: it is 1 for any number of draws, given
// exploration or a `Chance`. Costs O(draws k), or O(draws k^2) with both of those.
std::vector<Propensity> PropensitiesOf(std::span<const std::optional<std::uint32_t>> shown,
                                       const Scorer& scorer,
                                       std::span<const std::vector<Best::Scored>> leaders,
                                       double exploration, std::size_t pool);

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_PROPENSITIES_H_
