// How far expectation propagation is from the Gibbs posterior, which Monte Carlo
// with many particles stands for. Usage: ep_error [TASKS]. Prints one JSON object.
#include <cmath>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "boost/random/poisson_distribution.hpp"
#include "gibbs/random.h"
#include "learn/learner.h"

namespace priorstream {
namespace {

struct Setting {
  bool logistic;
  // Of the prior N(0, variance I), from which the tasks are drawn.
  int dimension;
  double variance;
};

std::unique_ptr<learn::Learner> Make(const Setting& setting, bool sampled) {
  v1::ModelOptions options;
  options.set_no_intercept(true);
  options.mutable_loss()->mutable_poisson();
  if (setting.logistic) options.mutable_loss()->mutable_logistic();
  auto& prior = *options.mutable_family()->mutable_fixed()->mutable_prior()->add_components();
  for (int i = 0; i < setting.dimension; ++i) {
    options.add_features(std::to_string(i));
    prior.add_mean(0);
    for (int j = 0; j < setting.dimension; ++j) prior.add_covariance(i == j ? setting.variance : 0);
  }
  if (sampled) {
    options.set_inference(v1::ModelOptions::INFERENCE_MONTE_CARLO);
    options.set_particles(1 << 15);
  }
  return learn::MakeLearner(learn::ResolveOptions(options).value()).value();
}

// Ten rows, whose features have a squared length of 1 on average.
v1::ObserveRequest DrawTask(const Setting& setting, gibbs::Random& random) {
  std::vector<double> theta(setting.dimension);
  for (double& value : theta) value = std::sqrt(setting.variance) * random.Normal();
  v1::ObserveRequest request;
  for (int i = 0; i < 10; ++i) {
    double score = 0;
    for (const double value : theta) {
      const double x = random.Normal() / std::sqrt(setting.dimension);
      request.mutable_rows()->add_features(x);
      score += value * x;
    }
    request.mutable_rows()->add_labels(
        setting.logistic ? static_cast<int>(random.Uniform() * (1 + std::exp(-score)) < 1)
                         : boost::random::poisson_distribution<>(std::exp(score))(random.engine()));
  }
  return request;
}

v1::ObserveReply Observe(learn::Learner& learner, const v1::ObserveRequest& request) {
  learn::TaskRecord task;
  v1::ObserveReply reply;
  learn::Observation observation{&request, &task, &reply, {}};
  learn::Host host;
  learner.Observe({&observation, 1}, host);
  return reply;
}

std::string Compare(const Setting& setting, int tasks) {
  const auto propagated = Make(setting, false);
  const auto sampled = Make(setting, true);
  gibbs::Random random({1});
  double gap = 0;
  double squares = 0;
  double noise = 0;
  for (int t = 0; t < tasks; ++t) {
    v1::ObserveRequest request = DrawTask(setting, random);
    request.set_task(std::to_string(t));
    const v1::ObserveReply truth = Observe(*sampled, request);
    const double miss = Observe(*propagated, request).log_partition() - truth.log_partition();
    gap += miss / tasks;
    squares += miss * miss / tasks;
    noise += std::pow(truth.log_partition_error(), 2) / tasks;
  }
  return absl::StrFormat(
      R"({"loss": "%s", "dimension": %d, "variance": %g, "mean_gap": %.4f, "rms_gap": %.4f, )"
      R"("monte_carlo_error": %.4f})",
      setting.logistic ? "logistic" : "poisson", setting.dimension, setting.variance, gap,
      std::sqrt(squares), std::sqrt(noise));
}

}  // namespace
}  // namespace priorstream

int main(int argc, char** argv) {
  int tasks = 20;
  if (argc > 1 && (!absl::SimpleAtoi(argv[1], &tasks) || tasks < 1)) {
    std::cerr << "usage: ep_error [TASKS]\n";
    return 2;
  }
  std::vector<std::string> results;
  for (const priorstream::Setting setting :
       {priorstream::Setting{true, 2, 4}, {true, 8, 4}, {false, 2, 1}, {false, 8, 1}}) {
    results.push_back(priorstream::Compare(setting, tasks));
  }
  std::cout << "{\"settings\": [\n" << absl::StrJoin(results, ",\n") << "]}\n";
}
