#ifndef PRIORSTREAM_GIBBS_FACTOR_KERNELS_H_
#define PRIORSTREAM_GIBBS_FACTOR_KERNELS_H_

// The inner loops of the factors, built once for each instruction set, as those of kernels.h are.
// Vectors have `width` floats, a multiple of 8, and symmetric matrices `width` whole rows.
namespace priorstream::gibbs {

inline constexpr int kWidestFactors = 72;

// A task's rows, each with its item's embedding.
struct Gathering {
  // An embedding's means, followed by their variances.
  const float* const* items;
  const float* weights;
  const float* targets;
  int rows;
  // Out: the sums of weight E[v v'], and of weight target E[v].
  float* precision;
  float* pull;
};

// Adds a message to an embedding's sums, and moves its mean towards their solution, by one
// preconditioned step of steepest descent.
struct Telling {
  // The message is `weight` times the first, and `push` times the second.
  const float* moments;
  const float* tastes;
  float weight;
  float push;
  // The prior's precisions. One of 0 marks a coordinate that is not learned.
  const float* stiffness;
  // As in learn/factors/embedding.h: means, variances, the prior's means, pull and precision.
  float* item;
  // Two vectors. They gain `share` times the mean's squared distance from the prior's, and times
  // the part of the prior's variance that is gone.
  float share;
  float* spread;
};

struct FactorKernels {
  void (*gather)(int width, const Gathering& gathering);
  // Of a matrix that is no less than the identity, in place.
  void (*invert)(int width, float* matrix);
  void (*tell)(int width, const Telling& telling);
  // to = matrix vector.
  void (*apply)(int width, const float* matrix, const float* vector, float* to);
  // matrix += factor vector vector'.
  void (*add_outer)(int width, const float* vector, float factor, float* matrix);
  float (*dot)(int width, const float* a, const float* b);
};

// Those of the instruction set that `ActiveKernels` has.
const FactorKernels& ActiveFactorKernels();

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_FACTOR_KERNELS_H_
