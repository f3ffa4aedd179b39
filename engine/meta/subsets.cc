#include "meta/subsets.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#include "gibbs/experts.h"

namespace priorstream::meta {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXd;
using Eigen::Index;

constexpr double kExcluded = -std::numeric_limits<double>::infinity();

// log Lambda(A), up to a constant, for each size of A from 0 to `experts`.
ArrayXd LogPriorBySize(Index experts) {
  ArrayXd log_prior = ArrayXd::Zero(experts + 1);
  for (Index m = 1; m <= experts; ++m) {
    const double more_subsets = static_cast<double>(experts - m + 1) / static_cast<double>(m);
    log_prior[m] = log_prior[m - 1] - std::numbers::ln2 - std::log(more_subsets);
  }
  log_prior[0] = kExcluded;
  return log_prior;
}

ArrayXd UniformOnMask(Index mask, Index experts) {
  ArrayXd prior(experts);
  for (Index j = 0; j < experts; ++j) prior[j] = static_cast<double>((mask >> j) & 1);
  return prior / prior.sum();
}

// A Markov chain on non-empty subsets. For each task it keeps the log of the
// sum of exp(-E) over the members, so that a move costs O(T).
class SubsetChain {
 public:
  // Starts from the best single expert.
  SubsetChain(const ArrayXXd& energies, const ArrayXd& weights)
      : gains_((-energies).colwise() + energies.rowwise().minCoeff()),
        weights_(weights),
        log_prior_(LogPriorBySize(energies.cols())),
        member_(ArrayXd::Zero(energies.cols())) {
    Index best = 0;
    (gains_.colwise() * weights_).colwise().sum().maxCoeff(&best);
    member_[best] = 1;
    log_sums_ = gains_.col(best);
    log_density_ = LogDensity(log_sums_, size_);
  }

  // Draws whether `j` is a member given the others; returns the probability.
  double Redraw(Index j, gibbs::Random& random) {
    const bool was_in = member_[j] > 0;
    if (was_in && size_ == 1) return 1;
    const Index size = was_in ? size_ - 1 : size_ + 1;
    ArrayXd log_sums = was_in ? Without(j) : With(log_sums_, j);
    const double log_density = LogDensity(log_sums, size);
    const double flip = 1 / (1 + std::exp(log_density_ - log_density));
    if (random.Uniform() < flip) {
      member_[j] = 1 - member_[j];
      size_ = size;
      log_sums_ = std::move(log_sums);
      log_density_ = log_density;
    }
    return was_in ? 1 - flip : flip;
  }

  // Proposes to exchange a member for an outsider. Two experts that do the
  // same job would otherwise have to pass through a subset that holds both.
  void Swap(gibbs::Random& random) {
    if (size_ == member_.size()) return;
    const Index leaving = Pick(1, size_, random);
    const Index joining = Pick(0, member_.size() - size_, random);
    ArrayXd log_sums = size_ == 1 ? gains_.col(joining) : With(Without(leaving), joining);
    const double log_density = LogDensity(log_sums, size_);
    if (std::log(random.Uniform()) >= log_density - log_density_) return;
    std::swap(member_[leaving], member_[joining]);
    log_sums_ = std::move(log_sums);
    log_density_ = log_density;
  }

  double others(Index j) const { return static_cast<double>(size_) - member_[j]; }
  double log_density() const { return log_density_; }
  ArrayXd prior() const { return member_ / static_cast<double>(size_); }

 private:
  // One of the `count` experts whose membership is `value`.
  Index Pick(double value, Index count, gibbs::Random& random) const {
    auto skip = static_cast<Index>(random.Uniform() * static_cast<double>(count));
    Index j = 0;
    while (member_[j] != value || skip-- > 0) ++j;
    return j;
  }

  double LogDensity(const ArrayXd& log_sums, Index size) const {
    return log_prior_[size] + (weights_ * (log_sums - std::log(size))).sum();
  }

  ArrayXd With(const ArrayXd& log_sums, Index j) const {
    return log_sums.max(gains_.col(j)) + (1 + (-(log_sums - gains_.col(j)).abs()).exp()).log();
  }

  ArrayXd Without(Index j) const {
    const ArrayXd rest = 1 - (gains_.col(j) - log_sums_).exp();
    ArrayXd log_sums = log_sums_ + rest.max(0).log();
    for (Index t = 0; t < rest.size(); ++t) {
      // Where `j` is nearly all of the sum, the difference has lost its digits.
      if (rest[t] < 1e-3) log_sums[t] = SumOfOthers(t, j);
    }
    return log_sums;
  }

  double SumOfOthers(Index t, Index j) const {
    double log_sum = kExcluded;
    for (Index k = 0; k < member_.size(); ++k) {
      if (k == j || member_[k] == 0) continue;
      const double gain = gains_(t, k);
      log_sum = std::max(log_sum, gain) + std::log1p(std::exp(-std::abs(log_sum - gain)));
    }
    return log_sum;
  }

  // -E, less its largest value in each task.
  ArrayXXd gains_;
  ArrayXd weights_;
  ArrayXd log_prior_;
  // 0 or 1.
  ArrayXd member_;
  Index size_ = 1;
  ArrayXd log_sums_;
  double log_density_ = 0;
};

}  // namespace

// Subsets are grouped by their best member, and each sum is taken relative to
// that member, so it lies in [1, M].
void AddSubsetEvidence(const ArrayXd& energy, double weight, ArrayXd& evidence) {
  std::vector<int> order(energy.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int j) { return energy[j]; });
  const double least = energy.minCoeff();
  const Index most = evidence.size() / 2;
  ArrayXd sums(most);
  ArrayXd sizes(most);
  Eigen::ArrayXi masks(most);
  for (auto best = order.begin(); best != order.end(); ++best) {
    sums[0] = sizes[0] = 1;
    masks[0] = 1 << *best;
    Index count = 1;
    for (auto worse = best + 1; worse != order.end(); ++worse, count *= 2) {
      sums.segment(count, count) = sums.head(count) + std::exp(energy[*best] - energy[*worse]);
      sizes.segment(count, count) = sizes.head(count) + 1;
      masks.segment(count, count) = masks.head(count) + (1 << *worse);
    }
    sums.head(count) = (sums.head(count) / sizes.head(count)).log() + (least - energy[*best]);
    for (Index i = 0; i < count; ++i) evidence[masks[i]] += weight * sums[i];
  }
}

SubsetSummary EnumerateSubsets(const ArrayXd& evidence, gibbs::Random& random) {
  const Index experts = std::countr_zero(static_cast<std::uint64_t>(evidence.size()));
  const ArrayXd log_prior = LogPriorBySize(experts);
  ArrayXd probability = evidence;
  for (std::uint32_t mask = 0; mask < evidence.size(); ++mask) {
    probability[mask] += log_prior[std::popcount(mask)];
  }
  gibbs::NormaliseLogs(probability);
  Index mode = 0;
  probability.maxCoeff(&mode);

  ArrayXd inclusion = ArrayXd::Zero(experts);
  ArrayXd average = ArrayXd::Zero(experts);
  Index drawn = mode;
  double ahead = random.Uniform();
  for (std::uint32_t mask = 1; mask < evidence.size(); ++mask) {
    if (ahead >= 0 && ahead < probability[mask]) drawn = mask;
    ahead -= probability[mask];
    const double share = probability[mask] / std::popcount(mask);
    for (std::uint32_t rest = mask; rest != 0; rest &= rest - 1) {
      inclusion[std::countr_zero(rest)] += probability[mask];
      average[std::countr_zero(rest)] += share;
    }
  }
  return {inclusion.min(1), average, UniformOnMask(mode, experts), UniformOnMask(drawn, experts)};
}

SubsetSummary SampleSubsets(const ArrayXXd& energies, const ArrayXd& weights, int sweeps,
                            gibbs::Random& random) {
  constexpr int kExpertsPerSwap = 4;
  const Index experts = energies.cols();
  const int discarded = sweeps / 4;
  SubsetChain chain(energies, weights);
  SubsetSummary summary{ArrayXd::Zero(experts), ArrayXd::Zero(experts), chain.prior(), {}};
  double best = chain.log_density();
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (Index j = 0; j < experts; ++j) {
      if (j % kExpertsPerSwap == 0) chain.Swap(random);
      // Conditional probabilities vary less than visits, and reach rare experts.
      const double probability = chain.Redraw(j, random);
      if (sweep >= discarded) {
        summary.inclusion[j] += probability;
        summary.average[j] += probability / (chain.others(j) + 1);
      }
      if (chain.log_density() > best) {
        best = chain.log_density();
        summary.mode = chain.prior();
      }
    }
  }
  summary.inclusion /= sweeps - discarded;
  summary.average /= summary.average.sum();
  summary.draw = chain.prior();
  // With no tasks the experts are alike, which the chain shows only roughly.
  if (energies.rows() == 0) {
    summary.inclusion.setConstant(summary.inclusion.mean());
    summary.average.setConstant(summary.average.mean());
  }
  return summary;
}

}  // namespace priorstream::meta
