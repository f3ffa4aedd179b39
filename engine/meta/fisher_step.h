#ifndef PRIORSTREAM_META_FISHER_STEP_H_
#define PRIORSTREAM_META_FISHER_STEP_H_

#include "gibbs/prior.h"
#include "meta/caches.h"
#include "meta/estimate.h"
#include "meta/sums.h"

namespace priorstream::meta {

// What has happened since a prior was published.
struct Increment {
  const gibbs::FactoredPrior& published;
  // The scores of all changes since then, under that prior.
  const Sums& sums;
  // A uniform sample of the tasks. Only the first few hundred are used.
  const Caches& sample;
  // The share of earlier evidence that still counts.
  double keep = 1;
};

// One step of Fisher scoring: the estimate moves by the new scores over all the
// information so far. A mean's information is summed exactly as tasks arrive.
// That of the covariances and the noise is scaled up from the sample.
//
// The cost does not depend on the number of tasks. A step that overflows is
// dropped.
Estimate FisherStep(const Estimate& estimate, const Freedom& freedom, const Increment& increment);

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_FISHER_STEP_H_
