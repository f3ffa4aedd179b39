#ifndef PRIORSTREAM_META_SCORED_FAMILY_H_
#define PRIORSTREAM_META_SCORED_FAMILY_H_

#include <Eigen/Core>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "meta/scored_mixture.h"
#include "meta/scored_task.h"

namespace priorstream::meta {
namespace state {
class ScoredFamily;
}

// Candidates with exponential weights on their evidence: section 4.3 when they
// are given priors, and (16) when they are variational mixtures of several sizes.
class ScoredFamily {
 public:
  struct Candidate {
    std::string name;
    ScoredMixture mixture;
    double log_evidence = 0;
  };

  struct Settings {
    // The range of K, where the candidates are mixtures to be searched for.
    int fewest = 1;
    int most = 1;
    // See ScoredMixture::Fit.
    int solves = 256;
  };

  // The priors of several candidates as one mixture.
  struct Blend {
    FactoredMixture prior;
    // The leader's components come first.
    int leading = 0;
  };

  ScoredFamily(const Settings& settings, std::vector<Candidate> candidates);
  // One candidate, named for its shape, with that many components; 0 learns K.
  static ScoredFamily Untrained(ScoredMixture::Shape shape, int components, Eigen::Index dimension,
                                int solves);

  // `components` broad Gaussians, set apart so that tasks can tell them apart.
  static FactoredMixture BroadPrior(Eigen::Index dimension, int components);

  // Fits every candidate to `all` the tasks, in at most `steps` passes. Mixtures
  // are first grown afresh from one component by splits, on `sample`, if
  // `search` or if the tasks have doubled since that was last done.
  void Fit(const ScoredTasks& all, const ScoredTasks& sample, int steps, bool search);

  // For streams: see ScoredMixture.
  void Change(const ScoredTask& task, double times);
  // Each time the number of `tasks` doubles, a mixture also meets a rival that is
  // fitted to `sample`: one component larger or, where K is given, grown afresh.
  void Publish(const ScoredTasks& sample, double tasks);

  // Leaves out candidates of negligible weight.
  Blend Average() const;
  FactoredMixture Draw(gibbs::Random& random) const;

  // Sums to 1.
  Eigen::ArrayXd Weights() const;
  std::size_t Leader() const;
  const std::vector<Candidate>& candidates() const { return candidates_; }
  std::vector<Candidate>& candidates() { return candidates_; }

  void Save(state::ScoredFamily& stored) const;
  void Load(const state::ScoredFamily& stored);

 private:
  bool learns_size() const { return settings_.fewest < settings_.most; }
  double Objective(const ScoredMixture& mixture, const ScoredTasks& tasks) const;
  Candidate Fitted(ScoredMixture mixture, const ScoredTasks& sample) const;
  bool IsSearchDue(double tasks) const;
  // Mixtures of 1, 2, ... components, until K is reached or stops paying.
  std::vector<Candidate> Chain(const ScoredTasks& sample) const;
  void Search(const ScoredTasks& sample);
  void Challenge(const ScoredTasks& sample);

  Settings settings_;
  std::vector<Candidate> candidates_;
  // The number of tasks at the last search.
  double searched_ = 0;
};

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_SCORED_FAMILY_H_
