#include "learn/sampled/refusals.h"

#include <utility>

#include "learn/checks.h"

namespace priorstream::learn {

absl::Status RefusePotentialOptions(const v1::ModelOptions& options, const char* learner) {
  for (const auto& [name, given] : {std::pair("items", options.has_items()),
                                    {"task_half_life", options.has_task_half_life()},
                                    {"prior_half_life", options.has_prior_half_life()}}) {
    if (given) return Invalid(name, " is not available with ", learner);
  }
  return absl::OkStatus();
}

bool CanStartFromPrior(const v1::Family& family) {
  return !family.has_finite() && !family.has_subsets() && !family.has_isolation();
}

}  // namespace priorstream::learn
