#include "meta/gaussian_family.h"

#include <utility>

#include "gibbs/random.h"
#include "meta/batch_fit.h"
#include "meta/stored.h"

namespace priorstream::meta {

GaussianFamily::GaussianFamily(Shape shape, std::optional<double> noise, gibbs::Units units,
                               Estimate estimate)
    : shape_(shape), noise_(noise), units_(std::move(units)), estimate_(std::move(estimate)) {
  estimate_.Grow(shape_, units_.coefficients());
  if (noise_) estimate_.noise = *noise_ / units_.LabelVariance();
}

FamilyPtr GaussianFamily::With(const gibbs::Units& units, Estimate estimate) const {
  return std::make_shared<GaussianFamily>(shape_, noise_, units, std::move(estimate));
}

FamilyPtr GaussianFamily::Fit(const gibbs::Units& units, const Caches& all, bool thorough) const {
  Estimate start = shape_ == Shape::kNothing ? Estimate::Initial(shape_, 1, units) : estimate_;
  start.noise = estimate_.noise;
  start.breadth = Breadth(units);
  const GaussianFamily from(shape_, noise_, units, std::move(start));
  return With(units, BatchFit(from.estimate_, freedom(), units, all, thorough));
}

FamilyPtr GaussianFamily::Step(const gibbs::Units& units, const Increment& increment) const {
  return With(units, FisherStep(estimate_, freedom(), increment));
}

gibbs::Prior GaussianFamily::Average() const {
  return shape_ == Shape::kNothing ? Mode() : estimate_.Average();
}

gibbs::Prior GaussianFamily::Draw(gibbs::Random& random) const {
  gibbs::Prior prior = Mode();
  auto component = prior.components.begin();
  for (const Matrix& covariance : MeanCovariances()) {
    Vector normal(covariance.rows());
    for (double& value : normal) value = random.Normal();
    (component++)->mean += gibbs::Multiply(gibbs::LowerFactor(covariance), normal);
  }
  return prior;
}

std::vector<Matrix> GaussianFamily::MeanCovariances() const {
  std::vector<Matrix> covariances;
  for (Index k = 0; shape_ != Shape::kNothing && k < std::ssize(estimate_.components); ++k) {
    covariances.push_back(estimate_.MeanCovariance(k));
  }
  return covariances;
}

void GaussianFamily::Save(state::Family& stored) const {
  *stored.mutable_gaussian()->mutable_units() = Stored(units_);
  *stored.mutable_gaussian()->mutable_estimate() = Stored(estimate_);
}

FamilyPtr GaussianFamily::Load(const state::Family& stored) const {
  return With(Restored(stored.gaussian().units()), Restored(stored.gaussian().estimate()));
}

}  // namespace priorstream::meta
