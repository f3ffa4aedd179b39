#include "meta/variational.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "boost/math/special_functions/digamma.hpp"
#include "boost/math/special_functions/erf.hpp"
#include "boost/math/special_functions/gamma.hpp"
#include "boost/random/gamma_distribution.hpp"

namespace priorstream::meta {
namespace {

constexpr int kStrata = Variational::kNodes / 2;

// `quantile` at the middle of each of the equally likely strata.
template <typename Quantile>
Eigen::ArrayXd Strata(Quantile quantile) {
  return Eigen::ArrayXd::LinSpaced(kStrata, 0.5 / kStrata, 1 - 0.5 / kStrata).unaryExpr(quantile);
}

// With a mean square of exactly 1.
Eigen::ArrayXd NormalStrata() {
  const Eigen::ArrayXd values = Strata([](double p) { return boost::math::erf_inv(2 * p - 1); });
  return values / std::sqrt(values.square().mean());
}

// With a mean of exactly `shape`.
Eigen::ArrayXd GammaStrata(double shape) {
  // Beyond this the spread is under 0.1%, and the inversion slow.
  const double inverted = std::min(shape, 1e6);
  const Eigen::ArrayXd values =
      Strata([&](double p) { return boost::math::gamma_p_inv(inverted, p); });
  return values * (shape / values.mean());
}

// std::shuffle differs between standard libraries.
Eigen::ArrayXd Shuffled(Eigen::ArrayXd values, gibbs::Random& random) {
  for (int i = 1; i < values.size(); ++i) {
    std::swap(values[i], values[static_cast<int>(random.Uniform() * (i + 1))]);
  }
  return values;
}

}  // namespace

FactoredMixture IsotropicMixture::Factored() const {
  FactoredMixture mixture;
  for (Eigen::Index k = 0; k < weights.size(); ++k) {
    const auto identity = Eigen::MatrixXd::Identity(means.rows(), means.rows());
    mixture.push_back({weights[k], means.col(k), std::sqrt(variances[k]) * identity});
  }
  return mixture;
}

double Variational::Divergence() const {
  using boost::math::digamma;
  using boost::math::lgamma;
  const double normal = 0.5 * (tau.square() + xi_squared - 1 - xi_squared.log()).sum();
  const double gamma = 2 * (b.log() + b.inverse() - 1).sum();
  const double total = delta.sum();
  double dirichlet = lgamma(total) - lgamma(static_cast<double>(delta.size()));
  for (const double part : delta) {
    dirichlet += (part - 1) * (digamma(part) - digamma(total)) - lgamma(part);
  }
  return normal + gamma + dirichlet;
}

IsotropicMixture Variational::Draw(gibbs::Random& random) const {
  const auto gamma = [&](double shape) {
    return boost::random::gamma_distribution<double>(shape)(random.engine());
  };
  IsotropicMixture prior{delta, xi_squared.sqrt(), b};
  for (double& weight : prior.weights) weight = gamma(weight);
  for (double& mean : prior.means.reshaped()) mean *= random.Normal();
  for (double& variance : prior.variances) variance = gamma(2) / variance;
  prior.weights /= prior.weights.sum();
  prior.means += tau;
  return prior;
}

std::vector<IsotropicMixture> Variational::Nodes() const {
  static const Eigen::ArrayXd kNormal = NormalStrata();
  static const Eigen::ArrayXd kGamma = GammaStrata(2);
  gibbs::Random random({0});
  std::vector<IsotropicMixture> nodes(kNodes, {delta, tau, b});
  for (Eigen::Index k = 0; k < delta.size(); ++k) {
    const Eigen::ArrayXd variances = Shuffled(kGamma, random) / b[k];
    for (int j = 0; j < kNodes; ++j) nodes[j].variances[k] = variances[j / 2];
    for (Eigen::Index i = 0; i < tau.rows(); ++i) {
      const Eigen::ArrayXd shifts = Shuffled(kNormal, random) * std::sqrt(xi_squared(i, k));
      for (int j = 0; j < kNodes; ++j)
        nodes[j].means(i, k) += (j % 2 == 0 ? 1 : -1) * shifts[j / 2];
    }
    if (delta.size() == 1) break;
    const Eigen::ArrayXd weights = Shuffled(GammaStrata(delta[k]), random);
    for (int j = 0; j < kNodes; ++j) nodes[j].weights[k] = weights[j / 2];
  }
  for (IsotropicMixture& node : nodes) node.weights /= node.weights.sum();
  return nodes;
}

}  // namespace priorstream::meta
