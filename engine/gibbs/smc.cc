#include "gibbs/smc.h"

#include <Eigen/Cholesky>

#include <algorithm>
#include <cmath>
#include <utility>

namespace priorstream::gibbs {
namespace {

using Eigen::ArrayXd;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double kEffectiveShare = 0.5;
// Limits on the work for one call, reached only by extreme weights or labels.
constexpr int kTemperatures = 200;
constexpr int kMoves = 24;
constexpr double kTargetAcceptance = 0.4;

// A lower factor of the covariance of centred particles. Correlations are
// shrunk, since a few particles find spurious ones in many dimensions.
MatrixXd ShrunkFactor(const MatrixXd& centred) {
  const auto count = static_cast<double>(centred.rows());
  const auto others = static_cast<double>(centred.cols() - 1);
  const double shrinkage = std::clamp(4 * others / count, 1e-9, 1.0);
  MatrixXd covariance = centred.transpose() * centred / count;
  // The floor lets a population that has collapsed to one point spread again.
  const VectorXd variances = covariance.diagonal().array() + 1e-18;
  covariance *= 1 - shrinkage;
  covariance.diagonal() = variances;
  // A fit with thinner tails than its target leaves them short of particles.
  covariance *= std::pow(1 + 0.4 / std::sqrt(others + 1), 2);
  return covariance.llt().matrixL();
}

}  // namespace

Smc::Smc(const ScoreLoss& loss, LinearRows rows, int particles, std::uint64_t seed)
    : loss_(loss),
      rows_(std::move(rows)),
      random_({seed}),
      z_(particles, rows_.design.cols()),
      weights_(ArrayXd::Constant(particles, 1.0 / particles)),
      settled_(ArrayXd::Zero(particles)),
      ancestors_(Eigen::ArrayXi::LinSpaced(particles, 0, particles - 1)) {
  DrawFromPrior();
}

MatrixXd Smc::Normals(Index count) {
  MatrixXd normals(count, z_.cols());
  for (double& normal : normals.reshaped()) normal = random_.Normal();
  return normals;
}

// The draws get the prior's mean and covariance exactly. The error in what a
// task does to those moments then shrinks with the task's own effect, which the
// meta level needs once the prior is much tighter than one task's evidence.
void Smc::DrawFromPrior() {
  const Index half = z_.rows() / 2;
  MatrixXd normals = Normals(half);
  MatrixXd second = normals.transpose() * normals * (2.0 / static_cast<double>(z_.rows()));
  if (half < 2 * z_.cols()) second = MatrixXd(second.diagonal().asDiagonal());
  second.llt().matrixU().solveInPlace<Eigen::OnTheRight>(normals);
  z_.setZero();
  z_.topRows(half) = normals;
  z_.bottomRows(half) = -normals;
}

ArrayXd Smc::Energy(const MatrixXd& z, Index begin, Index end) const {
  ArrayXd energy = ArrayXd::Zero(z.rows());
  ArrayXd scores(z.rows());
  for (Index i = begin; i < end; ++i) {
    scores.setConstant(rows_.offsets[i]);
    scores.matrix().noalias() += z * rows_.design.row(i).transpose();
    loss_.AddEnergy(scores, rows_.labels[i], rows_.weights[i], energy);
  }
  return energy;
}

void Smc::LearnUpTo(Index end) {
  if (end <= learned_) return;
  fresh_ = Energy(z_, learned_, end);
  double temperature = 0;
  for (int stage = 1; !Reweight(1 - temperature, stage < kTemperatures); ++stage) {
    // A step of 1 / sd leaves about a third of the particles effective.
    const double sd = std::sqrt((weights_ * (fresh_ - (weights_ * fresh_).sum()).square()).sum());
    double step = std::min(0.7 * (1 - temperature), 2 / sd);
    for (int tries = 1; !Reweight(step, tries < 8); ++tries) step *= 0.6;
    temperature += step;
    Resample();
    Move(end, temperature);
  }
  settled_ += fresh_;
  learned_ = end;
}

bool Smc::Reweight(double step, bool cautious) {
  const double least = fresh_.minCoeff();
  // Weights stay positive, so that the best particle keeps the total above 0.
  const ArrayXd weights = (weights_ * (step * (least - fresh_)).exp()).max(1e-150);
  const double total = weights.sum();
  const double effective = total * total / weights.square().sum();
  if (cautious && effective < kEffectiveShare * static_cast<double>(z_.rows())) return false;
  weights_ = weights / total;
  log_partition_ += std::log(total) - step * least;
  return true;
}

void Smc::Resample() {
  const auto count = static_cast<int>(z_.rows());
  Eigen::ArrayXi chosen(count);
  const double start = random_.Uniform();
  double covered = weights_[0];
  for (int p = 0, parent = 0; p < count; ++p) {
    while (covered < (p + start) / count && parent + 1 < count) covered += weights_[++parent];
    chosen[p] = parent;
  }
  z_ = z_(chosen, Eigen::all).eval();
  settled_ = settled_(chosen).eval();
  fresh_ = fresh_(chosen).eval();
  ancestors_ = ancestors_(chosen).eval();
  weights_.setConstant(1.0 / count);
}

void Smc::Move(Index end, double temperature) {
  const Eigen::RowVectorXd centre = z_.colwise().mean();
  // The particles in the coordinates of their Gaussian fit.
  MatrixXd u = z_.rowwise() - centre;
  const MatrixXd factor = ShrunkFactor(u).transpose();
  factor.triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(u);
  const auto fit_over_prior = [](const MatrixXd& z, const MatrixXd& fitted) -> ArrayXd {
    return 0.5 * (z.rowwise().squaredNorm() - fitted.rowwise().squaredNorm());
  };
  ArrayXd cost = settled_ + temperature * fresh_ + fit_over_prior(z_, u);

  // About the correlation of a particle with where it started.
  double memory = 1;
  for (int move = 0; move < kMoves && memory > 0.25; ++move) {
    const double kept = std::sqrt(1 - stride_ * stride_);
    const MatrixXd next_u = kept * u + stride_ * Normals(z_.rows());
    const MatrixXd next = (next_u * factor).rowwise() + centre;
    const ArrayXd settled = Energy(next, 0, learned_);
    const ArrayXd fresh = Energy(next, learned_, end);
    const ArrayXd next_cost = settled + temperature * fresh + fit_over_prior(next, next_u);
    const ArrayXd odds = (cost - next_cost).min(0).exp();
    for (Index p = 0; p < z_.rows(); ++p) {
      if (!(random_.Uniform() < odds[p])) continue;
      z_.row(p) = next.row(p);
      u.row(p) = next_u.row(p);
      settled_[p] = settled[p];
      fresh_[p] = fresh[p];
      cost[p] = next_cost[p];
    }
    memory *= 1 - odds.mean() * (1 - kept);
    stride_ = std::clamp(stride_ * std::exp(odds.mean() - kTargetAcceptance), 0.01, 1.0);
  }
}

VectorXd Smc::Mean() const { return z_.transpose() * weights_.matrix(); }

MatrixXd Smc::Covariance() const {
  const MatrixXd scaled = (z_.rowwise() - Mean().transpose()).array().colwise() * weights_.sqrt();
  return scaled.transpose() * scaled;
}

double Smc::LogPartitionError() const {
  ArrayXd excess = ArrayXd::Constant(z_.rows(), -1.0 / static_cast<double>(z_.rows()));
  for (Index p = 0; p < z_.rows(); ++p) excess[ancestors_[p]] += weights_[p];
  return std::sqrt(excess.square().sum());
}

}  // namespace priorstream::gibbs
