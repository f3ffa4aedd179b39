#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gibbs/random.h"
#include "unit/paper/model.h"

namespace priorstream::test {
namespace {

// Rows of one feature x, whose label is `label(x)`.
template <typename Label>
v1::ObserveRequest LineTask(int task, int rows, gibbs::Random& random, Label label) {
  v1::ObserveRequest request;
  request.set_task(absl::StrCat(task));
  for (int i = 0; i < rows; ++i) {
    const double x = random.Normal();
    request.mutable_rows()->add_features(x);
    request.mutable_rows()->add_labels(label(x));
  }
  return request;
}

std::string TwoLines(const std::string& noise) {
  return "features: 'x' family { fixed { prior { " + noise +
         " components { weight: 0.3 mean: [0, 1] covariance: [1, 0.3, 0.3, 0.5] }"
         " components { weight: 0.7 mean: [1, 0] covariance: [0.2, 0, 0, 1] } } } } ";
}

void ExpectSameUnderMonteCarlo(const std::string& options, v1::ObserveRequest request) {
  request.set_want_posterior(true);
  request.add_quantiles(0.9);
  const v1::ObserveReply direct = Model(options).Observe(request).value();
  const v1::ObserveReply sampled =
      Model(options + " inference: INFERENCE_MONTE_CARLO particles: 16384")
          .Observe(request)
          .value();
  EXPECT_GT(sampled.log_partition_error(), 0);
  EXPECT_LT(sampled.log_partition_error(), 0.03);
  EXPECT_NEAR(sampled.log_partition(), direct.log_partition(),
              0.02 + 3 * sampled.log_partition_error());
  for (int j = 0; j < 2; ++j) {
    EXPECT_NEAR(sampled.posterior().mean(j), direct.posterior().mean(j), 0.03);
    EXPECT_NEAR(sampled.posterior().component_probabilities(j),
                direct.posterior().component_probabilities(j), 0.03);
  }
  const v1::Predictions& got = sampled.predictions();
  const v1::Predictions& want = direct.predictions();
  const int last = want.mean_size() - 1;
  EXPECT_NEAR(got.mean(last), want.mean(last), 0.05 * want.sd(last));
  EXPECT_NEAR(got.sd(last), want.sd(last), 0.05 * want.sd(last));
  EXPECT_NEAR(got.log_density(last), want.log_density(last), 0.05);
  EXPECT_NEAR(got.quantiles(last), want.quantiles(last), 0.1 * want.sd(last));
}

TEST(MonteCarlo, AgreesWithTheExactPosteriorAndWithExpectationPropagation) {
  gibbs::Random random({1});
  const auto latent = [&](double x) { return 0.5 + 0.5 * x + 0.7 * random.Normal(); };
  ExpectSameUnderMonteCarlo(TwoLines("noise_variance: 0.5"), LineTask(0, 8, random, latent));
  ExpectSameUnderMonteCarlo(
      TwoLines("") + "loss { logistic {} }",
      LineTask(0, 8, random, [&](double x) { return latent(x) > 0 ? 1 : 0; }));
  ExpectSameUnderMonteCarlo(
      TwoLines("") + "loss { poisson {} }",
      LineTask(0, 8, random, [&](double x) { return std::floor(std::exp(latent(x))); }));
}

// The mean zero-one loss of tasks whose boundary lies near x = 0.5.
double ThresholdLoss(const std::string& family, double shift, double scale) {
  constexpr int kTasks = 500;
  Model model("features: 'x' loss { zero_one {} } " + family);
  gibbs::Random random({2});
  double total = 0;
  for (int task = 0; task < kTasks; ++task) {
    const double boundary = 0.5 + 0.2 * random.Normal();
    v1::ObserveRequest request =
        LineTask(task, 4, random, [&](double x) { return x > boundary ? 1 : 0; });
    for (double& x : *request.mutable_rows()->mutable_features()) x = shift + scale * x;
    const v1::ObserveReply reply = model.Observe(request).value();
    for (const double loss : reply.predictions().loss()) total += loss / (4 * kTasks);
  }
  return total;
}

// The best single boundary is wrong on 5.6% of the rows.
TEST(ZeroOne, LearnsAPriorByDefaultInAnyUnitsSlow) {
  EXPECT_LT(ThresholdLoss("", 0, 1), 0.08);
  EXPECT_LT(ThresholdLoss("", 1.7e9, 1e6), 0.08);
  EXPECT_GT(ThresholdLoss("family { isolation {} }", 0, 1), 0.2);
}

class TwoSlopes : public testing::TestWithParam<std::string> {};

TEST_P(TwoSlopes, AreFoundByAMixtureSlow) {
  Model model("features: 'x' no_intercept: true alpha: 2 " + GetParam());
  gibbs::Random random({3});
  for (int task = 0; task < 800; ++task) {
    const double slope = (task % 4 == 0 ? -1 : 1) + 0.1 * random.Normal();
    const auto label = [&](double x) { return slope * x + 0.3 * random.Normal(); };
    ASSERT_TRUE(model.Observe(LineTask(task, 5, random, label)).ok());
  }
  const v1::Prior prior = model.GetPrior().prior();
  ASSERT_GE(prior.components_size(), 2);
  double falling = 0;
  for (const v1::Prior::Component& component : prior.components()) {
    if (component.weight() < 0.02) continue;
    EXPECT_NEAR(std::abs(component.mean(0)), 1, 0.1) << prior.DebugString();
    if (component.mean(0) < 0) falling += component.weight();
  }
  EXPECT_NEAR(falling, 0.25, 0.04);
}

INSTANTIATE_TEST_SUITE_P(
    Families, TwoSlopes,
    testing::Values(
        "loss { clipped_squared {} } particles: 64 family { mixture {} }",
        "loss { clipped_squared {} } particles: 64 family { mixture { components: 2 } }",
        "loss { clipped_squared {} } particles: 64 family { mixture {} } variational: true",
        "family { mixture {} } variational: true",
        "family { mixture { components: 2 } } variational: true"));

std::string Slope(double mean) {
  return absl::StrCat("{ components { weight: 1 mean: ", mean, " covariance: 0.25 } }");
}

constexpr const char* kClippedLine =
    "features: 'x' no_intercept: true loss { clipped_squared {} } ";

TEST(ClippedSquared, APriorAddedLaterIsScoredAsIfItHadBeenThere) {
  const std::string first = kClippedLine + ("family { finite { priors " + Slope(0));
  Model late(first + " } }");
  Model early(first + " priors " + Slope(1) + " } }");
  gibbs::Random random({4});
  for (int i = 0; i < 12; ++i) {
    const v1::ObserveRequest request = LineTask(i % 5, 2, random, [](double x) { return 0.6 * x; });
    ASSERT_TRUE(late.Observe(request).ok() && early.Observe(request).ok());
  }
  ASSERT_TRUE(late.SetPrior("mode: MODE_ADD prior " + Slope(1)).ok());
  EXPECT_GT(early.GetPrior().candidates(1).weight(), 0.6);
  EXPECT_NEAR(late.GetPrior().candidates(1).weight(), early.GetPrior().candidates(1).weight(),
              1e-9);
}

TEST(ClippedSquared, StartsFromAPriorOrFreezesOneSlow) {
  for (const std::string mode : {"MODE_START", "MODE_FREEZE"}) {
    Model model(std::string(kClippedLine) + "family { gaussian {} } particles: 64");
    ASSERT_TRUE(model.SetPrior("mode: " + mode + " prior " + Slope(2)).ok());
    const auto slope = [&] { return model.GetPrior().prior().components(0).mean(0); };
    EXPECT_NEAR(slope(), 2, 1e-12);
    gibbs::Random random({5});
    for (int task = 0; task < 1500; ++task) {
      ASSERT_TRUE(model.Observe(LineTask(task, 4, random, [](double x) { return 1.5 * x; })).ok());
    }
    EXPECT_NEAR(slope(), mode == "MODE_FREEZE" ? 2 : 1.5, 0.1) << mode;
  }
}

TEST(ClippedSquared, RanksByEachPolicy) {
  Model model(kClippedLine + ("particles: 4096 family { fixed { prior " + Slope(0.25) + " } }"));
  const auto rank = [&](const std::string& policy) {
    const std::string request = "candidates { features: [-4, 1] } k: 1 want_propensities: true ";
    return model.Rank(Parse<v1::RankRequest>(request + policy)).value();
  };
  EXPECT_EQ(rank("").indices(0), 1);
  const v1::RankReply optimistic = rank("policy: POLICY_UPPER_BOUND");
  EXPECT_EQ(optimistic.indices(0), 0);
  EXPECT_NEAR(optimistic.scores(0), -1 + 2 * 1.645, 0.15);
  // The second is ahead when the slope is positive, which has the chance 0.691.
  int second = 0;
  for (int seed = 0; seed < 200; ++seed) {
    const v1::RankReply drawn = rank(absl::StrCat("policy: POLICY_THOMPSON seed: ", seed));
    second += static_cast<int>(drawn.indices(0));
    EXPECT_NEAR(drawn.propensities(0), drawn.indices(0) == 1 ? 0.691 : 0.309, 0.03);
  }
  EXPECT_NEAR(second, 138, 20);
}

TEST(ClippedSquared, RefusesRowsPastItsLimitWhole) {
  Model model(kClippedLine + ("particles: 32 family { fixed { prior " + Slope(0) + " } }"));
  gibbs::Random random({6});
  const auto line = [](double x) { return x; };
  ASSERT_TRUE(model.Observe(LineTask(0, 10000, random, line)).ok());
  const auto before = model.State();
  const absl::Status status = model.Observe(LineTask(0, 10000, random, line)).status();
  EXPECT_TRUE(absl::StrContains(status.message(), "16384")) << status;
  EXPECT_TRUE(model.State() == before);
}

TEST(ClippedSquared, RefusesWhatItCannotHonour) {
  for (const auto& [options, name] :
       {std::pair{"family { subsets {} }", "subsets"},
        {"items {}", "items"},
        {"task_half_life { rows: 5 }", "task_half_life"},
        {"prior_half_life { rows: 5 }", "prior_half_life"},
        {"particles: 3", "particles"},
        {"variational: true family { isolation {} }", "variational"}}) {
    EXPECT_TRUE(absl::StrContains(Refusal(std::string(kClippedLine) + options), name)) << options;
  }
  EXPECT_TRUE(absl::StrContains(Refusal("inference: INFERENCE_MONTE_CARLO"), "alpha"));
}

}  // namespace
}  // namespace priorstream::test
