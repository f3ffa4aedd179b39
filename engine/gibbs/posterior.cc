#include "gibbs/posterior.h"

namespace priorstream::gibbs {

Matrix StandardisedRows(const FactoredPrior& prior, const Potential& potential) {
  RowMatrix rows(potential.rows(), prior.stride());
  ActiveKernels().standardise(potential.row(0), potential.stride(), potential.rows(),
                              prior.stride(), prior.center(), prior.scale(), rows.data(),
                              prior.stride());
  return rows.leftCols(prior.columns());
}

// With theta = mu + L u and u ~ N(0, I), the posterior mean of u solves the
// least-squares problem whose rows are stacked here, and R'R is its precision.
Posterior PosteriorOf(const FactoredPrior& prior, Index k, const Potential& potential) {
  const Index d = prior.units().coefficients();
  const Index n = potential.rows();
  const Vector& mean = prior.prior().components[k].mean;
  const Matrix lower =
      Matrix::Map(prior.gaussians()[k].upper.data(), prior.stride(), prior.stride())
          .block(kConstant, kConstant, d, d);
  if (n == 0) return {mean, lower};

  const Vector roots = (Vector::Map(potential.weights(), n) / prior.prior().noise).cwiseSqrt();
  const Matrix rows = roots.asDiagonal() * StandardisedRows(prior, potential);
  const Matrix x = rows.rightCols(d);
  Matrix stacked = Matrix::Zero(n + d, d + 1);
  stacked.topLeftCorner(n, d) = Multiply(x, lower);
  stacked.col(d).head(n) = rows.col(kTarget) - Multiply(x, mean);
  stacked.bottomLeftCorner(d, d).setIdentity();
  const Matrix r = UpperFactor(stacked);
  const Matrix factor = Multiply(lower, InvertLower(r.topLeftCorner(d, d).transpose()).transpose());
  return {mean + Multiply(factor, r.col(d).head(d)), factor};
}

}  // namespace priorstream::gibbs
