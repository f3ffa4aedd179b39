#include "gibbs/algebra.h"

#include <algorithm>
#include <cmath>

#include "Eigen/Cholesky"
#include "Eigen/Eigenvalues"
#include "Eigen/QR"

namespace priorstream::gibbs {

Matrix Multiply(const Matrix& a, const Matrix& b) { return a * b; }

Matrix Congruence(const Matrix& a, const Matrix& symmetric) {
  const Matrix product = Multiply(Multiply(a, symmetric), a.transpose());
  return 0.5 * (product + product.transpose());
}

Spectrum Eigendecompose(const Matrix& symmetric) {
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(symmetric);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

Matrix ClipNegative(const Matrix& symmetric) {
  const Spectrum spectrum = Eigendecompose(symmetric);
  return Congruence(spectrum.vectors, spectrum.values.cwiseMax(0).asDiagonal());
}

Matrix LowerFactor(const Matrix& symmetric) {
  // On the scale of correlations, so that small variances keep their digits.
  const Vector sd = symmetric.diagonal().cwiseMax(0).cwiseSqrt();
  const Vector inverse = sd.unaryExpr([](double s) { return s > 0 ? 1 / s : 0.0; });
  Matrix correlation = inverse.asDiagonal() * symmetric * inverse.asDiagonal();
  correlation.diagonal().setOnes();
  const Eigen::LLT<Matrix> cholesky(correlation);
  if (cholesky.info() == Eigen::Success) return sd.asDiagonal() * Matrix(cholesky.matrixL());
  const Spectrum spectrum = Eigendecompose(correlation);
  const Matrix root = spectrum.vectors * spectrum.values.cwiseMax(0).cwiseSqrt().asDiagonal();
  return sd.asDiagonal() * UpperFactor(root.transpose()).transpose();
}

Matrix UpperFactor(const Matrix& a) {
  const Eigen::HouseholderQR<Matrix> qr(a);
  return qr.matrixQR().topRows(a.cols()).triangularView<Eigen::Upper>();
}

Matrix InvertLower(const Matrix& lower) {
  return lower.triangularView<Eigen::Lower>().solve(Matrix::Identity(lower.rows(), lower.cols()));
}

Matrix Solve(const Matrix& symmetric, const Matrix& b) { return symmetric.ldlt().solve(b); }

double LogSumExp(std::span<const double> values) {
  const double top = *std::max_element(values.begin(), values.end());
  if (values.size() == 1 || !std::isfinite(top)) return top;
  double sum = 0;
  for (const double value : values) sum += std::exp(value - top);
  return top + std::log(sum);
}

}  // namespace priorstream::gibbs
