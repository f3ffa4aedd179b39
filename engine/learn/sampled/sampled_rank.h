#ifndef PRIORSTREAM_LEARN_SAMPLED_SAMPLED_RANK_H_
#define PRIORSTREAM_LEARN_SAMPLED_SAMPLED_RANK_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "gibbs/random.h"
#include "learn/policy.h"
#include "learn/sampled/task_posterior.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream::learn {

// Ranks a checked request's `count` candidates. `random` picks Thompson sampling's particle.
absl::Status RankByPosterior(const Policy& policy, int count, const TaskPosterior& posterior,
                             absl::FunctionRef<TaskPosterior::Row(int)> candidate,
                             gibbs::Random& random, v1::RankReply& reply);

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_SAMPLED_SAMPLED_RANK_H_
