#ifndef PRIORSTREAM_LEARN_LINEAR_GUARD_H_
#define PRIORSTREAM_LEARN_LINEAR_GUARD_H_

#include <array>
#include <cstdint>

#include "learn/linear/noise.h"
#include "learn/linear/rows.h"
#include "learn/linear/snapshot.h"
#include "learn/wide/age.h"
#include "learn/wide/lesson.h"

namespace priorstream::learn::linear {

// A row's features that are past their fences. They count as missing.
struct Trespass {
  // The one that is furthest out; 0 if there is none.
  Index column = 0;
  double value = 0;
  // What they would add to the score, at the prior's mean.
  double effect = 0;
};

// What a row counts for.
struct Verdict {
  // Its weight, and under squared loss how many Gaussian observations it stands for.
  double weight = 0;
  double count = 0;
  // Under squared loss, the prior's noise variance over the row's.
  double precision = 1;
  // Whether it counts as it would without a guard.
  bool plain = true;
  // Whether its label is left out.
  bool wild = false;
  // Whether its weight is past the fence.
  bool heavy = false;
  // The evidence that the prior no longer fits the stream.
  double alarm = 0;
};

// What a task knows of its own noise and level, by which each of its rows is judged.
// docs/bad-data.md has the rules. It is all numbers, and is stored as it is.
class Guard {
 public:
  // The part of its level that the prior does not account for, in the label's units.
  gibbs::Moments level() const { return level_; }
  // A task whose noise is far above all others' has a prior that is so many times wider. That
  // is done by giving its rows so much more weight, and its posterior so much more variance.
  double widening() const { return 1 + widening_; }
  // The noise of its next row, relative to the prior's.
  RowNoise Noise(const Snapshot& snapshot) const;
  // What the task counts for in the prior when it has so many rows, and what its next row does.
  double Share(const Snapshot& snapshot, std::uint64_t rows) const;
  double Influence(const Snapshot& snapshot, std::uint64_t rows) const;
  // Whether its level or noise has lately jumped. That may be a bad day, so for some rows the
  // prior and the noise's shape do not hear of it.
  bool on_probation() const { return probation_ > 0; }
  // What its share is multiplied by where it is scored whole. A long task that came before the
  // others was taken for the norm, and its noise would stay in the prior's.
  double Hindsight(const Snapshot& snapshot, std::uint64_t rows) const;
  // Whether `Trust` is to be called before a row that has so many before it.
  bool IsWatched(const Snapshot& snapshot, std::uint64_t rows) const {
    return snapshot.likelihood != nullptr
               ? stray_ != 0
               : snapshot.bounded() && static_cast<double>(rows) > snapshot.fences.long_rows;
  }
  // A long task is so sure of its coefficients that, if they lie far out, it alone would decide
  // the prior's variance. Then it counts for less. A stray counts again once they do not lie far
  // out. See `gibbs::Filter::Outlyingness`.
  void Trust(const Snapshot& snapshot, double outlyingness, std::uint64_t rows);

  // Replaces the features of an encoded row that are too far out by their centers.
  Trespass Screen(const Snapshot& snapshot, double* row) const;
  // `score` is the forecast from before the row, and `rows` the task's number of them.
  Verdict Judge(const Snapshot& snapshot, const Row& row, double weight,
                const gibbs::Moments& score, const Trespass& trespass, std::uint64_t rows);
  // After a row: the share of their weight that the task's rows keep.
  double Reprice(const Snapshot& snapshot);
  // The share of its message that a row of `precision` may send to its item.
  double Sway(const Snapshot& snapshot, const Row& row, double precision, std::uint64_t rows);
  // The same for its shared columns, in two steps. `Voice` sets the lesson's sway, apart from its
  // task's length, and its agreement. `Limit` then allows for the task's part in all that the
  // effects remember, from before the `count` rows that are new. A long task goes on counting while
  // the effects forecast its labels well, as they do those of all a site's guests.
  void Voice(const Snapshot& snapshot, const Row& row, bool wild, std::uint64_t rows,
             wide::Lesson& lesson);
  void Limit(const Snapshot& snapshot, std::uint64_t rows, double all_rows, int count,
             const wide::Age& age, wide::Lesson& lesson);

 private:
  // What a row's messages count for, apart from its task's length.
  double Modesty(const Snapshot& snapshot, const Row& row, double precision) const;
  NoiseLevel LevelUnder(const Snapshot& snapshot) const;
  // How many times more precise its rows were taken to be than that noise is.
  double Overtrust(const RowNoise& noise) const;
  void JudgeLabel(const Snapshot& snapshot, double label, const gibbs::Moments& score,
                  Verdict& verdict);
  void JudgeCount(const Snapshot& snapshot, double label, const gibbs::Moments& score,
                  Verdict& verdict);
  // Learns the noise and the level from a row that is not wild, and gives it its precision.
  void Accept(const Snapshot& snapshot, double error, double score_variance, const RowNoise& own,
              Verdict& verdict);
  // Returns whether the level or the noise has jumped.
  bool Follow(const Snapshot& snapshot, double error, double z, bool wild);
  // Undoes the jump, if the row shows that the task is back where it was.
  bool ComeBack(double error, double score_variance, const RowNoise& own, bool wild);

  // Unset while its variance is 0.
  NoiseLevel noise_;
  // Whether the noise's shape was favoured at the last row.
  double favoured_ = 0;
  gibbs::Moments level_;
  double widening_ = 0;
  // Running sums of errors above and below the forecast, the noise from before they grew,
  // and the last two errors.
  double rise_ = 0;
  double fall_ = 0;
  double calm_ = 0;
  std::array<double, 2> errors_ = {};
  // The level and the noise from before its jumps, the rows left of its probation, and whether
  // the noise was raised.
  double former_level_ = 0;
  double former_noise_ = 0;
  double probation_ = 0;
  double raised_ = 0;
  // Of the rows that it has learned: their weight, and that times their precision.
  double weight_ = 0;
  double precision_ = 0;
  // Wild rows, less the ordinary ones since, and those that have raised the alarm.
  double run_ = 0;
  double alarms_ = 0;
  // How many times their reach its features may be out.
  double excess_ = 0;
  // Through a link, whether it is so unlike the others that the prior learns nothing from it.
  double stray_ = 0;
  double distrust_ = 0;
  // Its most frequent items, by Misra and Gries's method: their numbers, and the counts.
  std::array<double, 3> items_ = {};
  std::array<double, 3> repeats_ = {};
  // Of its rows' shared terms, lately: their mean, their scatter, and that with the innovations.
  double shared_mean_ = 0;
  double shared_scatter_ = 0;
  double shared_error_ = 0;
  wide::FadingCount shared_rows_;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_GUARD_H_
