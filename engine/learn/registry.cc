#include <algorithm>
#include <array>

#include "api/status_macros.h"
#include "learn/checks.h"
#include "learn/choice/choice_learner.h"
#include "learn/experts/experts_learner.h"
#include "learn/learner.h"
#include "learn/linear/linear_learner.h"
#include "learn/options.h"
#include "learn/sampled/sampled_learner.h"

namespace priorstream::learn {
namespace {

struct Kind {
  bool (*handles)(const v1::ModelOptions& options);
  // Refuses, by name, the options that it cannot honour.
  absl::Status (*resolve)(v1::ModelOptions& options);
  absl::StatusOr<std::unique_ptr<Learner>> (*make)(const v1::ModelOptions& options,
                                                   const Tables& tables);
};

// The first that handles the options has them.
constexpr std::array kKinds = {
    Kind{HasChoices, ResolveChoiceOptions,
         [](const v1::ModelOptions& options, const Tables& tables) {
           return MakeChoiceLearner(options, tables.items);
         }},
    Kind{HasPotential, ResolveLinearOptions, MakeLinearLearner},
    Kind{
        IsSampled, ResolveSampledOptions,
        [](const v1::ModelOptions& options, const Tables&) { return MakeSampledLearner(options); }},
    Kind{
        HasExperts, ResolveExpertsOptions,
        [](const v1::ModelOptions& options, const Tables&) { return MakeExpertsLearner(options); }},
};

absl::StatusOr<Kind> KindFor(const v1::ModelOptions& options) {
  const auto* kind =
      std::ranges::find_if(kKinds, [&](const Kind& k) { return k.handles(options); });
  if (kind == kKinds.end())
    return Invalid("no learner handles ", LossName(options.loss()), " loss");
  return *kind;
}

}  // namespace

absl::StatusOr<v1::ModelOptions> ResolveOptions(v1::ModelOptions options) {
  RETURN_IF_ERROR(ResolveCommonOptions(options));
  ASSIGN_OR_RETURN(const Kind kind, KindFor(options));
  if (kind.resolve != ResolveLinearOptions && options.shared().ByteSizeLong() > 0) {
    return Invalid("shared columns are for squared, logistic and count losses with the default ",
                   "inference; leave out the option shared");
  }
  RETURN_IF_ERROR(kind.resolve(options));
  return options;
}

absl::StatusOr<std::unique_ptr<Learner>> MakeLearner(const v1::ModelOptions& options,
                                                     const Tables& tables) {
  ASSIGN_OR_RETURN(const Kind kind, KindFor(options));
  return kind.make(options, tables);
}

}  // namespace priorstream::learn
