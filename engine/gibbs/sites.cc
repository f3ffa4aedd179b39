#include "gibbs/sites.h"

#include <algorithm>
#include <cmath>

#include "gibbs/solver.h"

namespace priorstream::gibbs {

Site MatchSite(const Likelihood& likelihood, double label, double power, const Moments& cavity) {
  const Tilt tilt = likelihood.Integrate(label, power, cavity);
  // A confident miss pulls on the score with almost no curvature. The floor
  // keeps that pull, and keeps the site's location within reach of rounding.
  const double floor = std::max(1e-6 * std::abs(tilt.slope), 1e-100);
  const double precision = std::max(tilt.curvature / tilt.shrinkage, floor);
  const double widening = 1 + precision * cavity.variance;
  const double gap = tilt.slope * widening / precision;
  // A row so far out that its site would overflow a solve teaches nothing.
  if (!(precision < 1e70 && std::abs(cavity.mean + gap) < 1e70 && std::isfinite(tilt.log_z))) {
    return {1e-100};
  }
  return {precision,  cavity.mean + gap, tilt.log_z + 0.5 * (std::log(widening) + gap * tilt.slope),
          tilt.third, tilt.fourth,       tilt.log_z,
          tilt.label};
}

void SiteWindow::Add(const double* row, Index columns, const Outcome& outcome, const Site& site) {
  if (columns > columns_) {
    std::vector<double> wider(size() * (columns + kFields));
    for (Index i = 0; i < size(); ++i) {
      std::copy_n(entry(i), columns_ + kFields, &wider[i * (columns + kFields)]);
    }
    values_.assign(wider.begin(), wider.end());
    columns_ = columns;
  }
  values_.insert(values_.end(), {outcome.label, outcome.offset, outcome.weight, outcome.power,
                                 site.precision, site.location, site.log_scale});
  values_.insert(values_.end(), row, row + columns);
}

Tally SiteWindow::tally() const {
  Tally tally;
  for (Index i = 0; i < size(); ++i) tally += {entry(i)[kWeight], 0, entry(i)[kLogScale]};
  return tally;
}

bool SiteWindow::IsHeavy() const {
  for (Index i = 0; size() > 1 && i < size(); ++i) {
    if (entry(i)[kPower] > 2) return true;
  }
  return false;
}

void SiteWindow::AppendTo(Potential& out, Index begin, Index end) const {
  for (Index i = begin; i < end; ++i) {
    const double* fields = entry(i);
    double* row = out.AddRow(fields[kPrecision]);
    std::copy_n(fields + kFields, columns_, row);
    row[kTarget] = fields[kLocation] - fields[kOffset];
    out.tally() += {fields[kWeight], 0, fields[kLogScale]};
  }
}

void SiteWindow::Spill(Cache& cache, Index kept) {
  const Index excess = size() - kept;
  if (excess <= 0) return;
  thread_local Potential oldest;
  oldest.Reset(columns_);
  AppendTo(oldest, 0, excess);
  cache.Add(oldest);
  values_.erase(values_.begin(), values_.begin() + excess * (columns_ + kFields));
}

void SiteWindow::Fade(double factor) {
  for (Index i = 0; i < size(); ++i) {
    for (const Field field : {kWeight, kPower, kPrecision, kLogScale}) entry(i)[field] *= factor;
  }
}

bool SiteWindow::Fits(Index columns) const {
  if (columns_ < kFirstFeature || columns_ > columns) return columns_ == 0 && values_.empty();
  return size() <= kCapacity && std::ssize(values_) == size() * (columns_ + kFields);
}

void Propagation::Start(const Likelihood& likelihood, const FactoredPrior& prior,
                        const Cache& cache, Index columns, SiteWindow& window) {
  likelihood_ = &likelihood;
  window_ = &window;
  const Index n = window.size();
  thread_local Potential rows;
  thread_local Solver solver;
  rows.Reset(columns);
  cache.AppendTo(rows);
  const Index first = rows.rows();
  window.AppendTo(rows, 0, n);
  std::fill_n(rows.weights() + first, n, 0.0);
  solver.Solve(prior, prior.collapsed(), rows);

  stride_ = Pad(n);
  double* covariance = Scratch(state_, (stride_ + 4) * stride_);
  double* means = covariance + stride_ * stride_;
  std::fill_n(covariance, (stride_ + 4) * stride_, 0.0);
  for (Index i = 0; i < n; ++i) {
    means[i] = solver.Mean(first + i) + window.entry(i)[SiteWindow::kOffset];
    for (Index j = i; j < n; ++j) {
      covariance[i * stride_ + j] = solver.Covariance(first + i, first + j);
    }
  }
  for (Index i = 0; i < n; ++i) {
    const double* fields = window.entry(i);
    const double precision = fields[SiteWindow::kPrecision];
    if (precision > 0) Absorb(i, precision, precision * (fields[SiteWindow::kLocation] - means[i]));
  }
}

// Multiplies in a factor on score i, given by its curvature and its slope at the
// score's mean. Only the covariance's upper triangle is kept.
void Propagation::Absorb(Index i, double precision, double pull) {
  double* covariance = state_.data();
  double* means = covariance + stride_ * stride_;
  double* column = means + stride_;
  for (Index j = 0; j < i; ++j) column[j] = covariance[j * stride_ + i];
  std::copy_n(covariance + i * stride_ + i, stride_ - i, column + i);
  const double damping = 1 / (1 + precision * std::max(column[i], 0.0));
  const double step = -pull * damping;
  const Kernels& kernels = ActiveKernels();
  kernels.subtract_rows(column, stride_, &step, 1, 1, stride_, means);
  kernels.multiply({column, 1, stride_, column, stride_, covariance, stride_, stride_, stride_, 1,
                    -precision * damping, true, true});
}

double Propagation::Sweep(Index begin, Index end) {
  const double* means = state_.data() + stride_ * stride_;
  double* thirds = state_.data() + (stride_ + 2) * stride_;
  double largest = 0;
  for (Index i = begin; i < end; ++i) {
    double* fields = window_->entry(i);
    const double precision = fields[SiteWindow::kPrecision];
    const double variance = std::max(state_[i * stride_ + i], 0.0);
    // The cavity's share of the precision. When it is lost in rounding, the row
    // decides its own score, and its site does not depend on the cavity.
    const double share = 1 - precision * variance;
    if (share < 1e-7 || fields[SiteWindow::kPower] == 0) continue;
    const double old_pull = precision * (fields[SiteWindow::kLocation] - means[i]);
    const Moments cavity{means[i] - old_pull * variance / share, variance / share};
    const Site site =
        MatchSite(*likelihood_, fields[SiteWindow::kLabel], fields[SiteWindow::kPower], cavity);
    fields[SiteWindow::kPrecision] = site.precision;
    fields[SiteWindow::kLocation] = site.location;
    fields[SiteWindow::kLogScale] = site.log_scale;
    thirds[i] = site.third;
    thirds[stride_ + i] = site.fourth;
    const double pull = site.precision * (site.location - means[i]) - old_pull;
    largest = std::max({largest, std::abs(pull) * std::sqrt(variance),
                        std::abs(site.precision - precision) * variance});
    Absorb(i, site.precision - precision, pull);
  }
  return largest;
}

void Propagation::Converge() {
  constexpr int kMostSweeps = 8;
  // A sweep leaves an error several times smaller than its largest change.
  constexpr double kSettled = 0.3;
  for (int sweep = 0; sweep < kMostSweeps && Sweep(0, window_->size()) > kSettled; ++sweep) {
  }
  Correct();
}

// The log-partition's leading error: where two correlated scores are both skewed,
// the product of their sites misses mass. This is the pairwise term of the
// Edgeworth expansion of the tilted distributions. It changes no prediction.
void Propagation::Correct() {
  const double* thirds = state_.data() + (stride_ + 2) * stride_;
  const double* fourths = thirds + stride_;
  const Index n = window_->size();
  for (Index i = 0; i < n; ++i) {
    double cubic = 0;
    double quartic = 0;
    for (Index j = i + 1; j < n; ++j) {
      const double c = state_[i * stride_ + j];
      cubic += thirds[j] * c * c * c;
      quartic += fourths[j] * c * c * c * c;
    }
    const double term = thirds[i] * cubic / 6 + fourths[i] * quartic / 24;
    // A term that is not small is outside the expansion's reach.
    if (std::abs(term) < 1) window_->entry(i)[SiteWindow::kLogScale] += term;
  }
}

}  // namespace priorstream::gibbs
