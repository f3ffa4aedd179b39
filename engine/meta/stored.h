#ifndef PRIORSTREAM_META_STORED_H_
#define PRIORSTREAM_META_STORED_H_

#include "gibbs/prior.h"
#include "meta/estimate.h"
#include "meta/state.pb.h"

// To and from the messages of state.proto, bit for bit.
namespace priorstream::meta {

state::Matrix Stored(const gibbs::Matrix& matrix);
state::Units Stored(const gibbs::Units& units);
state::Prior Stored(const gibbs::Units& units, const gibbs::Prior& prior);
state::Estimate Stored(const Estimate& estimate);

gibbs::Matrix Restored(const state::Matrix& stored);
gibbs::Units Restored(const state::Units& stored);
gibbs::Prior Restored(const state::Prior& stored);
Estimate Restored(const state::Estimate& stored);

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_STORED_H_
