#ifndef PRIORSTREAM_LEARN_SAMPLED_PARTICLES_H_
#define PRIORSTREAM_LEARN_SAMPLED_PARTICLES_H_

#include <Eigen/Core>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "gibbs/prior.h"
#include "gibbs/smc.h"
#include "meta/scored_task.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream::learn {

// A task's Gibbs posterior under a mixture prior: a population of particles for
// each component, weighted by its log-partition.
class Particles {
 public:
  // The log-partition under part of the prior.
  struct Evidence {
    double log_partition = 0;
    double error = 0;
    // The task's probability for each component of that part.
    Eigen::ArrayXd shares;
  };

  // Starts at `prior`, with none of `rows` learned.
  Particles(const gibbs::ScoreLoss& loss, const gibbs::LinearRows& rows,
            meta::FactoredMixture prior, int count, std::uint64_t seed);

  void LearnUpTo(Eigen::Index end);

  // Of every particle of every component. They sum to 1.
  const Eigen::ArrayXd& probabilities() const { return probabilities_; }
  // Each particle's expected label for a row.
  Eigen::ArrayXd ExpectedLabels(const Eigen::VectorXd& x, double offset) const;

  // Appends one row's entries. `range` clips the mean.
  void Predict(const Eigen::VectorXd& x, double offset, std::optional<double> label,
               std::span<const double> levels, const v1::Range* range, v1::Predictions& out) const;

  // Under the components from `begin` to `end`, as a prior of their own.
  Evidence EvidenceOf(int begin, int end) const;
  // The posterior's mean and covariance.
  gibbs::Component Moments() const;

 private:
  Eigen::ArrayXd Scores(const Eigen::VectorXd& x, double offset) const;
  double Quantile(const Eigen::ArrayXd& means, double level) const;

  gibbs::ScoreLoss loss_;
  meta::FactoredMixture prior_;
  std::vector<gibbs::Smc> populations_;
  Eigen::ArrayXd probabilities_;
};

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_SAMPLED_PARTICLES_H_
