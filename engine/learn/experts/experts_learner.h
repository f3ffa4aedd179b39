#ifndef PRIORSTREAM_LEARN_EXPERTS_EXPERTS_LEARNER_H_
#define PRIORSTREAM_LEARN_EXPERTS_EXPERTS_LEARNER_H_

#include <memory>

#include "learn/learner.h"

// The learner for a finite parameter set, where each row brings every expert's
// loss. A task's posterior is exact, from its vector of summed losses.
namespace priorstream::learn {

bool HasExperts(const v1::ModelOptions& options);
absl::Status ResolveExpertsOptions(v1::ModelOptions& options);
absl::StatusOr<std::unique_ptr<Learner>> MakeExpertsLearner(const v1::ModelOptions& options);

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_EXPERTS_EXPERTS_LEARNER_H_
