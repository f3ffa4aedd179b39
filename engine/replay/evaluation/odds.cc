#include "replay/evaluation/odds.h"

#include <algorithm>

namespace priorstream::replay::evaluation {

double Odds::Of(std::uint32_t item) const {
  if (item >= pool) return 0;
  const auto found = extra.find(item);
  return found == extra.end() ? base : std::max(0.0, base + found->second);
}

std::uint32_t Odds::Draw(gibbs::Random& random) const {
  double left = random.Uniform();
  for (const auto& [item, more] : extra) {
    left -= base + more;
    if (left < 0) return item;
  }
  // Only by rounding.
  if (base == 0 || extra.size() == pool) return extra.begin()->first;
  while (true) {
    const auto item = static_cast<std::uint32_t>(random.Uniform() * pool);
    if (!extra.contains(item)) return item;
  }
}

// Backwards from the slot: odds[b] is for an item that is still left, with b better ones. With more
// of those than there are slots before its own, only exploration can place it, and b is immaterial.
std::vector<double> OddsByRank(std::uint32_t slot, std::uint32_t pool, double exploration) {
  std::vector<double> odds(slot + 2, exploration / (pool - slot));
  odds[0] += 1 - exploration;
  for (std::uint32_t filled = slot; filled-- > 0;) {
    const double left = pool - filled;
    for (std::uint32_t b = slot + 1; b > 0; --b) {
      const double better_goes = 1 - exploration + exploration * b / left;
      const double worse_goes = exploration * (left - 1 - b) / left;
      odds[b] = better_goes * odds[b - 1] + worse_goes * odds[b];
    }
    odds[0] *= exploration * (left - 1) / left;
  }
  return odds;
}

}  // namespace priorstream::replay::evaluation
