#ifndef PRIORSTREAM_META_SUBSETS_H_
#define PRIORSTREAM_META_SUBSETS_H_

#include <Eigen/Core>

#include "gibbs/random.h"

// The hyper-posterior of the paper's section 5.1, over priors that are uniform
// on a subset A of M experts:
//
//   Pi(A) ~ Lambda(A) prod_t Z_t(A)^w_t,   Z_t(A) = mean_{j in A} exp(-E_tj),
//   Lambda(A) ~ 2^-|A| / (M choose |A|),
//
// where a task's energy E_tj is alpha times expert j's summed loss.
namespace priorstream::meta {

inline constexpr int kEnumeratedExperts = 16;

// Each array has an entry for each expert.
struct SubsetSummary {
  // The probability of being in A.
  Eigen::ArrayXd inclusion;
  // Priors: the hyper-posterior's mean, its mode and one draw from it.
  Eigen::ArrayXd average;
  Eigen::ArrayXd mode;
  Eigen::ArrayXd draw;
};

// Adds `weight` log Z(A), less a term that all A share, to `evidence` at the
// bit mask of every non-empty A.
// `evidence` has 2^M entries. Costs 2^M logarithms, and nothing underflows.
void AddSubsetEvidence(const Eigen::ArrayXd& energy, double weight, Eigen::ArrayXd& evidence);

// Exact, from the sums of `AddSubsetEvidence`.
SubsetSummary EnumerateSubsets(const Eigen::ArrayXd& evidence, gibbs::Random& random);

// By Gibbs sampling with swaps; the mode is the best subset visited. `energies`
// has a row for each task. A sweep costs O(TM), and the first quarter of them
// is discarded.
SubsetSummary SampleSubsets(const Eigen::ArrayXXd& energies, const Eigen::ArrayXd& weights,
                            int sweeps, gibbs::Random& random);

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_SUBSETS_H_
