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
    const double rarer = Rarer(score);
    return LabelOf(score, IsOrdinary(rarer, 1, score) ? Sum<1>(rarer, score).rarer
                                                      : std::exp(Integrate(rarer, 1, score).log_z));
  }

  double LogMass(double label, double power, const Moments& score) const override {
    if (!IsOrdinary(label, power, score)) return Likelihood::LogMass(label, power, score);
    return std::log(Sum<1>(label, score).powers[0]);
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
    const Sums<5> sums = Sum<5>(label, score);
    auto [z, q1, q2, q3, q4] = sums.powers;
    for (double* q : {&q1, &q2, &q3, &q4}) *q *= 1 / z;
    // Each derivative of p is p times a polynomial in q.
    const double curvature = q1 - 2 * q2 + q1 * q1;
    const auto [third, fourth] =
        HigherCumulants(q1, 2 * q2 - q1, 6 * (q3 - q2) + q1, 24 * q4 - 36 * q3 + 14 * q2 - q1);
    const double shrinkage = 1 - score.variance * curvature;
    const double scale = 1 / (shrinkage * shrinkage * shrinkage * shrinkage);
    return {std::log(z),
            sign * q1,
            curvature,
            shrinkage,
            sign * third * shrinkage * scale,
            fourth * scale,
            LabelOf(score, sums.rarer)};
  }

 private:
  static bool IsOrdinary(double label, double power, const Moments& score) {
    return power == 1 && (label == 0 || label == 1) && score.variance <= 4 &&
           std::abs(score.mean) < 100;
  }

  static double Rarer(const Moments& score) { return score.mean > 0 ? 0 : 1; }
  static Moments LabelOf(const Moments& score, double of_rarer) {
    return {Rarer(score) == 1 ? of_rarer : 1 - of_rarer, of_rarer * (1 - of_rarer)};
  }

  template <int N>
  struct Sums {
    // E p q^k for k < N, where p = 1 - q is the label's probability at a score.
    std::array<double, N> powers;
    // The rarer label's probability. It is a prediction, so no bit of it depends on the label.
    double rarer;
  };

  // The odds at the nodes are a geometric series, so two exponentials give them all.
  template <int N>
  static Sums<N> Sum(double label, const Moments& score) {
    using Pair = double __attribute__((vector_size(16)));
    const bool is_rarer = label == Rarer(score);
    const double sd = std::sqrt(score.variance);
    const double ratio = std::exp(-sd * kLogisticStep);
    Pair odds = std::exp(std::abs(score.mean) - sd * kFirstNode) * Pair{1, ratio};
    std::array<Pair, N> sums{};
    Pair rarers = {};
    for (int j = 0; j < kLogisticNodes; j += 2, odds *= ratio * ratio) {
      const Pair weights = {kNodeWeights[j], kNodeWeights[j + 1]};
      const Pair rarer = 1 / (1 + odds);
      const Pair likelier = odds * rarer;
      rarers += weights * rarer;
      const Pair q = is_rarer ? likelier : rarer;
      Pair term = weights * (is_rarer ? rarer : likelier);
#pragma GCC unroll 5
      for (int k = 0; k < N; ++k, term *= q) sums[k] += term;
    }
    Sums<N> totals{{}, rarers[0] + rarers[1]};
    for (int k = 0; k < N; ++k) totals.powers[k] = sums[k][0] + sums[k][1];
    return totals;
  }
};

}  // namespace

const Likelihood& Logistic() {
  static const LogisticLikelihood kLikelihood;
  return kLikelihood;
}

}  // namespace priorstream::gibbs
