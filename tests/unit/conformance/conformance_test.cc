// What every loss and every family of priors must do.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <ostream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gibbs/random.h"
#include "priorstream/limits.h"
#include "unit/conformance/model.h"

namespace priorstream::test {
namespace {

struct Named {
  std::string name;
  std::string options;
};

void PrintTo(const Named& named, std::ostream* out) { *out << named.name; }

std::vector<Named> LinearFamilies(const std::string& noise) {
  const auto prior = [&](const char* mean) {
    return absl::StrCat("{ components { weight: 1 mean: [", mean,
                        "] covariance: [1, 0.2, 0, 0.2, 1, 0, 0, 0, 0.5] } ", noise, " }");
  };
  return {
      {"Auto", ""},
      {"Gaussian", "family { gaussian {} }"},
      {"Diagonal", "family { diagonal {} }"},
      {"GivenMixture", "family { mixture { components: 2 } }"},
      {"LearnedMixture", "family { mixture {} }"},
      {"Isolation", "family { isolation {} }"},
      {"Fixed", "family { fixed { prior " + prior("0, 1, 0") + " } }"},
      {"Finite",
       "family { finite { priors " + prior("0, 1, 0") + " priors " + prior("1, 0, -1") + " } }"},
      {"Draw", "family { gaussian {} } estimator: ESTIMATOR_DRAW seed: 5"},
      {"Tempered", "family { diagonal {} } estimator: ESTIMATOR_MODE alpha: 0.5 beta: 0.5"},
      {"Variational", "family { diagonal {} } variational: true alpha: 0.5"},
      {"VariationalMixture", "family { mixture {} } variational: true alpha: 0.5"},
  };
}

std::vector<Named> Configurations() {
  const std::vector<Named> losses = {
      {"Squared", "loss { squared {} }"},
      {"Logistic", "loss { logistic {} }"},
      {"Poisson", "loss { poisson {} }"},
      {"ZeroOne", "loss { zero_one {} } particles: 32"},
      {"Clipped", "loss { clipped_squared {} } particles: 32"},
  };
  std::vector<Named> all;
  for (const Named& loss : losses) {
    for (const Named& family : LinearFamilies(loss.name == "Squared" ? "noise_variance: 1" : "")) {
      all.push_back(
          {loss.name + family.name, "features: ['a', 'b'] " + loss.options + " " + family.options});
    }
  }
  const std::string sampled =
      " features: ['a', 'b'] inference: INFERENCE_MONTE_CARLO particles: 32";
  const std::string first = "{ probabilities: [0.5, 0.5, 0, 0] }";
  const std::string second = "{ probabilities: [0.1, 0.2, 0.3, 0.4] }";
  const std::vector<Named> others = {
      {"SampledSquared", "alpha: 1" + sampled},
      {"SampledLogistic", "loss { logistic {} }" + sampled},
      {"SampledPoisson", "loss { poisson {} }" + sampled},
      {"ExpertsEnumerated", Experts(4)},
      {"ExpertsSampled", Experts(17)},
      {"ExpertsDraw", Experts(4) + "estimator: ESTIMATOR_DRAW bernstein_constant: 1"},
      {"ExpertsIsolation", Experts(4) + "family { isolation {} }"},
      {"ExpertsFixed", Experts(4) + "family { fixed { prior " + first + " } }"},
      {"ExpertsFinite",
       Experts(4) + "family { finite { priors " + first + " priors " + second + " } }"},
  };
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

template <typename Reply>
std::string Text(const absl::StatusOr<Reply>& reply) {
  EXPECT_TRUE(reply.ok()) << reply.status();
  return reply.ok() ? reply->DebugString() : "";
}

class Conformance : public testing::TestWithParam<Named> {
 protected:
  const v1::Loss& loss() const { return model_.options().loss(); }
  bool binary() const { return loss().has_logistic() || loss().has_zero_one(); }

  double Label(double score) {
    const double latent = score + 0.5 * random_.Normal();
    if (binary()) return latent > 0 ? 1 : 0;
    return loss().has_poisson() ? std::floor(std::exp(std::min(latent, 4.0))) : latent;
  }

  v1::Rows DrawRows(int task, int count) {
    v1::Rows rows;
    for (int i = 0; i < count; ++i) {
      for (int j = 0; j < loss().experts().names_size(); ++j) {
        rows.add_losses(random_.Uniform() * (j == task % 2 ? 0.3 : 1));
      }
      if (loss().has_experts()) continue;
      const double a = random_.Normal();
      rows.add_features(a);
      rows.add_features(random_.Uniform());
      rows.add_labels(Label((task % 2 == 0 ? 1 : -0.5) * a + 0.3));
    }
    return rows;
  }

  v1::ObserveRequest Observation(int task, int count = 3) {
    v1::ObserveRequest request;
    request.set_task(absl::StrCat("task ", task));
    *request.mutable_rows() = DrawRows(task, count);
    request.set_want_posterior(true);
    return request;
  }

  v1::PredictRequest Question(const std::string& task) {
    v1::PredictRequest request;
    request.set_task(task);
    *request.mutable_rows() = DrawRows(0, 2);
    request.add_quantiles(0.9);
    request.set_want_posterior(true);
    return request;
  }

  // Tasks 0 to `tasks` - 1, and then again from 0.
  std::vector<v1::ObserveRequest> Stream(int count, int tasks) {
    std::vector<v1::ObserveRequest> stream(count);
    for (int i = 0; i < count; ++i) stream[i] = Observation(i % tasks, 1 + i % 4);
    return stream;
  }

  void Train(int count = 24, int tasks = 16) {
    for (const v1::ObserveRequest& request : Stream(count, tasks)) Text(model_.Observe(request));
  }

  // Spoils the last row of a good request, for a known task and for a new one.
  void ExpectRefused(const std::string& field, const std::function<void(v1::Rows&)>& spoil) {
    const auto before = model_.State();
    for (const int task : {0, 999}) {
      v1::ObserveRequest request = Observation(task);
      spoil(*request.mutable_rows());
      const absl::Status status = model_.Observe(request).status();
      EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << request.DebugString();
      EXPECT_TRUE(absl::StrContains(status.message(), field)) << status;
    }
    EXPECT_TRUE(model_.State() == before) << field;
  }

  void ExpectFinite(const std::string& text) {
    EXPECT_FALSE(absl::StrContains(text, "nan") || absl::StrContains(text, "inf\n")) << text;
  }

  gibbs::Random random_{11};
  Model model_{GetParam().options};
};

TEST_P(Conformance, PredictionChangesNothing) {
  Train();
  const auto before = model_.State();
  for (const char* task : {"task 0", "unknown"}) {
    v1::PredictRequest request = Question(task);
    *request.mutable_context() = DrawRows(0, 3);
    const std::string first = Text(model_.Predict(request));
    model_.GetTask("task 1");
    model_.GetPrior();
    EXPECT_EQ(Text(model_.Predict(request)), first);
  }
  EXPECT_TRUE(model_.State() == before);
}

TEST_P(Conformance, ARefusedRequestIsNamedAndChangesNothing) {
  Train(8);
  const double infinity = std::numeric_limits<double>::infinity();
  ExpectRefused("weights", [](v1::Rows& rows) {
    for (const double weight : {1.0, 1.0, -1.0}) rows.add_weights(weight);
  });
  if (loss().has_experts()) {
    for (const double bad : {1.5, -0.1, infinity, std::nan("")}) {
      ExpectRefused("losses",
                    [&](v1::Rows& rows) { rows.set_losses(rows.losses_size() - 1, bad); });
    }
    ExpectRefused("losses", [](v1::Rows& rows) { rows.add_losses(0); });
    return;
  }
  std::vector<double> labels = {1e200, infinity, std::nan("")};
  if (binary()) labels.insert(labels.end(), {2, -1, 0.5});
  if (loss().has_poisson()) labels.insert(labels.end(), {-1, 1.5});
  for (const double bad : labels) {
    ExpectRefused("labels", [&](v1::Rows& rows) { rows.set_labels(2, bad); });
  }
  ExpectRefused("features", [&](v1::Rows& rows) { rows.set_features(5, infinity); });
  ExpectRefused("features", [](v1::Rows& rows) { rows.add_features(0); });
}

TEST_P(Conformance, ARowOfWeightZeroIsOnlyPredicted) {
  Train(8);
  const auto before = model_.State();
  for (const int task : {0, 999}) {
    v1::ObserveRequest request = Observation(task, 1);
    request.mutable_rows()->add_weights(0);
    EXPECT_EQ(model_.Observe(request).value().predictions().mean_size(), 1);
  }
  EXPECT_TRUE(model_.State() == before);
}

TEST_P(Conformance, AForgottenTaskIsPredictedLikeAnUnknownOne) {
  Train();
  v1::PredictRequest forgotten = Question("task 3");
  v1::PredictRequest unknown = forgotten;
  unknown.set_task("unknown");
  EXPECT_NE(Text(model_.Predict(forgotten)), Text(model_.Predict(unknown)));
  model_.Forget("task 3");
  EXPECT_EQ(Text(model_.Predict(forgotten)), Text(model_.Predict(unknown)));

  for (const auto& [id, record] : model_.State().second) model_.Forget(id);
  ExpectFinite(Text(model_.Predict(unknown)));
  ExpectFinite(Text(model_.Observe(Observation(3))));
}

TEST_P(Conformance, NoPredictionSeesItsOwnLabelOrALaterOne) {
  if (loss().has_experts()) GTEST_SKIP() << "an expert's row has no label";
  Model twin(GetParam().options);
  for (const v1::ObserveRequest& request : Stream(12, 8)) {
    ASSERT_EQ(Text(model_.Observe(request)), Text(twin.Observe(request)));
  }
  v1::ObserveRequest request = Observation(0, 4);
  const v1::Predictions first = model_.Observe(request).value().predictions();
  request.mutable_rows()->set_labels(2, request.rows().labels(2) == 0 ? 1 : 0);
  const v1::Predictions second = twin.Observe(request).value().predictions();
  for (int i = 0; i <= 2; ++i) EXPECT_EQ(first.mean(i), second.mean(i)) << i;
  EXPECT_NE(first.mean(3), second.mean(3));
}

// Long enough to pass from refits to incremental updates.
TEST_P(Conformance, RestartsAndBatchesChangeNoReplySlow) {
  const std::vector<v1::ObserveRequest> stream = Stream(800, 700);
  Model twin(GetParam().options);
  for (std::size_t begin = 0, round = 0; begin < stream.size(); ++round) {
    const std::size_t size = std::min(1 + round * round % 41, stream.size() - begin);
    const auto replies = twin.ObserveAll(std::span(stream).subspan(begin, size));
    for (const auto& reply : replies) {
      const auto alone = model_.Observe(stream[begin++]);
      ASSERT_TRUE(reply.value().SerializeAsString() == alone.value().SerializeAsString())
          << Text(reply) << "differs from\n"
          << Text(alone);
    }
    twin.Restart();
    if (round == 5 || begin == stream.size()) {
      for (Model* model : {&model_, &twin}) model->Forget(stream[begin - 1].task());
    }
  }
  EXPECT_EQ(twin.GetPrior().DebugString(), model_.GetPrior().DebugString());
  EXPECT_EQ(twin.Refit().DebugString(), model_.Refit().DebugString());
  twin.Restart();
  const v1::PredictRequest question = Question("task 1");
  EXPECT_EQ(Text(twin.Predict(question)), Text(model_.Predict(question)));
  EXPECT_TRUE(twin.State() == model_.State());
}

// Separable labels, a constant feature, all-zero counts, and experts who agree.
TEST_P(Conformance, DegenerateDataGivesFinitePredictions) {
  for (int task = 0; task < 30; ++task) {
    v1::ObserveRequest request = Observation(task % 20, 6);
    v1::Rows& rows = *request.mutable_rows();
    for (double& value : *rows.mutable_losses()) value = 1;
    for (int i = 0; i < rows.labels_size(); ++i) {
      rows.set_features(2 * i + 1, 7);
      rows.set_labels(i, binary() && rows.features(2 * i) > 0 ? 1 : 0);
    }
    for (int i = 0; i < 6 && task == 25; ++i) rows.add_weights(1e6);
    ExpectFinite(Text(model_.Observe(request)));
  }
  ExpectFinite(model_.Refit().DebugString());
  ExpectFinite(model_.GetPrior().DebugString());
  for (const char* task : {"task 5", "unknown"}) ExpectFinite(Text(model_.Predict(Question(task))));
}

TEST_P(Conformance, TheLargestValuesAllowedLeaveItFinite) {
  Train(6);
  for (int column = 0; column < 3; ++column) {
    v1::ObserveRequest request = Observation(column);
    v1::Rows& rows = *request.mutable_rows();
    if (column == 0) rows.mutable_weights()->Resize(3, limits::kMagnitude);
    if (column == 1 && !loss().has_experts()) rows.set_features(0, limits::kMagnitude);
    if (column == 2 && !loss().has_experts())
      rows.mutable_offsets()->Resize(3, -limits::kMagnitude);
    // A refusal is as good as a finite answer.
    if (const auto reply = model_.Observe(request); reply.ok()) ExpectFinite(Text(reply));
  }
  Train(12);
  ExpectFinite(Text(model_.Predict(Question("unknown"))));
}

class ConformanceOfSquaredLoss : public Conformance {};

TEST_P(ConformanceOfSquaredLoss, ForgettingAndRefitEndAtAFitThatNeverSawTheTask) {
  Model without(GetParam().options);
  for (v1::ObserveRequest& request : Stream(600, 400)) {
    if (request.task() == "task 0") {
      request.mutable_rows()->set_labels(0, 30);
    } else {
      ASSERT_TRUE(without.Observe(request).ok());
    }
    ASSERT_TRUE(model_.Observe(request).ok());
  }
  model_.Forget("task 0");
  EXPECT_NEAR(model_.Refit().log_likelihood(), without.Refit().log_likelihood(), 0.1);
}

INSTANTIATE_TEST_SUITE_P(
    Gaussians, ConformanceOfSquaredLoss,
    testing::Values(Named{"Full", "features: ['a', 'b'] family { gaussian {} }"},
                    Named{"Diagonal", "features: ['a', 'b'] family { diagonal {} }"}));

INSTANTIATE_TEST_SUITE_P(All, Conformance, testing::ValuesIn(Configurations()),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace priorstream::test
