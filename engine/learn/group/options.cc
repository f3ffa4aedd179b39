#include "learn/options.h"

#include <vector>

#include "api/status_macros.h"
#include "learn/checks.h"
#include "learn/group.h"

namespace priorstream::learn {

absl::StatusOr<v1::ModelOptions> ResolveGroupOptions(v1::ModelOptions options) {
  using Options = v1::ModelOptions;
  const v1::Loss& loss = options.loss();
  if (loss.kind_case() != v1::Loss::KIND_NOT_SET && !loss.has_squared() && !loss.has_logistic()) {
    return Invalid("a group cannot learn with ", LossName(loss), " loss; use squared or logistic");
  }
  v1::Family& family = *options.mutable_family();
  if (family.kind_case() == v1::Family::KIND_NOT_SET) family.mutable_gaussian();
  if (!family.has_gaussian() && !family.has_diagonal()) {
    return Invalid("a group cannot learn the ", FamilyName(family),
                   " family of priors; use gaussian or diagonal");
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
        break;
      default:
        return Invalid("a group cannot learn with the option ", field->name(), "; leave it out");
    }
  }
  return ResolveOptions(std::move(options));
}

}  // namespace priorstream::learn
