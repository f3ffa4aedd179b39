#ifndef PRIORSTREAM_TESTS_UNIT_CONFORMANCE_CONFIGURATIONS_H_
#define PRIORSTREAM_TESTS_UNIT_CONFORMANCE_CONFIGURATIONS_H_

#include <ostream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "unit/support/text.h"

namespace priorstream::test {

struct Configuration {
  std::string name;
  // A ModelOptions in text format.
  std::string options;
  // Whether rows have named features, and tasks attributes.
  bool named = false;
  bool attributes = false;
};

inline void PrintTo(const Configuration& configuration, std::ostream* out) {
  *out << configuration.name;
}

inline std::vector<Configuration> Families(const std::string& noise) {
  const auto prior = [&](const char* mean) {
    return absl::StrCat("{ components { weight: 1 mean: [", mean,
                        "] covariance: [1, 0.2, 0, 0.2, 1, 0, 0, 0, 0.5] } ", noise, " }");
  };
  return {
      {"Auto", ""},
      {"Gaussian", "family { gaussian {} }"},
      {"Diagonal", "family { diagonal {} }"},
      {"GivenMixture", "family { mixture { components: 2 } }"},
      {"LearnedMixture", "family { mixture {} }"},
      {"Isolation", "family { isolation {} }"},
      {"Fixed", "family { fixed { prior " + prior("0, 1, 0") + " } }"},
      {"Finite",
       "family { finite { priors " + prior("0, 1, 0") + " priors " + prior("1, 0, -1") + " } }"},
      {"Draw", "family { gaussian {} } estimator: ESTIMATOR_DRAW seed: 5"},
      {"Tempered", "family { diagonal {} } estimator: ESTIMATOR_MODE alpha: 0.5 beta: 0.5"},
      {"Variational", "family { diagonal {} } variational: true alpha: 0.5"},
      {"VariationalMixture", "family { mixture {} } variational: true alpha: 0.5"},
  };
}

// What a recommender adds: each alone, and then together under the default family.
inline std::vector<Configuration> Extras() {
  const std::string gaussian = "family { gaussian {} } ";
  return {
      {"Items", gaussian + "items {}"},
      {"ItemEffects", gaussian + "items { no_slope: true no_mood: true }"},
      {"Mood", gaussian + "items { no_effects: true }"},
      {"TaskFadingByRows", gaussian + "task_half_life { rows: 6 }"},
      {"TaskFadingByTime", gaussian + "task_half_life { microseconds: 400 }"},
      {"PriorFadingByRows", gaussian + "prior_half_life { rows: 600 }"},
      {"PriorFadingByTime", gaussian + "prior_half_life { microseconds: 6000 }"},
      {"Named", gaussian, true, false},
      {"Attributes", gaussian, false, true},
      {"Shared", gaussian + "items {} shared { columns: ['site', 'ad'] memory_bytes: 65536 }", true,
       true},
      // The named category outgrows this early on.
      {"Sharing", gaussian + "shared { own_values: 1 }", true, true},
      {"AllButItems", "task_half_life { rows: 6 } prior_half_life { rows: 600 }", true, true},
      {"All",
       "items {} task_half_life { microseconds: 400 } prior_half_life { microseconds: 6000 }", true,
       true},
  };
}

// A model for each loss, family of priors, and option that brings state of its own.
inline std::vector<Configuration> Configurations() {
  std::vector<Configuration> all;
  const auto add = [&](const std::string& name, const std::string& loss,
                       const std::vector<Configuration>& kinds) {
    for (const Configuration& kind : kinds) {
      all.push_back({name + kind.name, "features: ['a', 'b'] " + loss + " " + kind.options,
                     kind.named, kind.attributes});
    }
  };
  add("Squared", "loss { squared {} }", Families("noise_variance: 1"));
  add("Squared", "loss { squared {} }", Extras());
  // So short that the effects' sums are brought back to size several times.
  add("Squared", "family { gaussian {} } shared { columns: ['site', 'ad'] }",
      {{"SharedFading", "prior_half_life { microseconds: 8 }"}});
  add("Logistic", "loss { logistic {} }", Families(""));
  add("Logistic", "loss { logistic {} }", Extras());
  add("Poisson", "loss { poisson {} }", Families(""));
  add("Poisson", "loss { poisson {} }", {Extras().back()});
  add("Counts", "loss { negative_binomial {} }", {Families("").front(), Extras().back()});
  add("Squared", "loss { squared {} } noise: NOISE_SHARED tails: TAILS_NORMAL",
      {{"Unguarded", ""}, {"UnguardedItems", "items {} trail_rows: 0"}});
  add("ZeroOne", "loss { zero_one {} } particles: 32", Families(""));
  add("Clipped", "loss { clipped_squared {} } particles: 32", Families(""));
  add("Sampled", "inference: INFERENCE_MONTE_CARLO particles: 32",
      {{"Squared", "alpha: 1"},
       {"Logistic", "loss { logistic {} }"},
       {"Poisson", "loss { poisson {} }"}});
  add("Bounded", "inference: INFERENCE_VARIATIONAL",
      {{"Squared", "alpha: 1"}, {"ZeroOne", "loss { zero_one {} } family { gaussian {} }"}});
  add("MeanField", "inference: INFERENCE_MEAN_FIELD",
      {{"Logistic", "loss { logistic {} }"},
       {"Poisson", "loss { poisson {} }"},
       {"Clipped", "loss { clipped_squared {} } family { mixture { components: 2 } }"}});
  const std::string first = "{ probabilities: [0.5, 0.5, 0, 0] }";
  const std::string second = "{ probabilities: [0.1, 0.2, 0.3, 0.4] }";
  const std::vector<Configuration> experts = {
      {"ExpertsEnumerated", Experts(4)},
      {"ExpertsSampled", Experts(17)},
      {"ExpertsDraw", Experts(4) + "estimator: ESTIMATOR_DRAW bernstein_constant: 1"},
      {"ExpertsIsolation", Experts(4) + "family { isolation {} }"},
      {"ExpertsFixed", Experts(4) + "family { fixed { prior " + first + " } }"},
      {"ExpertsFinite",
       Experts(4) + "family { finite { priors " + first + " priors " + second + " } }"},
  };
  all.insert(all.end(), experts.begin(), experts.end());
  return all;
}

}  // namespace priorstream::test

#endif  // PRIORSTREAM_TESTS_UNIT_CONFORMANCE_CONFIGURATIONS_H_
