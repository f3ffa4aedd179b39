#ifndef PRIORSTREAM_LEARN_LINEAR_SNAPSHOT_H_
#define PRIORSTREAM_LEARN_LINEAR_SNAPSHOT_H_

#include <cmath>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "gibbs/likelihood.h"
#include "learn/linear/features.h"
#include "learn/linear/fences.h"
#include "learn/linear/items.h"
#include "learn/linear/noise.h"
#include "learn/linear/trail.h"
#include "meta/ensemble.h"
#include "meta/standardise.h"
#include "priorstream/v1/model.pb.h"

namespace priorstream::learn::linear {

inline bool HasFactors(const v1::ModelOptions& options) {
  return options.factors().automatic() || options.factors().count() > 0;
}

// One version of all that was learned across tasks: what a task is solved under. Once it is
// in use it is shared by pointer and never changed, so any thread may read it.
struct Snapshot {
  std::shared_ptr<const v1::ModelOptions> shared_options;
  // Null for squared loss, which needs no sites.
  const gibbs::Likelihood* likelihood;
  Features features;
  std::optional<ItemTerms> items;
  meta::Ensemble ensemble;
  // Of the candidates that learn.
  gibbs::Units units;
  // The feature columns that the units leave out.
  std::vector<Index> idle = {};
  // In warm-up, a score's variance above this means that the row lies far outside
  // the rows that the units came from.
  double wild_variance = HUGE_VAL;

  Fences fences = {};
  NoiseTerms noise = {};
  // Of negative binomial loss, and the likelihood that has it.
  double dispersion = 0;
  std::shared_ptr<const gibbs::Likelihood> counts = {};
  // Through a link, the score that the hyper-prior is centred on.
  double score_center = 0;
  // A short task that was learned in an earlier one is learned again from its trail.
  std::uint64_t generation = 0;
  // If the model began to use time late, then that time: rows that had none age from there.
  double dated_from = 0;

  static absl::StatusOr<Snapshot> First(const v1::ModelOptions& options);

  const v1::ModelOptions& options() const { return *shared_options; }
  // Whether any candidate learns from the tasks.
  bool learns() const {
    return !options().family().has_fixed() && !options().family().has_finite();
  }
  // Whether the influence of a row and of a task is bounded, and whether noise is by task.
  bool bounded() const { return options().tails() == v1::ModelOptions::TAILS_AUTO; }
  bool by_task() const { return options().noise() == v1::ModelOptions::NOISE_AUTO; }
  bool guarded() const { return bounded() || by_task(); }
  // Not in the stream's first rows, nor while the labels have never varied.
  bool KnowsItsNoise() const {
    const bool fenced = bounded() && likelihood == nullptr && !fences.reach.empty();
    return fences.settled && !(fenced && std::isinf(fences.reach[gibbs::kTarget]));
  }
  // Whether rows keep their sites in the task's window, to be matched again.
  bool has_window() const { return likelihood != nullptr && !has_effects(); }
  // Whether rows meet effects that all tasks share, so that each changes how the next is seen.
  bool has_effects() const { return items || features.shares(); }
  bool keeps_trail() const { return options().trail_rows() > 0; }
  // Whether it has anything that format 1 had no place for.
  bool extended() const { return guarded() || keeps_trail() || counts != nullptr; }
  TrailLayout trail_layout() const {
    return {static_cast<std::size_t>(options().features_size()), items.has_value(),
            HasFactors(options())};
  }
  // What a label is fenced by: the score that it points to.
  double Size(const Row& row) const {
    return (likelihood == nullptr ? row.label : std::log1p(row.label)) - row.offset;
  }
  // The first column whose fence follows the caches, which hold labels only under squared loss.
  Index first_followed() const {
    return likelihood == nullptr ? gibbs::kTarget : gibbs::kFirstFeature;
  }
  void SetDispersion(double value);
  meta::Standardisation standardisation() const;
  const gibbs::FactoredPrior& reference() const {
    return *ensemble.candidates()[ensemble.reference()].published;
  }

  // Checks the user's prior, and adds the features that it names.
  absl::StatusOr<meta::FamilyPtr> Adopt(const v1::Prior& prior, const std::string& field);
};

using SnapshotPtr = std::shared_ptr<const Snapshot>;

// Those that pass in so many rows and so much event time.
inline double HalfLives(const v1::HalfLife& half_life, double rows, double microseconds) {
  if (half_life.has_rows()) return rows / half_life.rows();
  if (!half_life.has_microseconds()) return 0;
  return microseconds / static_cast<double>(half_life.microseconds());
}

// The share of evidence that is left then.
inline double Fading(const v1::HalfLife& half_life, double rows, double microseconds) {
  const double half_lives = HalfLives(half_life, rows, microseconds);
  return half_lives == 0 ? 1 : std::exp2(-half_lives);
}

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_SNAPSHOT_H_
