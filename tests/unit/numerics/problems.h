#ifndef PRIORSTREAM_TESTS_UNIT_NUMERICS_PROBLEMS_H_
#define PRIORSTREAM_TESTS_UNIT_NUMERICS_PROBLEMS_H_

#include <cmath>
#include <functional>
#include <numbers>

#include "gibbs/prior.h"
#include "gibbs/random.h"
#include "gibbs/solver.h"

// Seeded tasks and priors, and plain answers to compare with.
namespace priorstream::gibbs {

inline Matrix RandomMatrix(Index rows, Index columns, Random& random) {
  Matrix matrix(rows, columns);
  for (Index i = 0; i < matrix.size(); ++i) matrix(i) = random.Normal();
  return matrix;
}

inline Component RandomComponent(Index d, Index rank, Random& random) {
  const Matrix root = RandomMatrix(d, rank, random);
  return {1, RandomMatrix(d, 1, random), Multiply(root, root.transpose()) / rank};
}

// The rows of a task with these coefficients, the intercept first.
inline Potential RandomRows(const Vector& theta, Index n, Random& random, bool weighted = false) {
  Potential rows;
  rows.Reset(theta.size() + 1);
  for (Index i = 0; i < n; ++i) {
    const double weight = weighted ? 0.25 + 2 * random.Uniform() : 1;
    auto row = Vector::Map(rows.AddRow(weight), rows.columns());
    row.tail(theta.size()) = RandomMatrix(theta.size(), 1, random);
    row[kConstant] = 1;
    row[kTarget] = row.tail(theta.size()).dot(theta) + random.Normal();
    rows.tally() += {weight, weight, 0};
  }
  return rows;
}

inline FactoredPrior InUserUnits(const Prior& prior) {
  return {Units::Identity(prior.components[0].mean.size() + 1, true), prior};
}

inline double LogPartitionOf(const FactoredPrior& prior, const Potential& rows) {
  MixtureSolver solver;
  solver.Solve(prior, rows);
  return solver.LogPartition(rows.extent());
}

inline double NormalDensity(double x, double mean, double variance) {
  return std::exp(-0.5 * (x - mean) * (x - mean) / variance) /
         std::sqrt(2 * std::numbers::pi * variance);
}

// E f(theta) under a Gaussian in one or two dimensions, on a grid of 8 sd each way.
inline double GridAverage(const Component& gaussian, const std::function<double(double, double)>& f,
                          double step = 0.1) {
  const bool plane = gaussian.mean.size() == 2;
  const Matrix l = LowerFactor(gaussian.covariance);
  const double m0 = gaussian.mean[0];
  const double m1 = plane ? gaussian.mean[1] : 0;
  const double l00 = l(0, 0);
  const double l10 = plane ? l(1, 0) : 0;
  const double l11 = plane ? l(1, 1) : 0;
  const int reach = static_cast<int>(8 / step);
  double sum = 0;
  double total = 0;
  for (int i = -reach; i <= reach; ++i) {
    for (int j = plane ? -reach : 0; j <= (plane ? reach : 0); ++j) {
      const double u = i * step;
      const double v = j * step;
      const double weight = std::exp(-0.5 * (u * u + v * v));
      sum += weight * f(m0 + l00 * u, m1 + l10 * u + l11 * v);
      total += weight;
    }
  }
  return sum / total;
}

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_TESTS_UNIT_NUMERICS_PROBLEMS_H_
