#ifndef PRIORSTREAM_META_ACCUMULATOR_H_
#define PRIORSTREAM_META_ACCUMULATOR_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "meta/candidate.h"
#include "meta/sums.h"

namespace priorstream::meta {

namespace state {
class Ensemble;
}

struct Standing {
  double log_weight = 0;
  // The weighted sum of log-partitions. `log_weight` is this, but for its floor.
  double log_evidence = 0;
};

// What the tasks' changes add up to under one version, for each candidate: the sum of
// their scores, and its standing. A row adds to it, forgetting subtracts, and the sums of
// threads and of workers merge.
class Accumulator {
 public:
  explicit Accumulator(const std::vector<Candidate>& candidates);

  const Standing& standing(Index c) const { return accounts_[c].standing; }
  // Adds a change of weighted log-partitions. A candidate that skipped the task,
  // marked by NaN, keeps pace with the reference.
  void Credit(std::span<const double> gains, Index reference);

  // Adds what a candidate has gained elsewhere.
  void Credit(Index c, const Standing& gained);

  // Scores are summed in several lanes, which threads can fill at once. A task has one lane.
  int LaneOf(std::uint64_t task_hash) const {
    return static_cast<int>(task_hash >> 8) & (lanes_ - 1);
  }
  int lanes() const { return lanes_; }
  // Null if the candidate does not learn.
  Sums* Lane(Index c, int lane) {
    return accounts_[c].lanes.empty() ? nullptr : &accounts_[c].lanes[lane];
  }
  Sums Total(Index c) const;
  // Moves all scores into the first lane, as the others then take no room when they are saved.
  void JoinLanes();

  // A copy to make the next version from. This one goes on without its scores.
  Accumulator Take();
  // What the candidate has gained since then, or since this one was made.
  Standing Gained(Index c) const;
  // Adds what candidate `from` of `late` has gained, and its scores if given c's prior.
  void Carry(Index c, const Accumulator& late, Index from, const gibbs::FactoredPrior* prior);

  // To and from an ensemble of the same candidates. False if the sums do not fit.
  void Save(state::Ensemble& stored) const;
  bool Load(const state::Ensemble& stored);
  std::size_t MemoryBytes() const;

 private:
  struct Account {
    Standing standing;
    // As of `Take`.
    Standing taken;
    std::vector<Sums> lanes;
  };

  std::vector<Account> accounts_;
  int lanes_;
};

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_ACCUMULATOR_H_
