#ifndef PRIORSTREAM_META_BATCH_FIT_H_
#define PRIORSTREAM_META_BATCH_FIT_H_

#include "gibbs/prior.h"
#include "meta/caches.h"
#include "meta/estimate.h"

namespace priorstream::meta {

// The mode of the hyper-posterior of equation (8) given `caches`, by L-BFGS from
// `start`. Each evaluation is one pass over the caches: about ten of them from a
// nearby start, and up to a few hundred if `thorough`.
Estimate BatchFit(const Estimate& start, const Freedom& freedom, const gibbs::Units& units,
                  const Caches& caches, bool thorough);

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_BATCH_FIT_H_
