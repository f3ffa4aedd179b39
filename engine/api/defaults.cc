#include "api/defaults.h"

#include <chrono>

#include "priorstream/limits.h"

namespace priorstream {
namespace {

using Options = v1::ModelOptions;

// Those of the values that a model of this kind can have.
Options Fitted(const Options& options, Options values) {
  const v1::Loss& loss = options.loss();
  const bool linked = loss.has_logistic() || loss.has_poisson() || loss.has_negative_binomial();
  const bool squared = loss.has_squared() || loss.kind_case() == v1::Loss::KIND_NOT_SET;
  if (!squared) values.clear_noise();
  if (!(squared || linked) || options.inference() != Options::INFERENCE_DEFAULT) {
    values.clear_noise();
    values.clear_tails();
    if (!loss.has_choice()) values.clear_trail_rows();
    values.clear_factors();
    values.clear_shared();
  }
  if (options.family().has_fixed() || options.family().has_finite()) values.clear_shared();
  const bool trail = (options.has_trail_rows() ? options : values).trail_rows() > 0;
  if (!(squared || loss.has_logistic()) || !options.has_items() || options.items().no_effects() ||
      !trail) {
    values.clear_factors();
  }
  if (!UsesTime(options)) values.clear_max_time_jump_microseconds();
  return values;
}

}  // namespace

bool CanChange(const google::protobuf::FieldDescriptor& option) {
  switch (option.number()) {
    case Options::kTaskHalfLifeFieldNumber:
    case Options::kPriorHalfLifeFieldNumber:
    case Options::kExpireAfterMicrosecondsFieldNumber:
    case Options::kMaxTimeJumpMicrosecondsFieldNumber:
    case Options::kLabelRangeFieldNumber:
      return true;
    default:
      return false;
  }
}

Options FixedOptions(Options options) {
  for (int i = 0; i < Options::descriptor()->field_count(); ++i) {
    const google::protobuf::FieldDescriptor* option = Options::descriptor()->field(i);
    if (CanChange(*option)) Options::GetReflection()->ClearField(&options, option);
  }
  return options;
}

bool UsesTime(const Options& options) {
  return options.task_half_life().has_microseconds() ||
         options.prior_half_life().has_microseconds() || options.expire_after_microseconds() > 0;
}

bool CanShare(const Options& options) {
  return !options.shared().columns().empty() || options.shared().own_values() > 0;
}

void FillNewDefaults(Options& options) {
  constexpr int kTrailRows = 1024;
  constexpr int kOwnValues = 32;
  constexpr std::chrono::microseconds kTimeJump = std::chrono::years(30);
  // These ask for the paper's own model.
  const bool exact = options.has_alpha() || options.has_beta() || options.variational() ||
                     options.has_bernstein_constant() || options.family().has_fixed() ||
                     options.family().has_finite();
  // Only a task's own features fade with it.
  const bool fades = options.task_half_life().unit_case() != v1::HalfLife::UNIT_NOT_SET;
  Options values;
  values.set_noise(exact ? Options::NOISE_SHARED : Options::NOISE_AUTO);
  values.set_tails(exact ? Options::TAILS_NORMAL : Options::TAILS_AUTO);
  values.set_trail_rows(kTrailRows);
  values.mutable_factors()->set_automatic(!exact);
  values.mutable_shared()->set_own_values(exact   ? limits::kFeatures
                                          : fades ? 4 * kOwnValues
                                                  : kOwnValues);
  values.set_max_time_jump_microseconds(kTimeJump.count());
  FillDefaultsFrom(values, options);
}

void FillFirstDefaults(Options& options) {
  Options values;
  values.set_noise(Options::NOISE_SHARED);
  values.set_tails(Options::TAILS_NORMAL);
  values.set_trail_rows(0);
  values.mutable_factors();
  values.mutable_shared()->set_own_values(0);
  values.set_max_time_jump_microseconds(0);
  FillDefaultsFrom(values, options);
}

void FillDefaultsFrom(const Options& existing, Options& options) {
  const Options values = Fitted(options, existing);
  if (options.noise() == Options::NOISE_DEFAULT) options.set_noise(values.noise());
  if (options.tails() == Options::TAILS_DEFAULT) options.set_tails(values.tails());
  if (!options.has_trail_rows() && values.has_trail_rows()) {
    options.set_trail_rows(values.trail_rows());
  }
  if (!options.has_factors() && values.has_factors()) *options.mutable_factors() = values.factors();
  if (!options.shared().has_own_values() && values.shared().has_own_values()) {
    options.mutable_shared()->set_own_values(values.shared().own_values());
  }
  if (!options.has_max_time_jump_microseconds() && values.has_max_time_jump_microseconds()) {
    options.set_max_time_jump_microseconds(values.max_time_jump_microseconds());
  }
}

}  // namespace priorstream
