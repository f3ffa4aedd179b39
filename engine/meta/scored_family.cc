#include "meta/scored_family.h"

#include <algorithm>
#include <utility>

#include "boost/random/discrete_distribution.hpp"
#include "gibbs/experts.h"
#include "gibbs/random.h"

namespace priorstream::meta {
namespace {

constexpr int kMostComponents = 16;
constexpr int kStepsAfterSplit = 8;
// Where K is learned: the best size, and one on either side.
constexpr int kSizesKept = 3;
constexpr double kFirstSearch = 16;
// In nats.
constexpr double kClearWin = 3;

// Lets the sample stand for `tasks`, as far as that leaves its mean weight at
// most 1: a small beta hides structure that the whole stream would show, while
// a task that counted more than once would show structure in its noise.
ScoredTasks Magnified(const ScoredTasks& sample, double tasks) {
  double mass = 0;
  sample.each([&](const ScoredTask& task) { mass += task.weight; });
  const auto count = static_cast<double>(sample.count);
  const double times = std::max(std::min(tasks / count, count / mass), 1.0);
  return {sample.count, [&sample, times](const ScoredTasks::Visitor& visit) {
            sample.each([&](ScoredTask task) {
              task.weight *= times;
              visit(task);
            });
          }};
}

}  // namespace

ScoredFamily::ScoredFamily(const Settings& settings, std::vector<Candidate> candidates)
    : settings_(settings), candidates_(std::move(candidates)) {}

ScoredFamily ScoredFamily::Untrained(ScoredMixture::Shape shape, int components,
                                     Eigen::Index dimension, int solves) {
  const Settings settings{std::max(components, 1), components > 0 ? components : kMostComponents,
                          solves};
  const bool mixture = settings.most > 1 || shape == ScoredMixture::Shape::kVariationalMixture;
  const char* name = mixture                                ? "mixture"
                     : shape == ScoredMixture::Shape::kFull ? "gaussian"
                                                            : "diagonal";
  return {settings, {{name, {shape, BroadPrior(dimension, settings.fewest)}}}};
}

FactoredMixture ScoredFamily::BroadPrior(Eigen::Index dimension, int components) {
  FactoredMixture prior(components, {1.0 / components, Eigen::VectorXd::Zero(dimension),
                                     Eigen::MatrixXd::Identity(dimension, dimension)});
  gibbs::Random random({0});
  for (int k = 0; k + 1 < components; k += 2) {
    for (double& mean : prior[k].mean) mean = 0.3 * random.Normal();
    prior[k + 1].mean = -prior[k].mean;
  }
  return prior;
}

double ScoredFamily::Objective(const ScoredMixture& mixture, const ScoredTasks& tasks) const {
  // A comparison of sizes bears less noise than a step does.
  return mixture.Objective(tasks, 4 * settings_.solves);
}

ScoredFamily::Candidate ScoredFamily::Fitted(ScoredMixture mixture,
                                             const ScoredTasks& sample) const {
  mixture.Fit(sample, kStepsAfterSplit, settings_.solves);
  const double objective = Objective(mixture, sample);
  return {"mixture", std::move(mixture), objective};
}

bool ScoredFamily::IsSearchDue(double tasks) const {
  return settings_.most > 1 && tasks >= std::max(2 * searched_, kFirstSearch);
}

std::vector<ScoredFamily::Candidate> ScoredFamily::Chain(const ScoredTasks& sample) const {
  const ScoredMixture& present = candidates_[0].mixture;
  std::vector<Candidate> chain = {
      Fitted({present.shape(), BroadPrior(present.dimension(), 1)}, sample)};
  while (std::ssize(chain) < settings_.most) {
    const double before = chain.back().log_evidence;
    chain.push_back(Fitted(chain.back().mixture.Split(sample), sample));
    const bool improved = chain.back().log_evidence > before;
    if (learns_size() && (!improved || chain.size() == sample.count)) break;
  }
  return chain;
}

void ScoredFamily::Search(const ScoredTasks& sample) {
  std::vector<Candidate> chain = Chain(sample);
  for (Candidate& old : candidates_) {
    if (old.mixture.size() > std::ssize(chain)) continue;
    old.log_evidence = Objective(old.mixture, sample);
    Candidate& rival = chain[old.mixture.size() - 1];
    if (old.log_evidence > rival.log_evidence) rival = std::move(old);
  }
  const auto kept = std::min<std::ptrdiff_t>(learns_size() ? kSizesKept : 1, std::ssize(chain));
  candidates_.assign(chain.end() - kept, chain.end());
}

void ScoredFamily::Fit(const ScoredTasks& all, const ScoredTasks& sample, int steps, bool search) {
  const auto tasks = static_cast<double>(all.count);
  if (settings_.most > 1 && sample.count > 1 && (search || IsSearchDue(tasks))) {
    searched_ = tasks;
    Search(Magnified(sample, tasks));
  }
  for (Candidate& candidate : candidates_) {
    candidate.mixture.Fit(all, steps, settings_.solves);
    if (learns_size()) candidate.log_evidence = Objective(candidate.mixture, all);
  }
}

void ScoredFamily::Change(const ScoredTask& task, double times) {
  for (Candidate& candidate : candidates_) {
    candidate.log_evidence += times * candidate.mixture.Change(task, times);
  }
}

void ScoredFamily::Publish(const ScoredTasks& sample, double tasks) {
  for (Candidate& candidate : candidates_) candidate.mixture.Publish();
  if (!IsSearchDue(tasks) || sample.count < 2) return;
  searched_ = tasks;
  Challenge(Magnified(sample, tasks));
}

// The leader is refitted to the sample too, or the rival would win by fitting
// the sample's noise.
void ScoredFamily::Challenge(const ScoredTasks& sample) {
  const Candidate leader = candidates_[Leader()];
  const int size = leader.mixture.size();
  if (learns_size() && size == settings_.most) return;
  const Candidate defender = Fitted(leader.mixture, sample);
  Candidate rival =
      learns_size() ? Fitted(defender.mixture.Split(sample), sample) : Chain(sample).back();
  const double margin = rival.log_evidence - defender.log_evidence;
  if (!learns_size() && margin < kClearWin) return;
  rival.log_evidence = leader.log_evidence + margin;
  rival.mixture.Reweigh(leader.mixture.Mass());
  std::erase_if(candidates_, [&](const Candidate& candidate) {
    return !learns_size() || candidate.mixture.size() > size || candidate.mixture.size() < size - 1;
  });
  candidates_.push_back(std::move(rival));
}

ScoredFamily::Blend ScoredFamily::Average() const {
  constexpr double kNegligible = 1e-6;
  const Eigen::ArrayXd weights = Weights();
  const double kept = (weights > kNegligible).select(weights, 0).sum();
  const std::size_t leader = Leader();
  Blend blend{{}, candidates_[leader].mixture.size()};
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    const auto c = static_cast<Eigen::Index>((leader + i) % candidates_.size());
    if (weights[c] <= kNegligible) continue;
    for (FactoredGaussian& gaussian : candidates_[c].mixture.Average()) {
      gaussian.weight *= weights[c] / kept;
      blend.prior.push_back(std::move(gaussian));
    }
  }
  return blend;
}

FactoredMixture ScoredFamily::Draw(gibbs::Random& random) const {
  const Eigen::ArrayXd weights = Weights();
  const boost::random::discrete_distribution<std::size_t> pick(weights.begin(), weights.end());
  return candidates_[pick(random.engine())].mixture.Draw(random);
}

Eigen::ArrayXd ScoredFamily::Weights() const {
  Eigen::ArrayXd weights(candidates_.size());
  std::ranges::transform(candidates_, weights.begin(), &Candidate::log_evidence);
  gibbs::NormaliseLogs(weights);
  return weights;
}

std::size_t ScoredFamily::Leader() const {
  return std::ranges::max_element(candidates_, {}, &Candidate::log_evidence) - candidates_.begin();
}

}  // namespace priorstream::meta
