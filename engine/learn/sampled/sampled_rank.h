#ifndef PRIORSTREAM_LEARN_SAMPLED_SAMPLED_RANK_H_
#define PRIORSTREAM_LEARN_SAMPLED_SAMPLED_RANK_H_

#include <Eigen/Core>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "gibbs/random.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream::learn {

// Ranks a checked request's `count` candidates. `expected` gives a candidate's
// expected label under each particle, and `probabilities` the particles' own.
// Ties go to the earlier candidate.
absl::Status RankByParticles(const v1::RankRequest& request, int count,
                             const Eigen::ArrayXd& probabilities,
                             absl::FunctionRef<Eigen::ArrayXd(int)> expected, gibbs::Random& random,
                             v1::RankReply& reply);

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_SAMPLED_SAMPLED_RANK_H_
