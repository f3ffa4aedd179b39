#ifndef PRIORSTREAM_GIBBS_NORMAL_MIXTURE_H_
#define PRIORSTREAM_GIBBS_NORMAL_MIXTURE_H_

#include <span>

#include "gibbs/likelihood.h"

// Mixtures of normal distributions on the line. Weights sum to 1.
namespace priorstream::gibbs {

// Of the standard normal, for a level in (0, 1).
double NormalQuantile(double level);

// The parts need not be normal.
Moments MixtureMoments(std::span<const double> weights, std::span<const Moments> parts);

// At the level where the standard normal's quantile is `z`, to about 1e-7 in that level.
double MixtureQuantile(std::span<const double> weights, std::span<const Moments> parts, double z);

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_NORMAL_MIXTURE_H_
