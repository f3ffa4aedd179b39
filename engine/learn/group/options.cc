#include "learn/options.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "learn/checks.h"
#include "learn/group.h"
#include "priorstream/limits.h"

namespace priorstream::learn {

int MostFeaturesInGroup(const v1::Family& family) {
  if (family.has_mixture()) return 64;
  const bool automatic = family.has_automatic() || family.kind_case() == v1::Family::KIND_NOT_SET;
  return automatic ? 128 : limits::kFeatures;
}

absl::Status CheckFeaturesInGroup(const v1::Family& family, std::size_t features) {
  const int most = MostFeaturesInGroup(family);
  if (most == limits::kFeatures || std::cmp_less_equal(features, most)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      features, " features and categories would pass the limit of ", most, " for the ",
      FamilyName(family), " family of priors in a group of several partitions; start a group with "
      "--prior gaussian, which takes ", limits::kFeatures, ", or use a topic of one partition"));
}

absl::StatusOr<v1::ModelOptions> ResolveGroupOptions(v1::ModelOptions options) {
  using Options = v1::ModelOptions;
  const auto refuse = [](const std::string& what) {
    return Invalid("a group of several partitions cannot learn with ", what,
                   "; leave it out, or use a topic of one partition");
  };
  if (IsBounded(options.loss())) return refuse(LossName(options.loss()) + " loss");
  const v1::Family& family = options.family();
  if (family.has_fixed() || family.has_finite() || family.has_subsets()) {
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
  ASSIGN_OR_RETURN(options, ResolveOptions(std::move(options)));
  RETURN_IF_ERROR(CheckFeaturesInGroup(options.family(), options.features_size()));
  return options;
}

}  // namespace priorstream::learn
