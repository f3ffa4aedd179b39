#include <gtest/gtest.h>

#include <cmath>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gibbs/random.h"
#include "unit/paper/model.h"

namespace priorstream::test {
namespace {

// Task t's good expert is 5 (t mod 3). Losses are 0 or 1.
v1::ObserveRequest ExpertTask(int task, int experts, int rows, gibbs::Random& random) {
  v1::ObserveRequest request;
  request.set_task(absl::StrCat(task));
  for (int i = 0; i < rows * experts; ++i) {
    const double risk = i % experts == 5 * (task % 3) ? 0.2 : 0.7;
    request.mutable_rows()->add_losses(random.Uniform() < risk ? 1 : 0);
  }
  return request;
}

TEST(ExpertsLoss, IsExponentialWeights) {
  Model model(Experts(2) + "alpha: 2 family { fixed { prior { probabilities: [0.25, 0.75] } } }");
  const auto reply = model.Observe(Parse<v1::ObserveRequest>(
      "task: 't' want_posterior: true rows { losses: [0, 1, 0.5, 0] weights: [1, 3] }"));
  ASSERT_TRUE(reply.ok()) << reply.status();
  const double z = 0.25 * std::exp(-3) + 0.75 * std::exp(-2);
  EXPECT_NEAR(reply->log_partition(), std::log(z), 1e-14);
  EXPECT_NEAR(reply->posterior().probabilities(0), 0.25 * std::exp(-3) / z, 1e-14);
  EXPECT_NEAR(reply->predictions().mean(0), 0.75, 1e-14);
  EXPECT_NEAR(reply->predictions().mean(1), 0.125 / (0.25 + 0.75 * std::exp(-2)), 1e-14);
  EXPECT_EQ(model.GetTask("t").cache().losses(0), 1.5);
  EXPECT_EQ(model.GetTask("t").cache().weight(), 4);
}

TEST(ExpertsLoss, FiniteHyperPosteriorIsExactAndALatePriorCatchesUp) {
  Model model(Experts(2) + "beta: 0.5 family { finite { priors { probabilities: [0.5, 0.5] } } }");
  for (const char* request :
       {"task: 'a' rows { losses: [0, 1] }", "task: 'b' rows { losses: [1, 1] }",
        "task: 'a' rows { losses: [0, 1] }"}) {
    ASSERT_TRUE(model.Observe(Parse<v1::ObserveRequest>(request)).ok());
  }
  // Named in the other order than the model's.
  ASSERT_TRUE(
      model.SetPrior("mode: MODE_ADD prior { features: ['e1', 'e0'] probabilities: [0.1, 0.9] }")
          .ok());
  // Task a has two rows, and so the weight 0.5 / 2. Task b favours neither prior.
  const double odds = std::pow((0.9 + 0.1 * std::exp(-2)) / (0.5 + 0.5 * std::exp(-2)), 0.25);
  EXPECT_NEAR(model.GetPrior().candidates(1).weight(), odds / (1 + odds), 1e-12);
}

TEST(ExpertsLoss, ForgettingLeavesTheSubsetsOfAStreamWithoutTheTask) {
  Model with(Experts(12));
  Model without(Experts(12));
  gibbs::Random random({1});
  for (int task = 0; task < 7; ++task) {
    const v1::ObserveRequest request = ExpertTask(task, 12, 3, random);
    ASSERT_TRUE(with.Observe(request).ok());
    ASSERT_TRUE(task == 2 || without.Observe(request).ok());
  }
  without.Refit();
  // Until it is forgotten, the task speaks for its good expert.
  EXPECT_GT(with.GetPrior().candidates(0).inclusion(10),
            without.GetPrior().candidates(0).inclusion(10) + 0.001);
  with.Forget("2");
  for (int j = 0; j < 12; ++j) {
    EXPECT_NEAR(with.GetPrior().candidates(0).inclusion(j),
                without.GetPrior().candidates(0).inclusion(j), 1e-10);
  }
}

class UsefulExperts : public testing::TestWithParam<int> {};

TEST_P(UsefulExperts, AreFoundAndBeatIsolationSlow) {
  const int experts = GetParam();
  Model subsets(Experts(experts));
  Model isolation(Experts(experts) + "family { isolation {} }");
  gibbs::Random random({2});
  double gain = 0;
  for (int task = 0; task < 200; ++task) {
    const v1::ObserveRequest request = ExpertTask(task, experts, 6, random);
    gain += isolation.Observe(request).value().predictions().loss(5) / 200;
    gain -= subsets.Observe(request).value().predictions().loss(5) / 200;
  }
  EXPECT_GT(gain, 0.15);
  const v1::Candidate learned = subsets.GetPrior().candidates(0);
  for (int j = 0; j < experts; ++j) {
    EXPECT_NEAR(learned.inclusion(j), j == 0 || j == 5 || j == 10 ? 1 : 0, 0.01) << j;
  }
}

INSTANTIATE_TEST_SUITE_P(Of, UsefulExperts, testing::Values(16, 64, 1000));

TEST(ExpertsLoss, MemoryStopsGrowingSlow) {
  Model model(Experts(17));
  gibbs::Random random({3});
  std::size_t half = 0;
  for (int task = 0; task < 10000; ++task) {
    ASSERT_TRUE(model.Observe(ExpertTask(task, 17, 4, random)).ok());
    if (task == 5000) half = model.State().first.size();
  }
  EXPECT_EQ(model.State().first.size(), half);
  EXPECT_GT(model.GetPrior().candidates(0).inclusion(10), 0.99);
}

TEST(ExpertsLoss, AFrozenPriorIsUsedUntilItIsReleased) {
  Model model(Experts(2));
  const auto first_expert = [&] {
    return model.Predict(Parse<v1::PredictRequest>("rows { losses: [1, 0] }"))
        ->predictions()
        .mean(0);
  };
  ASSERT_TRUE(model.SetPrior("mode: MODE_FREEZE prior { probabilities: [0.1, 0.9] }").ok());
  for (int task = 0; task < 40; ++task) {
    const std::string request = absl::StrCat("task: '", task, "' rows { losses: [0, 1] }");
    ASSERT_TRUE(model.Observe(Parse<v1::ObserveRequest>(request)).ok());
  }
  EXPECT_NEAR(first_expert(), 0.1, 1e-12);
  ASSERT_TRUE(model.SetPrior("mode: MODE_START").ok());
  EXPECT_GT(first_expert(), 0.99);
}

TEST(ExpertsLoss, RefusesWhatItCannotHonour) {
  for (const auto& [options, name] :
       {std::pair{"family { gaussian {} }", "gaussian"},
        {"variational: true", "variational"},
        {"items {}", "items"},
        {"features: 'x'", "features"},
        {"particles: 64", "particles"},
        {"task_half_life { rows: 5 }", "task_half_life"},
        {"family { fixed { prior { probabilities: 1 } } }", "probabilities"}}) {
    EXPECT_TRUE(absl::StrContains(Refusal(Experts(2) + options), name)) << options;
  }
}

}  // namespace
}  // namespace priorstream::test
