#ifndef PRIORSTREAM_META_GAUSSIAN_FAMILY_H_
#define PRIORSTREAM_META_GAUSSIAN_FAMILY_H_

#include <optional>
#include <vector>

#include "meta/estimate.h"
#include "meta/family.h"

namespace priorstream::meta {

// Gaussian priors and their mixtures, by the Laplace approximation of `Estimate`.
// With Shape::kNothing it is learning in isolation.
class GaussianFamily final : public Family {
 public:
  // `noise` is the noise variance in the user's units, if that is known.
  GaussianFamily(Shape shape, std::optional<double> noise, gibbs::Units units, Estimate estimate);

  Freedom freedom() const { return {shape_, !noise_.has_value()}; }
  const Estimate& estimate() const { return estimate_; }
  // The same family at another estimate, which may have fewer coefficients.
  FamilyPtr With(const gibbs::Units& units, Estimate estimate) const;

  FamilyPtr Fit(const gibbs::Units& units, const Caches& all, bool thorough) const override;
  FamilyPtr Step(const gibbs::Units& units, const Increment& increment) const override;

  const gibbs::Units& units() const override { return units_; }
  gibbs::Prior Mode() const override { return estimate_.Mode(); }
  gibbs::Prior Average() const override;
  // Draws the means. The covariances and the noise stay at their mode.
  gibbs::Prior Draw(gibbs::Random& random) const override;
  std::vector<Matrix> MeanCovariances() const override;

  void Save(state::Family& stored) const override;
  FamilyPtr Load(const state::Family& stored) const override;

 private:
  Shape shape_;
  std::optional<double> noise_;
  gibbs::Units units_;
  Estimate estimate_;
};

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_GAUSSIAN_FAMILY_H_
