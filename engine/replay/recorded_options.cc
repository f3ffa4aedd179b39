#include "replay/recorded_options.h"

#include <algorithm>
#include <utility>

#include "api/defaults.h"
#include "api/status_macros.h"

namespace priorstream::replay {

absl::Status AdaptRecordedOptions(const ModelChoice::Adjust& adjust,
                                  const v1::ModelOptions* existing, v1::ModelOptions& options) {
  const bool has_defaults = options.has_trail_rows();
  v1::ModelOptions chosen = options;
  if (has_defaults) FillFirstDefaults(chosen);
  options.clear_noise();
  options.clear_tails();
  options.clear_trail_rows();
  options.clear_factors();
  options.clear_max_time_jump_microseconds();
  if (options.has_shared()) options.mutable_shared()->clear_own_values();
  if (options.shared().ByteSizeLong() == 0) options.clear_shared();
  if (has_defaults) {
    v1::ModelOptions usual = options;
    FillNewDefaults(usual);
    if (chosen.noise() == usual.noise()) chosen.clear_noise();
    if (chosen.tails() == usual.tails()) chosen.clear_tails();
    if (chosen.trail_rows() == usual.trail_rows()) chosen.clear_trail_rows();
    if (chosen.factors().SerializeAsString() == usual.factors().SerializeAsString()) {
      chosen.clear_factors();
    }
    if (chosen.shared().own_values() == usual.shared().own_values()) chosen.clear_shared();
    if (chosen.max_time_jump_microseconds() == usual.max_time_jump_microseconds()) {
      chosen.clear_max_time_jump_microseconds();
    }
  }
  RETURN_IF_ERROR(adjust(options));
  const auto filled = [&](v1::ModelOptions given) {
    FillDefaultsFrom(chosen, given);
    if (existing != nullptr) FillDefaultsFrom(*existing, given);
    if (has_defaults) FillNewDefaults(given);
    FillFirstDefaults(given);
    return given;
  };
  // First, since factors are taken only where there is a trail.
  if (const v1::ModelOptions first = filled(options); first.has_trail_rows()) {
    options.set_trail_rows(first.trail_rows());
  }
  options = filled(options);
  return absl::OkStatus();
}

absl::Status AdaptRecordedUpdate(const ModelChoice::Adjust& adjust, const v1::ModelOptions& options,
                                 v1::UpdateModelRequest& update) {
  v1::ModelOptions flagged = FixedOptions(options);
  RETURN_IF_ERROR(adjust(flagged));
  const google::protobuf::Reflection& reflection = *v1::ModelOptions::GetReflection();
  v1::UpdateModelRequest kept;
  kept.set_model(update.model());
  *kept.mutable_options() = update.options();
  for (int i = 0; i < v1::ModelOptions::descriptor()->field_count(); ++i) {
    const google::protobuf::FieldDescriptor* option = v1::ModelOptions::descriptor()->field(i);
    if (!CanChange(*option) || reflection.HasField(flagged, option)) {
      reflection.ClearField(kept.mutable_options(), option);
    } else if (std::ranges::count(update.clear(), option->name()) > 0) {
      kept.add_clear(std::string(option->name()));
    }
  }
  update = std::move(kept);
  return absl::OkStatus();
}

}  // namespace priorstream::replay
