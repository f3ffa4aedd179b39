#ifndef PRIORSTREAM_LEARN_CHOICE_CHOICE_LEARNER_H_
#define PRIORSTREAM_LEARN_CHOICE_CHOICE_LEARNER_H_

#include <memory>

#include "learn/learner.h"

// The learner for a log of tasks and the items that they chose; see docs/choices.md.
namespace priorstream::learn {

bool HasChoices(const v1::ModelOptions& options);
absl::Status ResolveChoiceOptions(v1::ModelOptions& options);
absl::StatusOr<std::unique_ptr<Learner>> MakeChoiceLearner(const v1::ModelOptions& options,
                                                           SharedTable* items);

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_CHOICE_CHOICE_LEARNER_H_
