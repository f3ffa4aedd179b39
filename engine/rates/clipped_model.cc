#include "rates/clipped_model.h"

#include <Eigen/Core>

#include <cmath>
#include <cstddef>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_format.h"
#include "boost/random/discrete_distribution.hpp"
#include "learn/sampled/particles.h"
#include "meta/variational.h"

namespace priorstream::rates {
namespace {

constexpr int kParticles = 32;

// The options and the rows are our own, so a refusal is a bug.
void MustSucceed(const absl::Status& status) {
  if (!status.ok()) throw std::logic_error(status.ToString());
}

// Byte order is the order of arrival.
std::string TaskId(std::size_t index) { return absl::StrFormat("%08d", index); }

v1::ModelOptions OptionsFor(Method method, const ClippedWorld& world) {
  v1::ModelOptions options;
  options.add_features("sign");
  options.set_no_intercept(true);
  options.mutable_loss()->mutable_clipped_squared();
  options.set_bernstein_constant(1);
  options.set_variational(true);
  options.set_estimator(v1::ModelOptions::ESTIMATOR_DRAW);
  options.set_particles(kParticles);
  v1::Family& family = *options.mutable_family();
  family.mutable_diagonal();
  if (method == Method::kLearnedSize) family.mutable_mixture();
  if (method == Method::kGivenSize) family.mutable_mixture()->set_components(world.centres.size());
  return learn::ResolveOptions(options).value();
}

meta::Variational HyperPosterior(const v1::Candidate& candidate) {
  const int size = candidate.prior().components_size();
  meta::Variational q{Eigen::ArrayXd(size), Eigen::ArrayXXd(1, size), Eigen::ArrayXXd(1, size),
                      Eigen::ArrayXd(size)};
  for (int k = 0; k < size; ++k) {
    q.delta[k] = candidate.parameters().at(absl::StrFormat("delta/%d", k));
    q.tau(0, k) = candidate.prior().components(k).mean(0);
    q.xi_squared(0, k) = candidate.mean_covariance(k);
    q.b[k] = candidate.parameters().at(absl::StrFormat("b/%d", k));
  }
  return q;
}

}  // namespace

ClippedModel::ClippedModel(Method method, ClippedWorld world)
    : method_(method),
      world_(std::move(world)),
      learner_(learn::MakeLearner(OptionsFor(method, world_)).value()) {}

void ClippedModel::ObserveUpTo(int tasks, gibbs::Random& random) {
  learn::Host host;
  while (method_ != Method::kIsolation && std::ssize(records_) < tasks) {
    const gibbs::LinearRows rows = world_.DrawRows(world_.DrawOptimum(random), random);
    v1::ObserveRequest request;
    request.set_task(TaskId(records_.size()));
    request.mutable_rows()->mutable_features()->Add(rows.design.data(),
                                                    rows.design.data() + world_.rows);
    request.mutable_rows()->mutable_labels()->Add(rows.labels.begin(), rows.labels.end());
    v1::ObserveReply reply;
    learn::Observation observation{&request, &records_.emplace_back(), &reply, {}};
    learner_->Observe({&observation, 1}, host);
    MustSucceed(observation.status);
  }
  if (method_ != Method::kGaussian) return;
  const auto scan = [&](learn::TaskVisitor visit) {
    for (std::size_t t = 0; t < records_.size(); ++t) visit(TaskId(t), records_[t]);
    return absl::OkStatus();
  };
  v1::RefitReply reply;
  MustSucceed(learner_->Refit(scan, reply));
}

Risks ClippedModel::Measure(int count, gibbs::Random& random) const {
  v1::GetPriorReply learned;
  learner_->GetPrior(learned);
  std::vector<double> weights;
  std::vector<meta::Variational> candidates;
  for (const v1::Candidate& candidate : learned.candidates()) {
    weights.push_back(candidate.weight());
    candidates.push_back(HyperPosterior(candidate));
  }
  const boost::random::discrete_distribution<std::size_t> pick(weights);
  const Eigen::VectorXd one = Eigen::VectorXd::Ones(1);
  meta::FactoredMixture prior = {{1, 0 * one, one}};
  Risks total;
  for (int t = 0; t < count; ++t) {
    if (method_ != Method::kIsolation)
      prior = candidates[pick(random.engine())].Draw(random).Factored();
    const double optimum = world_.DrawOptimum(random);
    learn::Particles posterior(ClippedWorld::kLoss, world_.DrawRows(optimum, random), prior,
                               2 * kParticles, random.engine()());
    posterior.LearnUpTo(world_.rows);
    const Eigen::ArrayXd misses = posterior.ExpectedLabels(one, -optimum);
    const Eigen::ArrayXd& chances = posterior.probabilities();
    total.gibbs += (chances * misses.unaryExpr(&ClippedWorld::ExcessRisk)).sum() / count;
    total.mean += ClippedWorld::ExcessRisk((chances * misses).sum()) / count;
  }
  return total;
}

}  // namespace priorstream::rates
