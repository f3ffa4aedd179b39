#include "learn/options.h"

#include <algorithm>
#include <set>

#include "api/messages.h"
#include "api/status_macros.h"
#include "learn/checks.h"
#include "learn/theorem.h"
#include "priorstream/limits.h"

namespace priorstream::learn {
namespace {

absl::Status CheckPositive(const char* field, double value) {
  return CheckRange(field, value, 1 / limits::kMagnitude, limits::kMagnitude);
}

absl::Status CheckNames(const char* field,
                        const google::protobuf::RepeatedPtrField<std::string>& names, int limit) {
  if (names.size() > limit) {
    return Invalid(field, " has ", names.size(), " names, and the limit is ", limit);
  }
  std::set<std::string> seen;
  for (int i = 0; i < names.size(); ++i) {
    RETURN_IF_ERROR(CheckName(absl::StrCat(field, "[", i, "]"), names[i]));
    if (!seen.insert(names[i]).second) return Invalid(field, " has ", Quote(names[i]), " twice");
  }
  return absl::OkStatus();
}

absl::Status CheckHalfLife(const std::string& field, const v1::HalfLife& half_life) {
  if (half_life.has_rows()) return CheckRange(field + ".rows", half_life.rows(), 0.01, 1e18);
  if (!half_life.has_microseconds() || half_life.microseconds() > 0) return absl::OkStatus();
  return Invalid(field, ".microseconds = ", half_life.microseconds(), " must be positive");
}

absl::Status CheckShared(const v1::SharedOptions& shared) {
  RETURN_IF_ERROR(CheckNames("shared.columns", shared.columns(), limits::kSharedColumns));
  for (const std::string& name : shared.columns()) {
    if (name.find('=') == std::string::npos) continue;
    return Invalid("shared.columns has ", Quote(name), ", but a column's name has no \"=\"");
  }
  RETURN_IF_ERROR(CheckRange("shared.own_values", shared.own_values(), 0, limits::kFeatures));
  if (shared.memory_bytes() == 0) return absl::OkStatus();
  return CheckRange("shared.memory_bytes", static_cast<double>(shared.memory_bytes()),
                    limits::kLeastSharedBytes, limits::kMostSharedBytes);
}

absl::Status ResolveTemperatures(v1::ModelOptions& options) {
  if (IsBounded(options.loss()) && !options.has_loss_bound()) options.set_loss_bound(1);
  if (options.has_loss_bound()) RETURN_IF_ERROR(CheckPositive("loss_bound", options.loss_bound()));
  if (options.has_bernstein_constant()) {
    RETURN_IF_ERROR(CheckPositive("bernstein_constant", options.bernstein_constant()));
    if (!options.has_loss_bound()) options.set_loss_bound(1);
    const double bound = options.loss_bound();
    if (!options.has_alpha()) options.set_alpha(1 / (bound + options.bernstein_constant()));
    if (!options.has_beta()) options.set_beta(TheoremBeta(bound));
  } else if (options.has_loss_bound() && !IsBounded(options.loss())) {
    return Invalid("loss_bound = ", Number(options.loss_bound()), " does nothing for ",
                   LossName(options.loss()), " loss without bernstein_constant");
  }
  if (!options.has_alpha() && !options.loss().has_squared()) options.set_alpha(1);
  if (options.has_alpha()) RETURN_IF_ERROR(CheckPositive("alpha", options.alpha()));
  if (options.has_beta()) RETURN_IF_ERROR(CheckPositive("beta", options.beta()));
  return absl::OkStatus();
}

// The name of the field that is set in a message of one oneof.
std::string KindOf(const google::protobuf::Message& message, int number) {
  const google::protobuf::FieldDescriptor* field =
      message.GetDescriptor()->FindFieldByNumber(number);
  std::string name = field == nullptr ? "unknown" : std::string(field->name());
  std::replace(name.begin(), name.end(), '_', '-');
  return name;
}

}  // namespace

bool IsBounded(const v1::Loss& loss) {
  return loss.has_zero_one() || loss.has_clipped_squared() || loss.has_experts();
}

std::string LossName(const v1::Loss& loss) { return KindOf(loss, loss.kind_case()); }

std::string FamilyName(const v1::Family& family) {
  return family.has_automatic() ? "auto" : KindOf(family, family.kind_case());
}

absl::Status ResolveCommonOptions(v1::ModelOptions& options) {
  const std::size_t sent = options.ByteSizeLong();
  options.DiscardUnknownFields();
  if (options.ByteSizeLong() != sent || !v1::ModelOptions::Estimator_IsValid(options.estimator()) ||
      !v1::ModelOptions::Inference_IsValid(options.inference()) ||
      !v1::ModelOptions::Noise_IsValid(options.noise()) ||
      !v1::ModelOptions::Tails_IsValid(options.tails()) ||
      !v1::SharedOptions::Pairs_IsValid(options.shared().pairs())) {
    return Invalid("options has a field or a value that this release does not know");
  }
  if (options.loss().kind_case() == v1::Loss::KIND_NOT_SET)
    options.mutable_loss()->mutable_squared();
  if (options.family().kind_case() == v1::Family::KIND_NOT_SET) {
    options.mutable_family()->mutable_automatic();
  }
  RETURN_IF_ERROR(CheckNames("features", options.features(), limits::kFeatures));
  if (!options.no_intercept() && std::ranges::count(options.features(), "intercept") > 0) {
    return Invalid("features has \"intercept\", which the model adds itself; drop or rename it");
  }
  RETURN_IF_ERROR(
      CheckNames("loss.experts.names", options.loss().experts().names(), limits::kExperts));
  RETURN_IF_ERROR(CheckRange("family.mixture.components", options.family().mixture().components(),
                             0, limits::kComponents));
  RETURN_IF_ERROR(CheckShared(options.shared()));
  if (options.shared().ByteSizeLong() == 0) options.clear_shared();
  RETURN_IF_ERROR(CheckRange("trail_rows", options.trail_rows(), 0, limits::kTrailRows));
  if (options.family().has_finite()) {
    RETURN_IF_ERROR(CheckRange("the number of family.finite.priors",
                               options.family().finite().priors_size(), 1, limits::kPriors));
  }
  if (options.family().has_fixed() && !options.family().fixed().has_prior()) {
    return Invalid("family.fixed.prior is missing; give a prior (--prior-file)");
  }
  if (options.variational() && options.loss().has_choice()) {
    return Invalid("variational is not available with choice loss");
  }
  if (options.variational() && !options.family().has_mixture() && !options.loss().has_experts()) {
    const v1::Family& family = options.family();
    if (!family.has_automatic() && !family.has_gaussian() && !family.has_diagonal()) {
      return Invalid("variational needs Gaussian priors or mixtures that are learned, not the ",
                     FamilyName(family), " family");
    }
    // The Gaussians of (12) are diagonal.
    options.mutable_family()->mutable_diagonal();
  }
  const v1::Range& range = options.label_range();
  if (options.has_label_range() && !(range.low() < range.high())) {
    return Invalid("label_range = ", Number(range.low()), ":", Number(range.high()),
                   " must have low < high");
  }
  RETURN_IF_ERROR(CheckHalfLife("task_half_life", options.task_half_life()));
  RETURN_IF_ERROR(CheckHalfLife("prior_half_life", options.prior_half_life()));
  if (options.task_half_life().unit_case() == 0) options.clear_task_half_life();
  if (options.prior_half_life().unit_case() == 0) options.clear_prior_half_life();
  if (options.expire_after_microseconds() < 0) {
    return Invalid("expire_after_microseconds = ", options.expire_after_microseconds(),
                   " must not be negative");
  }
  return ResolveTemperatures(options);
}

}  // namespace priorstream::learn
