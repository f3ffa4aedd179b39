#ifndef PRIORSTREAM_META_MINIMISE_H_
#define PRIORSTREAM_META_MINIMISE_H_

#include "absl/functional/function_ref.h"
#include "gibbs/algebra.h"

namespace priorstream::meta {

// Returns the value at `x`, and writes the gradient, which has the right size.
using Objective = absl::FunctionRef<double(const gibbs::Vector& x, gibbs::Vector& gradient)>;

struct Stopping {
  // Stop when `patience` iterations together gain less than this.
  double tolerance = 1e-6;
  int patience = 3;
  int iterations = 200;
};

// L-BFGS from `x`, which becomes the best point seen; returns the value there.
// Scale the variables so that the curvature is near 1. A value that is not
// finite turns the line search back.
double Minimise(Objective objective, const Stopping& stopping, gibbs::Vector& x);

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_MINIMISE_H_
