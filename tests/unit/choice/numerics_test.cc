// The arithmetic of choice loss, against the standard library and finite differences.

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

#include "learn/choice/four.h"
#include "learn/choice/weights.h"

namespace priorstream::learn::choice {
namespace {

TEST(ChoiceNumerics, LogAndExpAreRight) {
  for (float x = 1e-9F; x < 1e12F; x *= 1.07F) {
    EXPECT_NEAR(Log(Four::Constant(x))[2], std::log(double{x}), 6e-6) << x;
  }
  for (float x = -1e-7F; x > -30; x *= 1.03F) {
    EXPECT_NEAR(Exp(Four::Constant(x))[1] / std::exp(double{x}), 1, 6e-6) << x;
  }
  EXPECT_EQ(Log(Four::Ones())[0], 0);
  EXPECT_EQ(Exp(Four::Zero())[0], 1);
}

TEST(ChoiceNumerics, AStepOfTheWeightsIsNewtons) {
  constexpr double kStrength = 0.5;
  constexpr double kStep = 1e-3;
  Weights weights;
  std::mt19937 random(1);
  Terms terms;
  for (std::uint32_t item = 0; item < 6; ++item) {
    for (float& signal : terms.signals.emplace_back())
      signal = static_cast<float>(random() % 100) / 100;
    terms.items.push_back(item);
    terms.scores.push_back(weights.Score(terms.signals.back()));
    terms.stands_for.push_back(1 + item);
  }
  // With weight `a` moved by `da`, and `b` by `db`.
  const auto log_probability = [&](int a, double da, int b, double db) {
    std::vector<double> odds;
    double total = 0;
    for (std::size_t k = 0; k < terms.items.size(); ++k) {
      const double score = terms.scores[k] + da * terms.signals[k][a] + db * terms.signals[k][b];
      total += odds.emplace_back(terms.stands_for[k] * std::exp(score));
    }
    return kStrength * std::log(odds[0] / total);
  };
  state::ChoiceLearner::Weights before;
  state::ChoiceLearner::Weights after;
  weights.Save(before);
  weights.Learn(terms, kStrength, nullptr);
  weights.Save(after);
  for (int a = 0; a < kSignals; ++a) {
    double pull = 0;
    for (int b = 0; b < kSignals; ++b) {
      const double curvature =
          (log_probability(a, kStep, b, -kStep) + log_probability(a, -kStep, b, kStep) -
           log_probability(a, kStep, b, kStep) - log_probability(a, -kStep, b, -kStep)) /
          (4 * kStep * kStep);
      const double precision = after.precision(a * kSignals + b);
      EXPECT_NEAR(precision - before.precision(a * kSignals + b), curvature, 1e-6);
      pull += precision * (after.mean(b) - before.mean(b));
    }
    const double slope =
        (log_probability(a, kStep, a, 0) - log_probability(a, -kStep, a, 0)) / (2 * kStep);
    EXPECT_NEAR(pull, slope, 1e-6);
  }
}

}  // namespace
}  // namespace priorstream::learn::choice
