#include <gtest/gtest.h>

#include <Eigen/Core>

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "boost/math/special_functions/binomial.hpp"
#include "gibbs/experts.h"
#include "gibbs/smc.h"
#include "meta/subsets.h"
#include "rates/clipped_world.h"

namespace priorstream {
namespace {

using Eigen::ArrayXd;
using Kind = gibbs::ScoreLoss::Kind;

TEST(Experts, ExcludedExpertStaysExcludedHoweverGood) {
  const auto posterior =
      gibbs::SolveExperts(Eigen::Array3d(0, 0.25, 0.75), Eigen::Array3d(0, 1e20, 1e20));
  EXPECT_EQ(posterior.probabilities[0], 0);
  EXPECT_NEAR(posterior.probabilities[1], 0.25, 1e-15);
  EXPECT_DOUBLE_EQ(posterior.log_partition, -1e20);
}

Eigen::ArrayXXd RandomEnergies(int tasks, int experts, double scale) {
  gibbs::Random random({7});
  Eigen::ArrayXXd energies(tasks, experts);
  for (double& energy : energies.reshaped()) energy = scale * random.Uniform();
  return energies;
}

meta::SubsetSummary Enumerated(const Eigen::ArrayXXd& energies, const ArrayXd& weights) {
  ArrayXd evidence = ArrayXd::Zero(1 << energies.cols());
  for (int t = 0; t < energies.rows(); ++t) {
    meta::AddSubsetEvidence(energies.row(t).transpose(), weights[t], evidence);
  }
  gibbs::Random random({1});
  return meta::EnumerateSubsets(evidence, random);
}

// Section 5.1 as it is written, in a type whose exp(-2000) is not 0.
ArrayXd InclusionByDefinition(const Eigen::ArrayXXd& energies, const ArrayXd& weights) {
  const auto experts = static_cast<unsigned>(energies.cols());
  ArrayXd inclusion = ArrayXd::Zero(experts);
  double total = 0;
  for (unsigned mask = 1; mask < 1U << experts; ++mask) {
    const int size = std::popcount(mask);
    double mass = std::pow(2, -size) / boost::math::binomial_coefficient<double>(experts, size);
    for (int t = 0; t < energies.rows(); ++t) {
      long double z = 0;
      for (unsigned j = 0; j < experts; ++j) z += ((mask >> j) & 1) * expl(-energies(t, j)) / size;
      mass *= static_cast<double>(powl(z, weights[t]));
    }
    total += mass;
    for (unsigned j = 0; j < experts; ++j) inclusion[j] += ((mask >> j) & 1) * mass;
  }
  return inclusion / total;
}

TEST(Subsets, EnumerationMatchesTheDefinitionEvenWherePartitionsUnderflow) {
  for (const double scale : {4.0, 4000.0}) {
    const Eigen::ArrayXXd energies = RandomEnergies(9, 6, scale);
    const ArrayXd weights = ArrayXd::LinSpaced(9, 1, 4) / scale;
    const ArrayXd gaps =
        Enumerated(energies, weights).inclusion - InclusionByDefinition(energies, weights);
    EXPECT_LT(gaps.abs().maxCoeff<Eigen::PropagateNaN>(), 1e-10) << scale;
  }
}

TEST(Subsets, SamplerMatchesEnumerationOfSixteenExperts) {
  for (const double scale : {6.0, 3000.0}) {
    Eigen::ArrayXXd energies = RandomEnergies(24, 16, scale);
    // Twins, of which a subset needs only one.
    energies.col(0) *= 0.5;
    energies.col(1) = energies.col(0);
    const ArrayXd weights = ArrayXd::Constant(24, 3 / scale);
    const meta::SubsetSummary exact = Enumerated(energies, weights);
    gibbs::Random random({2});
    const meta::SubsetSummary sampled = meta::SampleSubsets(energies, weights, 8000, random);
    EXPECT_LT((sampled.inclusion - exact.inclusion).abs().maxCoeff<Eigen::PropagateNaN>(), 0.03)
        << scale;
    EXPECT_LT((sampled.average - exact.average).abs().maxCoeff<Eigen::PropagateNaN>(), 0.02)
        << scale;
    EXPECT_EQ((sampled.mode > 0).count(), (exact.mode > 0).count()) << scale;
  }
}

gibbs::LinearRows RandomRows(Kind kind, int count, int dimension) {
  gibbs::Random random({3});
  gibbs::LinearRows rows{Eigen::MatrixXd(count, dimension), Eigen::VectorXd::Constant(count, 0.2),
                         Eigen::VectorXd(count), Eigen::VectorXd::LinSpaced(count, 0.5, 2)};
  for (double& value : rows.design.reshaped()) value = random.Normal();
  for (int i = 0; i < count; ++i) {
    const double latent = 0.6 * rows.design.row(i).sum() + 0.5 * random.Normal();
    rows.labels[i] = latent;
    if (kind == Kind::kZeroOne || kind == Kind::kLogistic) rows.labels[i] = latent > 0 ? 1 : 0;
    if (kind == Kind::kPoisson) rows.labels[i] = std::floor(std::exp(latent));
  }
  return rows;
}

double LossByDefinition(Kind kind, double y, double s) {
  switch (kind) {
    case Kind::kSquared:
      return (y - s) * (y - s);
    case Kind::kClippedSquared:
      return std::min((y - s) * (y - s), 1.0);
    case Kind::kZeroOne:
      return (s > 0) == (y > 0) ? 0 : 1;
    case Kind::kLogistic:
      return std::log1p(std::exp(s)) - y * s;
    default:
      return std::exp(s) - y * s + std::log(std::tgamma(y + 1));
  }
}

class SmcOnEveryLoss : public testing::TestWithParam<Kind> {};

TEST_P(SmcOnEveryLoss, MatchesQuadratureWithinItsReportedError) {
  constexpr double kAlpha = 1.3;
  constexpr double kStep = 0.04;
  constexpr int kRuns = 100;
  const gibbs::LinearRows rows = RandomRows(GetParam(), 10, 2);
  const double* x = rows.design.data();
  double z = 0;
  double first = 0;
  for (int node = 0; node < 200 * 200; ++node) {
    const int line = node / 200;
    const double a = (line - 99.5) * kStep;
    const double b = (node % 200 - 99.5) * kStep;
    double energy = (a * a + b * b) / 2;
    for (int i = 0; i < 10; ++i) {
      energy += kAlpha * rows.weights.data()[i] *
                LossByDefinition(GetParam(), rows.labels.data()[i], a * x[i] + b * x[10 + i] + 0.2);
    }
    z += std::exp(-energy);
    first += a * std::exp(-energy);
  }
  const double truth = std::log(z * kStep * kStep / (2 * std::numbers::pi));

  double bias = 0;
  double squares = 0;
  double reported = 0;
  double mean = 0;
  for (int run = 0; run < kRuns; ++run) {
    gibbs::Smc smc({GetParam(), kAlpha, 1}, rows, 256, run);
    // Half at once, and then row by row.
    for (int end = 5; end <= 10; ++end) smc.LearnUpTo(end);
    bias += (smc.log_partition() - truth) / kRuns;
    squares += std::pow(smc.log_partition() - truth, 2) / kRuns;
    reported += std::pow(smc.LogPartitionError(), 2) / kRuns;
    mean += smc.Mean()[0] / kRuns;
  }
  EXPECT_NEAR(bias, 0, 0.05);
  EXPECT_NEAR(mean, first / z, 0.02);
  EXPECT_LT(std::sqrt(squares), 1.25 * std::sqrt(reported));
  EXPECT_GT(std::sqrt(squares), 0.4 * std::sqrt(reported));
}

INSTANTIATE_TEST_SUITE_P(Losses, SmcOnEveryLoss,
                         testing::Values(Kind::kSquared, Kind::kClippedSquared, Kind::kZeroOne,
                                         Kind::kLogistic, Kind::kPoisson));

// The rows are the coordinate axes, so Z is a product of Gaussian integrals.
TEST(Smc, MatchesAClosedFormInTwelveDimensions) {
  constexpr int kSize = 12;
  constexpr int kRuns = 10;
  const gibbs::LinearRows rows{Eigen::MatrixXd::Identity(kSize, kSize),
                               Eigen::VectorXd::Zero(kSize), Eigen::VectorXd::Ones(kSize),
                               Eigen::VectorXd::Constant(kSize, 2)};
  const double truth = kSize * (-0.5 * std::log(5.0) - 0.4);
  double bias = 0;
  for (int run = 0; run < kRuns; ++run) {
    gibbs::Smc smc({Kind::kSquared, 1, 1}, rows, 1024, run);
    smc.LearnUpTo(kSize);
    bias += (smc.log_partition() - truth) / kRuns;
    EXPECT_NEAR(smc.Covariance().trace() / kSize, 0.2, 0.02);
  }
  EXPECT_NEAR(bias, 0, 0.15);
}

// The bounds that `rates` prints rest on these constants.
TEST(ClippedWorld, HasItsStatedRiskAndConstants) {
  constexpr int kNodes = 2000;
  for (int step = -40; step <= 40; ++step) {
    const double miss = 0.05 * step;
    double risk = 0;
    double variance = 0;
    for (int i = 0; i < kNodes; ++i) {
      const double noise = (i + 0.5) / kNodes - 0.5;
      const double excess = std::min(std::pow(noise - miss, 2), 1.0) - noise * noise;
      risk += excess / kNodes;
      variance += excess * excess / kNodes;
    }
    EXPECT_NEAR(rates::ClippedWorld::ExcessRisk(miss), risk, 1e-6) << miss;
    EXPECT_LE(variance, risk) << "c = 1 at " << miss;
    EXPECT_LE(risk, miss * miss + 1e-12) << "L = 1 at " << miss;
  }
}

}  // namespace
}  // namespace priorstream
