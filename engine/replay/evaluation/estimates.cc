#include "replay/evaluation/estimates.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace priorstream::replay::evaluation {
namespace {

// A number for each row, or for each cluster.
using Series = std::vector<double>;

double Total(const Series& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

double EffectiveCount(const Series& sizes) {
  const double squares = std::inner_product(sizes.begin(), sizes.end(), sizes.begin(), 0.0);
  return squares > 0 ? Total(sizes) / squares * Total(sizes) : 0;
}

struct Ratio {
  double value = 0;
  double variance = 0;
  double third_moment = 0;
};

// sum tops / sum bottoms, over independent clusters. A cluster with a share h of the bottom pulls
// the ratio towards itself, so its squared residual is divided by 1 - h.
Ratio RatioOf(const Series& tops, const Series& bottoms) {
  const double bottom = Total(bottoms);
  Ratio ratio{bottom > 0 ? Total(tops) / bottom : NAN, 0, 0};
  for (std::size_t g = 0; g < tops.size(); ++g) {
    if (bottoms[g] >= bottom) continue;
    const double residual = (tops[g] - ratio.value * bottoms[g]) / bottom;
    ratio.variance += residual * residual / (1 - bottoms[g] / bottom);
    ratio.third_moment += residual * residual * residual;
  }
  return ratio;
}

class Estimator {
 public:
  Estimator(const PolicyLog& log, std::span<const Decision> decisions)
      : log_(log), decisions_(decisions), sizes_(Sums([](auto) { return 1.0; })) {}

  Estimates Run() const {
    Series corrections = Corrections();
    const double gain = Damp(corrections);
    const auto robust = [&](auto i) { return importance(i) * reward(i) - corrections[i]; };
    const Series importances = Sums([&](auto i) { return importance(i); });
    const Series weighted = Sums([&](auto i) { return importance(i) * reward(i); });
    const Ratio logging = RatioOf(Sums([&](auto i) { return reward(i); }), sizes_);

    Estimates out;
    const auto [least, most] = std::ranges::minmax_element(log_.rows, {}, &Impression::reward);
    out.rewards_differ = least->reward != most->reward;
    out.overlap = OverlapOf(importances, corrections);
    const double clusters = log_.clusters > 1 ? std::max(out.overlap.effective_clusters, 2.0) : 1;
    const double count = std::min(clusters, out.overlap.effective_rows);
    const Interval range{least->reward, most->reward};
    const double skew = Skew(logging.value);
    const auto slope = [&](double center) {
      const Series squares = Sums([&](auto i) { return std::pow(importance(i) - center, 2); });
      return skew * Total(squares) * Total(sizes_) / std::pow(Total(importances), 2);
    };
    out.logging = Bounded(logging, skew, clusters, range);
    const double ips_slope = SlopeOfProducts(logging.value, 1, slope(0));
    const double robust_slope = SlopeOfProducts(logging.value, 1 - gain, slope(0));
    out.ips = Bounded(RatioOf(weighted, sizes_), ips_slope, count, range);
    out.snips = Bounded(RatioOf(weighted, importances), slope(0), count, range);
    out.doubly_robust = Bounded(RatioOf(Sums(robust), sizes_), robust_slope, count, range);
    out.difference = Bounded(RatioOf(Sums([&](auto i) { return robust(i) - reward(i); }), sizes_),
                             slope(1) + (robust_slope - slope(0)), count,
                             {range.low - logging.value, range.high - logging.value});
    out.steps = Steps(robust);
    return out;
  }

 private:
  using Term = std::function<double(std::size_t row)>;

  double reward(std::size_t i) const { return log_.rows[i].reward; }
  double weight(std::size_t i) const { return log_.rows[i].weight; }
  double importance(std::size_t i) const {
    return decisions_[i].probability / log_.rows[i].propensity;
  }

  // Each cluster's weighted sum.
  Series Sums(const Term& term) const {
    Series sums(log_.clusters);
    for (std::size_t i = 0; i < log_.rows.size(); ++i) {
      sums[log_.rows[i].cluster] += weight(i) * term(i);
    }
    return sums;
  }

  double Average(const Term& term) const { return Total(Sums(term)) / Total(sizes_); }

  // For each cluster, sum tops / sum bottoms over all the others, or 0 if they have nothing.
  static Series OfOthers(Series tops, const Series& bottoms) {
    const double top = Total(tops);
    const double bottom = Total(bottoms);
    for (std::size_t g = 0; g < tops.size(); ++g) {
      tops[g] = bottom > bottoms[g] ? (top - tops[g]) / (bottom - bottoms[g]) : 0;
    }
    return tops;
  }

  // The mean reward of the clusters other than each row's.
  Term UsualRewards() const {
    return [this, usual = OfOthers(Sums([&](auto i) { return reward(i); }), sizes_)](auto i) {
      return usual[log_.rows[i].cluster];
    };
  }

  // w q - (the policy's expectation of q), which has mean 0 for any q that has not seen the row.
  // Here q = usual + trust (forecast - usual). `trust`, in [0, 1], is the earlier rows' regression
  // of reward on forecast, which weighs row i by i^2 so as to forget the cold model.
  Series Corrections() const {
    const Term usual_at = UsualRewards();
    Series corrections(log_.rows.size());
    double products = 0;
    double squares = 0;
    double trust = 0;
    for (std::size_t i = 0; i < corrections.size(); ++i) {
      if (squares > 0 && log_.rows[i].list != log_.rows[i - 1].list) {
        trust = std::clamp(products / squares, 0.0, 1.0);
      }
      const double shown = decisions_[i].shown_mean - usual_at(i);
      const double expected = decisions_[i].policy_mean - usual_at(i);
      corrections[i] =
          (importance(i) - 1) * usual_at(i) + trust * (importance(i) * shown - expected);
      const double recency = weight(i) * std::pow(static_cast<double>(i + 1), 2);
      products += recency * shown * (reward(i) - usual_at(i));
      squares += recency * shown * shown;
    }
    return corrections;
  }

  // Scales each cluster's corrections by the gain in [0, 1] that would give the others the least
  // variance, and returns the mean gain. At 0, the doubly robust estimate is IPS.
  double Damp(Series& corrections) const {
    const Term usual_at = UsualRewards();
    const auto covariance = [&](auto i) {
      return weight(i) * corrections[i] * (importance(i) * reward(i) - usual_at(i));
    };
    const auto variance = [&](auto i) { return weight(i) * corrections[i] * corrections[i]; };
    const Series gains = OfOthers(Sums(covariance), Sums(variance));
    const auto gain = [&](auto i) { return std::clamp(gains[log_.rows[i].cluster], 0.0, 1.0); };
    for (std::size_t i = 0; i < corrections.size(); ++i) corrections[i] *= gain(i);
    return Average(gain);
  }

  // How fast the variance of the mean reward grows with that mean: its third cumulant over its
  // second, which for n clicks at a rate p is (1 - 2p) / n. Rewards that are all 0, or all 1, are
  // such clicks.
  double Skew(double mean) const {
    double squares = 0;
    double cubes = 0;
    for (const Impression& row : log_.rows) {
      const double gap = row.weight * (row.reward - mean);
      squares += gap * gap;
      cubes += gap * gap * gap;
    }
    if (squares > 0) return cubes / squares / Total(sizes_);
    return mean == 0 || mean == 1 ? (1 - 2 * mean) / static_cast<double>(log_.rows.size()) : 0;
  }

  // The share of the mean reward that an estimate leaves `uncorrected` brings in the importances'
  // own skew. This is the third cumulant of w (r - mean + offset) over its second, given the
  // `slope` for no offset.
  double SlopeOfProducts(double mean, double uncorrected, double slope) const {
    const double offset = uncorrected * mean;
    const double center = Average([&](auto i) { return importance(i); });
    const auto gap = [&](std::size_t i) { return importance(i) - center; };
    const auto square = [&](std::size_t i) { return importance(i) * importance(i); };
    const double noise = Average([&](auto i) { return std::pow(reward(i) - mean, 2); });
    const double own = noise * Average(square);
    const double second = own + offset * offset * Average([&](auto i) { return gap(i) * gap(i); });
    const double third = Average([&](auto i) {
      return std::pow(offset * gap(i), 3) + 3 * offset * noise * gap(i) * square(i);
    });
    const double rows = Total(sizes_) / Average([&](auto i) { return weight(i); });
    return second > 0 ? (slope * own + third / rows) / second : slope;
  }

  // The values v with (v - value)^2 <= t^2 (variance + slope (v - value)), as in Wilson's interval.
  // On the long side, the slope takes rewards and importances to be unrelated: the sample's own is
  // least just where it is needed, when the heavy rows happen to have no reward. The short side is
  // shortened only as far as the sample agrees.
  static Estimate Bounded(const Ratio& ratio, double slope, double count, const Interval& range) {
    if (count < 2) {
      return {ratio.value, {std::fmin(range.low, ratio.value), std::fmax(range.high, ratio.value)}};
    }
    const double t = StudentQuantile(count - 1);
    const auto end = [&](double side, double its_slope) {
      const double shift = t * t * its_slope / 2;
      return ratio.value + (shift + side * std::sqrt(t * t * ratio.variance + shift * shift));
    };
    const double seen = ratio.variance > 0 ? ratio.third_moment / ratio.variance : 0;
    const double agreed = std::clamp(seen, std::min(slope, 0.0), std::max(slope, 0.0));
    return {ratio.value, {end(-1, std::min(slope, agreed)), end(1, std::max(slope, agreed))}};
  }

  Overlap OverlapOf(const Series& importances, const Series& corrections) const {
    Overlap overlap;
    overlap.effective_clusters = EffectiveCount(sizes_);
    const Ratio mean = RatioOf(importances, sizes_);
    overlap.mean_importance = mean.value;
    overlap.mean_importance_error = std::sqrt(mean.variance);
    const Ratio balance = RatioOf(Sums([&](auto i) { return corrections[i]; }), sizes_);
    if (balance.variance > 0) overlap.imbalance = balance.value / std::sqrt(balance.variance);

    Series rows(log_.rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i)
      rows[i] = weight(i) * importance(i) * std::abs(reward(i));
    overlap.effective_rewards = EffectiveCount(rows);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      rows[i] = weight(i) * importance(i);
      overlap.departure = std::max(overlap.departure, std::abs(importance(i) - 1));
    }
    overlap.effective_rows = EffectiveCount(rows);
    const double total = Total(rows);
    if (total == 0) return overlap;
    overlap.largest_line = log_.rows[std::ranges::max_element(rows) - rows.begin()].line;
    std::ranges::sort(rows, std::greater());
    overlap.largest_share = rows[0] / total;
    std::partial_sum(rows.begin(), rows.end(), rows.begin());
    for (std::size_t count = 1; count < rows.size(); count *= 2) {
      overlap.concentration.push_back(rows[count - 1] / total);
    }
    overlap.concentration.push_back(1);
    return overlap;
  }

  std::vector<Estimates::Step> Steps(const Term& robust) const {
    constexpr std::size_t kSteps = 50;
    std::vector<Estimates::Step> steps;
    double size = 0;
    double ours = 0;
    double theirs = 0;
    for (std::size_t i = 0; i < log_.rows.size(); ++i) {
      size += weight(i);
      ours += weight(i) * robust(i);
      theirs += weight(i) * reward(i);
      if ((i + 1) * kSteps < (steps.size() + 1) * log_.rows.size()) continue;
      steps.push_back({i + 1, ours / size, theirs / size});
    }
    return steps;
  }

  const PolicyLog& log_;
  const std::span<const Decision> decisions_;
  const Series sizes_;
};

}  // namespace

Estimates Estimated(const PolicyLog& log, std::span<const Decision> decisions) {
  return Estimator(log, decisions).Run();
}

}  // namespace priorstream::replay::evaluation
