#ifndef PRIORSTREAM_META_ENSEMBLE_H_
#define PRIORSTREAM_META_ENSEMBLE_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gibbs/threads.h"
#include "meta/accumulator.h"
#include "meta/candidate.h"
#include "meta/component_search.h"
#include "meta/family.h"
#include "meta/sums.h"

namespace priorstream::meta {

// A model's whole hyper-posterior: candidates with exponential weights on their
// log-partitions, as in section 4.3, each publishing one prior. This is one version of
// it. What has been learned since, the present weights included, is in an `Accumulator`.
class Ensemble {
 public:
  enum class Estimator : std::uint8_t { kAverage, kMode, kDraw };
  // Which losers may go dormant. A richer family may start slowly and win later, so those
  // that are simpler than the best go first.
  enum class Sleepers : std::uint8_t { kNone, kSimpler, kAll };

  struct Rules {
    // The candidates are the user's finite family, and their weights are kept
    // exact: none is floored or made dormant.
    bool exact = false;
    Estimator estimator = Estimator::kAverage;
    std::uint64_t seed = 0;
    std::optional<double> beta;
    // Unset where it is 1 / (2 noise).
    std::optional<double> alpha;
    // When set, mixtures of this many components (0: any) are searched for.
    std::optional<int> components;
    // But not while there are fewer columns than this.
    Index fewest_columns = 0;
  };

  // How the next version is made.
  struct Update {
    const gibbs::Units& units;
    const Accumulator& accumulator;
    // Every task if `fit`, and otherwise a uniform sample.
    const Caches& caches;
    bool fit = false;
    double keep = 1;
    double tasks = 0;
    Sleepers sleepers = Sleepers::kNone;
  };

  Ensemble(const Rules& rules, std::vector<Candidate> candidates);

  const std::vector<Candidate>& candidates() const { return candidates_; }
  // Counts the versions.
  std::uint64_t epoch() const { return epoch_; }
  bool frozen() const;
  // The candidate that led when this version was published.
  Index reference() const { return reference_; }
  // The one that leads now, among those in use.
  Index Best(const Accumulator& now) const;
  // Whether the candidate takes part in predictions.
  bool IsUsed(Index c) const { return chooses_ ? c == reference_ : !candidates_[c].dormant; }
  // Whether predictions mix more than one Gaussian.
  bool Competes() const { return competes_; }
  // The share of the hyper-posterior that each candidate has now.
  std::vector<double> Weights(const Accumulator& now) const;

  // w_t, for a task whose rows' weights sum to `weight`.
  double TaskWeight(double weight) const {
    if (!(weight > 0)) return 0;
    return rules_.beta ? beta_over_alpha_ / std::max(weight, 1e-30) : 1;
  }
  // How many tasks this one stands for in the candidate's scores; 0 to skip it.
  double Following(Index c, std::uint64_t task_hash) const {
    constexpr int kOneIn = 16;
    if (!candidates_[c].dormant) return 1;
    return task_hash % kOneIn == 0 ? kOneIn : 0;
  }

  // Steps on scores that were taken under an earlier version, whose units are the present
  // ones but for columns that have come into use since. It shows in the next version.
  void StepLate(Index c, const gibbs::FactoredPrior& earlier, const Sums& sums,
                const Caches& sample);

  // The next version. These leave this one as it is, for its readers.
  Ensemble Next(const Update& update, gibbs::Threads& threads) const;
  // Fits every candidate thoroughly to `all`, after a whole search on `sample`.
  Ensemble Refitted(const gibbs::Units& units, const Accumulator& now, const Caches& all,
                    const Caches& sample) const;
  // `first`, in place of this version.
  Ensemble Afresh(Ensemble first) const {
    first.epoch_ = epoch_;
    return first;
  }
  // An accumulator for `next`, with what `late` has gained since `next` was begun.
  Accumulator CarryOver(const Accumulator& late, const Ensemble& next) const;

  // Whether mixtures are searched for, at this width.
  bool Searches(const gibbs::Units& units) const;
  bool searching() const { return search_ && search_->running(); }
  // Only while `searching`.
  const ComponentSearch& search() const { return *search_; }
  bool HasFound() const { return search_ && search_->has_result(); }
  // Moves the search on by one step, and changes nothing else.
  void Slice(const Caches& sample, gibbs::Threads& threads);

  // These change the candidates, and must follow `Next` with no scores between.
  void Start(FamilyPtr given);
  void Freeze(FamilyPtr given);
  void Replace(FamilyPtr given);
  void Add(FamilyPtr given, const Caches& all);

  // Drops the other candidates, and the search. False if there were none.
  bool KeepFirst();

  void Save(state::Ensemble& stored) const;
  // False if a candidate is not one of this model's.
  bool Load(const state::Ensemble& stored);
  std::size_t MemoryBytes() const;

 private:
  Ensemble WithStandings(const Accumulator& now) const;
  std::vector<double> Shares(std::vector<double> log_weights) const;
  Index Find(const std::string& name) const;
  void Remove(const std::string& name);
  const GaussianFamily& Incumbent() const;
  void AdoptFound(const gibbs::Units& units);
  void Rescore(const Caches& all);
  // Puts far behind those that trailed when the last version came, and have lost ground since.
  void RetireLosers(const Accumulator& now);
  // One long task has outgrown its prior, so only the first learned candidate need stay awake.
  void RetireAllButOne();
  void Hedge(Sleepers sleepers = Sleepers::kNone);
  void Publish();
  void CountUsed();

  Rules rules_;
  std::vector<Candidate> candidates_;
  std::optional<ComponentSearch> search_;
  std::uint64_t epoch_ = 0;
  Index reference_ = 0;
  bool competes_ = false;
  bool chooses_ = false;
  double beta_over_alpha_ = 1;
};

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_ENSEMBLE_H_
