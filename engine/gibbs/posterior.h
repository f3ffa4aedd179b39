#ifndef PRIORSTREAM_GIBBS_POSTERIOR_H_
#define PRIORSTREAM_GIBBS_POSTERIOR_H_

#include "gibbs/algebra.h"
#include "gibbs/potential.h"
#include "gibbs/prior.h"

namespace priorstream::gibbs {

// N(mean, factor factor') over the coefficients, in the prior's units.
struct Posterior {
  Vector mean;
  Matrix factor;
};

// The Gibbs posterior of equation (1) under component `k`. It is computed by QR,
// so its covariance is positive however long the task. O((n + d) d^2).
Posterior PosteriorOf(const FactoredPrior& prior, Index k, const Potential& potential);

// The potential's rows, target first, in the prior's units.
Matrix StandardisedRows(const FactoredPrior& prior, const Potential& potential);

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_POSTERIOR_H_
