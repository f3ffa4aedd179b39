#include <Eigen/Core>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "absl/strings/str_format.h"
#include "boost/random/binomial_distribution.hpp"
#include "gibbs/experts.h"
#include "gibbs/random.h"
#include "meta/subsets.h"
#include "rates/experiments.h"

namespace priorstream::rates {
namespace {

using Eigen::ArrayXd;

// Each task has one good expert among the first few. An expert's loss on a row
// is 0 or 1, independently of the others'.
constexpr int kExperts = 64;
constexpr int kUseful = 3;
constexpr double kGoodRisk = 0.2;
constexpr double kBadRisk = 0.7;
constexpr double kGap = kBadRisk - kGoodRisk;
// Bernstein's c is the chance that two losses differ, over the gap.
constexpr double kExpertsAlpha =
    Alpha((kGoodRisk * (1 - kBadRisk) + kBadRisk * (1 - kGoodRisk)) / kGap);
// Section 4.3's priors: the mth has most of its mass on the mth block of experts.
constexpr int kGivenPriors = 8;
constexpr int kBlock = kExperts / kGivenPriors;

ArrayXd GivenPrior(int m) {
  ArrayXd prior = ArrayXd::Constant(kExperts, 0.1 / kExperts);
  prior.segment(Eigen::Index{m} * kBlock, kBlock) += 0.9 / kBlock;
  return prior;
}

// A row of energies for each task. Task t's good expert is `good[t]`.
struct ExpertTasks {
  ExpertTasks(int tasks, int rows, gibbs::Random& random) : energies(tasks, kExperts) {
    const boost::random::binomial_distribution<int> good_loss(rows, kGoodRisk);
    const boost::random::binomial_distribution<int> bad_loss(rows, kBadRisk);
    for (int t = 0; t < tasks; ++t) {
      good.push_back(static_cast<int>(random.Uniform() * kUseful));
      for (int j = 0; j < kExperts; ++j) {
        energies(t, j) = kExpertsAlpha * (j == good[t] ? good_loss : bad_loss)(random.engine());
      }
    }
  }

  gibbs::ExpertsPosterior Solve(int t, const ArrayXd& prior) const {
    return gibbs::SolveExperts(prior, energies.row(t).transpose());
  }

  double ExcessRisk(const ArrayXd& prior) const {
    double total = 0;
    for (int t = 0; t < energies.rows(); ++t) total += 1 - Solve(t, prior).probabilities[good[t]];
    return kGap * total / static_cast<double>(energies.rows());
  }

  Eigen::ArrayXXd energies;
  std::vector<int> good;
};

double FiniteRisk(const ExpertTasks& past, double weight, const ExpertTasks& future) {
  ArrayXd weights = ArrayXd::Zero(kGivenPriors);
  ArrayXd risks(kGivenPriors);
  for (int m = 0; m < kGivenPriors; ++m) {
    const ArrayXd prior = GivenPrior(m);
    for (int t = 0; t < past.energies.rows(); ++t) {
      weights[m] += weight * past.Solve(t, prior).log_partition;
    }
    risks[m] = future.ExcessRisk(prior);
  }
  gibbs::NormaliseLogs(weights);
  return (weights * risks).sum();
}

void MeasureExperts(const Options& options, int tasks, int rows, Panel& panel) {
  constexpr int kSweeps = 12;
  constexpr int kFutureTasks = 400;
  const double weight = kBeta / (kExpertsAlpha * rows);
  // With few tasks, the draw from the hyper-posterior varies most.
  const int repetitions = options.quick ? 3 : std::clamp(12800 / tasks, 3, 32);
  std::vector<double> isolation;
  std::vector<double> finite;
  std::vector<double> subsets;
  for (std::uint64_t repetition = 0; repetition < std::uint64_t(repetitions); ++repetition) {
    gibbs::Random random({options.seed, repetition, std::uint64_t(tasks), std::uint64_t(rows)});
    const ExpertTasks past(tasks, rows, random);
    const ExpertTasks future(kFutureTasks, rows, random);
    isolation.push_back(future.ExcessRisk(ArrayXd::Constant(kExperts, 1.0 / kExperts)));
    finite.push_back(FiniteRisk(past, weight, future));
    subsets.push_back(future.ExcessRisk(
        meta::SampleSubsets(past.energies, ArrayXd::Constant(tasks, weight), kSweeps, random)
            .draw));
  }
  const double within = 1 / (kExpertsAlpha * rows);
  const double across = 1 / (kBeta * tasks);
  if (panel.series.empty()) {
    panel.series = {{"isolation", {}, "Theorem 1", {}},
                    {"finite", {}, "section 4.3", {}},
                    {"subsets", {}, "Proposition 7", {}}};
  }
  panel.series[0].measured.push_back(Summarise(isolation));
  panel.series[0].bound.push_back(2 * within * std::log(kExperts));
  // On a finite set, the prior mass condition has d = 0 and kappa = 1 / pi(best).
  panel.series[1].measured.push_back(Summarise(finite));
  panel.series[1].bound.push_back(-4 * within * std::log(GivenPrior(0)[0]) +
                                  4 * across * std::log(kGivenPriors));
  panel.series[2].measured.push_back(Summarise(subsets));
  panel.series[2].bound.push_back(4 * within * std::log(kUseful) +
                                  4 * across * kUseful *
                                      std::log(2 * std::numbers::e * kExperts / kUseful));
}

}  // namespace

Panel ExpertsAgainstTasks(const Options& options) {
  constexpr int kRows = 20;
  Panel panel = AgainstTasks(options);
  panel.id = "experts-tasks";
  panel.title = "Finite and subset priors against tasks";
  panel.setting = absl::StrFormat("%d useful experts of %d, %d given priors, n = %d", kUseful,
                                  kExperts, kGivenPriors, kRows);
  for (const int tasks : panel.x) MeasureExperts(options, tasks, kRows, panel);
  return panel;
}

Panel ExpertsAgainstRows(const Options& options) {
  const int tasks = options.quick ? 800 : 6400;
  Panel panel = AgainstRows(options);
  panel.id = "experts-rows";
  panel.title = "Finite and subset priors against rows";
  panel.setting = absl::StrFormat("%d useful experts of %d, %d given priors, T = %d", kUseful,
                                  kExperts, kGivenPriors, tasks);
  for (const int rows : panel.x) MeasureExperts(options, tasks, rows, panel);
  return panel;
}

}  // namespace priorstream::rates
