#include "learn/theorem.h"

#include <cmath>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "learn/options.h"

namespace priorstream::learn {

double TheoremBeta(double loss_bound) { return 1 / ((1 + 8 * std::numbers::e) * loss_bound); }

void ReportTheorem(const v1::ModelOptions& options, std::initializer_list<const char*> own,
                   v1::GetPriorReply& reply) {
  const auto obstacle = [&](const auto&... parts) {
    reply.add_theorem_obstacles(absl::StrCat(parts...));
  };
  if (IsBounded(options.loss())) {
    const double bound = options.loss_bound();
    if (options.alpha() * bound >= 1) {
      obstacle("alpha = ", options.alpha(), " is not below 1/C = ", 1 / bound);
    }
    // Typed to four digits, it still counts.
    if (std::abs(options.beta() / TheoremBeta(bound) - 1) > 1e-3) {
      obstacle("beta is not 1/((1 + 8e) C) = ", TheoremBeta(bound));
    }
  } else {
    obstacle(LossName(options.loss()), " loss is not bounded");
    if (!options.has_alpha()) obstacle("alpha is learned, not fixed");
    if (!options.has_beta()) obstacle("beta is not set, so every task has weight 1");
  }
  const bool one_prior = options.family().has_fixed() || options.family().has_isolation();
  if (options.estimator() != v1::ModelOptions::ESTIMATOR_DRAW && !one_prior) {
    obstacle("the prior is not a draw from the hyper-posterior");
  }
  if (options.has_task_half_life() || options.has_prior_half_life()) obstacle("evidence fades");
  if (options.has_items()) obstacle("item effects tie the tasks together");
  if (reply.frozen()) obstacle("the prior is frozen");
  for (const char* text : own) {
    if (text != nullptr) obstacle(text);
  }
  reply.set_theorem_applies(reply.theorem_obstacles().empty());
}

}  // namespace priorstream::learn
