#include "core/watch.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace priorstream::core {
namespace {

// The baseline's mean is of about so many of the latest rows.
constexpr double kBaselineRows = 1000;
// A normal label lies within so many standard deviations nine times in ten.
constexpr double kNinety = 1.6448536269514722;
// One row adds at most so many variances, or nats. Otherwise a label of 1e9 would leave sums so
// large that no later row could change them.
constexpr double kMostLoss = 1e6;

// A stretch of rows, with their predictions.
struct ScoredRows {
  RowColumns rows;
  const double* mean;
  const double* sd;
  const double* loss;
  int begin;
  int end;
  std::uint64_t history;
};

ScoredRows ScoredRowsOf(const learn::Observation& observation) {
  if (const RowBlock* block = observation.block) {
    const PredictionColumns& out = block->predictions;
    const RowBlock::Run& run = *observation.run;
    return {block->rows, out.mean, out.sd, out.loss, run.begin, run.end, run.history};
  }
  const v1::Predictions& out = observation.reply->predictions();
  return {observation.request->rows(),
          out.mean().data(),
          out.sd().data(),
          out.loss().data(),
          0,
          out.loss_size(),
          observation.reply->history()};
}

// The loss of predicting the recent rows' mean label.
double LossOfMean(const v1::ModelOptions& options, const stored::Watch& watch, double label) {
  const double mean = watch.recent_mean();
  // Half a row of each kind keeps a probability or a rate from 0.
  const auto smoothed = [&] {
    return (mean * watch.recent_rows() + 0.5) / (watch.recent_rows() + 1);
  };
  int sign = 0;
  switch (options.loss().kind_case()) {
    case v1::Loss::kLogistic:
      return -std::log(label > 0 ? smoothed() : 1 - smoothed());
    case v1::Loss::kPoisson:
      return smoothed() - label * std::log(smoothed()) + lgamma_r(label + 1, &sign);
    case v1::Loss::kNegativeBinomial:
      // The geometric distribution, which assumes least of a count with that mean.
      return std::log1p(smoothed()) + label * std::log1p(1 / smoothed());
    case v1::Loss::kZeroOne:
      return (mean > 0.5) == (label > 0) ? 0 : 1;
    case v1::Loss::kClippedSquared:
      return std::min((label - mean) * (label - mean), options.loss_bound());
    default:
      return (label - mean) * (label - mean);
  }
}

double LossOfAnyExpert(const v1::ModelOptions& options, const RowColumns& rows, std::size_t row) {
  const std::size_t experts = options.loss().experts().names_size();
  const std::span<const double> losses = rows.losses.subspan(row * experts, experts);
  return std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(experts);
}

// After a long spell of labels in the wrong unit, the sums may be so large that rows of the usual
// size are lost to rounding. Then they all start again.
void KeepCounting(double loss, double baseline_loss, stored::Watch& watch) {
  constexpr double kLeastShare = 0x1p-36;
  constexpr std::uint32_t kRun = 64;
  if (loss == 0 || baseline_loss == 0) return;
  const bool drowned = loss < kLeastShare * watch.sums().loss() ||
                       baseline_loss < kLeastShare * watch.sums().baseline_loss();
  watch.set_drowned_rows(drowned ? watch.drowned_rows() + 1 : 0);
  if (watch.drowned_rows() < kRun) return;
  watch.mutable_sums()->Clear();
  watch.set_drowned_rows(0);
  watch.set_recent_rows(0);
  watch.set_recent_weight(0);
}

}  // namespace

void WatchRows(const v1::ModelOptions& options, const learn::Observation& observation,
               stored::Watch& watch) {
  const ScoredRows scored = ScoredRowsOf(observation);
  const v1::Loss& kind = options.loss();
  const bool has_interval =
      kind.has_squared() || kind.has_poisson() || kind.has_negative_binomial();
  v1::StatsReply::Sums& sums = *watch.mutable_sums();
  auto wild = observation.wild.begin();
  std::uint64_t history = scored.history;
  for (int i = scored.begin; i < scored.end; ++i) {
    double weight = scored.rows.weight(i);
    if (weight == 0) continue;
    bool is_wild = false;
    for (; wild != observation.wild.end() && wild->history <= history; ++wild) is_wild = true;
    if (is_wild) weight = std::min(weight, 1.0);

    const bool labelled = !scored.rows.labels.empty();
    const double label = labelled ? scored.rows.labels[i] : 0;
    const double baseline = labelled            ? LossOfMean(options, watch, label)
                            : kind.has_choice() ? observation.baseline[history - scored.history]
                                                : LossOfAnyExpert(options, scored.rows, i);
    const double most = kMostLoss * (kind.has_squared() ? scored.sd[i] * scored.sd[i] : 1);
    const auto counted = [&](double of) { return weight * std::fmin(std::fmax(of, 0), most); };
    const double loss = counted(scored.loss[i]);
    // Of the first row the baseline knows no more than the model.
    const double baseline_loss = labelled && watch.recent_rows() == 0 ? loss : counted(baseline);
    KeepCounting(loss, baseline_loss, watch);
    sums.set_weight(sums.weight() + weight);
    sums.set_loss(sums.loss() + loss);
    sums.set_baseline_loss(sums.baseline_loss() + baseline_loss);
    if (history++ == 0) sums.set_cold_weight(sums.cold_weight() + weight);
    if (has_interval) {
      sums.set_interval_weight(sums.interval_weight() + weight);
      const bool covered = std::abs(label - scored.mean[i]) <= kNinety * scored.sd[i];
      sums.set_covered_weight(sums.covered_weight() + (covered ? weight : 0));
    }

    if (!labelled || is_wild) continue;
    // In rows of the usual weight, whatever that is.
    const double keep = 1 - 1 / kBaselineRows;
    watch.set_recent_rows(keep * watch.recent_rows() + 1);
    watch.set_recent_weight(keep * watch.recent_weight() + weight);
    watch.set_recent_mean(watch.recent_mean() +
                          weight / watch.recent_weight() * (label - watch.recent_mean()));
  }
}

}  // namespace priorstream::core
