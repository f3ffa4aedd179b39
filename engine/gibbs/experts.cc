#include "gibbs/experts.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

namespace priorstream::gibbs {

double NormaliseLogs(Eigen::ArrayXd& weights) {
  const double top = weights.maxCoeff();
  // Eigen's own exp never returns 0, which an excluded entry must stay.
  for (double& weight : weights) weight = std::exp(weight - top);
  const double total = weights.sum();
  weights /= total;
  return top + std::log(total);
}

ExpertsPosterior SolveExperts(const Eigen::ArrayXd& prior, const Eigen::ArrayXd& energy) {
  // A huge energy that all share would round the prior away.
  const double least = (prior > 0).select(energy, std::numeric_limits<double>::max()).minCoeff();
  ExpertsPosterior posterior{.probabilities = prior.log() - (energy - least)};
  posterior.log_partition = NormaliseLogs(posterior.probabilities) - least;
  return posterior;
}

double WeightedQuantile(const Eigen::ArrayXd& values, const Eigen::ArrayXd& probabilities,
                        double level) {
  std::vector<std::pair<double, double>> sorted;
  for (Eigen::Index i = 0; i < values.size(); ++i) {
    if (probabilities[i] > 0) sorted.emplace_back(values[i], probabilities[i]);
  }
  std::ranges::sort(sorted);
  double below = 0;
  for (const auto& [value, probability] : sorted) {
    below += probability;
    if (below >= level) return value;
  }
  return sorted.back().first;
}

}  // namespace priorstream::gibbs
