#ifndef PRIORSTREAM_META_VARIATIONAL_H_
#define PRIORSTREAM_META_VARIATIONAL_H_

#include <Eigen/Core>

#include <vector>

#include "gibbs/random.h"
#include "meta/scored_task.h"

// The paper's hyper-posteriors (12) and (14), over mixtures of N(mu_k, v_k I):
//
//   w ~ Dirichlet(delta),   mu_ki ~ N(tau_ki, xi_ki^2),   v_k ~ Gamma(2, b_k),
//
// with the prior on priors at delta = 1, tau = 0, xi^2 = 1 and the rate b = 1.
namespace priorstream::meta {

// One prior. Each column of `means` is a component.
struct IsotropicMixture {
  FactoredMixture Factored() const;

  Eigen::ArrayXd weights;
  Eigen::ArrayXXd means;
  Eigen::ArrayXd variances;
};

struct Variational {
  // KL to the prior on priors, by (19), (20) and (21).
  double Divergence() const;

  IsotropicMixture Draw(gibbs::Random& random) const;

  // Equally weighted priors for taking expectations: a Latin hypercube, with
  // neighbours 2j and 2j + 1 mirrored about tau. They move smoothly with the
  // parameters.
  static constexpr int kNodes = 128;
  std::vector<IsotropicMixture> Nodes() const;

  Eigen::ArrayXd delta;
  Eigen::ArrayXXd tau;
  Eigen::ArrayXXd xi_squared;
  Eigen::ArrayXd b;
};

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_VARIATIONAL_H_
