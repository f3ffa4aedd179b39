#include "meta/variational.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gibbs/random.h"
#include "meta/variational_family.h"
#include "unit/paper/model.h"

namespace priorstream::test {
namespace {

TEST(Variational, DivergenceIsTheMeanLogRatioOfItsDraws) {
  const meta::Variational q{Eigen::Array2d(3, 1.5), Eigen::Array2d(0.5, -1).transpose(),
                            Eigen::Array2d(0.2, 0.7).transpose(), Eigen::Array2d(4, 0.5)};
  constexpr int kDraws = 20000;
  gibbs::Random random({1});
  double mean = std::log(std::tgamma(4.5) / std::tgamma(3) / std::tgamma(1.5));
  for (int i = 0; i < kDraws; ++i) {
    const meta::IsotropicMixture prior = q.Draw(random);
    for (int k = 0; k < 2; ++k) {
      const double mu = prior.means(0, k);
      const double xi2 = q.xi_squared(0, k);
      const double normal = (mu * mu - std::pow(mu - q.tau(0, k), 2) / xi2 - std::log(xi2)) / 2;
      const double gamma = 2 * std::log(q.b[k]) - (q.b[k] - 1) * prior.variances[k];
      mean += (normal + gamma + (q.delta[k] - 1) * std::log(prior.weights[k])) / kDraws;
    }
  }
  EXPECT_NEAR(q.Divergence(), mean, 0.06);
}

constexpr int kTasks = 40;
constexpr int kRows = 4;
constexpr double kAlpha = 1;
// w_t = 0.5.
constexpr double kBeta = 2;
using Labels = std::vector<std::array<double, kRows>>;

// The feature is always 1.
Labels DrawLabels() {
  gibbs::Random random({2});
  Labels labels(kTasks);
  for (auto& task : labels) {
    const double level = 0.6 + 0.5 * random.Normal();
    for (double& label : task) label = level + 0.4 * random.Normal();
  }
  return labels;
}

// beta T times (8) in one dimension, with every integral a sum over a grid.
class BruteForce {
 public:
  BruteForce(const Labels& labels, double bound) {
    std::vector<std::vector<double>> likelihoods;
    for (const auto& task : labels) {
      std::vector<double>& likelihood = likelihoods.emplace_back();
      for (int i = 0; i < kThetas; ++i) {
        double loss = 0;
        for (const double label : task) loss += std::min(std::pow(label - Theta(i), 2), bound);
        likelihood.push_back(std::exp(-kAlpha * loss));
      }
    }
    for (int node = 0; node < kMeans * kVariances; ++node) {
      const double mean = Mean(node / kVariances);
      const double variance = Variance(node % kVariances);
      std::vector<double> prior(kThetas);
      for (int i = 0; i < kThetas; ++i)
        prior[i] = std::exp(-std::pow(Theta(i) - mean, 2) / (2 * variance));
      const double total = std::accumulate(prior.begin(), prior.end(), 0.0);
      double sum = 0;
      for (const auto& likelihood : likelihoods) {
        sum += std::log(std::inner_product(prior.begin(), prior.end(), likelihood.begin(), 0.0) /
                        total);
      }
      evidence_.push_back(sum * kBeta / (kAlpha * kRows));
    }
  }

  double Objective(double tau, double xi2, double b) const {
    std::array<double, kVariances> gamma{};
    for (int v = 0; v < kVariances; ++v)
      gamma[v] = std::pow(Variance(v), 2) * std::exp(-b * Variance(v));
    double sum = 0;
    double total = 0;
    for (int m = 0; m < kMeans; ++m) {
      const double normal = std::exp(-std::pow(Mean(m) - tau, 2) / (2 * xi2));
      for (int v = 0; v < kVariances; ++v) {
        sum += normal * gamma[v] * evidence_[m * kVariances + v];
        total += normal * gamma[v];
      }
    }
    return -sum / total + (tau * tau + xi2 - 1 - std::log(xi2)) / 2 + 2 * (std::log(b) + 1 / b - 1);
  }

  double Least() const {
    double least = std::numeric_limits<double>::max();
    for (int tau = 0; tau <= 20; ++tau) {
      for (int xi2 = 0; xi2 <= 16; ++xi2) {
        for (int b = 0; b <= 24; ++b) {
          least = std::min(
              least, Objective(0.3 + 0.03 * tau, 0.005 * std::pow(1.2, xi2), std::pow(1.17, b)));
        }
      }
    }
    return least;
  }

 private:
  static constexpr int kThetas = 240;
  static constexpr int kMeans = 48;
  static constexpr int kVariances = 24;
  static double Theta(int i) { return -5.4 + 0.05 * i; }
  static double Mean(int m) { return -0.6 + 0.05 * m; }
  static double Variance(int v) { return 0.002 * std::exp(0.37 * v); }

  std::vector<double> evidence_;
};

TEST(Variational, ReachesTheGridsObjectiveForClippedSquaredLossSlow) {
  const Labels labels = DrawLabels();
  Model model(absl::StrCat("features: 'x' no_intercept: true loss { clipped_squared {} } alpha: ",
                           kAlpha, " beta: ", kBeta, " variational: true"));
  for (int t = 0; t < kTasks; ++t) {
    v1::ObserveRequest request;
    request.set_task(absl::StrCat(t));
    request.mutable_rows()->mutable_features()->Resize(kRows, 1);
    request.mutable_rows()->mutable_labels()->Add(labels[t].begin(), labels[t].end());
    ASSERT_TRUE(model.Observe(request).ok());
  }
  model.Refit();
  const v1::Candidate fitted = model.GetPrior().candidates(0);
  const BruteForce grid(labels, 1);
  // In nats, of an objective near 30; the grid's own steps are worth about 0.01.
  EXPECT_NEAR(grid.Objective(fitted.prior().components(0).mean(0), fitted.mean_covariance(0),
                             fitted.parameters().at("b/0")),
              grid.Least(), 0.02);
}

TEST(Variational, ReachesTheGridsObjectiveForSquaredLossSlow) {
  const Labels labels = DrawLabels();
  meta::CacheList caches;
  for (const auto& task : labels) {
    gibbs::Potential potential;
    potential.Reset(gibbs::kFirstFeature);
    for (const double label : task) {
      double* row = potential.AddRow(1);
      row[gibbs::kTarget] = label;
      row[gibbs::kConstant] = 1;
    }
    potential.tally() = {kRows, kRows, 0};
    caches.Add(potential, kBeta / (kAlpha * kRows));
  }
  const gibbs::Units units = gibbs::Units::Identity(gibbs::kFirstFeature, true);
  const meta::FamilyPtr fitted =
      meta::MakeVariationalFamily({}, 1 / (2 * kAlpha), units)->Fit(units, caches, true);
  const gibbs::Component mode = fitted->Mode().components[0];
  const BruteForce grid(labels, std::numeric_limits<double>::max());
  EXPECT_NEAR(
      grid.Objective(mode.mean[0], fitted->MeanCovariances()[0](0, 0), 1 / mode.covariance(0, 0)),
      grid.Least(), 0.02);
}

class StreamedVariational : public testing::TestWithParam<std::string> {};

TEST_P(StreamedVariational, StaysNearItsRefitSlow) {
  Model model("features: 'x' variational: true " + GetParam());
  gibbs::Random random({3});
  for (int task = 0; task < 4000; ++task) {
    const double level = 0.5 + 0.3 * random.Normal();
    const double slope = -0.4 + 0.3 * random.Normal();
    v1::ObserveRequest request;
    request.set_task(absl::StrCat(task));
    for (int i = 0; i < 4; ++i) {
      const double x = random.Normal();
      request.mutable_rows()->add_features(x);
      request.mutable_rows()->add_labels(level + slope * x + 0.4 * random.Normal());
    }
    ASSERT_TRUE(model.Observe(request).ok());
  }
  const v1::Candidate streamed = model.GetPrior().candidates(0);
  model.Refit();
  const v1::Candidate refitted = model.GetPrior().candidates(0);
  const v1::Prior::Component& got = streamed.prior().components(0);
  const v1::Prior::Component& want = refitted.prior().components(0);
  EXPECT_NEAR(want.mean(1), -0.4, 0.03);
  EXPECT_NEAR(got.mean(1), want.mean(1), 0.01);
  EXPECT_NEAR(got.covariance(3) / want.covariance(3), 1, 0.15);
  EXPECT_NEAR(streamed.mean_covariance(3) / refitted.mean_covariance(3), 1, 0.15);
  EXPECT_NEAR(streamed.prior().noise_variance(), refitted.prior().noise_variance(), 0.01);
}

INSTANTIATE_TEST_SUITE_P(Losses, StreamedVariational,
                         testing::Values("", "loss { clipped_squared {} } alpha: 3 particles: 64"));

}  // namespace
}  // namespace priorstream::test
