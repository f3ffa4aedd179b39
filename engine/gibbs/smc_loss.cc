#include "gibbs/smc_loss.h"

#include <cmath>
#include <numbers>

#include "boost/math/special_functions/gamma.hpp"

namespace priorstream::gibbs {
namespace {

// Far above any count, and low enough for a weighted rate's square to be finite.
constexpr double kLogRateCeiling = 150;

}  // namespace

void ScoreLoss::AddEnergy(const Scores& scores, double label, double weight,
                          Eigen::ArrayXd& energy) const {
  const double scale = weight * alpha;
  switch (kind) {
    case Kind::kSquared:
      energy += scale * (scores - label).square();
      break;
    case Kind::kClippedSquared:
      energy += scale * (scores - label).square().min(bound);
      break;
    case Kind::kZeroOne:
      energy += scale * ((scores > 0).cast<double>() - label).abs();
      break;
    case Kind::kLogistic:
      energy += scale * ((scores * (1 - 2 * label)).max(0) + (1 + (-scores.abs()).exp()).log());
      break;
    case Kind::kPoisson:
      energy += scale * (Mean(scores) - label * scores.min(kLogRateCeiling) +
                         boost::math::lgamma(label + 1));
      break;
  }
}

Eigen::ArrayXd ScoreLoss::Mean(const Scores& scores) const {
  switch (kind) {
    case Kind::kZeroOne: {
      const double flip = 1 / (1 + std::exp(alpha));
      return flip + (1 - 2 * flip) * (scores > 0).cast<double>();
    }
    case Kind::kLogistic:
      return (1 + (-scores).exp()).inverse();
    case Kind::kPoisson:
      return scores.min(kLogRateCeiling).exp();
    default:
      return scores;
  }
}

Eigen::ArrayXd ScoreLoss::Variance(const Eigen::ArrayXd& mean) const {
  if (squared()) return Eigen::ArrayXd::Constant(mean.size(), 0.5 / alpha);
  if (kind == Kind::kPoisson) return mean;
  return mean * (1 - mean);
}

Eigen::ArrayXd ScoreLoss::LogDensity(const Scores& scores, double label) const {
  Eigen::ArrayXd energy = Eigen::ArrayXd::Zero(scores.size());
  const bool log_loss = kind == Kind::kLogistic || kind == Kind::kPoisson;
  AddEnergy(scores, label, log_loss ? 1 / alpha : 1, energy);
  if (squared()) energy += 0.5 * std::log(std::numbers::pi / alpha);
  if (kind == Kind::kZeroOne) energy += std::log1p(std::exp(-alpha));
  return -energy;
}

}  // namespace priorstream::gibbs
