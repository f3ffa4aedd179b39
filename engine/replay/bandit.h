#ifndef PRIORSTREAM_REPLAY_BANDIT_H_
#define PRIORSTREAM_REPLAY_BANDIT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "priorstream/service.h"
#include "replay/scores.h"

namespace priorstream::replay {

struct PopulationOptions;

struct BanditOptions {
  std::uint64_t users = 2000;
  std::uint64_t rounds = 20;
  // Offered in each round.
  int candidates = 10;
  // Whether a user is offered the same ones in every round, or new ones.
  bool same_candidates = false;
};

// Regret is the best candidate's expected reward minus the chosen one's.
struct BanditPolicy {
  std::string name;
  // The mean over users of the sum over rounds, and its 95% interval.
  double regret = 0;
  std::optional<Interval> interval;
  std::vector<double> regret_by_round;
};

struct BanditResult {
  std::uint64_t users = 0;
  std::uint64_t rounds = 0;
  std::vector<BanditPolicy> policies;
};

// Users come one after another. In each round a policy picks a candidate by `Rank`
// and learns that one's reward. All policies meet the same users, candidates and
// noise. `scratch` is a service that nobody else uses.
absl::StatusOr<BanditResult> RunBandit(const PopulationOptions& users, const BanditOptions& options,
                                       Service& scratch);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_BANDIT_H_
