#include "learn/sampled/refusals.h"

#include <utility>

#include "learn/checks.h"
#include "learn/options.h"
#include "priorstream/limits.h"

namespace priorstream::learn {

absl::Status RefusePotentialOptions(const v1::ModelOptions& options, const char* learner) {
  for (const auto& [name, given] : {std::pair("items", options.has_items()),
                                    {"task_half_life", options.has_task_half_life()},
                                    {"prior_half_life", options.has_prior_half_life()}}) {
    if (given) return Invalid(name, " is not available with ", learner);
  }
  return absl::OkStatus();
}

absl::Status CheckPriorMode(const v1::ModelOptions& options, const v1::SetPriorRequest& request,
                            bool frozen, std::size_t candidates) {
  if (!v1::SetPriorRequest::Mode_IsValid(request.mode())) {
    return Invalid("mode = ", static_cast<int>(request.mode()), " is not a known mode");
  }
  const v1::Family& family = options.family();
  const bool adds = request.mode() == v1::SetPriorRequest::MODE_ADD;
  const bool starts = request.mode() == v1::SetPriorRequest::MODE_START;
  if (!request.has_prior() && (adds || (starts && !frozen))) return Invalid("prior is missing");
  if (adds && !family.has_finite()) {
    return absl::FailedPreconditionError(
        absl::StrCat("MODE_ADD needs a finite family, and the model's is ", FamilyName(family)));
  }
  if (adds && candidates >= limits::kPriors) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a finite family holds at most ", limits::kPriors, " priors"));
  }
  if (starts && request.has_prior() &&
      (family.has_finite() || family.has_subsets() || family.has_isolation())) {
    return absl::FailedPreconditionError(
        absl::StrCat("the ", FamilyName(family), " family cannot start from a prior; use ",
                     family.has_finite() ? "MODE_ADD" : "MODE_FREEZE"));
  }
  return absl::OkStatus();
}

absl::Status RefuseFrozenRefit(bool frozen) {
  if (!frozen) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the prior is frozen; SetPrior with MODE_START ends the freeze");
}

}  // namespace priorstream::learn
