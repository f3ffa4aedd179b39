#ifndef PRIORSTREAM_LEARN_CHOICE_WEIGHTS_H_
#define PRIORSTREAM_LEARN_CHOICE_WEIGHTS_H_

#include <Eigen/Core>
#include <cstdint>
#include <vector>

#include "learn/choice/state.pb.h"
#include "learn/stored_table.h"
#include "priorstream/v1/service.pb.h"

// An item's score for a task is a weighted sum of signals. docs/choices.md defines each.
namespace priorstream::learn::choice {

enum Signal : std::uint8_t {
  // Of the item alone.
  kPopularity,
  kFastTrend,
  kTrend,
  kSlowTrend,
  // From pair counts.
  kAfterLast,
  kAfterRecent,
  kNearRecent,
  kNearAny,
  kNearSquared,
  kNearEarly,
  kNearPopular,
  kAfterEarly,
  kTasteRare,
  kPopularitySquared,
  kUnchosen,
  kTaste,
  kPopularityLate,
  kFeatures,
  kFeaturesRare,
  // These are 0 unless the task has had the item.
  kHad,
  kHadOften,
  kHadLately,
  kHadLast,
  kHadHabit,
  kHadAmong,
  kHadPopularity,
  kHadNear,
  kHadTaste,
  kSignals,
};

using Signals = Eigen::Array<float, kSignals, 1>;

// Terms of a softmax's sum, by column.
struct Terms {
  std::vector<std::uint32_t> items;
  std::vector<Signals> signals;
  std::vector<double> scores;
  // How many of the catalogue's items each stands for.
  std::vector<double> stands_for;
};

// The signals' weights, with a Gaussian belief about them that fades over 1,000 steps.
class Weights {
 public:
  Weights();

  double Score(const Signals& signals) const { return (signals * used_).sum(); }
  void Explain(const Signals& signals, v1::Parts& parts) const;

  // An online Newton step on `strength` times the log probability of the first term.
  // `outbox` is null unless the model is a group's.
  void Learn(const Terms& terms, double strength, Outbox* outbox);
  // Another member's step. False if the note is not of this shape.
  static bool Fits(const exchange::Note& note);
  void Hear(const exchange::Note& note);
  std::uint64_t steps() const { return steps_; }

  void Describe(v1::Candidate& candidate) const;
  void Save(state::ChoiceLearner::Weights& stored) const;
  bool Load(const state::ChoiceLearner::Weights& stored);

 private:
  using Vector = Eigen::Matrix<double, kSignals, 1>;
  using Matrix = Eigen::Matrix<double, kSignals, kSignals>;

  using Curvature = Eigen::Matrix<float, kSignals, kSignals>;

  void Step(const Vector& gradient, const Curvature& curvature, double strength);

  Vector mean_;
  Matrix precision_;
  Signals used_;
  std::uint64_t steps_ = 0;
};

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_WEIGHTS_H_
