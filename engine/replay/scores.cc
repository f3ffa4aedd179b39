#include "replay/scores.h"

#include <algorithm>
#include <cmath>

#include "boost/math/distributions/students_t.hpp"

namespace priorstream::replay {
namespace {

constexpr int kCalibrationBins = 48;

// Probabilities are binned by their log-odds, so that rare clicks are resolved too.
int CalibrationBin(double mean, bool probability) {
  const double position = probability ? 3 * std::log(mean / (1 - mean)) : 2 * std::log(mean);
  const double bin = std::floor(position) + 0.5 * kCalibrationBins;
  return bin > 0 ? static_cast<int>(std::min<double>(bin, kCalibrationBins - 1)) : 0;
}

}  // namespace

double StudentQuantile(double degrees_of_freedom) {
  return quantile(boost::math::students_t(degrees_of_freedom), 0.975);
}

// The difference is a ratio d = sum D_t / sum W_t of the tasks' summed differences
// and weights. To first order its variance is T/(T-1) sum (D_t - d W_t)^2 / (sum W_t)^2.
std::optional<Interval> IntervalOverTasks(std::span<const TaskDifference> tasks,
                                          double difference) {
  double count = 0;
  double weight = 0;
  double squares = 0;
  for (const TaskDifference& task : tasks) {
    if (task.weight == 0) continue;
    const double residual = task.sum - difference * task.weight;
    count += 1;
    weight += task.weight;
    squares += residual * residual;
  }
  if (count < 2) return std::nullopt;
  const double half_width =
      StudentQuantile(count - 1) * std::sqrt(squares * count / (count - 1)) / weight;
  return Interval{difference - half_width, difference + half_width};
}

inline void Scoreboard::Losses::operator+=(const Losses& other) {
  weight += other.weight;
  loss += other.loss;
  for (int b = 0; b < kBaselines; ++b) baseline_loss[b] += other.baseline_loss[b];
}

[[gnu::always_inline]] inline void Scoreboard::Tally::operator+=(const Tally& other) {
  rows += other.rows;
  losses += other.losses;
  density_weight += other.density_weight;
  log_density += other.log_density;
  interval_weight += other.interval_weight;
  covered += other.covered;
  covered_rows += other.covered_rows;
}

Scoreboard::Scoreboard(const v1::Loss& loss, bool calibrate, std::span<const double> other_levels)
    : calibrate_(calibrate && HasLabels(loss) && !loss.has_clipped_squared()),
      probabilities_(loss.has_logistic() || loss.has_zero_one()) {
  if (IsSquared(loss)) {
    levels_ = {0.05, 0.95};
    if (calibrate) levels_ = {0.005, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 0.995};
    ninety_ = calibrate ? 1 : 0;
  }
  ends_ = static_cast<int>(levels_.size());
  if (calibrate_) calibration_.resize(ends_ == 0 ? kCalibrationBins : ends_ / 2);
  for (const double level : other_levels) {
    if (std::find(levels_.begin(), levels_.end(), level) == levels_.end()) levels_.push_back(level);
  }
}

void Scoreboard::Add(const PredictedRun& run, const Rivals& rivals) {
  static_assert(kBaselines == 2);
  std::array<Losses, kHistories>* of_task = nullptr;
  if (rivals[0] != nullptr || rivals[1] != nullptr) {
    of_task = &LossesOf(run.task);
    tasks_seen_ = tasks_.size();
  } else {
    tasks_seen_ += run.history == 0;
  }
  if (rows_seen_ == 0 && run.history == 0 &&
      run.begin < std::min(run.end, run.predictions.mean_size()) &&
      run.predictions.mean(run.begin) == 0) {
    first_row_loss_ = run.weight(run.begin) * run.predictions.loss(run.begin);
  }
  std::uint64_t history = run.history;
  for (int begin = run.begin, end = begin; begin < run.end; begin = end) {
    const int bucket = HistoryOf(history);
    do {
      if (run.learned && run.weight(end) > 0) ++history;
    } while (++end < run.end && history < kHistoryEnds[bucket]);
    // A single event is summed without a loop.
    const Tally tally =
        end == begin + 1 ? Sum(run, begin, begin + 1, rivals) : Sum(run, begin, end, rivals);
    tallies_[bucket] += tally;
    if (of_task != nullptr) (*of_task)[bucket] += tally.losses;
    if (tally.interval_weight > 0) task_coverage_.Add(run.task, tally.rows, tally.covered_rows);
    ExtendCurve(tally);
  }
  if (calibrate_) Calibrate(run);
}

std::array<Scoreboard::Losses, kHistories>& Scoreboard::LossesOf(std::string_view task) {
  const auto [entry, added] = task_index_.try_emplace(std::string(task), tasks_.size());
  return added ? tasks_.emplace_back() : tasks_[entry->second];
}

[[gnu::always_inline]] inline Scoreboard::Tally Scoreboard::Sum(const PredictedRun& run, int begin,
                                                                int end,
                                                                const Rivals& rivals) const {
  const v1::Predictions& predictions = run.predictions;
  const int width = static_cast<int>(levels_.size());
  const bool densities = predictions.log_density_size() == predictions.loss_size();
  const bool intervals =
      ends_ > 0 && predictions.quantiles_size() == predictions.loss_size() * width;
  Tally tally;
  for (int i = begin; i < end; ++i) {
    const double weight = run.weight(i);
    if (weight == 0) continue;
    ++tally.rows;
    tally.losses.weight += weight;
    tally.losses.loss += weight * predictions.loss(i);
    if (densities) tally.log_density += weight * predictions.log_density(i);
    if (intervals) {
      const double label = run.rows.labels(i);
      const int inside =
          static_cast<int>(label >= predictions.quantiles(i * width + ninety_)) &
          static_cast<int>(label <= predictions.quantiles(i * width + ends_ - 1 - ninety_));
      tally.covered += weight * inside;
      tally.covered_rows += inside;
    }
#pragma GCC unroll 2
    for (int b = 0; b < kBaselines; ++b) {
      if (rivals[b] != nullptr) tally.losses.baseline_loss[b] += weight * rivals[b]->loss(i);
    }
  }
  if (densities) tally.density_weight = tally.losses.weight;
  if (intervals) tally.interval_weight = tally.losses.weight;
  return tally;
}

void Scoreboard::Calibrate(const PredictedRun& run) {
  const v1::Predictions& predictions = run.predictions;
  const int width = static_cast<int>(levels_.size());
  if (predictions.quantiles_size() != predictions.loss_size() * width) return;
  const auto add = [&](int bin, int i, double predicted, double observed) {
    calibration_[bin].weight += run.weight(i);
    calibration_[bin].predicted += run.weight(i) * predicted;
    calibration_[bin].observed += run.weight(i) * observed;
  };
  for (int i = run.begin; i < run.end; ++i) {
    const double label = run.rows.labels(i);
    if (ends_ == 0) {
      add(CalibrationBin(predictions.mean(i), probabilities_), i, predictions.mean(i), label);
    }
    for (int k = 0; k < ends_ / 2; ++k) {
      const bool inside = label >= predictions.quantiles(i * width + k) &&
                          label <= predictions.quantiles(i * width + ends_ - 1 - k);
      add(ends_ / 2 - 1 - k, i, 1 - 2 * levels_[k], inside ? 1 : 0);
    }
  }
}

inline void Scoreboard::ExtendCurve(const Tally& tally) {
  constexpr std::uint64_t kLeastRows = 40;
  rows_seen_ += tally.rows;
  stretch_ += tally;
  if (stretch_.rows < std::max(kLeastRows, rows_seen_ / 4)) return;
  curve_.push_back(OpenStretch());
  stretch_ = {};
}

CurvePoint Scoreboard::OpenStretch() const {
  const Losses& sums = stretch_.losses;
  CurvePoint point{rows_seen_, tasks_seen_, sums.loss / sums.weight, {}};
  for (int b = 0; b < kBaselines; ++b) point.baseline_loss[b] = sums.baseline_loss[b] / sums.weight;
  return point;
}

Scores Scoreboard::Finish(std::array<bool, kBaselines> complete) const {
  Scores scores;
  scores.all = Summarise(0, kHistories - 1, complete);
  for (int h = 0; h < kHistories; ++h) scores.by_history[h] = Summarise(h, h, complete);
  scores.by_task = task_coverage_.Finish();
  scores.curve = curve_;
  // A short last stretch would be mostly noise.
  if (stretch_.rows > rows_seen_ / 16) scores.curve.push_back(OpenStretch());
  for (const auto& [predicted, observed, weight] : calibration_) {
    if (weight > 0) scores.calibration.push_back({predicted / weight, observed / weight, weight});
  }
  return scores;
}

Score Scoreboard::Summarise(int first, int last, std::array<bool, kBaselines> complete) const {
  Tally tally;
  for (int h = first; h <= last; ++h) tally += tallies_[h];
  Score score;
  score.rows = tally.rows;
  if (tally.rows == 0) return score;
  score.loss = tally.losses.loss / tally.losses.weight;
  if (first == 0) score.first_row_loss = first_row_loss_ / tally.losses.weight;
  if (tally.density_weight > 0) score.log_density = tally.log_density / tally.density_weight;
  if (tally.interval_weight > 0) score.coverage = tally.covered / tally.interval_weight;
  for (int b = 0; b < kBaselines; ++b) {
    if (!complete[b]) continue;
    const double loss = tally.losses.baseline_loss[b] / tally.losses.weight;
    score.against[b] = {loss, score.loss - loss, IntervalOf(first, last, b, score.loss - loss)};
  }
  return score;
}

std::optional<Interval> Scoreboard::IntervalOf(int first, int last, int baseline,
                                               double difference) const {
  std::vector<TaskDifference> differences;
  differences.reserve(tasks_.size());
  for (const std::array<Losses, kHistories>& task : tasks_) {
    Losses sums;
    for (int h = first; h <= last; ++h) sums += task[h];
    differences.push_back({sums.loss - sums.baseline_loss[baseline], sums.weight});
  }
  return IntervalOverTasks(differences, difference);
}

}  // namespace priorstream::replay
