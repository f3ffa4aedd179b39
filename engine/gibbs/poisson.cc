#include <algorithm>
#include <cmath>

#include "gibbs/likelihood.h"

namespace priorstream::gibbs {
namespace {

// Past this log-rate the exponential goes on as its tangent, and cannot overflow.
constexpr double kLargestLogRate = 150;

class PoissonLikelihood final : public Likelihood {
 public:
  Local At(double label, double score) const override {
    const double rate = Link(score);
    const double excess = std::max(score - kLargestLogRate, 0.0);
    return {label * score - rate * (1 + excess), label - rate, rate};
  }

  double LogConstant(double label) const override {
    int sign = 0;
    return -lgamma_r(label + 1, &sign);  // std::lgamma writes a global.
  }

  double Link(double score) const override { return std::exp(std::min(score, kLargestLogRate)); }

  // The rate is log-normal.
  Moments Label(const Moments& score) const override {
    const double rate = Link(score.mean + 0.5 * score.variance);
    return {rate, rate + rate * rate * std::expm1(std::min(score.variance, kLargestLogRate))};
  }

  double ScoreScale() const override { return 1; }
};

}  // namespace

const Likelihood& Poisson() {
  static const PoissonLikelihood kLikelihood;
  return kLikelihood;
}

}  // namespace priorstream::gibbs
