#include <Eigen/Core>

#include <algorithm>
#include <cstdint>
#include <numbers>
#include <vector>

#include "absl/strings/str_format.h"
#include "boost/math/distributions/binomial.hpp"
#include "boost/math/tools/minima.hpp"
#include "gibbs/experts.h"
#include "gibbs/random.h"
#include "rates/experiments.h"

// Theorem 3, with L = -log Z / (alpha n) and pi* the minimiser of its mean:
//
//   E (L(pi) - L(pi*))^2 <= 8e C E (L(pi) - L(pi*)).
//
// Two experts with losses of 0 or 1 have so few samples that both sides can be
// summed exactly.
namespace priorstream::rates {
namespace {

// The chance of each pair of summed losses, where tasks are of two kinds.
Eigen::ArrayXXd RandomEnvironment(int rows, gibbs::Random& random) {
  const auto sums = [&] {
    const boost::math::binomial loss(rows, random.Uniform());
    Eigen::VectorXd chances(rows + 1);
    for (int sum = 0; sum <= rows; ++sum) chances[sum] = pdf(loss, sum);
    return chances;
  };
  const double share = random.Uniform();
  Eigen::MatrixXd chances = Eigen::MatrixXd::Zero(rows + 1, rows + 1);
  for (const double weight : {share, 1 - share}) {
    const Eigen::VectorXd first = sums();
    chances += weight * first * sums().transpose();
  }
  return chances;
}

// L for each pair of summed losses, under the prior (first, 1 - first).
Eigen::ArrayXXd FreeEnergies(double first, double alpha, int rows) {
  const Eigen::ArrayXd prior = Eigen::Array2d(first, 1 - first);
  return Eigen::ArrayXXd::NullaryExpr(rows + 1, rows + 1, [&](Eigen::Index i, Eigen::Index j) {
    const Eigen::Array2d sums(static_cast<double>(i), static_cast<double>(j));
    return -gibbs::SolveExperts(prior, alpha * sums).log_partition / (alpha * rows);
  });
}

double WorstRatio(const Eigen::ArrayXXd& chances, double alpha, int rows) {
  constexpr int kGrid = 40;
  const auto mean = [&](double first) {
    return (chances * FreeEnergies(first, alpha, rows)).sum();
  };
  // The mean is convex in the prior, and often least at an end.
  double best = boost::math::tools::brent_find_minima(mean, 0.0, 1.0, 26).first;
  for (const double end : {0.0, 1.0}) best = mean(end) <= mean(best) ? end : best;
  const Eigen::ArrayXXd optimal = FreeEnergies(best, alpha, rows);
  double worst = 0;
  for (int step = 0; step <= kGrid; ++step) {
    const Eigen::ArrayXXd excess = FreeEnergies(1.0 * step / kGrid, alpha, rows) - optimal;
    const double left = (chances * excess.square()).sum();
    // At pi* itself both sides are 0 but for rounding.
    if (left > 1e-10) worst = std::max(worst, left / std::max((chances * excess).sum(), 1e-300));
  }
  return worst;
}

}  // namespace

Panel MetaBernstein(const Options& options) {
  const int environments = options.quick ? 5 : 40;
  Panel panel;
  panel.id = "theorem-3";
  panel.title = "Bernstein's condition at the meta level";
  panel.setting = absl::StrFormat(
      "2 experts, exact sums, the worst of %d environments and 41 priors", environments);
  panel.note =
      "Theorem 3's proof needs alpha n >= 1 / (2C), which its statement omits. Below that, the\n"
      "ratio grows as alpha falls, and passes 8eC: the column without a bound shows it.";
  panel.x_name = "n";
  panel.y_name = "second moment over mean";
  panel.x = {1, 2, 4, 8, 16, 32};
  for (const double alpha : {0.02, 0.5, 0.99}) {
    Series series{absl::StrFormat("alpha = %g", alpha), {}, "", {}};
    for (const int rows : panel.x) {
      gibbs::Random random({options.seed});
      double worst = 0;
      for (int i = 0; i < environments; ++i) {
        worst = std::max(worst, WorstRatio(RandomEnvironment(rows, random), alpha, rows));
      }
      series.measured.push_back({worst, 0});
    }
    if (alpha >= 0.5) {
      series.bound_name = "Theorem 3";
      series.bound.assign(panel.x.size(), 8 * std::numbers::e);
    }
    panel.series.push_back(series);
  }
  return panel;
}

}  // namespace priorstream::rates
