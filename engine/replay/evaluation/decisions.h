#ifndef PRIORSTREAM_REPLAY_EVALUATION_DECISIONS_H_
#define PRIORSTREAM_REPLAY_EVALUATION_DECISIONS_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "priorstream/service.h"
#include "replay/evaluation/policy_log.h"

namespace priorstream::replay::evaluation {

inline constexpr int kMostDraws = 1000;

// `uniform` is over all the log's items. The others are Recommend's, and so choose among the items
// of earlier rows. They are uniform while those are too few to reach the slot.
struct Policy {
  enum class Kind { kUniform, kMean, kThompson };
  Kind kind = Kind::kMean;
  // As in RankRequest.
  double exploration = 0;
  // Thompson sampling's draws for the average row. 0: by the size of the log.
  int draws = 0;
};

// What the policy would have done in a row's place, having learned only the lists before it. Where
// there are draws, `probability` and `policy_mean` are unbiased estimates.
struct Decision {
  // Of showing the row's item in its slot.
  double probability = 0;
  // The reward that the model expects from that item, and from the policy's.
  double shown_mean = 0;
  double policy_mean = 0;
  // One draw from the policy.
  std::uint32_t choice = 0;
};

// Fails if the log, or one that begins with it, would take too long.
absl::Status CheckWork(const PolicyLog& log, const Policy& policy);

// `policy.draws`, or what 0 stands for. It is 1 for a policy that draws nothing.
int DrawsFor(const PolicyLog& log, const Policy& policy);

// Makes the default model in `service`, and has it decide and then learn each row.
absl::StatusOr<std::vector<Decision>> Decide(const PolicyLog& log, const Policy& policy,
                                             Service& service,
                                             const std::function<void(std::uint64_t)>& on_progress);

}  // namespace priorstream::replay::evaluation

#endif  // PRIORSTREAM_REPLAY_EVALUATION_DECISIONS_H_
