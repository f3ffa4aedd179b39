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
#include "meta/component_search.h"
#include "meta/family.h"
#include "meta/sums.h"

namespace priorstream::meta {

namespace state {
class Ensemble;
}

struct Candidate {
  std::string name;
  FamilyPtr family;
  // What tasks are solved under until the next version.
  std::shared_ptr<const gibbs::FactoredPrior> published = {};
  double log_weight = 0;
  // The weighted sum of log-partitions. `log_weight` is this, but for its floor.
  double log_evidence = 0;
  // Far behind: left out of predictions, and followed on a sample of the tasks.
  bool dormant = false;
};

// A model's whole hyper-posterior: candidates with exponential weights on their
// log-partitions, as in section 4.3, each publishing one prior for each version.
class Ensemble {
 public:
  enum class Estimator : std::uint8_t { kAverage, kMode, kDraw };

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
  };

  // How the next version is made.
  struct Update {
    const gibbs::Units& units;
    // Every task if `fit`, and otherwise a uniform sample.
    const Caches& caches;
    bool fit = false;
    double keep = 1;
    double tasks = 0;
    // Whether the stream is long enough for losers to go dormant.
    bool mature = false;
  };

  Ensemble(const Rules& rules, std::vector<Candidate> candidates);

  const std::vector<Candidate>& candidates() const { return candidates_; }
  // Counts the versions.
  std::uint64_t epoch() const { return epoch_; }
  bool frozen() const;
  // The candidate that led when this version was published.
  Index reference() const { return reference_; }
  Index Leader() const;
  // Whether the candidate takes part in predictions.
  bool IsUsed(Index c) const { return Chooses() ? c == reference_ : !candidates_[c].dormant; }
  // Whether predictions mix more than one Gaussian.
  bool Competes() const;
  // The share of the hyper-posterior that each candidate has now.
  std::vector<double> Weights() const;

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

  // Scores are summed in several lanes, which threads can fill at once.
  int lanes() const { return lane_count_; }
  // Null if the candidate does not learn.
  Sums* Lane(Index c, int lane);
  // Adds a change of weighted log-partitions. A candidate that skipped the task,
  // marked by NaN, keeps pace with the reference.
  void Credit(std::span<const double> gains);

  // Empties the candidate's lanes, and returns their sum.
  Sums TakeSums(Index c);
  // Steps on scores that were taken under an earlier version, whose units are the present
  // ones but for columns that have come into use since. It shows in the next version.
  void StepLate(Index c, const gibbs::FactoredPrior& earlier, const Sums& sums,
                const Caches& sample);

  // The next version. These leave this one as it is, for its readers.
  Ensemble Next(const Update& update, gibbs::Threads& threads) const;
  // Fits every candidate thoroughly to `all`, after a whole search on `sample`.
  Ensemble Refitted(const gibbs::Units& units, const Caches& all, const Caches& sample) const;

  // Whether mixtures are searched for, at this width.
  bool Searches(const gibbs::Units& units) const;
  bool searching() const { return search_ && search_->running(); }
  // Only while `searching`.
  const ComponentSearch& search() const { return *search_; }
  bool HasFound() const { return search_ && search_->has_result(); }
  ComponentSearch NextSlice(const Caches& sample, gibbs::Threads& threads) const;
  void set_search(ComponentSearch search) { search_ = std::move(search); }

  // These change the candidates, and must follow `Next` with no scores between.
  void Start(FamilyPtr given);
  void Freeze(FamilyPtr given);
  void Replace(FamilyPtr given);
  void Add(FamilyPtr given, const Caches& all);

  void Save(state::Ensemble& stored) const;
  // False if a candidate is not one of this model's.
  bool Load(const state::Ensemble& stored);
  std::size_t MemoryBytes() const;

 private:
  explicit Ensemble(const Rules& rules) : rules_(rules) {}

  bool Chooses() const { return rules_.estimator != Estimator::kAverage || frozen(); }
  Sums SumOfLanes(Index c) const;
  Ensemble WithoutScores() const;
  Index Find(const std::string& name) const;
  void Remove(const std::string& name);
  const GaussianFamily& Incumbent() const;
  void AdoptFound(const gibbs::Units& units);
  void Rescore(const Caches& all);
  void Hedge(bool mature);
  void Publish();
  void ResetLanes();

  Rules rules_;
  std::vector<Candidate> candidates_;
  std::vector<std::vector<Sums>> lanes_;
  int lane_count_ = 1;
  std::optional<ComponentSearch> search_;
  std::uint64_t epoch_ = 0;
  Index reference_ = 0;
  double beta_over_alpha_ = 1;
};

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_ENSEMBLE_H_
