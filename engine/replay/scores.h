#ifndef PRIORSTREAM_REPLAY_SCORES_H_
#define PRIORSTREAM_REPLAY_SCORES_H_

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "priorstream/v1/service.pb.h"
#include "replay/baselines.h"
#include "replay/rows.h"
#include "replay/task_coverage.h"

// Progressive scores: every row is scored by a prediction from before it was
// learned. Means are weighted by the rows' weights.
namespace priorstream::replay {

// By the number of rows that the task had learned.
inline constexpr int kHistories = 4;
inline constexpr std::array<const char*, kHistories> kHistoryNames = {"0", "1-4", "5-19", "20+"};
// Where each of them ends.
inline constexpr std::array<std::uint64_t, kHistories> kHistoryEnds = {
    1, 5, 20, std::numeric_limits<std::uint64_t>::max()};

// Counted, since a search would branch at random on interleaved tasks.
inline int HistoryOf(std::uint64_t rows) {
  static_assert(kHistories == 4);
  return static_cast<int>(rows >= kHistoryEnds[0]) + static_cast<int>(rows >= kHistoryEnds[1]) +
         static_cast<int>(rows >= kHistoryEnds[2]);
}

struct Interval {
  double low = 0;
  double high = 0;
};

// The standard errors on each side of a 95% interval.
double StudentQuantile(double degrees_of_freedom);

// A task's weighted sum of its rows' differences between two scores.
struct TaskDifference {
  double sum = 0;
  double weight = 0;
};
// Of `difference`, the weighted mean over all rows, at 95%. Needs two tasks with rows.
std::optional<Interval> IntervalOverTasks(std::span<const TaskDifference> tasks, double difference);

struct Comparison {
  // The baseline's loss, and the model's minus that.
  double loss = 0;
  double difference = 0;
  // Of the difference, at 95%, with tasks as the independent units. Needs two tasks.
  std::optional<Interval> interval;
};

struct Score {
  std::uint64_t rows = 0;
  double loss = 0;
  // How much of `loss` is the run's first row. A new model and its baselines know
  // nothing there, not even the label's units, and all predict 0.
  double first_row_loss = 0;
  std::optional<double> log_density;
  // The share of labels inside their central 90% intervals. Squared loss only.
  std::optional<double> coverage;
  std::array<std::optional<Comparison>, kBaselines> against;
};

// The mean loss on one stretch of the stream, with the counts at its end.
struct CurvePoint {
  std::uint64_t rows = 0;
  std::uint64_t tasks = 0;
  double loss = 0;
  std::array<double, kBaselines> baseline_loss{};
};

// For squared loss, an interval's nominal and actual coverage. Otherwise the mean
// prediction and the mean label of rows with similar predictions.
struct CalibrationPoint {
  double predicted = 0;
  double observed = 0;
  double weight = 0;
};

struct Scores {
  Score all;
  std::array<Score, kHistories> by_history;
  // Stretches grow geometrically, so there are few however long the stream is.
  std::vector<CurvePoint> curve;
  std::vector<CalibrationPoint> calibration;
  // Squared loss only.
  TaskCalibration by_task;

  // The rows of a table of scores: each history and then, at `kHistories`, all.
  const Score& at(int row) const { return row < kHistories ? by_history[row] : all; }
};

inline const char* HistoryName(int row) { return row < kHistories ? kHistoryNames[row] : "all"; }

class Scoreboard {
 public:
  // Null for a baseline that is not run.
  using Rivals = std::array<const v1::Predictions*, kBaselines>;

  // `calibrate` costs more quantiles for each row.
  Scoreboard(const v1::Loss& loss, bool calibrate, std::span<const double> other_levels = {});

  // The quantile levels that scored requests should ask for, `other_levels` among them.
  const std::vector<double>& levels() const { return levels_; }

  // Every row of `run` has a loss. Keeps a few numbers for each task if there are
  // rivals, and otherwise for a bounded number of them.
  void Add(const PredictedRun& run, const Rivals& rivals);

  // `complete` says which baselines have scored every row.
  Scores Finish(std::array<bool, kBaselines> complete) const;

 private:
  struct Losses {
    double weight = 0;
    double loss = 0;
    std::array<double, kBaselines> baseline_loss{};
    void operator+=(const Losses& other);
  };
  struct Tally {
    std::uint64_t rows = 0;
    Losses losses;
    double density_weight = 0;
    double log_density = 0;
    double interval_weight = 0;
    double covered = 0;
    std::uint64_t covered_rows = 0;
    void operator+=(const Tally& other);
  };

  std::array<Losses, kHistories>& LossesOf(std::string_view task);
  // Of the rows [begin, end) in `run`.
  Tally Sum(const PredictedRun& run, int begin, int end, const Rivals& rivals) const;
  void Calibrate(const PredictedRun& run);
  void ExtendCurve(const Tally& tally);
  CurvePoint OpenStretch() const;
  Score Summarise(int first, int last, std::array<bool, kBaselines> complete) const;
  std::optional<Interval> IntervalOf(int first, int last, int baseline, double difference) const;

  const bool calibrate_;
  const bool probabilities_;
  // The first `ends_` are the ends of central intervals, and ascend. The 90% interval begins
  // at `ninety_`.
  std::vector<double> levels_;
  int ends_ = 0;
  int ninety_ = 0;

  std::array<Tally, kHistories> tallies_;
  std::unordered_map<std::string, std::size_t> task_index_;
  std::vector<std::array<Losses, kHistories>> tasks_;

  // Weighted.
  double first_row_loss_ = 0;
  std::uint64_t rows_seen_ = 0;
  std::uint64_t tasks_seen_ = 0;
  Tally stretch_;
  std::vector<CurvePoint> curve_;
  // Weighted sums, until `Finish`.
  std::vector<CalibrationPoint> calibration_;
  TaskCoverage task_coverage_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_SCORES_H_
