#include "learn/linear/mood.h"

namespace priorstream::learn::linear {

void Mood::Drift(double stationary, double persistence, gibbs::Index columns) {
  const bool first = values_.empty();
  values_.resize(kFields + columns);
  const double keep = first ? 0 : persistence;
  double* mean_slopes = &values_[kMeanSlopes];
  double* variance_slopes = &values_[kVarianceSlopes];
  mean_slopes[0] *= keep;
  mean_slopes[1] = keep * mean_slopes[1] + values_[kMean];
  variance_slopes[0] = keep * keep * (variance_slopes[0] - 1) + 1;
  variance_slopes[1] = keep * (keep * variance_slopes[1] + 2 * (variance() - stationary));
  values_[kMean] *= keep;
  values_[kVariance] = keep * keep * (variance() - stationary) + stationary;
  for (gibbs::Index j = 0; j < columns; ++j) values_[kFields + j] *= keep;
}

void Mood::Update(const double* row, double scale, double conditional, double innovation,
                  double marginal) {
  const double share = variance() / marginal;
  values_[kMean] += share * innovation;
  for (int p = 0; p < 2; ++p) {
    double& variance_slope = values_[kVarianceSlopes + p];
    double& mean_slope = values_[kMeanSlopes + p];
    mean_slope = (1 - share) * (mean_slope + variance_slope / marginal * innovation);
    variance_slope *= (1 - share) * (1 - share);
  }
  const double gain = variance() / conditional;
  for (gibbs::Index j = kFields; j < std::ssize(values_); ++j) {
    values_[j] += gain * scale * row[j - kFields];
  }
  values_[kVariance] *= 1 - gain;
}

}  // namespace priorstream::learn::linear
