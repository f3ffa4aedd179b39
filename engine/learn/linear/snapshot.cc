// Where a loss or a family of priors is registered with the linear learner.
#include "learn/linear/snapshot.h"

#include <algorithm>
#include <utility>

#include "api/messages.h"
#include "api/status_macros.h"
#include "learn/checks.h"
#include "learn/linear/linear_learner.h"
#include "learn/options.h"
#include "learn/priors.h"
#include "meta/gaussian_family.h"
#include "meta/variational_family.h"
#include "priorstream/limits.h"

namespace priorstream::learn {
namespace linear {
namespace {

const gibbs::Likelihood* LikelihoodOf(const v1::Loss& loss) {
  if (loss.has_logistic()) return &gibbs::Logistic();
  // Until it is given its dispersion.
  if (loss.has_poisson() || loss.has_negative_binomial()) return &gibbs::Poisson();
  return nullptr;
}

// Sites have noise 1, and a given alpha is 1 / (2 noise).
std::optional<double> KnownNoise(const v1::ModelOptions& options) {
  if (!options.loss().has_squared()) return 1;
  if (options.has_alpha()) return 0.5 / options.alpha();
  return std::nullopt;
}

meta::Standardisation StandardisationOf(const v1::ModelOptions& options, const Features& features) {
  meta::Standardisation result{features.columns(), features.intercept(), std::nullopt};
  // Items' effects are still small in warm-up, so their spread then is no unit.
  if (options.trail_rows() > 0) result.score_column = features.slope_column();
  if (const auto* likelihood = LikelihoodOf(options.loss())) {
    result.score_scale = likelihood->ScoreScale();
  }
  return result;
}

absl::StatusOr<meta::FamilyPtr> GivenFamily(const v1::ModelOptions& options,
                                            const Features& features, const v1::Prior& given,
                                            const std::string& field) {
  ASSIGN_OR_RETURN(gibbs::Prior prior, ReadPrior(given, field, features.Coefficients()));
  if (const std::optional<double> noise = KnownNoise(options)) {
    prior.noise = *noise;
  } else {
    prior.noise = given.noise_variance();
    RETURN_IF_ERROR(CheckRange(field + ".noise_variance", prior.noise, 1e-60, 1e60));
  }
  const Index d = features.columns() - 1;
  for (gibbs::Component& c : prior.components) {
    // Without an intercept, the constant's coefficient is held at 0.
    gibbs::Component whole{c.weight, gibbs::Vector::Zero(d), gibbs::Matrix::Zero(d, d)};
    whole.mean.tail(c.mean.size()) = c.mean;
    whole.covariance.bottomRightCorner(c.mean.size(), c.mean.size()) = c.covariance;
    c = features.FromUser(whole);
  }
  return meta::MakeFixedFamily(gibbs::Units::Identity(features.columns(), features.intercept()),
                               std::move(prior));
}

absl::StatusOr<std::vector<meta::Candidate>> GivenCandidates(const v1::ModelOptions& options,
                                                             Features& features) {
  const v1::Family& family = options.family();
  std::vector<const v1::Prior*> priors;
  if (family.has_fixed()) priors.push_back(&family.fixed().prior());
  for (const v1::Prior& prior : family.finite().priors()) priors.push_back(&prior);
  RETURN_IF_ERROR(features.AddFrom(*priors[0]));
  std::vector<meta::Candidate> candidates;
  for (const v1::Prior* prior : priors) {
    const std::size_t m = candidates.size();
    const bool fixed = family.has_fixed();
    ASSIGN_OR_RETURN(
        meta::FamilyPtr given,
        GivenFamily(options, features, *prior, fixed ? "prior" : absl::StrCat("priors[", m, "]")));
    candidates.push_back({fixed ? "fixed" : absl::StrCat("finite/", m), std::move(given)});
  }
  return candidates;
}

std::vector<meta::Candidate> LearnedCandidates(const v1::ModelOptions& options,
                                               const gibbs::Units& units) {
  const v1::Family& family = options.family();
  if (options.variational()) {
    std::optional<int> components;
    if (family.has_mixture()) components = static_cast<int>(family.mixture().components());
    return {
        {FamilyName(family), meta::MakeVariationalFamily(components, KnownNoise(options), units)}};
  }
  std::vector<meta::Candidate> candidates;
  const auto add = [&](bool wanted, const char* name, meta::Shape shape, unsigned components) {
    if (!wanted) return;
    candidates.push_back(
        {name, std::make_shared<meta::GaussianFamily>(
                   shape, KnownNoise(options), units,
                   meta::Estimate::Initial(shape, static_cast<int>(components), units))});
  };
  const bool all = family.has_automatic();
  add(all || family.has_gaussian(), "gaussian", meta::Shape::kFull, 1);
  add(all || family.has_diagonal(), "diagonal", meta::Shape::kDiagonal, 1);
  add(all || family.has_isolation(), "isolation", meta::Shape::kNothing, 1);
  add(family.has_mixture(), "mixture", meta::Shape::kFull,
      std::max(family.mixture().components(), 1U));
  return candidates;
}

meta::Ensemble::Rules RulesOf(const v1::ModelOptions& options) {
  using Estimator = meta::Ensemble::Estimator;
  const v1::Family& family = options.family();
  meta::Ensemble::Rules rules;
  rules.exact = family.has_finite();
  if (options.estimator() == v1::ModelOptions::ESTIMATOR_MODE) rules.estimator = Estimator::kMode;
  if (options.estimator() == v1::ModelOptions::ESTIMATOR_DRAW) rules.estimator = Estimator::kDraw;
  rules.seed = options.seed();
  if (options.has_alpha()) rules.alpha = options.alpha();
  if (options.has_beta()) rules.beta = options.beta();
  // A variational family searches for its own components.
  if (options.variational()) return rules;
  const int components = static_cast<int>(family.mixture().components());
  if (family.has_automatic() || (family.has_mixture() && components != 1)) {
    rules.components = components;
  }
  // Over a level and a slope alone, components stand in for the noise's tails, and make far too
  // much of a task's first rows. The factors tell how such tasks differ.
  if (family.has_automatic() && HasFactors(options))
    rules.fewest_columns = gibbs::kFirstFeature + 2;
  return rules;
}

}  // namespace

absl::StatusOr<Snapshot> Snapshot::First(const v1::ModelOptions& options) {
  Features features(options);
  const gibbs::Units units =
      meta::Standardise(StandardisationOf(options, features), meta::CacheList());
  std::vector<meta::Candidate> candidates = LearnedCandidates(options, units);
  if (candidates.empty()) {
    ASSIGN_OR_RETURN(candidates, GivenCandidates(options, features));
  }
  std::optional<ItemTerms> items;
  if (options.has_items()) items.emplace(options.items());
  Snapshot first{std::make_shared<const v1::ModelOptions>(options),
                 LikelihoodOf(options.loss()),
                 std::move(features),
                 std::move(items),
                 meta::Ensemble(RulesOf(options), std::move(candidates)),
                 units};
  if (options.loss().has_negative_binomial()) first.SetDispersion(0.25);
  first.fences.settled = !first.learns();
  return first;
}

void Snapshot::SetDispersion(double value) {
  dispersion = value;
  counts = gibbs::NegativeBinomial(value);
  likelihood = counts.get();
}

meta::Standardisation Snapshot::standardisation() const {
  meta::Standardisation result = StandardisationOf(options(), features);
  result.score_center = score_center;
  result.bounded = bounded();
  return result;
}

absl::StatusOr<meta::FamilyPtr> Snapshot::Adopt(const v1::Prior& prior, const std::string& field) {
  if (!options().family().has_finite()) RETURN_IF_ERROR(features.AddFrom(prior));
  return GivenFamily(options(), features, prior, field);
}

}  // namespace linear

namespace {

absl::Status CheckFactors(const v1::ModelOptions& options) {
  if (options.factors().automatic() && options.factors().count() > 0) {
    return Invalid("factors has both automatic and a count; give one");
  }
  RETURN_IF_ERROR(CheckRange("factors.count", options.factors().count(), 0, limits::kFactors));
  if (!options.loss().has_squared() && !options.loss().has_logistic()) {
    return Invalid("factors are for squared and logistic loss, not ", LossName(options.loss()));
  }
  if (!options.has_items() || options.items().no_effects()) {
    return Invalid("factors need items and their effects; name the item's column (--item)");
  }
  if (options.trail_rows() > 0) return absl::OkStatus();
  return Invalid("factors are learned from tasks' trails, and trail_rows = 0");
}

}  // namespace

bool HasPotential(const v1::ModelOptions& options) {
  return !IsBounded(options.loss()) && options.inference() == v1::ModelOptions::INFERENCE_DEFAULT;
}

absl::Status ResolveLinearOptions(v1::ModelOptions& options) {
  if (options.family().has_subsets()) return Invalid("the subsets family needs experts loss");
  if (options.particles() != 0) return Invalid("particles is for Monte Carlo inference only");
  if (options.noise() == v1::ModelOptions::NOISE_AUTO && !options.loss().has_squared()) {
    return Invalid("noise by task is for squared loss, not ", LossName(options.loss()),
                   options.loss().has_poisson() ? "; use negative-binomial loss" : "");
  }
  if (options.items().no_effects()) options.mutable_items()->set_no_slope(true);
  if (options.has_items() && std::ranges::count(options.features(), linear::kItemSlope) > 0) {
    return Invalid("features has ", Quote(linear::kItemSlope), ", which items add; rename it");
  }
  if (linear::HasFactors(options)) RETURN_IF_ERROR(CheckFactors(options));
  return linear::Snapshot::First(options).status();
}

}  // namespace priorstream::learn
