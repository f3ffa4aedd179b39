#ifndef PRIORSTREAM_GIBBS_SMC_H_
#define PRIORSTREAM_GIBBS_SMC_H_

#include <Eigen/Core>

#include <cstdint>

#include "gibbs/random.h"
#include "gibbs/smc_loss.h"

namespace priorstream::gibbs {

// Rows whose scores are design theta + offsets.
struct LinearRows {
  // The same rows in the coordinates z of theta = mean + factor z.
  LinearRows Substitute(const Eigen::VectorXd& mean, const Eigen::MatrixXd& factor) const {
    return {design * factor, offsets + design * mean, labels, weights};
  }

  Eigen::MatrixXd design;
  Eigen::VectorXd offsets;
  Eigen::VectorXd labels;
  Eigen::VectorXd weights;
};

// The Gibbs posterior (1) of any loss, by tempered sequential Monte Carlo:
//
//   rho(dz) = exp(-alpha sum_i w_i l(y_i, s_i)) N(dz; 0, I) / Z.
//
// Rows enter at a temperature that rises as fast as half of the particles stay
// effective. Between steps the particles are resampled, and moved by Metropolis
// steps that leave their own Gaussian fit invariant. A move costs
// O(P d (d + n)) for P particles and n rows.
class Smc {
 public:
  // Starts at the prior. `particles` is at least 2.
  Smc(const ScoreLoss& loss, LinearRows rows, int particles, std::uint64_t seed);

  // Learns the rows before `end`. Later rows have no effect on anything.
  void LearnUpTo(Eigen::Index end);

  // One particle in each row.
  const Eigen::MatrixXd& particles() const { return z_; }
  // They sum to 1.
  const Eigen::ArrayXd& weights() const { return weights_; }
  Eigen::VectorXd Mean() const;
  Eigen::MatrixXd Covariance() const;

  double log_partition() const { return log_partition_; }
  // Its standard error, from how unevenly the first particles' descendants
  // share the weight. Understated once it nears 1.
  double LogPartitionError() const;

 private:
  Eigen::MatrixXd Normals(Eigen::Index count);
  void DrawFromPrior();
  Eigen::ArrayXd Energy(const Eigen::MatrixXd& z, Eigen::Index begin, Eigen::Index end) const;
  // Multiplies the weights by exp(-step fresh_), unless `cautious` and that
  // leaves too few effective particles.
  bool Reweight(double step, bool cautious);
  void Resample();
  // Targets the learned rows, and those from there to `end` at `temperature`.
  void Move(Eigen::Index end, double temperature);

  ScoreLoss loss_;
  LinearRows rows_;
  Random random_;
  Eigen::MatrixXd z_;
  Eigen::ArrayXd weights_;
  // Each particle's energy on the learned rows, and on those being learned.
  Eigen::ArrayXd settled_;
  Eigen::ArrayXd fresh_;
  // Which of the first particles each descends from.
  Eigen::ArrayXi ancestors_;
  Eigen::Index learned_ = 0;
  double log_partition_ = 0;
  // In (0, 1]; at 1 a proposal is independent of the particle.
  double stride_ = 1;
};

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_SMC_H_
