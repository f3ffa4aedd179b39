#ifndef PRIORSTREAM_LEARN_SAMPLED_REFUSALS_H_
#define PRIORSTREAM_LEARN_SAMPLED_REFUSALS_H_

#include <cstddef>

#include "absl/status/status.h"
#include "priorstream/v1/service.pb.h"

// What the learners for sampled posteriors and for experts both refuse.
namespace priorstream::learn {

// Items and half-lives. `learner` ends the message "... is not available with".
absl::Status RefusePotentialOptions(const v1::ModelOptions& options, const char* learner);

// Whether the mode fits a model that has `candidates` now. The prior is not read.
absl::Status CheckPriorMode(const v1::ModelOptions& options, const v1::SetPriorRequest& request,
                            bool frozen, std::size_t candidates);

absl::Status RefuseFrozenRefit(bool frozen);

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_SAMPLED_REFUSALS_H_
