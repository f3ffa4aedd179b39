#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "gibbs/likelihood.h"

namespace priorstream::gibbs {
namespace {

// Evenly spaced nodes under a standard normal: within 1e-6 for variances up to 4.
constexpr int kLogisticNodes = 24;
constexpr double kLogisticStep = 0.6;
constexpr double kFirstNode = -0.5 * (kLogisticNodes - 1) * kLogisticStep;

const std::array<double, kLogisticNodes> kNodeWeights = [] {
  std::array<double, kLogisticNodes> weights{};
  double total = 0;
  for (int j = 0; j < kLogisticNodes; ++j) {
    const double z = kFirstNode + j * kLogisticStep;
    total += weights[j] = std::exp(-0.5 * z * z);
  }
  for (double& weight : weights) weight /= total;
  return weights;
}();

class LogisticLikelihood final : public Likelihood {
 public:
  // A label between 0 and 1 is a share of many rows.
  Local At(double label, double score) const override {
    const double tail = std::exp(-std::abs(score));
    const double likelier = 1 / (1 + tail);
    const double rarer = tail * likelier;
    const double one = score > 0 ? likelier : rarer;
    const double zero = score > 0 ? rarer : likelier;
    return {(score > 0 ? label - 1 : label) * score - std::log1p(tail),
            label * zero - (1 - label) * one, rarer * likelier};
  }

  double Link(double score) const override { return 1 / (1 + std::exp(-score)); }

  Moments Label(const Moments& score) const override {
    // The rarer label's probability is the one with all its digits.
    const double rarer = score.mean > 0 ? 0 : 1;
    const double p = IsOrdinary(rarer, 1, score) ? Sum<1>(-std::abs(score.mean), score.variance)[0]
                                                 : std::exp(Integrate(rarer, 1, score).log_z);
    return {rarer == 1 ? p : 1 - p, p * (1 - p)};
  }

  Moments LabelGiven(double label, double log_probability, const Moments& score) const override {
    // Nearer to 1, it has too few of the other label's digits.
    if (!IsOrdinary(label, 1, score) || log_probability > -1e-4) return Label(score);
    const double p = std::exp(log_probability);
    return {label == 1 ? p : 1 - p, p * (1 - p)};
  }

  double LogMass(double label, double power, const Moments& score) const override {
    if (!IsOrdinary(label, power, score)) return Likelihood::LogMass(label, power, score);
    return std::log(Sum<1>((2 * label - 1) * score.mean, score.variance)[0]);
  }

  double LogProbability(double label, const Moments& score, const Moments& all) const override {
    const double p = label == 1 ? all.mean : 1 - all.mean;
    return p > 1e-6 ? std::log(p) : Likelihood::LogProbability(label, score, all);
  }

  // The logistic distribution's standard deviation.
  double ScoreScale() const override { return std::numbers::pi / std::numbers::sqrt3; }

  Tilt Integrate(double label, double power, const Moments& score) const override {
    if (!IsOrdinary(label, power, score)) return Likelihood::Integrate(label, power, score);
    const double sign = 2 * label - 1;
    auto [z, q1, q2, q3, q4] = Sum<5>(sign * score.mean, score.variance);
    for (double* q : {&q1, &q2, &q3, &q4}) *q *= 1 / z;
    // Each derivative of p is p times a polynomial in q.
    const double curvature = q1 - 2 * q2 + q1 * q1;
    const auto [third, fourth] =
        HigherCumulants(q1, 2 * q2 - q1, 6 * (q3 - q2) + q1, 24 * q4 - 36 * q3 + 14 * q2 - q1);
    const double shrinkage = 1 - score.variance * curvature;
    const double scale = 1 / (shrinkage * shrinkage * shrinkage * shrinkage);
    return {std::log(z),   sign * q1, curvature, shrinkage, sign * third * shrinkage * scale,
            fourth * scale};
  }

 private:
  static bool IsOrdinary(double label, double power, const Moments& score) {
    return power == 1 && (label == 0 || label == 1) && score.variance <= 4 &&
           std::abs(score.mean) < 100;
  }

  // E p q^k for k < N, for p = 1 - q the logistic function of N(margin, variance).
  // The odds at the nodes are a geometric series, so two exponentials give them all.
  template <int N>
  static std::array<double, N> Sum(double margin, double variance) {
    using Pair = double __attribute__((vector_size(16)));
    const double sd = std::sqrt(variance);
    const double ratio = std::exp(-sd * kLogisticStep);
    Pair odds = std::exp(-margin - sd * kFirstNode) * Pair{1, ratio};
    std::array<Pair, N> sums{};
    for (int j = 0; j < kLogisticNodes; j += 2, odds *= ratio * ratio) {
      const Pair p = 1 / (1 + odds);
      const Pair q = odds * p;
      Pair term = Pair{kNodeWeights[j], kNodeWeights[j + 1]} * p;
#pragma GCC unroll 5
      for (int k = 0; k < N; ++k, term *= q) sums[k] += term;
    }
    std::array<double, N> totals{};
    for (int k = 0; k < N; ++k) totals[k] = sums[k][0] + sums[k][1];
    return totals;
  }
};

}  // namespace

const Likelihood& Logistic() {
  static const LogisticLikelihood kLikelihood;
  return kLikelihood;
}

}  // namespace priorstream::gibbs
