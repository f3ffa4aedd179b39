#include "meta/estimate.h"

#include <algorithm>
#include <cmath>

namespace priorstream::meta {

double Breadth(const gibbs::Units& units) {
  const auto used = (units.scale.tail(units.coefficients()).array() != 0).count();
  return std::max(static_cast<double>(used), 1.0);
}

Estimate Estimate::Initial(Shape shape, int components, const gibbs::Units& units) {
  Estimate estimate;
  estimate.breadth = Breadth(units);
  estimate.components.resize(components);
  estimate.Grow(shape, units.coefficients());
  return estimate;
}

double Estimate::tasks() const {
  double total = 0;
  for (const ComponentEstimate& component : components) total += component.tasks;
  return total;
}

void Estimate::Grow(Shape shape, Index count) {
  const Index old = size();
  if (count <= old) return;
  for (ComponentEstimate& c : components) {
    for (Vector* vector : {&c.mean, &c.squares})
      vector->conservativeResizeLike(Vector::Zero(count));
    for (Matrix* matrix : {&c.covariance, &c.iterate, &c.information}) {
      matrix->conservativeResizeLike(Matrix::Zero(count, count));
    }
    for (Index j = old; j < count; ++j) {
      // In isolation the intercept, and the slopes together, may each explain
      // the whole label. Otherwise this is the hyper-prior's mode.
      const double isolated = j == 0 ? 1 : 1 / std::max(breadth - 1, 1.0);
      c.covariance(j, j) = c.iterate(j, j) = shape == Shape::kNothing ? isolated : 0.5 / breadth;
    }
  }
}

Vector Estimate::MeanPrecision() const {
  Vector precision = Vector::Constant(size(), std::max(1.0, breadth / 4));
  precision[0] = 0.25;
  return precision;
}

Matrix Estimate::MeanInformation(Index k) const {
  // Deletions are scored under a later prior, and can take out a little too much.
  const Matrix root = gibbs::LowerFactor(components[k].information);
  Matrix information = gibbs::Multiply(root, root.transpose());
  information.diagonal() = information.diagonal() * (1 + 1e-13) + MeanPrecision();
  return information;
}

Matrix Estimate::MeanCovariance(Index k) const {
  const Matrix root = gibbs::InvertLower(gibbs::LowerFactor(MeanInformation(k)));
  return gibbs::Multiply(root.transpose(), root);
}

gibbs::Prior Estimate::Mode() const {
  gibbs::Prior prior{{}, noise};
  const double total = tasks() + static_cast<double>(components.size());
  for (const ComponentEstimate& c : components) {
    prior.components.push_back({(c.tasks + 1) / total, c.mean, c.covariance});
  }
  return prior;
}

gibbs::Prior Estimate::Average() const {
  gibbs::Prior prior = Mode();
  for (Index k = 0; k < std::ssize(components); ++k) {
    prior.components[k].covariance += MeanCovariance(k);
  }
  return prior;
}

bool Estimate::IsFinite() const {
  // With room to be squared and summed again.
  const auto tame = [](const auto& values) { return (values.array().abs() < 1e140).all(); };
  return noise > 1e-100 && noise < 1e140 &&
         std::all_of(components.begin(), components.end(), [&](const ComponentEstimate& c) {
           return tame(c.mean) && tame(c.covariance) && tame(c.iterate) && tame(c.information) &&
                  c.squares.allFinite() && std::isfinite(c.tasks);
         });
}

}  // namespace priorstream::meta
