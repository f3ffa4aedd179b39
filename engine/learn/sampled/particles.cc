#include "learn/sampled/particles.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "boost/math/special_functions/erf.hpp"
#include "boost/math/tools/roots.hpp"
#include "gibbs/algebra.h"
#include "gibbs/experts.h"

namespace priorstream::learn {
namespace {

// The loss of the point prediction `mean`; for a log-loss, of the distribution.
double ReportedLoss(const gibbs::ScoreLoss& loss, double label, double mean, double log_density) {
  switch (loss.kind) {
    case gibbs::ScoreLoss::Kind::kSquared:
      return std::pow(label - mean, 2);
    case gibbs::ScoreLoss::Kind::kClippedSquared:
      return std::min(std::pow(label - mean, 2), loss.bound);
    case gibbs::ScoreLoss::Kind::kZeroOne:
      return (mean > 0.5) == (label > 0) ? 0 : 1;
    default:
      return -log_density;
  }
}

}  // namespace

Particles::Particles(const gibbs::ScoreLoss& loss, const gibbs::LinearRows& rows,
                     meta::FactoredMixture prior, int count, std::uint64_t seed)
    : loss_(loss), prior_(std::move(prior)), probabilities_(count * std::ssize(prior_)) {
  populations_.reserve(prior_.size());
  for (const meta::FactoredGaussian& gaussian : prior_) {
    populations_.emplace_back(loss, rows.Substitute(gaussian.mean, gaussian.factor), count, seed++);
  }
  LearnUpTo(0);
}

void Particles::LearnUpTo(Eigen::Index end) {
  for (gibbs::Smc& population : populations_) population.LearnUpTo(end);
  const Eigen::ArrayXd shares = EvidenceOf(0, static_cast<int>(prior_.size())).shares;
  for (Eigen::Index k = 0; k < shares.size(); ++k) {
    const Eigen::ArrayXd& weights = populations_[k].weights();
    probabilities_.segment(k * weights.size(), weights.size()) = shares[k] * weights;
  }
}

Particles::Evidence Particles::EvidenceOf(int begin, int end) const {
  Evidence evidence{.shares = Eigen::ArrayXd(end - begin)};
  Eigen::ArrayXd errors(end - begin);
  double mass = 0;
  for (int k = begin; k < end; ++k) {
    evidence.shares[k - begin] = std::log(prior_[k].weight) + populations_[k].log_partition();
    errors[k - begin] = populations_[k].LogPartitionError();
    mass += prior_[k].weight;
  }
  evidence.log_partition = gibbs::NormaliseLogs(evidence.shares) - std::log(mass);
  evidence.error = std::sqrt((evidence.shares * errors).square().sum());
  return evidence;
}

Eigen::ArrayXd Particles::Scores(const Eigen::VectorXd& x, double offset) const {
  Eigen::ArrayXd scores(probabilities_.size());
  for (Eigen::Index k = 0; k < std::ssize(prior_); ++k) {
    const Eigen::MatrixXd& z = populations_[k].particles();
    const Eigen::VectorXd whitened = prior_[k].factor.transpose().lazyProduct(x);
    scores.segment(k * z.rows(), z.rows()) =
        gibbs::Multiply(z, whitened).array() + (offset + x.dot(prior_[k].mean));
  }
  return scores;
}

Eigen::ArrayXd Particles::ExpectedLabels(const Eigen::VectorXd& x, double offset) const {
  return loss_.Mean(Scores(x, offset));
}

// For the squared losses the label is a particle's mean plus Gaussian noise.
double Particles::Quantile(const Eigen::ArrayXd& means, double level) const {
  if (!loss_.squared()) return gibbs::WeightedQuantile(means, probabilities_, level);
  const double scale = std::sqrt(loss_.alpha);
  const auto excess = [&](double label) {
    const auto below = [&](double mean) { return std::erfc((mean - label) * scale) / 2; };
    return (probabilities_ * means.unaryExpr(below)).sum() - level;
  };
  // The quantile lies between those of the outermost particles.
  const double noise = -boost::math::erfc_inv(2 * level) / scale;
  const double low = means.minCoeff() + noise;
  const double high = means.maxCoeff() + noise;
  const double at_low = excess(low);
  const double at_high = excess(high);
  if (at_low >= 0) return low;
  if (at_high <= 0) return high;
  std::uintmax_t evaluations = 60;
  return boost::math::tools::toms748_solve(excess, low, high, at_low, at_high,
                                           boost::math::tools::eps_tolerance<double>(44),
                                           evaluations)
      .first;
}

void Particles::Predict(const Eigen::VectorXd& x, double offset, std::optional<double> label,
                        std::span<const double> levels, const v1::Range* range,
                        v1::Predictions& out) const {
  const Eigen::ArrayXd scores = Scores(x, offset);
  const Eigen::ArrayXd means = loss_.Mean(scores);
  double mean = (probabilities_ * means).sum();
  out.add_sd(std::sqrt((probabilities_ * ((means - mean).square() + loss_.Variance(means))).sum()));
  if (range != nullptr) mean = std::clamp(mean, range->low(), range->high());
  out.add_mean(mean);
  for (const double level : levels) out.add_quantiles(Quantile(means, level));
  if (!label) return;
  Eigen::ArrayXd terms = probabilities_.log() + loss_.LogDensity(scores, *label);
  const double log_density = gibbs::NormaliseLogs(terms);
  out.add_log_density(log_density);
  out.add_loss(ReportedLoss(loss_, *label, mean, log_density));
}

gibbs::Component Particles::Moments() const {
  const Eigen::ArrayXd shares = EvidenceOf(0, static_cast<int>(prior_.size())).shares;
  std::vector<gibbs::Component> parts;
  for (Eigen::Index k = 0; k < shares.size(); ++k) {
    const auto& [weight, mean, factor] = prior_[k];
    parts.push_back({shares[k], mean + gibbs::Multiply(factor, populations_[k].Mean()),
                     gibbs::Congruence(factor, populations_[k].Covariance())});
  }
  return gibbs::Collapse(parts);
}

}  // namespace priorstream::learn
