#ifndef PRIORSTREAM_GIBBS_EXPERTS_H_
#define PRIORSTREAM_GIBBS_EXPERTS_H_

#include <Eigen/Core>

namespace priorstream::gibbs {

// Replaces log-weights by the probabilities that they stand for, and returns
// the log of their total. At least one must be finite.
double NormaliseLogs(Eigen::ArrayXd& weights);

// The exact Gibbs posterior over a finite parameter set:
//
//   rho_j = pi_j exp(-alpha L_j) / Z,   Z = sum_j pi_j exp(-alpha L_j).
struct ExpertsPosterior {
  Eigen::ArrayXd probabilities;
  double log_partition = 0;
};

// `energy` is alpha L, each expert's summed loss times the temperature.
ExpertsPosterior SolveExperts(const Eigen::ArrayXd& prior, const Eigen::ArrayXd& energy);

// The least of `values` with at least `level` of `probabilities` at or below it.
double WeightedQuantile(const Eigen::ArrayXd& values, const Eigen::ArrayXd& probabilities,
                        double level);

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_EXPERTS_H_
