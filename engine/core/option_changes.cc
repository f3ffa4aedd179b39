#include "core/option_changes.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/defaults.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "google/protobuf/util/message_differencer.h"
#include "learn/learner.h"

namespace priorstream::core {
namespace {

using google::protobuf::FieldDescriptor;
using Options = v1::ModelOptions;

constexpr const char* kChangeable =
    "task_half_life, prior_half_life, expire_after_microseconds, max_time_jump_microseconds and "
    "label_range";

const char* WhyFixed(const FieldDescriptor& option) {
  switch (option.number()) {
    case Options::kFeaturesFieldNumber:
      return "the stored rows have these columns. A new feature needs no change: send it by name";
    case Options::kSharedFieldNumber:
      return "the stored effects were learned under it. A new column needs no change: send it by "
             "name, and it is shared once it has many values";
    case Options::kFamilyFieldNumber:
      return "what was learned across tasks is kept in that family's terms. SetPrior can give "
             "the model a prior";
    case Options::kNoInterceptFieldNumber:
    case Options::kItemsFieldNumber:
    case Options::kFactorsFieldNumber:
      return "every task was learned with these terms, and has no place for others";
    case Options::kTrailRowsFieldNumber:
      return "the tasks' stored rows are laid out for it";
    case Options::kSeedFieldNumber:
      return "what was learned rests on its draws. Rank and Recommend take a seed of their own";
    default:
      return "each row so far was weighed under it, and is kept only in sums";
  }
}

// The first option that differs, or null.
const FieldDescriptor* FirstDifference(const Options& a, const Options& b, bool only_fixed) {
  // The differencer takes an empty message for an absent one.
  if (a.has_items() != b.has_items()) return Options::descriptor()->FindFieldByName("items");
  for (int i = 0; i < Options::descriptor()->field_count(); ++i) {
    const std::vector<const FieldDescriptor*> option = {Options::descriptor()->field(i)};
    if (only_fixed && CanChange(*option[0])) continue;
    google::protobuf::util::MessageDifferencer differencer;
    if (!differencer.CompareWithFields(a, b, option, option)) return option[0];
  }
  return nullptr;
}

absl::StatusOr<Options> ResolvedLike(const Options& existing, Options given) {
  FillDefaultsFrom(existing, given);
  return learn::ResolveOptions(std::move(given));
}

absl::Status CannotChange(const FieldDescriptor& option) {
  return absl::FailedPreconditionError(absl::StrCat(
      option.name(), " cannot change on a live model: ", WhyFixed(option),
      ". For another value, create a second model with it, replay your log or recording into "
      "that, and move the callers over. A live model can change ",
      kChangeable));
}

}  // namespace

absl::Status CheckSameOptions(const std::string& model, const Options& given, const Options& now,
                              const Options& first) {
  const absl::StatusOr<Options> as_first = ResolvedLike(first, given);
  if (as_first.ok() && FirstDifference(*as_first, first, false) == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(Options options, ResolvedLike(now, given));
  // A model that has stopped using time still has its limit.
  if (!options.has_max_time_jump_microseconds()) {
    options.set_max_time_jump_microseconds(now.max_time_jump_microseconds());
  }
  const FieldDescriptor* fixed = FirstDifference(options, now, true);
  const FieldDescriptor* option = fixed != nullptr ? fixed : FirstDifference(options, now, false);
  if (option == nullptr) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat(
      "model = ", Quote(model), " exists with other options (", option->name(),
      " differs); give the same options, ",
      fixed != nullptr ? "use another name, or delete the model"
                       : "or change the model's with UpdateModel (priorstream update)"));
}

absl::StatusOr<Options> ChangedOptions(const Options& now, const v1::UpdateModelRequest& request) {
  const google::protobuf::Reflection& reflection = *Options::GetReflection();
  std::vector<const FieldDescriptor*> given;
  reflection.ListFields(request.options(), &given);
  if (given.empty() && request.clear().empty()) {
    return absl::InvalidArgumentError(
        "there is nothing to change; set an option, or name one in clear to turn it off, as in "
        "clear: [\"expire_after_microseconds\"]");
  }
  Options options = now;
  for (const FieldDescriptor* option : given) reflection.ClearField(&options, option);
  options.MergeFrom(request.options());
  for (const std::string& name : request.clear()) {
    const FieldDescriptor* option = Options::descriptor()->FindFieldByName(name);
    if (option == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat("clear has ", Quote(name), ", which is no option; a live model can change ",
                       kChangeable));
    }
    if (std::ranges::count(given, option) > 0) {
      return absl::InvalidArgumentError(name + " is both given and cleared; do one or the other");
    }
    reflection.ClearField(&options, option);
  }
  if (reflection.GetUnknownFields(options).field_count() >
      reflection.GetUnknownFields(now).field_count()) {
    return absl::InvalidArgumentError("options has a field that this release does not know");
  }

  // Options that are as the model's may be spelled otherwise, with their defaults left out.
  const absl::StatusOr<Options> resolved = ResolvedLike(now, options);
  if (const FieldDescriptor* fixed = FirstDifference(resolved.value_or(options), now, true)) {
    return CannotChange(*fixed);
  }
  RETURN_IF_ERROR(resolved.status());
  options = *resolved;
  if (std::ranges::count(request.clear(), "max_time_jump_microseconds") > 0) {
    options.set_max_time_jump_microseconds(0);
  }
  // A model that begins to use time gets the usual limit on its jumps.
  FillNewDefaults(options);
  return options;
}

}  // namespace priorstream::core
