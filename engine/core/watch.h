#ifndef PRIORSTREAM_CORE_WATCH_H_
#define PRIORSTREAM_CORE_WATCH_H_

#include "core/stored.pb.h"
#include "learn/learner.h"

namespace priorstream::core {

// Adds an observation that was learned to the sums that tell how a model is doing, and lets the
// baseline learn it. Row by row, so that they do not depend on how rows are cut into requests.
void WatchRows(const v1::ModelOptions& options, const learn::Observation& observation,
               stored::Watch& watch);

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_WATCH_H_
