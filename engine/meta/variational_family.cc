#include "meta/variational_family.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "gibbs/random.h"
#include "meta/scored_family.h"
#include "meta/scored_state.pb.h"
#include "meta/stored.h"

namespace priorstream::meta {
namespace {

class VariationalFamily final : public Family {
 public:
  VariationalFamily(std::optional<int> components, std::optional<double> noise,
                    const gibbs::Units& units)
      : known_noise_(noise),
        units_(units),
        family_(ScoredFamily::Untrained(components ? ScoredMixture::Shape::kVariationalMixture
                                                   : ScoredMixture::Shape::kVariational,
                                        components.value_or(1), units.coefficients(),
                                        components ? kSolves / 4 : kSolves)) {
    Adopt(units);
  }

  FamilyPtr Fit(const gibbs::Units& units, const Caches& all, bool thorough) const override {
    auto next = std::make_shared<VariationalFamily>(*this);
    next->Adopt(units);
    const ScoredTasks tasks = next->Scored(all);
    // The noise and the rest take turns. Its first value may be far off.
    const int rounds = known_noise_ || !thorough ? 1 : 6;
    for (int round = 0; round < rounds; ++round) {
      next->FitNoise(all);
      next->family_.Fit(tasks, next->Scored(all, kSearched), thorough ? 30 : 3,
                        thorough && round == 0);
    }
    return next;
  }

  // The sums hold the changes' scores under one prior, where (8) needs their
  // mean over the hyper-posterior. The sample supplies the difference.
  FamilyPtr Step(const gibbs::Units& units, const Increment& increment) const override {
    auto next = std::make_shared<VariationalFamily>(*this);
    const Index published = std::ssize(increment.published.gaussians());
    Sums sampled(increment.published);
    sampled.AddAll(increment.published, increment.sample);
    double added = 0;
    double sample_mass = 0;
    for (Index k = 0; k < published; ++k) {
      added += increment.sums[k].tasks;
      sample_mass += sampled[k].tasks;
    }
    if (!(sample_mass > 0)) return next;
    const double times = added / sample_mass;

    // Weights over K cannot be followed without scoring every task under each.
    next->family_.candidates() = {family_.candidates()[family_.Leader()]};
    ScoredMixture& mixture = next->family_.candidates()[0].mixture;
    mixture.Reweigh(increment.keep * mixture.Mass());
    const ScoredTasks sample = Scored(increment.sample);
    sample.each([&](const ScoredTask& task) { mixture.Change(task, times); });
    for (int k = 0; k < published && published == mixture.size(); ++k) {
      const Score all = increment.sums[k];
      const Score few = sampled[k];
      mixture.Adjust(k, all.tasks - times * few.tasks, all.gradient - times * few.gradient,
                     all.outer - all.information - times * (few.outer - few.information));
    }
    const double tasks = (mixture.Mass() + added) / sample_mass * static_cast<double>(sample.count);
    next->family_.Publish(Scored(increment.sample, kSearched), tasks);
    next->count_ *= increment.keep;
    next->StepNoise(increment.published.prior(), increment.sums, 0);
    next->Adopt(units);
    return next;
  }

  const gibbs::Units& units() const override { return units_; }

  gibbs::Prior Mode() const override { return {Unfactored(leader().Mode()), noise_}; }

  gibbs::Prior Average() const override { return {Unfactored(family_.Average().prior), noise_}; }

  gibbs::Prior Draw(gibbs::Random& random) const override {
    return {Unfactored(family_.Draw(random)), noise_};
  }

  std::vector<Matrix> MeanCovariances() const override {
    std::vector<Matrix> covariances(leader().size());
    for (int k = 0; k < leader().size(); ++k) covariances[k] = leader().mean_covariance(k);
    return covariances;
  }

  void Save(state::Family& stored) const override {
    state::VariationalFamily own;
    *own.mutable_units() = Stored(units_);
    family_.Save(*own.mutable_family());
    own.set_noise(noise_);
    own.set_count(count_);
    stored.set_other(own.SerializeAsString());
  }

  FamilyPtr Load(const state::Family& stored) const override {
    auto loaded = std::make_shared<VariationalFamily>(*this);
    state::VariationalFamily own;
    own.ParseFromString(stored.other());
    loaded->units_ = Restored(own.units());
    loaded->family_.Load(own.family());
    loaded->noise_ = own.noise();
    loaded->count_ = own.count();
    return loaded;
  }

 private:
  static constexpr int kSolves = 1024;
  static constexpr std::size_t kSearched = 512;

  const ScoredMixture& leader() const { return family_.candidates()[family_.Leader()].mixture; }

  void Adopt(const gibbs::Units& units) {
    units_ = units;
    if (known_noise_) noise_ = *known_noise_ / units.LabelVariance();
    for (auto& candidate : family_.candidates()) candidate.mixture.Grow(units.coefficients());
  }

  TaskScore Solve(const gibbs::Potential& potential, const FactoredGaussian& gaussian) const {
    const gibbs::FactoredPrior prior(units_,
                                     {Unfactored({{1, gaussian.mean, gaussian.factor}}), noise_});
    thread_local gibbs::MixtureSolver solver;
    solver.Solve(prior, potential);
    Sums sums(prior);
    sums.Add(solver, {}, {potential.extent(), 1});
    const double log_partition = solver.LogPartition(potential.extent());
    const Score score = sums[0];
    const double sd = gaussian.factor(0, 0);
    return {log_partition, sd * score.gradient, sd * sd * score.information};
  }

  // At most `limit` of the caches, evenly spaced.
  ScoredTasks Scored(const Caches& caches, std::size_t limit = SIZE_MAX) const {
    std::size_t count = 0;
    caches.ForEach([&](const gibbs::Potential&, double) { ++count; });
    const std::size_t gap = count <= limit ? 1 : (count + limit - 1) / limit;
    return {(count + gap - 1) / gap, [this, &caches, gap](const ScoredTasks::Visitor& visit) {
              std::size_t index = 0;
              caches.ForEach([&](const gibbs::Potential& potential, double weight) {
                if (index++ % gap != 0) return;
                // Neighbours in a sorted stream are alike, and get unrelated nodes.
                const std::uint64_t key = XXH3_64bits(&index, sizeof index);
                visit({weight, key, [&](const FactoredGaussian& gaussian, std::uint64_t) {
                         return Solve(potential, gaussian);
                       }});
              });
            }};
  }

  // (8) takes alpha as given. Where it is not, the noise is that of the highest
  // evidence under the average prior, with the hyper-prior of `Estimate`.
  void FitNoise(const Caches& all) {
    for (int step = 0; step < 3 && !known_noise_; ++step) {
      const gibbs::FactoredPrior prior(units_, Average());
      Sums sums(prior);
      sums.AddAll(prior, all);
      count_ = 0;
      StepNoise(prior.prior(), sums, 1 / noise_ - 3);
    }
  }

  void StepNoise(const gibbs::Prior& prior, const Sums& sums, double gradient) {
    if (known_noise_) return;
    for (Index k = 0; k < std::ssize(prior.components); ++k) {
      gradient += sums[k].NoiseGradient(prior.components[k].covariance);
      count_ = std::max(count_ + sums[k].count, 0.0);
    }
    noise_ *= std::exp(std::clamp(gradient / (count_ / 2 + 1 / noise_), -1.0, 1.0));
  }

  std::optional<double> known_noise_;
  gibbs::Units units_;
  ScoredFamily family_;
  // In standardised units.
  double noise_ = 0.5;
  // The rows behind it, each with its task's weight.
  double count_ = 0;
};

}  // namespace

FamilyPtr MakeVariationalFamily(std::optional<int> components, std::optional<double> noise,
                                const gibbs::Units& units) {
  return std::make_shared<VariationalFamily>(components, noise, units);
}

}  // namespace priorstream::meta
