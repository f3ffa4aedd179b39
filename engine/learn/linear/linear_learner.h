#ifndef PRIORSTREAM_LEARN_LINEAR_LINEAR_LEARNER_H_
#define PRIORSTREAM_LEARN_LINEAR_LINEAR_LEARNER_H_

#include <memory>

#include "learn/learner.h"

// The learner for a linear score under the losses that reduce a task to a
// Gaussian potential: squared, logistic and Poisson.
namespace priorstream::learn {

bool HasPotential(const v1::ModelOptions& options);
absl::Status ResolveLinearOptions(v1::ModelOptions& options);
absl::StatusOr<std::unique_ptr<Learner>> MakeLinearLearner(const v1::ModelOptions& options,
                                                           const Tables& tables);

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_LINEAR_LINEAR_LEARNER_H_
