#ifndef PRIORSTREAM_GIBBS_SMC_LOSS_H_
#define PRIORSTREAM_GIBBS_SMC_LOSS_H_

#include <Eigen/Core>

#include <cstdint>

namespace priorstream::gibbs {

// A loss of the linear score s = x'theta + offset, with its temperature. Each
// method works on the scores that many particles give to one row.
struct ScoreLoss {
  enum class Kind : std::uint8_t { kSquared, kClippedSquared, kZeroOne, kLogistic, kPoisson };
  using Scores = Eigen::Ref<const Eigen::ArrayXd>;

  // Adds `weight` alpha l(label, s) to `energy`.
  void AddEnergy(const Scores& scores, double label, double weight, Eigen::ArrayXd& energy) const;

  // The label's mean given s. Zero-one loss stands for labels that are flipped
  // with probability 1 / (1 + exp(alpha)), which is exp(-alpha l) normalised.
  Eigen::ArrayXd Mean(const Scores& scores) const;
  // The label's variance given its mean; 1 / (2 alpha) for the squared losses.
  Eigen::ArrayXd Variance(const Eigen::ArrayXd& mean) const;
  // log p(label | s). For clipped squared loss, whose exp(-alpha l) has no
  // finite integral, it uses the constant of the unclipped loss.
  Eigen::ArrayXd LogDensity(const Scores& scores, double label) const;

  bool squared() const { return kind == Kind::kSquared || kind == Kind::kClippedSquared; }

  Kind kind = Kind::kClippedSquared;
  double alpha = 1;
  // C, for clipped squared loss.
  double bound = 1;
};

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_SMC_LOSS_H_
