#include "learn/options.h"

#include <vector>

#include "api/status_macros.h"
#include "learn/checks.h"
#include "learn/group.h"

namespace priorstream::learn {

absl::StatusOr<v1::ModelOptions> ResolveGroupOptions(v1::ModelOptions options) {
  using Options = v1::ModelOptions;
  const auto refuse = [](const std::string& what) {
    return Invalid("a group of several partitions cannot learn with ", what,
                   "; leave it out, or use a topic of one partition");
  };
  if (IsBounded(options.loss())) return refuse(LossName(options.loss()) + " loss");
  const v1::Family& family = options.family();
  if (family.has_fixed() || family.has_finite() || family.has_subsets() || family.has_mixture()) {
    return refuse("the " + FamilyName(family) + " family of priors");
  }
  // By what is allowed, so that an option that is added later is refused too.
  std::vector<const google::protobuf::FieldDescriptor*> given;
  Options::GetReflection()->ListFields(options, &given);
  for (const google::protobuf::FieldDescriptor* field : given) {
    switch (field->number()) {
      case Options::kFeaturesFieldNumber:
      case Options::kNoInterceptFieldNumber:
      case Options::kLossFieldNumber:
      case Options::kFamilyFieldNumber:
      case Options::kLabelRangeFieldNumber:
      case Options::kAlphaFieldNumber:
      case Options::kSeedFieldNumber:
      case Options::kItemsFieldNumber:
      case Options::kTaskHalfLifeFieldNumber:
      case Options::kPriorHalfLifeFieldNumber:
      case Options::kNoiseFieldNumber:
      case Options::kTailsFieldNumber:
      case Options::kTrailRowsFieldNumber:
      case Options::kMaxTimeJumpMicrosecondsFieldNumber:
      case Options::kFactorsFieldNumber:
      case Options::kSharedFieldNumber:
        break;
      default:
        return refuse("the option " + field->name());
    }
  }
  return ResolveOptions(std::move(options));
}

}  // namespace priorstream::learn
